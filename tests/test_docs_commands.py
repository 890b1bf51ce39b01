"""The manual's commands. Those in blocks are run, unless they install something. Those in the text are parsed."""

import json
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import click
import pytest

from example_app.demo.story import stories_in
from pytest_agentproof.cli.main import agentproof
from tests.agent.recording.model import server
from tests.agent.recording.support import run
from tests.test_docs import PAGES, ROOT, blocks, page


def appears(line, output):
    pattern = ".*".join(r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
    return re.search(pattern, output)


def play(text, workspace):
    """Save each block that names a file, and run each command. Every line shown must appear. Returns the exit codes."""
    codes = []
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if named := re.match(r"(?:#|<!--) (\S+\.\w+)", block):
            workspace.write({named[1]: block})
        for session in re.split(r"(?m)^\$ ", block)[1:] if language == "console" else ():
            command, *lines = session.splitlines()
            done = workspace.run(*shlex.split(command))
            assert [line for line in lines if not appears(line, done.text)] == [], done.text
            codes.append(done.code)
    return codes


def test_the_tutorial_goes_as_it_is_told(workspace):
    assert [code for code in play(page("tutorial.md"), workspace) if code] == [1, 1, 1]


TEST = "from prices import total\n\n\ndef test_coupon():\n    assert total(10, 3, coupon=5) == 25\n"
WRONG, RIGHT = (f"def total(price, quantity, coupon):\n    return {it}\n" for it in ("15", "price * quantity - coupon"))
LIMITED = RIGHT.replace("    return", '    if quantity > 99:\n        raise ValueError("too many")\n    return')


@pytest.mark.parametrize(
    ("name", "base", "patch", "code"),
    [
        ("../README.md", WRONG, {"test_prices.py": TEST.replace("25", "15")}, 1),
        ("ordinary-tests.md", RIGHT, {"prices.py": RIGHT.replace("- coupon", "- cupon")}, 1),
        ("strength.md", WRONG, {"prices.py": LIMITED}, 0),
    ],
    ids=["README", "tests", "strength"],
)
def test_a_page_shows_what_the_check_prints(workspace, name, base, patch, code):
    workspace.write({"prices.py": base, "test_prices.py": TEST}).commit()
    assert play(page(name), workspace.write(patch)) == [code]


def test_the_doctor_says_what_its_page_shows(workspace):
    assert play(page("doctor.md"), workspace) == [0]


def test_no_other_page_has_a_session():
    with_one = {file.name for file in PAGES if blocks(file.read_text(encoding="utf-8"), "console")}
    played = {"README.md", "tutorial.md", "doctor.md", "ordinary-tests.md", "strength.md"}
    assert with_one == played, "Play it here, or make it an `sh` block."


def lines_of(name):
    return "".join(blocks(page(name), "sh")).splitlines()


def typed(line, **placeholders):
    """Run one line in this process. Each placeholder is a pair of the page's words and this test's."""
    for old, new in placeholders.values():
        line = line.replace(old, str(new))
    program, *words = shlex.split(line, comments=True)
    assert program == "agentproof"
    return run(*(each for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])))


@pytest.fixture
def shop(workspace, monkeypatch):
    """The tutorial's bug and contract, committed. This process works there too."""
    for name in os.environ.keys() - workspace.env.keys():
        monkeypatch.delenv(name)
    for name, value in workspace.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(workspace.root)
    prices, contract = (blocks(page("tutorial.md"), language)[0] for language in ("python", "yaml"))
    quick = "policy: {confirm: 0, strength: off, tests: off}"
    files = {"prices.py": prices, "contracts/coupon.yaml": contract, "contracts/agentproof.yaml": quick}
    return workspace.write(files).commit()


def test_no_block_of_commands_is_left_out():
    # agent/recording/test_commands.py plays recording.md.
    played = {"agent-logs", "agents", "ci", "differences", "performance", "recording", "verdicts"}
    others = {line for file in PAGES if file.stem not in played for line in lines_of(file)}
    installs = ("pip install ", "uvx ", "uv tool install ", "make ")
    assert {line.partition("#")[0].strip() for line in others if not line.startswith(installs)} == {"agentproof check"}


def test_setting_up_ci_and_an_agent(shop):
    for line in lines_of("ci.md") + lines_of("agents.md"):
        done = typed(line)
        assert done.code == 0, done.text
    written = (".github/workflows/agentproof.yml", ".gitlab/agentproof.yml", ".claude/settings.json")
    assert [name for name in written if "agentproof" not in shop.read(name)] == []


def test_a_log_in_the_simple_format_is_exported(shop):
    shop.write({"LOG": blocks(page("agent-logs.md"), "jsonl")[0]})
    with server(lambda handler: handler.reply(b"{}")) as receiver:
        codes = [typed(line, url=("http://localhost:6006", receiver.url)).code for line in lines_of("agent-logs.md")]
    assert (codes, b"unsupported-claim" in receiver.seen[0].body) == ([0], True)


def test_approving_and_claiming(shop):
    shop.edit("contracts/coupon.yaml", "25", "15")
    assert run("check", f"--json={shop.report_path}").code == 1
    report = json.loads(shop.report_path.read_bytes())
    (approve,) = lines_of("verdicts.md")
    assert typed(approve, digest=("3f9c2a71d04be856", report["edits"][0]["digest"])).code == 0
    shop.write({"../claims.json": blocks(page("agents.md"), "json")[0].replace("9d03f2a", report["after"]["tree"])})
    assert run("claims", "../claims.json").code == 0


def test_differences_and_shards(shop):
    shop.write({"prices.py": blocks(page("tutorial.md"), "python")[-1], ".gitignore": "__pycache__/\nshard-*\n"})
    for line in lines_of("differences.md"):
        typed(line).assert_refused(0, "1 of them pinned by a check")
    shard, merge = lines_of("performance.md")
    assert typed(shard, part=("2/8", "1/1")).code == 0
    typed(merge).assert_refused(0, "1 fixed: proven")


def commands(program):
    """The arguments of each line or span of code that starts the program."""
    spans = [span for file in PAGES for span in re.findall(r"`([^`\n]+)`", file.read_text(encoding="utf-8"))]
    lines = [*spans, *(line for file in PAGES for line in lines_of(file))]
    return sorted({tuple(shlex.split(line, comments=True)[1:]) for line in lines if line.startswith(f"{program} ")})


# `agentproof approve` is the words of a comment.
@pytest.mark.parametrize("arguments", [each for each in commands("agentproof") if each[0] != "approve"], ids=" ".join)
def test_agentproof_takes_the_command(arguments):
    name, *rest = arguments
    command = agentproof.get_command(None, name)
    assert command
    with suppress(click.MissingParameter):  # the text may name a command without its arguments
        command.make_context(name, rest)


def test_pytest_has_the_options(workspace):
    options = {word.split("=")[0] for arguments in commands("pytest") for word in arguments if word.startswith("--")}
    listed = set(re.findall(r"--[\w-]+", workspace.run("pytest", "--help").stdout))
    assert {"--agent-proof"} <= options <= listed


def test_make_has_the_targets_and_stories():
    words = {word for arguments in commands("make") for word in arguments}
    stories = {word.removeprefix("STORY=") for word in words if word.startswith("STORY=")}
    assert stories <= {story.name for story in stories_in()}
    subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)


def test_each_benchmark_is_there():
    text = page("measurements.md")
    named = {*re.findall(r"benchmarks[./]([a-z_]+)", text), *re.findall(r"(?m)^\| `(\w+)` \|[^|]*\|$", text)}
    assert named <= {path.stem for path in (ROOT / "benchmarks").iterdir()}
