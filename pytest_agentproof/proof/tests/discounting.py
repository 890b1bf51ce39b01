"""Flips that show nothing, because it was not the project's behaviour that changed."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.judge.attempts import Run, Test
from pytest_agentproof.judge.tests.comparison import ComparedTest
from pytest_agentproof.proof.tests.reruns import selecting
from pytest_agentproof.proof.tests.running import Mix
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.runners.files import entries_on

_EXPECTED_A_CRASH = re.compile(
    r"DID NOT RAISE.*(Type|Attribute|Import|Name|Syntax)Error|(Type|Attribute)Error not raised"
)
_READ = (
    "It passes now because {} changed, and only the test reads that file. "
    "To prove a fix, write the expected value in the test."
)
_CRASHED = (
    "It gets the error that it expects before the changed code runs, as it would from a wrong argument. "
    "Check the error's text too."
)
_WITH_OTHER_TESTS = "It fails on the base, but the patch's tests may just not compile there. That proves nothing."
_ANOTHER_CASE = "The base gives this test other parameters, so a different case failed there."
_SEEN_RED = "It also failed on the patch, among the base's tests. Remove what depends on chance or on other tests."
_RENAMED = "It only follows a rename or move."


def discounted(trees: Trees, after: Run, flips: Collection[ComparedTest], seen_red: Collection[str]) -> dict[str, str]:
    """Return the reason for each flip that proves nothing, by id. `seen_red` failed on the patch in some run."""
    runner = trees.runner
    commands = [flip.after.test.id for flip in flips if flip.after.test.is_command]
    reasons = dict.fromkeys(commands if runner.files.test_side else (), _WITH_OTHER_TESTS)
    reasons |= {flip.after.test.id: _SEEN_RED for flip in flips if flip.after.test.id in seen_red}
    readers: dict[frozenset[str], list[Test]] = {}
    for flip in (each for each in flips if not each.after.test.is_command):
        test = flip.after.test
        read = frozenset(runner.impact.texts_read(flip.after, after))
        checks_text = flip.pair.new and re.search(r"match=|Regex|\.value\b|\.exception\b", flip.pair.new.code.body)
        if code := sorted(filter(runner.files.is_code, read)):
            reasons[test.id] = _READ.format(f"the text of {listed(code)}")
        elif read:
            readers.setdefault(read, []).append(test)
        elif _EXPECTED_A_CRASH.search(flip.before.message) and not (
            checks_text or runner.impact.reached_changed_code(flip.after)
        ):
            reasons[test.id] = _CRASHED
    for files, tests in readers.items():
        reasons |= dict.fromkeys(_flipped_by(files, tests, trees, after), _READ.format(listed(sorted(files))))
    return reasons


def discounted_by_repeats(flips: Collection[ComparedTest], other_cases: Collection[str]) -> dict[str, str]:
    """More reasons, for flips that had to be confirmed first. `other_cases` are the cases that the base lacks."""
    # A test whose only change is a new name fails on the base for that name alone.
    renamed = (flip.after.test.id for flip in flips if flip.pair.old and not flip.original.holds and flip.base.holds)
    others = (flip.after.test.id for flip in flips if flip.after.test.id in other_cases)
    return dict.fromkeys(others, _ANOTHER_CASE) | dict.fromkeys(renamed, _RENAMED)


def _flipped_by(files: frozenset[str], tests: list[Test], trees: Trees, after: Run) -> Iterator[str]:
    """The tests that pass on the base with the patch's version of the files, or fail on the patch with the base's."""
    patch, changes = trees.patch, [c for c in trees.runner.files.source_changes if c.path in files]

    def run(mix: Mix, entries: dict[str, Entry | None]) -> Run:
        mix = replace(mix, tree=patch.repository.tree_with(mix.tree, entries))
        return trees.run(mix, selecting(tests, trees.selected), "with the other side's data files")

    on_base = run(trees.new_tests_on_base, entries_on(patch.after, changes))
    rewritten = entries_on(patch.before, (change for change in changes if change.status == "changed"))
    on_patch = run(trees.new_tests_on_patch, rewritten) if rewritten else after
    return (test.id for test in tests if on_base.at(test).holds or not on_patch.at(test).holds)
