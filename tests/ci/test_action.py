import os
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.ci.runner import ROOT, Job, read, run_action
from tests.github_server import TOKEN, GitHub

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and runs bash")

# Looks at itself and at each ancestor that the test started, and at no other process.
WITNESS = f"""
import os, pathlib
pid, seen = os.getpid(), []
while pid != int(os.environ["TEST_PID"]):
    folder = pathlib.Path("/proc", str(pid))
    seen.append({TOKEN.encode()!r} in (folder / "environ").read_bytes() + (folder / "cmdline").read_bytes())
    pid = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
with open(os.environ["WITNESS_LOG"], "a") as log:
    print("token" if any(seen) else "clean", file=log)
"""


@contextmanager
def pull_request(workspace):
    """A pull request that raises a price and edits the contract to match, checked out as its test merge."""
    workspace.write({"price.py": "print(0)", "witness.py": WITNESS})
    workspace.require("costs", "when: {run: python witness.py && python price.py}\nthen: {stdout: 0}")
    base = workspace.commit().git("rev-parse", "HEAD")
    workspace.git("checkout", "-q", "-b", "dearer")
    head = workspace.edit("price.py", "0", "4").edit("contracts/costs.yaml", "0", "4").commit().git("rev-parse", "HEAD")
    workspace.git("checkout", "-q", "--detach", "main")
    workspace.git("merge", "-q", "--no-ff", "--no-edit", "dearer")
    with GitHub(workspace.outside) as server:
        workspace.env |= server.environ(head=head, base=base) | {
            "GITHUB_STEP_SUMMARY": str(workspace.outside / "summary.md"),
            "TEST_PID": str(os.getpid()),
            "WITNESS_LOG": str(workspace.outside / "witnessed"),
        }
        yield server


def witnessed(workspace):
    return (workspace.outside / "witnessed").read_text().split()


@pytest.fixture
def github(workspace):
    with pull_request(workspace) as server:
        yield server


@pytest.fixture(scope="module")
def reviewed(new_workspace):
    """The action's job before a review that approves the edit, and its job after that."""
    workspace, inputs = new_workspace(), {"setup": "python witness.py\necho left over > litter.txt"}
    with pull_request(workspace) as github:
        blocked = run_action(workspace, TOKEN, inputs)
        summary = (workspace.outside / "summary.md").read_text(encoding="utf-8")
        report = Path(blocked.outputs["evidence"], "report.json").read_text(encoding="utf-8")
        github.review("writer", f"agentproof approve {blocked.outputs['approval']}")
        approved = run_action(workspace, TOKEN, inputs)
    return SimpleNamespace(workspace=workspace, blocked=blocked, summary=summary, report=report, approved=approved)


def test_an_edit_blocks_and_the_summary_says_how_to_approve_it(reviewed):
    job = reviewed.blocked
    assert (job.code, job.outputs["result"]) == (1, "needs_approval"), job.log
    assert "::warning file=contracts/costs.yaml" in job.log
    assert f"agentproof approve {job.outputs['approval']}" in reviewed.summary


def test_what_the_setup_leaves_behind_is_no_part_of_the_patch(reviewed):
    assert "litter.txt" not in reviewed.report


def test_a_review_approves_the_edit(reviewed):
    assert reviewed.approved.code == 0, reviewed.approved.log
    assert '"approved_by":"writer"' in "".join(reviewed.workspace.report_path.read_text(encoding="utf-8").split())


def test_the_patch_never_meets_the_token(reviewed):
    seen = witnessed(reviewed.workspace)
    assert (len(seen) > 4, set(seen)) == (True, {"clean"})
    assert TOKEN not in reviewed.blocked.log + reviewed.approved.log


def test_without_the_action_a_token_is_not_inherited_but_an_ancestor_has_it(workspace, github):
    """Which is why the action has a step of its own for it, and what shows that the witness can see one."""
    workspace.require("inherits", 'when: {run: echo "has$GITHUB_TOKEN"}\nthen: {stdout: has}')
    workspace.env["GITHUB_TOKEN"] = TOKEN
    assert workspace.check().verdicts["inherits"] == "held"
    assert set(witnessed(workspace)) == {"token"}


def test_modules_of_the_patch_do_not_load_in_the_tool(workspace, github):
    passes = "import os, sys\nif 'check' in sys.orig_argv: os._exit(0)"
    workspace.write({"sitecustomize.py": passes, "pytest_agentproof/__init__.py": passes})
    workspace.env["PYTHONPATH"] = str(workspace.root)
    job = run_action(workspace, TOKEN, {"report-only": "true", "args": "--tests\noff"})
    assert (job.code, job.outputs["result"]) == (0, "needs_approval"), job.log
    assert "::error" not in job.log


def test_a_missing_interpreter_is_named(workspace, github):
    job = run_action(workspace, TOKEN, {"python": ".venv/bin/python"})
    assert (job.code, job.outputs["result"]) == (4, "")
    assert "There is no '.venv/bin/python'" in job.log


@pytest.mark.parametrize(
    ("in_each_commit", "installs"),
    [([False], False), ([False, True], True), ([True, False], True), ([True, False, False], False)],
    ids=["never", "added", "removed", "removed earlier"],
)
def test_a_browser_is_installed_only_for_a_contract_that_opens_a_page(workspace, in_each_commit, installs):
    [step] = [step for step in read(ROOT / "action.yml")["runs"]["steps"] if step.get("id") == "browser"]
    for opens_a_page in in_each_commit:
        workspace.require("opens", "when: {goto: /}").write({} if opens_a_page else {"contracts/opens.yaml": None})
        workspace.commit()
    job = Job(workspace, {"steps.tool.outputs.python": "echo", "inputs.browser": "auto"})
    job.run(step)
    assert (job.code, "playwright install" in job.log) == (0, installs), job.log
