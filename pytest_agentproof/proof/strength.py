"""What the measuring of strength starts from: the checks that passed, and what they ran."""

import time
from collections.abc import Iterator, Mapping, Sequence

from pytest_agentproof.analysis.strength.clock import Clock
from pytest_agentproof.analysis.strength.measuring import Flip, measure
from pytest_agentproof.analysis.strength.reach import Passed
from pytest_agentproof.events import ContractJudged
from pytest_agentproof.judge.verdicts import PROOFS
from pytest_agentproof.proof.fates import Fates
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.steps import CheckOutcome, Outcome
from pytest_agentproof.record.strength import Strength
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.suite import SuiteRunner

_Record = ContractRecord | OrdinaryTestRecord


def strength_of(
    session: Session, checks: Checks, proved: Sequence[ContractJudged], found: Findings, paths: Sequence[str]
) -> Strength:
    """Measure how well the passing checks hold the changes to these files."""
    options, judged = session.options, found.judged
    records = {each.id: each for each in judged if each.id in checks.known and each.verdict is not Verdict.PENDING}
    passed = [*_contracts(session, proved, records), *_tests(found, records)]
    flips = {
        each.id: Flip(records[each.id].verdict, _as_written(session, found, records[each.id]))
        for each in passed
        if each.flipped
    }
    spent = time.monotonic() - session.clock
    clock = Clock(spent, required=session.depth.strength == "require", limit=options.time_limit)
    # Another shard may have the flip, and one of this shard's checks may be the only one to kill a mutant.
    mutate = bool(flips or options.shard)
    did_not_start = any(run.red and not run.ran for run in found.runs)
    all_ran = not did_not_start and not any(each.verdict is Verdict.UNKNOWN for each in found.tests)
    # A required answer is never taken from an earlier proof.
    fates = Fates(session.patch, None if session.depth.strength == "require" else session.environment_key, passed)
    return measure(
        checks, paths, passed, flips, clock, session.events, mutate=mutate, all_ran=all_ran, fate_of=fates.of
    )


def _contracts(session: Session, proved: Sequence[ContractJudged], records: Mapping[str, _Record]) -> Iterator[Passed]:
    for each in (each for each in proved if each.contract.id in records):
        name, after = each.contract.id, each.contract.after
        if after and after.outcome is Outcome.PASSED:
            yield Passed(
                name,
                flipped=records[name].verdict in PROOFS,
                loaded=frozenset(item.source for item in (*after.loaded, *after.inherited) if item.source),
                used=frozenset((*(each.lines or ()), *each.page_lines)),
                watched=each.lines is not None,
                uses_page=session.contract_runner.cases[name].contract.uses_page,
            )


def _tests(found: Findings, records: Mapping[str, _Record]) -> Iterator[Passed]:
    for run in found.runs:
        for name, attempt in run.attempts.items():
            if isinstance(record := records.get(name), OrdinaryTestRecord) and record.after == "passed":
                watched = attempt.used is not None and not record.reused
                flipped = record.verdict in PROOFS
                yield Passed(name, flipped, run.loaded, attempt.used, run.shared, watched, is_test=True)


def _as_written(session: Session, found: Findings, record: _Record) -> str:
    """Return a check's text and the wrong values that it got on the base, which a special case may look for too."""
    if isinstance(record, OrdinaryTestRecord):
        runner, test = found.ran[record.id]
        assert isinstance(runner, SuiteRunner)
        code = runner.files.file(session.patch.after, test.defined_in or test.file).code(test.function)
        return "\n".join([code.body, test.case, *code.context, record.message])
    case = session.contract_runner.cases[record.id]
    written = [step.arguments for step in case.contract.steps]
    values = [check.expected for step in (record.after.steps if record.after else ()) for check in step.checks]
    before = [check for step in (record.before.steps if record.before else ()) for check in step.checks]
    wrong = [check.actual for check in before if check.outcome is CheckOutcome.FAILED]
    return "\n".join(map(str, [*written, values, dict(case.variables), record.given, wrong]))
