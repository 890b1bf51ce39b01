"""No path that a side's programs spell out leads to the user's own files."""

import os
import socket
import sys
import venv

import pytest

from pytest_agentproof.runtime.installs import site_folders
from tests.runtime.sides import contents, run


def require_namespace(side):
    if not side.supervisor.shield.namespace():
        pytest.skip("This system gives no mount namespace.")


@pytest.fixture
def environment(workspace):
    """The site-packages of an ignored environment in the checkout."""
    workspace.write({".gitignore": ".venv\n*.db\n*.sock\n", "price": "old", "dev.db": "rows"}).commit()
    venv.create(workspace.root / ".venv", symlinks=True)
    return site_folders(workspace.root / ".venv/bin/python")[0]


def test_the_checkouts_path_shows_the_side_and_takes_no_write(workspace, sides, environment, monkeypatch):
    monkeypatch.chdir(workspace.write({"price": "new"}).root)
    with socket.create_server(str(workspace.root / "db.sock"), family=socket.AF_UNIX):
        theirs, before = contents(workspace.root), sides.before("python: .venv/bin/python")
        require_namespace(before)
        connect = "import socket; socket.socket(socket.AF_UNIX).connect('db.sock')"
        script = f"""
            cd "$0"; cat price dev.db; git log --format=%s; .venv/bin/python -Bc "{connect}"
            echo lost >dev.db; echo x >"$1/shop.pth"; rm price; git gc -q --prune=now; cat dev.db
        """
        done = run(before, "env", "-i", "PATH=" + os.defpath, "sh", "-ec", script, workspace.root, environment)
        assert done.stdout == "oldrowsChange\nlost"
        before.close()
    assert contents(workspace.root) == theirs


def test_an_environment_outside_the_checkout_keeps_only_bytecode(workspace, sides):
    venv.create(workspace.outside / "env", symlinks=True)
    site = site_folders(workspace.outside / "env/bin/python")[0]
    (site / "library.py").touch()
    with sides.after(f"python: {workspace.commit().outside}/env/bin/python") as side:
        require_namespace(side)
        run(
            side,
            "sh",
            "-ec",
            'PYTHONDONTWRITEBYTECODE= python -c "import library"; pwd >"$0/shop.pth"; rm "$0/library.py"',
            site,
        )
    assert sorted(path.name for path in site.iterdir()) == ["__pycache__", "library.py"]


@pytest.mark.parametrize(
    "command",
    [
        (sys.executable, "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('create table t (a)')"),
        ("node", "-e", "require('fs').promises.rm(process.argv[1])"),
    ],
)
def test_without_a_namespace_the_probes_refuse_the_write(workspace, sides, monkeypatch, command):
    monkeypatch.setenv("AGENTPROOF_NAMESPACE", "off")
    file = workspace.commit().write({"dev.db": ""}).root / "dev.db"
    done = sides.before().run([*command, str(file)], timeout=60)
    assert f"tried to change {file}" in done.wrong_code
    assert file.read_bytes() == b""


def test_without_a_namespace_an_editable_install_is_pointed_back(workspace, sides, environment, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_NAMESPACE", "off")
    with sides.before("python: .venv/bin/python") as side:
        run(
            side,
            "python",
            "-c",
            "import os, sys; print(os.getcwd(), file=open(sys.argv[1], 'w'))",
            environment / "a.pth",
        )
    assert (environment / "a.pth").read_text() == f"{workspace.root}\n"


@pytest.fixture
def by_absolute_path(workspace):
    """A contract whose shell line empties a file of the checkout, and looks there for one that the patch adds."""
    workspace.write({"notes": "mine"}).commit().write({"new": ""})
    line = f'cd "{workspace.root}"; : >notes; test -e new'
    return workspace.require("has", f"when: {{run: '{line}'}}\nthen: {{exit_code: 0}}")


def test_the_base_does_not_find_the_patchs_new_file_in_the_checkout(by_absolute_path, sides):
    require_namespace(sides.before())
    assert (by_absolute_path.check_here().verdicts, by_absolute_path.read("notes")) == ({"has": "fixed"}, "mine")


def test_without_a_namespace_a_change_to_the_checkout_is_reported(by_absolute_path):
    by_absolute_path.env["AGENTPROOF_NAMESPACE"] = "off"
    assert "changed during the proof: notes." in by_absolute_path.check_here().report["notes"][0]["message"]
