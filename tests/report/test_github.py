import re
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.ci.approval_comments import read_message
from pytest_agentproof.record.report import Gate
from pytest_agentproof.report import markdown, terminal
from pytest_agentproof.report.github import SUMMARY_LIMIT, annotations, shield, write_summary
from tests.report import samples


def parse(command):
    """As the runner reads it."""
    level, properties, message = re.fullmatch(r"::(\w+) (.*?)::([^\r\n]*)", command).groups()
    pairs = (pair.split("=", 1) for pair in properties.split(","))
    return {"level": level, "message": unquote(message), **{key: unquote(value) for key, value in pairs}}


def obeyed(log):
    commands, resume = [], None
    for line in map(str.strip, re.split("\r\n?|\n", log)):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.startswith("::") or "##[" in line:
            commands.append(line)
    return commands


def test_a_blocking_contract_is_an_error_at_its_line_from_the_repositorys_top():
    report = samples.report(contracts=[samples.coupon("coupon", "regressed", 25, 15, line=9)], project="services/shop")
    [error] = map(parse, annotations(report))
    assert error["message"].split("\n")[1] == "post /orders, json.total (line 7): got 15, expected 25"
    assert error.items() >= {"level": "error", "file": "services/shop/contracts/cart.yaml", "line": "9"}.items()
    assert [parse(line)["level"] for line in annotations(report, enforced=False)] == ["warning"]


def test_an_edit_has_the_words_that_approve_it_until_they_are_not_needed():
    [warning] = map(parse, annotations(samples.needs_approval()))
    assert (warning["file"], warning["line"]) == ("contracts/shipping.yaml", "6")
    assert "agentproof approve 3f9c2a71d04be856" in warning["message"]
    assert annotations(samples.needs_approval(edits=[samples.edit(approved=True)])) == []
    assert annotations(samples.needs_approval(gate=Gate(merge_queue=True))) == []


def test_a_held_out_contract_has_no_place():
    report = samples.report(contracts=[samples.coupon("secret", "failing", 15, 15, held_out=True)])
    [error] = map(parse, annotations(report))
    assert "file" not in error
    assert "15" not in error["message"]


def test_what_github_would_drop_is_left_to_the_summary():
    errors = [each for each in map(parse, annotations(samples.large(250))) if each["level"] == "error"]
    assert len(errors) == 10
    assert errors[-1]["message"].startswith("More are")


@given(st.lists(st.sampled_from(["%0A", "%", ",", ":", "::", "\n", "\r", "=", "é", "x"]), min_size=1).map("".join))
def test_any_name_comes_back_as_it_was(name):
    report = samples.report(contracts=[samples.coupon(name, "failing", 15, 15, file=name, requirement=name)])
    [error] = map(parse, annotations(report))
    assert (error.keys(), error["file"]) == ({"level", "message", "file", "line", "title"}, name)


def test_echoed_text_is_not_obeyed_and_what_follows_is(capsys):
    text = "::error::forged\r  ::stop-commands::x\n::x::\nsome ##[error]more"
    with shield(print):
        print(text, end="")
    log = capsys.readouterr().out
    assert text in log
    assert obeyed(log + "::notice::ours") == ["::notice::ours"]


def test_the_summary_fits_beside_what_the_step_wrote_already(tmp_path):
    path = tmp_path / "summary.md"
    path.write_bytes(b"x" * (SUMMARY_LIMIT - 3000))
    write_summary(samples.large(250), {"GITHUB_STEP_SUMMARY": str(path)})
    assert path.stat().st_size <= SUMMARY_LIMIT
    assert "x\n## ❌ agentproof: failed" in path.read_text(encoding="utf-8")


def test_a_summary_that_cannot_be_written_does_not_end_the_run(tmp_path, capsys):
    write_summary(samples.proven(), {"GITHUB_STEP_SUMMARY": str(tmp_path / "gone" / "summary.md")})
    assert "cannot be written" in capsys.readouterr().err


def test_posting_the_report_does_not_approve_it():
    report = samples.needs_approval()
    screens = [terminal.render(report, evidence="report.html", width=width, color=False) for width in (40, 80, 120)]
    for text in (markdown.render(report), parse(annotations(report)[0])["message"], *screens):
        assert read_message(text)[report.approval]
