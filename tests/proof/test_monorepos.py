"""What is judged from a package's folder."""

import json
import shutil

import pytest

from pytest_agentproof.agent.hooks import clients
from pytest_agentproof.git.location import locate, on_disk
from pytest_agentproof.git.repository import Repository

PACKAGE = json.dumps({"scripts": {"test": "node --test"}})


def test_the_nearest_package_is_the_project_unless_contracts_lie_above_it(workspace, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", workspace.env["AGENTPROOF_CACHE_DIR"])
    marks = {"js/package.json": PACKAGE, "go/go.mod": "", "rs/Cargo.toml": "", "py/pyproject.toml": ""}
    inner = {"js/dist/package.json": '{"type": "module"}', "go/cmd/main.go": "", "bare/package.json": "{}"}
    marks["nx/package.json"] = '{"scripts": {"test:lib": "vitest"}}'
    workspace.write({"pytest.ini": "", **marks, **inner}).commit()

    def project_from(folder):
        start = workspace.root / folder
        location = locate(Repository.around(start), start)
        assert on_disk(start)[0] == location.root
        return location.project

    assert list(map(project_from, ["js/dist", "go/cmd", "rs", "py", "bare"])) == ["js", "go", "rs", "py", ""]
    assert project_from("nx") == "nx"
    workspace.write({"contracts/agentproof.yaml": "policy: {confirm: 0}"})
    assert project_from("js") == ""


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_package_is_judged_alone_with_the_whole_patch(workspace):
    test = "require('node:test')('{}', () => require('node:assert').equal(require('../common/rate.js'), 3))"
    for name in ("cab", "bus"):
        workspace.write({f"{name}/package.json": PACKAGE, f"{name}/fare.test.js": test.format(name)})
    workspace.write({"common/rate.js": "module.exports = 3"}).commit().edit("common/rate.js", "3", "4")
    workspace.root /= "cab"
    run = workspace.check()
    assert {test["id"]: test["verdict"] for test in run.report["tests"]} == {"fare.test.js::cab": "regressed"}
    run.assert_refused(1, "Only cab/ was judged", "also changes common/rate.js")


def test_an_agent_that_has_gone_into_a_package_answers_for_its_whole_project(workspace, monkeypatch):
    workspace.write({"cab/package.json": PACKAGE})
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(workspace.root))
    assert clients._roots({"cwd": str(workspace.root / "cab")}) == [workspace.root.resolve()]
