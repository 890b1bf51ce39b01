"""Neither side changes the checkout, and what one writes reaches neither the other nor a later proof."""

import os
from pathlib import Path

import pytest

from pytest_agentproof.runtime.mirror import copy_path
from pytest_agentproof.runtime.relocation import Relocation
from tests.runtime.sides import contents, run

GENERATOR = "require('fs').writeFileSync(__dirname + '/client.js', process.argv[2])"


def test_a_generator_writes_only_to_its_own_side(workspace, sides):
    installed = {"node_modules/orm/cli.js": GENERATOR, "node_modules/orm/client.js": "mine", "node_modules/old.js": ""}
    workspace.write({".gitignore": "node_modules\n", **installed}).commit()
    (workspace.root / "node_modules/cli.js").symlink_to(workspace.root / "node_modules/orm/cli.js")
    theirs, settings = contents(workspace.root / "node_modules"), "link: [node_modules]"
    with sides.before(settings) as before, sides.after(settings) as after:
        run(before, "sh", "-c", "node node_modules/cli.js base && mkdir node_modules/.client")
        written = [(side.root / "node_modules/orm/client.js").read_text() for side in (before, after)]
        assert (written, contents(workspace.root / "node_modules")) == (["base", "mine"], theirs)
        untouched = (before.root / "node_modules/orm/cli.js").stat().st_ctime_ns

    workspace.write({"node_modules/old.js": None, "node_modules/new/index.js": "new"})
    modules = sides.before(settings).root / "node_modules"
    assert sorted(entry.name for entry in modules.iterdir()) == ["cli.js", "new", "orm"]
    assert (modules / "orm/client.js").read_text() == "mine"
    assert (modules / "orm/cli.js").stat().st_ctime_ns == untouched


def test_tracked_links_and_variables_lead_into_the_side(workspace, sides, monkeypatch):
    workspace.write({".gitignore": "var/\n*.db\nlogs/\n", "var/up/a": "a", "dev.db": "rows", "logs/old": ""})
    (workspace.root / "uploads").symlink_to(workspace.root / "var/up")
    workspace.commit()
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{workspace.root}/dev.db?mode=rw")
    monkeypatch.setenv("LOG", str(workspace.root / "logs/new"))
    theirs, side = contents(workspace.root), sides.before()
    script = (
        'db=${DATABASE_URL#sqlite:///}; db=${db%%\\?*}; cat "$db" uploads/a; : >"$db" >"$LOG"; rm uploads/a uploads'
    )
    for _ in range(2):
        assert run(side, "sh", "-c", script).stdout == "rowsa"
        side.undo_writes()
    assert contents(workspace.root) == theirs
    assert side.variables["env.LOG"] == str(side.root / "logs/new")


@pytest.mark.parametrize(
    ("given", "moved"),
    [
        ("{checkout}", "{top}"),
        ("/usr/lib:{checkout}/a:{checkout}/b", "/usr/lib:{top}/a:{top}/b"),
        ("-I{checkout}/include --out={checkout}/x", "-I{top}/include --out={top}/x"),
        ("sqlite:///{alias}/dev.db", "sqlite:///{top}/dev.db"),
        ("file://{quoted}/dev.db", "file://{top}/dev.db"),
        ("{checkout}-old/a /mnt{checkout} {checkout}/../other", None),
        ("{checkout}/.venv/bin/python", None),
    ],
)
def test_which_paths_are_moved(workspace, given, moved):
    workspace.write({".venv/pyvenv.cfg": ""})
    (alias := workspace.outside / "alias").symlink_to(workspace.root)
    names = {
        "checkout": workspace.root,
        "alias": alias,
        "quoted": str(workspace.root).replace(" ", "%20"),
        "top": "/top",
    }
    assert Relocation(workspace.root, Path("/top")).text(given.format(**names)) == (moved or given).format(**names)


def test_a_file_that_the_user_may_not_read_is_as_unreadable_on_the_side(workspace, monkeypatch):
    monkeypatch.chdir(workspace.write({"volume/dump.rdb": "rows", "volume/redis.conf": "port 0"}).root)
    Path("volume/dump.rdb").chmod(0)
    Path().chmod(0o777)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may read anything
    try:
        copy_path(Path("volume"), Path("copied"), Relocation(workspace.root, workspace.outside))
        assert Path("copied/redis.conf").read_text() == "port 0"
        with pytest.raises(PermissionError):
            Path("copied/dump.rdb").read_text()
    finally:
        os.seteuid(user)
