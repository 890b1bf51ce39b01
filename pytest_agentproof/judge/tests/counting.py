"""Counting the tests: those that the base has and the patch does not, whichever file took them away."""

import re
from collections.abc import Collection, Iterator

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import LEFT_OUT, TROUBLE, Attempt, Run, Status
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import Edit

_VALUE = re.compile(r""""[^"]*"|'[^']*'|\b\d+""")
_BY_THE_SOURCE = "the patch's source keeps it from being collected"


def dropped(comparison: SuiteComparison) -> set[ComparedTest]:
    """The removed tests that would still pass, except those that the patch merged, split or rewrote."""
    tests = comparison.tests
    written = [each.pair.new for each in tests if each.pair.new and not each.pair.same_in_file]
    assertions = {line for each in written for line in each.code.assertions}
    texts = (text for each in written for text in (each.code.body, each.test.case, *each.code.context))
    values = {value for text in texts for value in _VALUE.findall(text)}

    def is_kept_elsewhere(test: ComparedTest) -> bool:
        assert test.pair.old
        checked = test.pair.old.code.assertions
        own_values = set(_VALUE.findall("\n".join([*checked, test.pair.old.test.case])))
        is_copied = bool(checked) and not test.pair.old.test.case and assertions.issuperset(checked)
        return is_copied or (bool(own_values) and own_values <= values)

    gone = {
        each
        for each in tests
        if each.after.status is Status.ABSENT and each.original.holds and not is_kept_elsewhere(each)
    }
    return gone if len(gone) > sum(each.pair.old is None for each in tests) else set()


def lost_by_the_source(comparison: SuiteComparison, before: Run, after: Run, known: Collection[str]) -> Iterator[Edit]:
    """Yield an edit for each test that is collected on the base's source but not the patch's, except the `known`."""
    red = {each.test.family for each in after.attempts.values() if each.status in TROUBLE}
    # A doctest that has moved with its function is still there.
    moved = {test.case for name, test in after.tests.items() if not test.function and name not in before.attempts}
    for name, attempt in before.attempts.items():
        test = attempt.test
        if attempt.status in (*LEFT_OUT, Status.SKIPPED) or after.at(test).status not in LEFT_OUT or test.is_command:
            continue
        is_new = test.file in comparison.changed_files and not _was_written(attempt, comparison)
        if not (is_new or name in known or test.family in red or (test.case and test.case in moved)):
            yield Edit(
                digest=digest("test", name, "deselected"),
                subject=name,
                category="test",
                kind="deselected",
                field="outcome",
                old=attempt.status.value,
                new="not collected",
                original=Outcome.ERROR,
                at=Place(file=comparison.shown(test.file)),
                cause=_BY_THE_SOURCE,
            )


def _was_written(attempt: Attempt, comparison: SuiteComparison) -> bool:
    return comparison.old_file(attempt.test.defined_in).defines(attempt.test.function)
