import json
import os
import shutil
import venv

import jsonschema
import pytest
import yaml

from pytest_agentproof import installation
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.scaffold.source import find_source
from pytest_agentproof.scaffold.start import explained, start

SERVER = "require('http').createServer((_, reply) => reply.end('ok')).listen(process.env.PORT, '127.0.0.1')"
KEEPS_A_LOG = """
import flask, pathlib
ROOT = pathlib.Path(__file__).parent
(ROOT / "logs" / "app.log").touch()
app = flask.Flask(__name__)
"""
NEEDS_NODE = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("a Flask app", {"src/shop/__init__.py": "import flask\ndef create_app():\n    return flask.Flask(__name__)"}),
        ("a Flask app", {"app.py": KEEPS_A_LOG, ".gitignore": "/logs"}),
        ("a static site", {"site/index.html": "<!doctype html><title>Tea</title><h1>Tea</h1>"}),
        (
            "a Python library",
            {"src/tea/__init__.py": "from tea import _version", "src/tea/_version.py": "", ".gitignore": "_version.py"},
        ),
        pytest.param(
            "a Node app", {"package.json": '{"scripts": {"start": "node s.js"}}', "s.js": SERVER}, marks=NEEDS_NODE
        ),
        ("no kind of project", {}),
    ],
)
def test_the_first_contract_runs(workspace, kind, files):
    done = workspace.write(files).commit().agentproof("init")
    assert (done.code, f"Recognised {kind}" in done.stdout) == (0, True), done.text
    assert "It passes." in done.stdout


@pytest.mark.parametrize(
    ("hosts", "words"),
    [("os.getenv('ALLOWED_HOSTS', 'a.example')", "It passes."), ("'a.example'", "Add that to ALLOWED_HOSTS")],
)
def test_hosts_that_django_turns_away_are_corrected_or_explained(workspace, hosts, words):
    manage = """
        import os, django.core.management
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        django.core.management.execute_from_command_line()
    """
    settings = f"import os\nALLOWED_HOSTS = [{hosts}]\nSECRET_KEY, ROOT_URLCONF, urlpatterns = 'k', 'settings', []\n"
    settings += "MIDDLEWARE = ['django.middleware.common.CommonMiddleware']"
    done = workspace.write({"manage.py": manage, "settings.py": settings}).commit().agentproof("init")
    assert (done.code, words in done.stdout) == (0, True), done.text


def test_an_app_that_exits_naming_a_variable_is_told_where_to_set_it():
    assert "`app.env`" in explained("The app exited with 1 as it started.\nSet DATABASE_URL first.")
    assert "`app.env`" not in explained("The app exited with 1 as it started.\nSyntaxError: invalid syntax")


def test_editors_find_schemas_that_accept_the_files(workspace):
    start(workspace.write({"index.html": ""}).root)
    for name in ("agentproof.yaml", "page-opens.yaml"):
        text = workspace.read(f"contracts/{name}")
        schema = json.loads(workspace.read(f"contracts/{text.splitlines()[0].partition('$schema=')[2]}"))
        jsonschema.validate(yaml.safe_load(text), schema)


def test_nothing_is_overwritten_and_a_begun_project_gets_no_second_first_contract(workspace):
    start(workspace.write({"index.html": ""}).root, "github")
    mine = dict.fromkeys(["contracts/agentproof.yaml", ".github/workflows/agentproof.yml"], "# mine\n")
    workspace.write({**mine, "contracts/page-opens.yaml": None}).commit()
    again = start(workspace.root / "contracts", "github")
    assert workspace.git("status", "--porcelain") == ""
    assert "  kept  ../.github/workflows/agentproof.yml" in again.done


def test_an_ignored_env_file_is_suggested_and_not_copied_unasked(workspace):
    steps = start(workspace.write({".gitignore": ".env", ".env": "KEY=real"}).root).next_steps
    assert any("Git ignores .env" in step for step in steps)
    settings = workspace.read("contracts/agentproof.yaml")
    assert yaml.safe_load(settings) == {"network": "local"}
    assert yaml.safe_load(settings.replace("# copy", "copy").replace("#   - ", "  - "))["copy"] == [".env"]


def test_the_projects_own_environment_needs_no_setting(workspace):
    workspace.write({".gitignore": ".venv", "tea/__init__.py": "import sys\nassert sys.prefix.endswith('.venv')"})
    venv.create(workspace.commit().root / ".venv", symlinks=os.name != "nt")
    workspace.env.pop("VIRTUAL_ENV", None)
    start(workspace.root)
    assert workspace.prove_here().verdicts == {"package-imports": "held"}


def test_a_folder_that_is_no_repository_yet_is_told_to_become_one(tmp_path):
    (tmp_path / "index.html").write_text("")
    started = start(tmp_path)
    assert started.done[0] == "Recognised a static site (index.html)."
    assert "git init" in started.next_steps[0]


@pytest.mark.parametrize(
    ("files", "why"), [({"contracts": ""}, "in the way"), ({".gitignore": "*.yaml"}, "Git ignores")]
)
def test_a_place_where_contracts_cannot_be_is_refused(workspace, files, why):
    with pytest.raises(WrongUsage, match=why):
        start(workspace.write(files).root)


def test_the_folder_has_the_name_that_pytests_configuration_gives_it(workspace):
    start(
        workspace.write({"pytest.ini": "[pytest]\nagentproof_dir = proofs"}).root,
        "github",
        owners=("@owner",),
    )
    assert (workspace.root / "proofs/example.yaml").exists()
    assert "/proofs/agentproof.yaml @owner" in workspace.read(".github/CODEOWNERS")


def test_installed_packages_are_not_taken_for_the_project_and_are_kept_out_of_its_commits(workspace):
    workspace.write({"index.html": "", ".gitignore": "/node_modules", "kept/node_modules/a.js": ""}).commit()
    installed = [".venv/pyvenv.cfg", ".venv/a.py", "node_modules/a.js", "web/node_modules/a.js", "new/pyvenv.cfg"]
    workspace.write(dict.fromkeys(installed, "") | {"new/.gitignore": "*"})
    steps = start(workspace.root, "github").next_steps
    assert steps[0].splitlines()[1:] == [".venv/", "web/node_modules/"]
    assert "pip install" not in workspace.read(".github/workflows/agentproof.yml")


def test_an_environment_is_named_before_the_first_commit_is_asked_for(tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/pyvenv.cfg").touch()
    ignore, commit, *_ = start(tmp_path).next_steps
    assert ignore.endswith(".gitignore:\n.venv/")
    assert "git add -A" in commit


def test_adding_the_check_later_speaks_only_of_the_check(workspace):
    start(workspace.write({"index.html": ""}).commit().root)
    later = start(workspace.root, "github")
    assert [line for line in (*later.done[1:], *later.next_steps) if "contracts" in line] == []


def test_an_installation_from_a_clones_git_address_is_traced_to_its_upstream(workspace, monkeypatch):
    installed = workspace.commit().git("rev-parse", "HEAD")
    workspace.git("remote", "add", "origin", "https://example.invalid/acme/tool.git")
    workspace.git("update-ref", "refs/remotes/origin/main", installed)
    workspace.write({"later.txt": ""}).commit()
    monkeypatch.setattr(installation, "origin", lambda: f"git+{workspace.root.as_uri()}@{installed}")
    assert find_source(None).ref == installed
