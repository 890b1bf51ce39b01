"""Which of a suite's tests have to run on the base, or in their original form, given the runs so far."""

from collections.abc import Collection, Iterable

from pytest_agentproof.judge.attempts import EXCUSED, LEFT_OUT, RAN, TROUBLE, Attempt, Run, Status, Test
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.failures import is_same
from pytest_agentproof.judge.tests.verdicts import is_stopped_by_its_file
from pytest_agentproof.paths import within_any


def wanted_on_base(after: Run, affected: Iterable[str], scope: Collection[str]) -> tuple[set[str], set[str]]:
    """Return the files that the base must run, and the ids in them. `scope` has the paths whose tests changed.

    Files run whole, since a test may check what an earlier one has stored.
    """
    tests = {name: each for name, each in after.attempts.items() if not each.test.is_command}
    reached = (tests[name] for name in {*affected, *after.red} if name in tests)
    files = {each.test.file for each in reached if each.status not in LEFT_OUT}
    files |= {each.test.file for each in tests.values() if within_any(each.test.file, scope)}
    # What changed code has left behind may be why a test skips.
    return files, {
        name for name, each in tests.items() if each.test.file in files or (files and each.status in EXCUSED)
    }


def may_be_misread(after: Run, before: Run, scope: Collection[str], varying: Collection[str]) -> bool:
    """Whether a partial run of the base counts against the patch, perhaps only for the tests that it left out."""

    def is_doubtful(now: Attempt, was: Attempt) -> bool:
        if now.status in EXCUSED:
            return was.status in RAN
        varies = (now.test.id or now.test.file) in varying
        is_other = now.status in TROUBLE and was.status in TROUBLE and not is_same(now, was, varies=varies)
        return is_other and not within_any(now.test.file, scope)

    attempts = (*after.attempts.values(), *after.uncollected.values())
    return any(is_doubtful(each, before.at(each.test)) for each in attempts if not each.test.is_command)


def has_surprising_errors(after: Run, before: Run, scope: Collection[str]) -> bool:
    """Return whether the base could not run unchanged tests that the patch could."""
    errors = (each for name, each in before.red.items() if each.status is Status.ERROR and name not in after.red)
    return bool(before.broken) or any(not within_any(each.test.file, scope) for each in errors)


def needing_a_closer_look(after: Run, before: Run, originals: Run, scope: Collection[str]) -> dict[str, Attempt]:
    """Return the tests that changed, are red, or came out differently on the base."""
    changed = {file for file in {test.file for test in after.tests.values()} if within_any(file, scope)}
    return {
        name: each
        for name, each in after.attempts.items()
        if each.test.file in changed or name in originals.attempts or not _is_settled(each, before)
    }


def needing_the_base_alone(comparison: SuiteComparison) -> list[Test]:
    """Return the base's tests of which only a run on the base can tell whether they were wrong already."""
    return [test.pair.old.test for test in comparison.tests if test.pair.old and _needs_the_base_alone(test)]


def made_to_pass(comparison: SuiteComparison) -> tuple[frozenset[str], frozenset[str]]:
    """Of the tests that pass now, return the originals that were skipped, and those that may have had bad luck."""
    passing = [
        test
        for test in comparison.tests
        if test.pair.old and test.pair.old.test.id in comparison.runs.original.tests
        if test.after.holds and not test.after.test.is_command
    ]
    skipped = (test for test in passing if test.original.status is Status.SKIPPED)
    red = (test for test in passing if test.original.status in TROUBLE and not test.original.holds)
    return _old_ids(skipped), _old_ids(test for test in red if test.pair.same_in_file)


def _is_settled(attempt: Attempt, before: Run) -> bool:
    """Whether a test is not red, and came out the same on the base or did not have to run there."""
    same = before.at(attempt.test).status in (attempt.status, Status.ABSENT)
    return same and attempt.status not in TROUBLE and not attempt.retries


def _needs_the_base_alone(test: ComparedTest) -> bool:
    unloaded = test.original.status is Status.SKIPPED and not test.original.test.id
    stopped = unloaded or test.original.blocked or test.original.status is Status.ERROR
    is_red = test.after.status in TROUBLE and test.pair.new is not None and not test.before.holds
    return is_red or is_stopped_by_its_file(test) or (stopped and not test.after.test.is_command)


def _old_ids(tests: Iterable[ComparedTest]) -> frozenset[str]:
    return frozenset(test.pair.old.test.id for test in tests if test.pair.old)
