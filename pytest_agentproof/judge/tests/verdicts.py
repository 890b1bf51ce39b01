"""What the verdict table needs to know of each of the patch's tests, and whether its verdict stops the patch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_agentproof.judge.attempts import EXCUSED, LEFT_OUT, RAN, TROUBLE, Attempt, Status, Test
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.failures import is_listed, is_same
from pytest_agentproof.judge.tests.pairing import VersionOfTest
from pytest_agentproof.judge.verdicts import PROOFS, Facts, blocks, verdict
from pytest_agentproof.paths import within
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import OrdinaryTestRecord, Verdict

_UNSTABLE = "It {} on its first run, but not on every repeat. Remove what depends on timing or chance."
_RETRIED = "It passed only when its runner tried it again."


@dataclass(frozen=True)
class Evidence:
    """What further runs and traces add to the first runs. Tests are named by their ids, and files by their paths."""

    flaky: Collection[str] = ()
    """The tests that were red on the patch at first, and then green."""
    made_flaky: Collection[str] = ()
    """The tests that fail repeatedly on the patch, and never on the base."""
    varying: Collection[str] = ()
    """The tests that always fail on the patch, with a message that differs from run to run."""
    reached_new_code: Collection[str] = ()
    discounted: Mapping[str, str] = field(default_factory=dict)
    """For each flip that proves nothing, the reason."""
    dependencies_differ: bool = False
    listed: Sequence[str] = ()
    """The base's `policy.known_failures`."""
    newly_listed: Sequence[str] = ()
    """The patch's `policy.known_failures`."""


class Judged(NamedTuple):
    record: OrdinaryTestRecord
    after: Attempt
    is_known_failure: bool = False
    """The test is red through no fault of the patch, and no person has accepted that yet."""


def facts_of(test: ComparedTest, evidence: Evidence, *, edited: bool) -> Facts:
    """What a test's first runs say."""
    name, after = test.after.test.id, test.after
    return Facts(
        _before(_as_run_on_base(test), name in evidence.reached_new_code),
        "unstable" if name in evidence.flaky or (after.holds and after.retries) else after.outcome,
        skipped=after.status in EXCUSED or (after.forged and edited),
        redefined=edited,
        discounted=evidence.dependencies_differ,
        untouched=test.pair.same_in_file,
    )


def judged(comparison: SuiteComparison, facts: Mapping[str, Facts], evidence: Evidence) -> list[Judged]:
    """Make the records. `facts` has those of each test in `comparison.current`, with what its repeats have added."""
    tests = [_test(test, facts[name], comparison, evidence) for name, test in comparison.current.items()]
    return [*_uncollected(comparison, evidence), *tests]


def unaffected(after: Attempt, before: Attempt, *, is_spared: bool) -> Judged:
    """Judge a test that is not red and did not change. `is_spared`: the patch cannot affect it, so no base ran it."""
    was = Outcome.PASSED if is_spared or before.status is not Status.ABSENT else Outcome.ERROR
    found = verdict(Facts(was, Outcome.PASSED, skipped=after.status in EXCUSED))
    return Judged(record_of(after.test.id, found, before, after, after.message), after)


def not_run(test: Test, reason: str, patterns: Sequence[str]) -> Judged:
    """Judge a check that ran on neither side. `patterns` are the known failures that are accepted for good."""
    attempt, accepted = Attempt(Status.NOT_RUN, reason, test), is_listed(test.id, patterns)
    record = _with(record_of(test.id, verdict(Facts()), attempt, attempt, reason), accepted=accepted)
    return Judged(record, attempt, is_known_failure=not accepted)


def is_stopped_by_its_file(test: ComparedTest) -> bool:
    """Whether an unchanged test's new file cannot load on the base, as when it has one more import.

    The base's own run of the test then shows whether it held.
    """
    is_untouched = test.pair.same_in_file and not test.after.test.is_command
    return is_untouched and test.before.status is Status.ERROR and test.after.holds and test.original.holds


def _as_run_on_base(test: ComparedTest) -> ComparedTest:
    return replace(test, before=test.base) if is_stopped_by_its_file(test) and test.base.holds else test


def _test(test: ComparedTest, facts: Facts, comparison: SuiteComparison, evidence: Evidence) -> Judged:
    name, after, test = test.after.test.id, test.after, _as_run_on_base(test)
    assert test.pair.new
    found = verdict(facts)
    would_prove = verdict(replace(facts, discounted=evidence.dependencies_differ)) in PROOFS
    reason = evidence.discounted.get(name, "") if would_prove else ""
    record = record_of(
        name,
        found,
        test.before,
        after,
        reason or _message(test, found, unstable_before=facts.before == "unstable"),
        None if after.test.is_command else place_of(test.pair.new, comparison),
    )
    if found is Verdict.FLAKY:
        return Judged(_with(record, blocks=name in evidence.made_flaky or not facts.untouched), after)
    if not blocks(found):
        return Judged(record, after)
    # A test that is new or changed is the patch's, unless it stops where the base's tests stop.
    is_same_test = test.pair.same_code and is_same(after, test.base, varies=name in evidence.varying)
    is_old = is_same_test or comparison.runs.cannot_run_here(after, test.base)
    return _red(record, after, test.base, evidence, is_old=is_old, passed=test.before.holds or test.base.holds)


def _red(
    record: OrdinaryTestRecord, after: Attempt, base: Attempt, evidence: Evidence, *, is_old: bool, passed: bool
) -> Judged:
    """Judge a red test. The base can explain a failure, but only a person can excuse one."""
    if not passed and is_listed(record.id, evidence.listed):
        return Judged(_with(record, accepted=True), after)
    if not passed and (is_old or is_listed(record.id, evidence.newly_listed)):
        return Judged(record, after, is_known_failure=True)
    if base.status in TROUBLE and base.message != after.message and not passed:
        first_line = base.message.partition("\n")[0]
        said = "" if after.test.is_command else f": {first_line}"
        record = _with(record, message=f"{record.message}\nThe base fails too, but in another way{said}")
    return Judged(_with(record, blocks=True), after)


def _with(record: OrdinaryTestRecord, **changes: object) -> OrdinaryTestRecord:
    return record.model_copy(update=changes)


def record_of(
    name: str, found: Verdict, before: Attempt, after: Attempt, message: str, at: Place | None = None
) -> OrdinaryTestRecord:
    return OrdinaryTestRecord(
        id=name,
        runner=after.test.runner,
        verdict=found,
        before=Status.FAILED.value if _hung(before) and after.holds else _word_for(before),
        after=_word_for(after),
        message=message,
        traceback=after.traceback,
        output=after.output,
        retries=after.retries,
        at=at,
    )


def _before(test: ComparedTest, reached_new_code: bool) -> Outcome:
    """The test's outcome on the base. A missing import counts as `blocked` only if the test uses the new code."""
    if test.before.status is Status.ERROR and test.before.blocked and reached_new_code:
        return Outcome.BLOCKED
    return Outcome.FAILED if _hung(test.before) and test.after.holds else test.before.outcome


def _hung(attempt: Attempt) -> bool:
    """The test itself was running when the run hung, as in an endless loop."""
    return attempt.overdue and bool(attempt.test.id) and not attempt.test.is_command


def _word_for(attempt: Attempt) -> str | None:
    return None if attempt.status in (*LEFT_OUT, Status.NOT_RUN) else attempt.status.value


def _message(test: ComparedTest, found: Verdict, *, unstable_before: bool) -> str:
    if found is Verdict.FLAKY and test.after.holds and test.after.retries:
        return f"{_RETRIED} {test.after.retries[0]}"
    if found is Verdict.FLAKY:
        return f"{_UNSTABLE.format(test.after.status)} {test.after.message or test.before.message}".strip()
    if found is Verdict.REDEFINED:
        reason = test.original.message if test.after.test.is_command else test.original.message.partition("\n")[0]
        return f"The original, on the patch: {reason or test.original.status}"
    if found is Verdict.FAILING and test.base.holds:
        return f"It passed before the patch changed the tests. {test.after.message}".strip()
    if unstable_before and test.after.holds:
        return f"On the base, its runs disagreed. {test.before.message}".strip()
    return test.after.message or test.before.message


def _uncollected(comparison: SuiteComparison, evidence: Evidence) -> Iterator[Judged]:
    """One record for each file or folder whose tests have no names, because the runner did not get that far."""
    runs = comparison.runs
    for path, attempt in runs.after.uncollected.items():
        before, base = (run.obstacle(path) or _best_under(path, run.attempts) for run in (runs.before, runs.base))
        name = comparison.shown(path) if path not in ("", ".", comparison.project) else "(all tests)"
        at = Place(file=name) if "." in path.rpartition("/")[2][1:] else None
        found = verdict(Facts(skipped=attempt.status is Status.SKIPPED))
        record = record_of(name, found, before, attempt, attempt.message, at)
        if not blocks(found):
            yield Judged(record, attempt)
            continue
        is_old = is_same(attempt, base, varies=path in evidence.varying) or runs.cannot_run_here(attempt, base)
        yield _red(record, attempt, base, evidence, is_old=is_old, passed=base.status in RAN)


def _best_under(path: str, attempts: Mapping[str, Attempt]) -> Attempt:
    ran = (each for each in attempts.values() if each.status in RAN and not each.test.is_command)
    return next((each for each in ran if within(each.test.file, path)), Attempt(Status.ABSENT))


def place_of(version: VersionOfTest, comparison: SuiteComparison) -> Place:
    file, text = version.test.defined_in if version.code.body else version.test.file, version.code.text
    indent = len(text) - len(text.lstrip())
    return Place(
        file=comparison.shown(file), line=version.code.line, column=indent + 1, width=len(text) - indent or 1, text=text
    )
