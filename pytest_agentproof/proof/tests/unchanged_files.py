"""Whether the tests of unchanged files pass only by what a changed test leaves behind, in memory or in the copy.

No probe can see all such state, so those tests are run without the patch's tests.
"""

import time
from typing import NamedTuple

from pytest_agentproof.judge.attempts import TROUBLE, Run, Status, Test
from pytest_agentproof.paths import within_any
from pytest_agentproof.proof.tests.running import Mix
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.runners.runner import Selection

# The share of the time that is left which this may use. The rest is for the changed files and the base.
_SHARE_OF_THE_TIME = 0.7


class UnchangedFiles(NamedTuple):
    originals: Run | None = None
    """All of the base's tests on the patch, if they were run to the end."""
    dependent: tuple[str, ...] = ()
    """The files with a test that comes out as it does only among the patch's tests."""
    seen_red: frozenset[str] = frozenset()
    """The tests that were red among the base's tests."""
    unrun: int = 0
    """How many tests the time limit kept from running."""


def try_unchanged_files(trees: Trees, after: Run, changed: tuple[str, ...]) -> UnchangedFiles:
    """`changed` has the files and folders whose tests the patch changes, and `after` is the run on the patch."""
    in_this_shard = set(changed).difference(trees.launcher.ignore)
    if not (in_this_shard and trees.selected.whole and after.ran) or trees.runner.suite.folder in changed:
        return UnchangedFiles()
    now, everything = time.monotonic(), Selection(trees.selected.paths)
    deadline = trees.deadline and now + max(1, (trees.deadline - now) * _SHARE_OF_THE_TIME)

    def run(mix: Mix, checks: Selection, why: str) -> Run:
        return trees.launcher.run(mix, checks, why, deadline=deadline)

    originals = run(trees.old_tests_on_patch, everything, "to see whether the old expectations hold")
    old = originals.with_ids_of(after)[0]
    tests = [t for t in (old.tests | after.tests).values() if not t.is_command and not within_any(t.file, changed)]
    doubted = [test for test in tests if after.at(test).status not in TROUBLE and not _agree(test, after, old)]
    seen_red = frozenset(test.id for test in doubted if old.at(test).status in TROUBLE)
    if doubted:  # it may be the base's version of a changed test that leaves something behind
        files = Selection(tuple(dict.fromkeys(test.file for test in tests)))
        alone = run(trees.old_tests_on_patch, files, "without the changed files").with_ids_of(after)[0]
        doubted = [test for test in doubted if not (after.at(test).holds and _agree(test, after, alone))]
    if doubted:  # a test may fail in any second run, as when it leaves a row in a database
        again = run(trees.new_tests_on_patch, everything, "to see whether they pass twice").with_ids_of(after)[0]
        doubted = [test for test in doubted if not _agree(test, old, again)]
    if deadline and time.monotonic() >= deadline:
        return UnchangedFiles(unrun=max(1, sum(old.at(test).status is Status.NOT_RUN for test in tests)))
    return UnchangedFiles(originals, tuple(dict.fromkeys(test.file for test in doubted)), seen_red)


def _agree(test: Test, one: Run, other: Run) -> bool:
    return one.at(test).status is other.at(test).status
