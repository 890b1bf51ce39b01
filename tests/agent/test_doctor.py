import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.cli.main import agentproof
from pytest_agentproof.report.doctor import in_html, in_markdown, in_terminal
from tests.agent.logs import call, diagnose, run, simple, write_lines

HOSTILE = "</pre><img src=x onerror=alert(1)> [a](http://example.invalid) `\x1b[2J\n::error::x ##[group]"


def doctor(*arguments):
    return CliRunner().invoke(agentproof, ["doctor", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def hostile(tmp_path):
    failed = run(f"pytest | {HOSTILE}", 1, HOSTILE, thread=HOSTILE)
    return diagnose(tmp_path, simple(failed, call(HOSTILE, HOSTILE, "error"), f"Lint is clean {HOSTILE}"))


@pytest.mark.parametrize(
    ("sample", "rules"),
    [
        ("loop", ["repeated-call", "cycle"]),
        ("failure", ["unsupported-claim", "edit-after-last-check", "masked-exit", "tool-error"]),
        ("clean", []),
    ],
)
def test_the_samples(sample, rules):
    done = doctor("--sample", sample, "--format=json")
    assert (done.exit_code, [finding["rule"] for finding in json.loads(done.stdout)["findings"]]) == (0, rules)
    assert doctor("--sample", sample, "--strict").exit_code == bool(rules)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colours_unless_they_are_turned_off(no_color, coloured):
    done = CliRunner(env={"NO_COLOR": no_color}).invoke(agentproof, ["doctor", "--sample=failure"], color=True)
    assert ("\x1b[" in done.stdout) == coloured


def test_finding_nothing_is_not_called_correct():
    assert "No rule found anything in 3 calls. That does not show" in doctor("--sample=clean").stdout


def test_the_files_ending_chooses_the_format_and_the_log_is_never_overwritten(tmp_path):
    log = write_lines(tmp_path / "log.json", simple(run("ls")))
    assert doctor(log, "-o", tmp_path / "out/a.md").exit_code == 0
    assert (tmp_path / "out/a.md").read_text(encoding="utf-8").startswith("## agentproof doctor")
    assert (doctor(log, "-o", log).exit_code, len(diagnose_log(log)["calls"])) == (4, 1)


def test_without_a_log_it_reads_this_projects_latest_run(workspace):
    workspace.agentproof("doctor").assert_refused(4, "no log of Claude Code", "--sample")
    workspace.agentproof("doctor", "absent.jsonl").assert_refused(2, "absent.jsonl cannot be read")
    write_lines(workspace.root / ".agentproof/mcp/today.jsonl", simple(run("ls")))
    assert workspace.agentproof("doctor").stdout.startswith("today.jsonl")


def test_a_logs_text_stays_text_in_a_terminal_and_in_markdown(hostile):
    shown = in_terminal(hostile, width=80)
    assert ("\x1b[2J" in shown, "##[" in shown) == (False, False)
    assert not any(line.lstrip().startswith("::") for line in shown.split("\n"))
    rendered = MarkdownIt().render(in_markdown(hostile))
    assert ("<img" in rendered, "<a " in rendered, "&lt;img" in rendered) == (False, False, True)


def test_a_logs_text_stays_text_in_the_page(hostile):
    assert ("<img" in in_html(hostile), "&lt;img" in in_html(hostile)) == (False, True)


@pytest.mark.parametrize("command", [("doctor", "--format=json"), ("export",)])
def test_a_secret_of_the_environment_is_masked(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    arguments = [*command, "--sample=failure"]
    assert "test_prices" in CliRunner().invoke(agentproof, arguments).output
    masked = CliRunner().invoke(agentproof, arguments, env={"SHOP_TOKEN": "test_prices"})
    assert (masked.exit_code, "test_prices" in masked.output) == (0, False)
