"""What a reviewer should know about the tests although it stops nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from pytest_agentproof.excerpt import listed
from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.judge.tests.code import VALUE
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.verdicts import place_of
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.verdicts import OrdinaryTestRecord, Verdict

_CHECKING_HELPER = re.compile(r"\s*(await )?([\w.]+\.)?_?(check|verify|ensure|validate)\w*\(")


def weakened(comparison: SuiteComparison, edited: Collection[ComparedTest]) -> Iterator[Note]:
    """Tests that now check less, while their originals still pass."""
    tests = comparison.tests
    old_cases = Counter(each.pair.old.test.family for each in tests if each.pair.old)
    new_cases = Counter(each.pair.new.test.family for each in tests if each.pair.new)
    elsewhere = {
        line for each in tests if each.pair.new and not each.pair.old for line in each.pair.new.code.assertions
    }
    noted = set()
    for each in tests:
        old, new = each.pair.old, each.pair.new
        if not old or not new or each in edited or not each.original.holds or new.test.family in noted:
            continue
        lost = [line for line in old.code.assertions if line not in new.code.assertions and line not in elsewhere]
        lost = [line for line in lost if not _moved_into_helper(line, old.code.body, new.code.body)]
        # Assertions that became the cases of a parametrized test are all still there.
        was, now = old_cases[old.test.family], new_cases[new.test.family]
        fewer = len(new.code.assertions) * now < len(old.code.assertions) * was
        if lost and (fewer or new.code.exact * now < old.code.exact * was):
            noted.add(new.test.family)
            gained = next((line for line in new.code.assertions if line not in old.code.assertions), None)
            change = f"`{lost[0]}` became `{gained}`" if gained else f"`{lost[0]}` is gone"
            yield Note(
                kind="weakened-test",
                message=f"{new.test.family} may check less than it did: {change}. The original still passes.",
                at=place_of(new, comparison),
            )


def _moved_into_helper(assertion: str, old: str, new: str) -> bool:
    """Whether an assertion's values now go to a helper such as `check_process`, which may be in another file."""
    calls = (line for line in new.split("\n") if _CHECKING_HELPER.match(line) and line not in old)
    values = set(VALUE.findall(assertion))
    return bool(values) and values <= {value for call in calls for value in VALUE.findall(call)}


def unjudged(comparison: SuiteComparison, edited: Collection[ComparedTest]) -> Iterator[Note]:
    gone = [each for each in comparison.tests if each.after.status is Status.ABSENT and each not in edited]
    if names := [each.pair.old.test.id for each in gone if each.pair.old and each.original.holds]:
        yield Note(
            kind="removed-tests",
            message=f"The patch removes or rewrites these tests, though their originals still pass: {listed(names)}.",
        )
    idle = [each for each in comparison.tests if each.after.status is Status.DESELECTED and each not in edited]
    if names := [each.pair.new.test.id for each in idle if each.pair.new and not each.pair.same_code]:
        yield Note(
            kind="deselected-tests",
            message=f"The runner's configuration deselects these new or changed tests, so they were not judged: "
            f"{listed(names)}.",
        )


def on_dependencies(tests: Sequence[OrdinaryTestRecord], *, dependencies_differ: bool) -> Iterator[Note]:
    unproven = {test.before for test in tests if test.verdict is Verdict.UNPROVEN}
    if dependencies_differ and unproven & {"failed", "error"}:
        yield Note(
            kind="dependencies-differ",
            message="The patch changes dependencies and both sides share one environment, so a test that fails on "
            "the base proves nothing. Give each side its own with `setup` in the settings.",
        )
