"""The tests run in the project's own environment, wherever this tool is installed."""

import subprocess
import sys

import pytest

TEST = "import only_here\ndef test_it(): assert only_here.NAME == {!r}"


def environment(folder, name):
    """It has one module, and no pytest."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    next(folder.glob("lib/*/site-packages")).joinpath("only_here.py").write_text(f"NAME = {name!r}")
    return str(folder)


@pytest.fixture
def project(workspace):
    workspace.env.pop("VIRTUAL_ENV", None)
    environment(workspace.root / ".venv", "root")
    return workspace.write({".gitignore": ".venv\n__pycache__", "pytest.ini": "[pytest]"})


def test_each_folder_of_a_workspace_uses_its_own_environment_and_says_so(project):
    environment(project.root / "api/.venv", "api")
    tests = {"test_root.py": TEST.format("root"), "api/test_api.py": TEST.format("api"), "api/pytest.ini": "[pytest]"}
    done = project.write(tests).commit().check_here()
    assert (done.code, [test["after"] for test in done.report["tests"]]) == (0, ["passed", "passed"]), done.text
    assert "Python: .venv/bin/python (the project's environment), api/.venv/bin/python" in done.text


def test_the_active_environment_comes_first(project):
    project.env["VIRTUAL_ENV"] = environment(project.outside / "active", "active")
    done = project.write({"test_it.py": TEST.format("active")}).commit().check_here()
    assert (done.code, "(the active environment)" in " ".join(done.text.split())) == (0, True), done.text


def test_an_environment_that_only_starts_tox_gives_way_to_the_one_for_tests(project):
    (project.root / ".venv/bin/tox").touch(mode=0o755)
    for name in ("docs", "py311-django52"):
        environment(project.root / ".tox" / name, name)
    done = project.write({".tox/.gitignore": "*", "test_it.py": TEST.format("py311-django52")}).commit().check_here()
    assert (done.code, "(tox's environment)" in done.text) == (0, True), done.text
