"""`agentproof status`, and the runs and copies that `agentproof clean` removes."""

import os
import time

import pytest

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.proof.run_folders import KEPT_RUNS, new_run, stored_runs
from pytest_agentproof.proof.status import status
from pytest_agentproof.runtime import pruning
from tests.runtime.sides import sides

__all__ = ["sides"]


@pytest.fixture
def priced(workspace, sides):
    workspace.write({"price": "1"}).require("other", "when: {run: 'true'}\nthen: {exit_code: 0}").commit()
    return workspace.write({"price": "2"}).require("price", "when: {run: cat price}\nthen: {stdout: 2}")


def test_a_narrowed_run_covers_nothing(priced):
    assert priced.prove("-k", "price").code == 0
    priced.agentproof_here("status").assert_refused(1, "no complete run", "agentproof check")


def test_a_run_that_looks_less_far_than_the_policy_covers_nothing(priced):
    assert priced.prove_here(tests="off").code == 0
    assert "tests=off, which is less than the policy" in status(priced.root).text


def test_a_run_that_blocks_covers_nothing(priced):
    assert priced.write({"price": "3"}).prove_here().code == 1
    assert "blocks" in status(priced.root).text


def test_a_passing_run_covers_its_tree_and_later_changes_are_named(priced):
    assert priced.prove_here().code == 0
    assert status(priced.root).covered
    late = status(priced.write({"price": "3", "notes\x1b.txt": ""}).root)
    assert (late.covered, "changed  price" in late.text, "added    notes" in late.text) == (False, True, True)
    assert "\x1b" not in late.text


def test_a_committed_tree_stays_covered_from_any_folder_until_it_is_cleaned(priced):
    assert priced.check().code == 0
    top, priced.root = priced.commit().root, priced.root / "contracts"
    assert priced.agentproof_here("status").code == 0
    assert priced.agentproof_here("clean").code == 0
    assert (stored_runs(top), pruning.caches(), status(top).covered) == ([], [], False)


def test_a_damaged_report_covers_nothing(workspace, sides):
    tree = workspace.commit().git("rev-parse", "HEAD^{tree}")
    with new_run(workspace.root) as folder:
        (folder / "report.json").write_text(f'{{"result": "proven", "after": {{"tree": "{tree}"')
    assert not status(workspace.root).covered


def test_old_runs_are_pruned_but_never_one_that_is_going_on(tmp_path):
    with new_run(tmp_path) as going_on:
        for _ in range(KEPT_RUNS + 3):
            with new_run(tmp_path) as newest:
                (newest / "report.json").touch()
        assert going_on.exists()
    assert not going_on.exists()  # it ended without a report
    assert len(stored_runs(tmp_path)) == KEPT_RUNS
    assert newest in stored_runs(tmp_path)


def test_copies_are_pruned_when_long_unused_but_never_while_in_use(workspace, sides):
    workspace.commit()
    in_use = sides.before()
    with sides.after() as old, sides.after() as recent:
        pass
    long_ago = time.time() - (pruning.UNUSED_DAYS + 1) * 24 * 3600
    for side in (in_use, old):
        os.utime(side.folder.path, (long_ago, long_ago))
    pruning.prune()
    assert [side.top.exists() for side in (in_use, old, recent)] == [True, False, True]
    assert "still using" in workspace.agentproof_here("clean").stdout
    assert [side.top.exists() for side in (in_use, recent)] == [True, False]


def test_the_cache_of_a_checkout_that_is_gone_is_pruned(workspace, sides):
    workspace.commit()
    sides.before().close()
    workspace.root.rename(workspace.outside / "moved")
    pruning.prune()
    assert pruning.caches() == []


def test_a_cache_inside_the_checkout_is_no_part_of_the_patch(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", str(workspace.commit().root / ".cache"))
    sides.after().close()
    pruning.prune()
    assert workspace.git("status", "--porcelain") == ""


def test_a_cache_that_the_probes_could_not_work_from_is_refused(workspace, sides, monkeypatch):
    monkeypatch.setenv("AGENTPROOF_CACHE_DIR", str(workspace.commit().outside / f"a{os.pathsep}b"))
    with pytest.raises(WrongUsage, match="Set AGENTPROOF_CACHE_DIR"):
        sides.after()
