import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from pytest_agentproof.plugin.options import CommandLine
from pytest_agentproof.runtime.network import free_port
from tests.prices import COUPON, PLAIN, fix, start


@pytest.mark.parametrize("selection", [["-m", "cart"], [COUPON], [f"{COUPON}::coupon"]], ids=" ".join)
def test_the_command_line_can_narrow_a_run_which_then_proves_nothing(workspace, selection):
    run = fix(start(workspace)).edit(COUPON, "when:", "tags: [cart]\nwhen:").prove("--strict-markers", *selection)
    assert (run.code, run.verdicts, run.report["partial"], run.result) == (0, {"coupon": "fixed"}, True, "unproven")


def test_stopping_early_and_running_the_last_failure_again(workspace):
    stopped = start(workspace).write({"notes.txt": "A patch."}).prove("-x")
    assert (stopped.code, stopped.verdicts) == (1, {"coupon": "failing"})
    assert fix(workspace).prove("--lf").verdicts == {"coupon": "fixed"}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"pytest.ini": "[pytest]\naddopts = -k plain"}, ["-x", "contracts"]),
        ({"pytest.ini": f"[pytest]\naddopts = --setup-only {PLAIN}"}, []),
        ({"conftest.py": "def pytest_collection_modifyitems(items):\n    del items[:]"}, []),
        ({"conftest.py": "import pytest\ndef pytest_runtest_setup():\n    pytest.xfail('later')"}, []),
    ],
)
def test_what_the_projects_configuration_keeps_from_running_is_unknown(workspace, files, options):
    run = fix(start(workspace, files)).prove(*options)
    assert (run.code, run.verdicts["coupon"]) == (1, "unknown")


@pytest.mark.parametrize("option", ["--proof-approve=1", "--proof-tests=off", "--collect-only"])
def test_options_that_would_help_the_patch_count_only_on_the_command_line(workspace, option):
    run = start(workspace).write({"pytest.ini": f"[pytest]\naddopts = {option}"}).prove()
    run.assert_refused(4, option.partition("=")[0], "command line")


@pytest.mark.parametrize(
    ("words", "filters", "stops"),
    [
        ("-q --tb=short -n2", False, False),
        ("-kcart", True, False),
        ("-xk cart", True, True),
        ("-vx", False, True),
        ("--deselect=a --maxfail 2", True, True),
        ("-rxs -pno:mock", False, False),
    ],
)
def test_reading_the_command_line(words, filters, stops):
    line = CommandLine(words.split())
    assert (line.filters, line.stops_early) == (filters, stops)


def test_junit_shows_every_reason_to_block(workspace):
    junit = workspace.outside / "junit.xml"
    start(workspace).write({PLAIN: None}).prove(f"--junitxml={junit}")
    failures = {case.get("name"): case.findtext("failure") for case in ElementTree.parse(junit).iter("testcase")}
    assert failures.keys() == {"coupon", "edits"}
    assert f"{COUPON}:3" in failures["coupon"]
    assert "approval" in failures["edits"]


def test_a_crashed_workers_contract_is_unknown_in_the_one_report(workspace):
    crash = "import os\ndef pytest_runtest_call(item):\n    if item.name == 'plain':\n        os._exit(1)"
    run = fix(start(workspace, {"conftest.py": crash})).prove("-n2")
    assert (run.code, run.verdicts) == (1, {"coupon": "fixed", "plain": "unknown"})


@pytest.fixture
def remote_worker(workspace):
    """Options for a worker behind execnet's socket server, with a checkout and a cache of its own."""
    start(workspace).git("clone", "--quiet", ".", str(checkout := workspace.outside / "remote"))
    address, env = f"127.0.0.1:{free_port()}", workspace.env | {"AGENTPROOF_CACHE_DIR": f"{checkout}-cache"}
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(command, cwd=checkout, env=env, stdout=subprocess.PIPE, text=True) as server:
        assert "Entering Accept loop" in server.stdout.readline()
        yield "-d", f"--tx=socket={address}//chdir={checkout}"
        server.kill()


def test_a_remote_worker_gets_the_patch(workspace, remote_worker):
    run = fix(workspace).prove(*remote_worker)
    assert (run.result, run.verdicts) == ("proven", {"coupon": "fixed", "plain": "held"})


def test_a_remote_worker_that_lacks_the_base_says_so(workspace, remote_worker):
    fix(workspace).commit().prove(*remote_worker).assert_refused(4, "lacks the base", "git fetch")


def test_a_proof_leaves_the_users_files_and_tests_alone(workspace):
    fix(start(workspace, {"test-results/kept.txt": "mine", "tests/test_slow.py": "raise SystemExit('collected')"}))
    before = workspace.git("status", "--porcelain")
    assert workspace.prove("--proof-tests=off").code == 0
    assert workspace.git("status", "--porcelain") == before


def test_an_empty_project_exits_as_pytest_does_with_no_tests(workspace):
    assert workspace.commit().prove().code == 5


def test_a_proof_refuses_to_update_snapshots(workspace):
    start(workspace).prove("--snapshot-update").assert_refused(4, "--snapshot-update")


def test_an_option_of_a_proof_needs_a_proof(workspace):
    workspace.run("pytest", "--proof-base=main").assert_refused(4, "--agent-proof")


def test_a_mistake_in_a_contract_is_told_once(workspace):
    run = start(workspace).edit(COUPON, "returns", "retruns").prove()
    run.assert_refused(2, f"{COUPON}:3:8", "did you mean 'returns'?")
    assert run.text.count("did you mean") == 1


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_what_a_conftest_sets_up_for_tests_does_not_reach_the_sides(workspace, workers):
    workspace.env["GIVEN"] = "by the user"
    workspace.require("plain", "when: {run: 'echo $GIVEN.$TESTING'}\nthen: {stdout: by the user.}")
    run = workspace.write({"conftest.py": "import os\nos.environ['TESTING'] = '1'"}).commit().prove(workers)
    assert run.verdicts == {"plain": "held"}


def test_contracts_can_be_tried_before_the_first_commit_but_not_proved(workspace):
    workspace.require("plain", "when: {run: echo tea}\nthen: {stdout: tea}")
    assert "1 passed" in workspace.run("pytest", "contracts").text
    workspace.prove().assert_refused(4, "no commit yet")


def test_a_coverage_threshold_for_ordinary_tests_does_not_fail_contracts(workspace):
    options = "[pytest]\naddopts = --cov=prices --cov-fail-under=90"
    fix(start(workspace, {"pytest.ini": options, "test_little.py": "def test_it(): pass"}))
    assert [run.code for run in (workspace.prove("--proof-tests=off"), workspace.run("pytest", "contracts"))] == [0, 0]
    workspace.run("pytest").assert_refused(1, "Required test coverage")


def test_a_stored_snapshot_is_not_taken_for_syrupys_own(workspace):
    workspace.require("menu", "when: {run: echo tea}\nthen: {stdout: {$snapshot: menu}}")
    run = fix(start(workspace, {"contracts/__snapshots__/menu/menu.txt": "tea"})).prove()
    assert (run.code, run.verdicts["menu"]) == (0, "held")
    assert "unused" not in run.text


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_the_report_can_go_into_a_pipe(workspace):
    os.mkfifo(pipe := workspace.outside / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        start(workspace).run("pytest", "--agent-proof", f"--proof-json={pipe}")
        assert json.load(reader)["result"] == "failed"
    assert pipe.is_fifo()


def test_the_report_for_an_agent_is_short(workspace):
    run = start(workspace).write({"notes.txt": "A patch."}).prove("--proof-format=agent")
    assert run.text.lstrip().startswith("agentproof: failed")
    assert f"{COUPON}:1" in run.text
    assert len(run.text) < 1200


def test_a_plain_run_imports_nothing_heavy():
    script = "import sys, pytest_agentproof.plugin.entry; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"pydantic", "yaml", "git", "httpx", "playwright", "click", "psutil"}
