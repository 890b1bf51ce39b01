import getpass
from pathlib import Path

import pytest

from tests.proof.tests.support import judge

DIES_ONCE = """
import os

def die_once():
    if not os.path.exists({mark!r}):
        os.mkdir({mark!r})
        os._exit(137)
"""


@pytest.mark.parametrize(
    ("base", "patch"),
    [
        ("die_once()\ndef one(): return 1", "def one(): return 2"),
        ("def one(): return die_once() or 1", "def one(): return 2"),
    ],
    ids=["while collecting", "in the test"],
)
def test_a_run_of_the_base_that_was_killed_excuses_nothing(workspace, base, patch):
    source = DIES_ONCE.format(mark=str(workspace.outside / "died")) + base
    test = "from counting import one\ndef test_one(): assert one() == 1"
    workspace.write({"counting.py": source, "test_one.py": test}).commit().write({"counting.py": patch})
    assert [(each.after, each.blocks) for each in judge(workspace, "all").tests] == [("failed", True)]


def test_an_internal_error_of_pytest_is_named(workspace):
    conftest = "def pytest_sessionstart(): raise KeyError('no licence')"
    workspace.write({"conftest.py": conftest, "test_one.py": "def test_one(): pass"}).commit().write({"a.py": ""})
    [suite] = judge(workspace, "all").tests
    assert suite.message == "It exited with 3.\nINTERNALERROR> KeyError: 'no licence'"


def test_the_temporary_folders_of_earlier_pytest_runs_are_left_alone(workspace, monkeypatch):
    temporary, used = workspace.outside / "tmp", workspace.outside / "used"
    earlier = [temporary / f"pytest-of-{getpass.getuser()}" / f"pytest-{number}" for number in range(3)]
    for folder in earlier:
        folder.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(temporary))
    test = f"def test_it(tmp_path): open({str(used)!r}, 'w').write(str(tmp_path))"
    workspace.write({"test_it.py": test}).commit().write({"a.py": ""})
    assert [each.after for each in judge(workspace, "all").tests] == ["passed"]
    assert sorted(earlier[0].parent.iterdir()) == earlier
    assert not Path(used.read_text()).exists()
