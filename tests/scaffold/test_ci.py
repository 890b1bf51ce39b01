import os
import shutil
import subprocess

import pytest

from pytest_agentproof import installation
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.scaffold import ci, gitlab
from pytest_agentproof.scaffold.source import InstallSource, find_source
from pytest_agentproof.scaffold.start import start
from pytest_agentproof.scaffold.survey import ProjectSurvey
from tests.ci.runner import ROOT, Job, read

WORKFLOW = ".github/workflows/agentproof.yml"
SOURCES = ["https://github.com/acme/tool@1234567", "https://git.example.invalid/acme/tool.git@1234567", None]
DEMANDING = {
    "app.py": "",
    "pyproject.toml": "[project]\nrequires-python = '>=3.9,<3.11'\n[dependency-groups]\ntest = ['pytest']\n",
    "uv.lock": '[[package]]\nname = "pytest"\n',
    "web/package.json": "{}",
    "web/.nvmrc": "24\n",
    ".gitmodules": "",
    ".gitattributes": "*.png filter=lfs\n",
    "logo.png": "",
}


@pytest.fixture(autouse=True)
def installed_from_nowhere(monkeypatch):
    monkeypatch.setattr(installation, "origin", lambda: None)


@pytest.mark.parametrize(
    "address",
    [
        "git+https://example.invalid/acme/tool.git",
        "git+https://somebody:secret@example.invalid/acme/tool",
        "git+ssh://git@example.invalid:2222/acme/tool.git",
        "git@example.invalid:acme/tool.git",
    ],
)
def test_an_address_becomes_one_that_a_runner_can_use_and_a_repository_can_hold(address):
    assert find_source(f"{address}@v1.2") == InstallSource("https://example.invalid/acme/tool.git", "v1.2")


@pytest.mark.parametrize("given", ["", "pytest-agentproof", "https://example.invalid/tool", "https://a/b@v1\nrun: x"])
def test_what_is_no_pinned_address_is_refused_before_anything_is_written(workspace, given):
    with pytest.raises(WrongUsage, match="--source takes"):
        start(workspace.root, "github", given)
    assert not (workspace.root / "contracts").exists()


def test_the_address_of_the_clone_that_was_installed_is_used_if_it_has_the_commit(workspace, monkeypatch):
    monkeypatch.setattr(installation, "origin", workspace.root.as_uri)
    commit = workspace.commit().git("rev-parse", "HEAD")
    workspace.git("remote", "add", "origin", "git@github.com:acme/tool.git")
    assert find_source(None) is None
    workspace.git("update-ref", "refs/remotes/origin/main", commit)
    assert find_source(None).on_github == f"acme/tool@{commit}"


@pytest.mark.parametrize("source", SOURCES)
def test_the_workflow_can_only_read_and_uses_the_actions_inputs(workspace, source):
    workspace.write(
        {"shop/requirements.txt": "", "shop/app.py": "", "shop/package.json": '{"dependencies": {"a": "1"}}'}
    )
    start(workspace.root / "shop", "github", source)
    job = read(workspace.root / ".github/workflows/agentproof-shop.yml")["jobs"]["agentproof-shop"]
    assert (set(job["permissions"].values()), "if" in job) == ({"read"}, False)
    inputs = job["steps"][-1]["with"]
    assert inputs.keys() <= read(ROOT / "action.yml")["inputs"].keys()
    assert inputs["working-directory"] == "shop"
    assert inputs["setup"] == "python -m pip install pytest -r requirements.txt\nnpm install\n"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize("source", SOURCES)
def test_the_workflows_pass_actionlint(workspace, source):
    start(workspace.write(DEMANDING).root, "github", source)
    for root in (workspace.root, ROOT):
        done = subprocess.run(["actionlint"], cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(os.name == "nt", reason="runs bash")
def test_with_no_address_the_job_asks_for_one_and_then_replaces_what_the_patch_planted(workspace):
    commit = workspace.write({"action.yml": "the tool's"}).commit().git("rev-parse", "HEAD")
    start(workspace.write({".agentproof-action/action.yml": "planted"}).root, "github")
    step = read(workspace.root / WORKFLOW)["jobs"]["agentproof"]["steps"][2]
    unset = Job(workspace, {})
    unset.run(step)
    assert (unset.code, "AGENTPROOF_REPOSITORY: In the workflow" in unset.log) == (1, True)
    step["env"] = dict(zip(step["env"], [workspace.root.as_uri(), commit], strict=True))
    Job(workspace, {}).run(step)
    assert workspace.read(".agentproof-action/action.yml") == "the tool's"


def test_code_owners_guard_the_check_and_themselves(workspace):
    start(workspace.root, "github", owners=("acme/reviewers", "@owner"))
    assert workspace.read(".github/CODEOWNERS").splitlines()[1:] == [
        f"{path} @acme/reviewers @owner"
        for path in ("/.github/", "/contracts/agentproof.yaml", "/contracts/conftest.py")
    ]


def test_no_owner_is_made_up(workspace):
    steps = start(workspace.root, "github").next_steps
    assert all(line.startswith("#") for line in workspace.read(".github/CODEOWNERS").splitlines())
    assert any("@OWNER" in step for step in steps)


def test_existing_files_are_neither_changed_nor_hidden(workspace):
    existing = {"docs/CODEOWNERS": "* @owner\n/.gitlab/ @owner\n", ".gitlab-ci.yml": "stages: [test]\n"}
    steps = "\n".join(start(workspace.write(existing).root, "gitlab", owners=("@owner",)).next_steps)
    assert {name: workspace.read(name) for name in existing} == existing
    assert not (workspace.root / ".gitlab/CODEOWNERS").exists()
    assert "local: .gitlab/agentproof.yml" in steps
    assert ("/docs/CODEOWNERS @owner" in steps, "/.gitlab/ @owner" in steps) == (True, False)
    assert read(workspace.root / ".gitlab/agentproof.yml")["agentproof"]["variables"]["GIT_DEPTH"] == "0"


def test_the_workflow_gets_what_the_project_needs_and_hears_of_a_new_base(workspace):
    start(workspace.write(DEMANDING).root, "github", SOURCES[0])
    workflow = read(workspace.root / WORKFLOW)
    assert "edited" in workflow[True]["pull_request"]["types"]  # YAML 1.1 reads `on` as true
    checkout, large_files, node, python, action = workflow["jobs"]["agentproof"]["steps"]
    assert (checkout["with"]["submodules"], checkout["with"]["lfs"]) == ("recursive", True)
    assert "lfs fetch" in large_files["run"]
    assert (node["with"]["node-version-file"], python["with"]["python-version"]) == ("web/.nvmrc", "3.10")
    assert action["with"]["python"] == ".venv/bin/python"
    assert action["with"]["setup"] == "python -m pip install uv\nuv sync --locked --group test\n"


@pytest.mark.parametrize(
    ("allowed", "chosen"),
    [
        ("", "3.12"),
        (">=3.13", "3.13"),
        (">=3.10,<3.12", "3.11"),
        ("<=3.12", "3.11"),
        ("~=3.10.2", "3.10"),
        ("==3.11.4", "3.11.4"),
    ],
)
def test_the_whole_of_requires_python_is_obeyed(workspace, allowed, chosen):
    workspace.write({"pyproject.toml": f"[project]\nrequires-python = '{allowed}'\n"})
    assert ci.python_version(ProjectSurvey(workspace.root)) == chosen


def test_the_gitlab_job_fits_the_projects_pipeline_and_its_includes_get_owners(workspace):
    pipeline = {
        ".gitlab-ci.yml": "include: [/ci/all.yml, {template: A.yml}]\njob: {script: !reference [.a, script]}\n",
        "ci/all.yml": "spec: {}\n---\nstages: [.pre, build, verify]\ninclude: {local: 'ci/**.yml'}\n",
        "ci/jobs/lint.yml": "",
    }
    start(workspace.write(DEMANDING | pipeline).root, "gitlab", owners=("@owner",))
    job = read(workspace.root / ".gitlab/agentproof.yml")["agentproof"]
    assert (job["stage"], job["image"]) == ("build", "python:3.10")
    assert job["inherit"] == {"default": ["tags"], "variables": False}
    assert job["variables"]["GIT_SUBMODULE_STRATEGY"] == "recursive"
    assert all(words in "".join(job["script"]) for words in ("--python 3.12", "lfs fetch", "n auto", "uv sync"))
    assert "/ci/all.yml @owner\n/ci/jobs/lint.yml @owner" in workspace.read(".gitlab/CODEOWNERS")


@pytest.mark.parametrize(
    ("rules", "warned"),
    [
        ([{"if": "$CI_COMMIT_BRANCH"}], True),
        ([{"if": "$CI_MERGE_REQUEST_IID", "when": "never"}, {"when": "always"}], True),
        ([{"if": "$CI_COMMIT_TAG || $CI_PIPELINE_SOURCE == 'merge_request_event'"}], False),
        ([{"if": "$CI_COMMIT_TAG", "when": "never"}, {"when": "always"}], False),
    ],
)
def test_workflow_rules_that_start_no_merge_request_pipeline_are_found(rules, warned):
    assert (
        gitlab.without_merge_request_rule({"a.yml": {"workflow": {"rules": rules}}, "b.yml": {}}) == ["a.yml"] * warned
    )


@pytest.mark.skipif(os.name == "nt", reason="runs bash")
@pytest.mark.parametrize(("runs_in", "counts"), [("1", True), ("2", False)])
def test_a_forks_own_variable_approves_nothing(workspace, runs_in, counts):
    start(workspace.write({"tool/bin/python": '#!/bin/sh\necho "$@"'}).root, "gitlab")
    (workspace.root / "tool/bin/python").chmod(0o755)
    env = {"tool": "tool", "AGENTPROOF_APPROVED": "3f9c", "CI_PROJECT_ID": runs_in, "CI_MERGE_REQUEST_PROJECT_ID": "1"}
    job = Job(workspace, {})
    job.run({"run": read(workspace.root / ".gitlab/agentproof.yml")["agentproof"]["script"][-1], "env": env})
    assert (job.code, "--approve 3f9c" in job.log) == (0, counts), job.log


@pytest.mark.parametrize(("service", "file"), [("github", WORKFLOW), ("gitlab", ".gitlab/agentproof.yml")])
def test_the_job_installs_what_the_projects_own_runners_need(workspace, service, file):
    project = {"api/go.mod": "module shop\n", "package.json": '{"devDependencies": {"@playwright/test": "1"}}'}
    start(workspace.write(project | {"Cargo.toml": "[workspace]\n"}).root, service)
    job = workspace.read(file)
    assert all(line in job for line in ("(cd api && go mod download)", "cargo fetch", "npx --no playwright install"))
    assert ("golang-go cargo" in job, "pip install pytest" in job) == (service == "gitlab", False)
