"""What one proof says about one id: a contract, a step, a check or an ordinary test."""

from enum import StrEnum
from typing import NamedTuple

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, Outcome, Status, StepRecord
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import findings, overview
from pytest_agentproof.report.plain import first_line


class Mark(StrEnum):
    """From worst to best. A claim gets the worst mark among what it cites."""

    CONTRADICTED = "contradicted"
    ATTEMPTED = "attempted"
    STALE = "stale"
    UNVERIFIED = "unverified"
    SUPPORTED = "supported"


class Standing(NamedTuple):
    mark: Mark
    reason: str
    requirement: str = ""
    changed: bool = False
    """The check failed before the patch, so it can show a fix."""


_FLIPS = (Verdict.FIXED, Verdict.ADDED)


def standings(report: Report) -> dict[str, Standing]:
    found = {test.id: _of_test(test, report) for test in report.tests}
    cases: dict[str, list[Standing]] = {}
    for contract in report.contracts:
        own = _of_contract_and_parts(contract, report)
        found |= {name: standing._replace(requirement=contract.requirement) for name, standing in own.items()}
        cases.setdefault(contract.id.partition("[")[0], []).append(found[contract.id])
    # A contract's name stands for all its cases, and a narrowed run may have left some out.
    for name, each in cases.items() if not report.partial else ():
        found.setdefault(name, worst(each)._replace(changed=any(standing.changed for standing in each)))
    return found


def worst(among: list[Standing]) -> Standing:
    return min(among, key=lambda standing: list(Mark).index(standing.mark))


def _of_contract_and_parts(contract: ContractRecord, report: Report) -> dict[str, Standing]:
    steps = contract.after.steps if contract.after else ()
    if doubt := _doubt(contract, report):
        checks = (check.id for step in steps for check in step.checks)
        return dict.fromkeys([contract.id, *(step.id for step in steps), *checks], doubt)
    found = {contract.id: _of_contract(contract)}
    earlier = contract.before.steps if contract.before else ()
    held = {check.id for step in earlier for check in step.checks if check.outcome is CheckOutcome.PASSED}
    held |= {step.id for step in earlier if _of_step(step, None).mark is Mark.SUPPORTED}
    stopped = next((step for step in steps if step.status is Status.FAILED), None)
    for step in steps:
        parts_of_step = {step.id: _of_step(step, stopped)} | {c.id: _of_check(c, stopped) for c in step.checks}
        for name, standing in parts_of_step.items():
            found[name] = standing._replace(changed=contract.verdict in _FLIPS and name not in held)
    return found


def _doubt(contract: ContractRecord, report: Report) -> Standing | None:
    """A standing for all of the contract's steps and checks, if its run cannot be trusted."""
    after = contract.after
    if after is None or after.outcome is Outcome.ERROR or after.unstable:
        return Standing(Mark.UNVERIFIED, f"{contract.verdict}: {findings.trouble(after)}")
    if contract.verdict is Verdict.REDEFINED and _awaits_approval(contract.id, report):
        return Standing(Mark.CONTRADICTED, "it passes only as edited, and no person has approved the edit")
    return None


def _awaits_approval(name: str, report: Report) -> bool:
    waiting = [edit for edit in report.edits if not edit.approved and not overview.is_known_failure(edit)]
    own = {name, name.partition("[")[0]}
    return any(edit.subject in own or edit.category not in ("contract", "test") for edit in waiting)


def _of_contract(contract: ContractRecord) -> Standing:
    marks = {Outcome.PASSED: Mark.SUPPORTED, Outcome.FAILED: Mark.CONTRADICTED, Outcome.BLOCKED: Mark.ATTEMPTED}
    mark = marks[contract.after.outcome] if contract.after else Mark.UNVERIFIED
    reason = f"{contract.verdict}: {findings.gist(contract) or 'it passes before and after the patch'}"
    return Standing(mark, reason, changed=contract.verdict in _FLIPS)


def _of_step(step: StepRecord, stopped: StepRecord | None) -> Standing:
    if step.status is not Status.COMPLETED:
        return _not_reached(stopped)
    checks = [_of_check(check, stopped) for check in step.checks]
    if checks and (weakest := worst(checks)).mark is not Mark.SUPPORTED:
        return weakest
    checked = any(not check.implicit for check in step.checks)
    ending = "and its checks passed" if checked else "but has no check of its own"
    return Standing(Mark.SUPPORTED, f"{findings.title_of(step)} completed, {ending}")


def _of_check(check: CheckRecord, stopped: StepRecord | None) -> Standing:
    if check.outcome is CheckOutcome.PASSED:
        return Standing(Mark.SUPPORTED, f"{check.subject}: {findings.seen(check)}")
    if check.outcome is CheckOutcome.FAILED:
        return Standing(Mark.CONTRADICTED, f"{check.subject}: {findings.mismatch(check)}")
    return _not_reached(stopped)


def _not_reached(stopped: StepRecord | None) -> Standing:
    if stopped:
        return Standing(Mark.ATTEMPTED, f"{findings.title_of(stopped)} did not complete: {first_line(stopped.error)}")
    return Standing(Mark.UNVERIFIED, "it did not run, because an earlier check failed")


def _of_test(test: OrdinaryTestRecord, report: Report) -> Standing:
    reason = f"{test.verdict}: {test.before or 'not run'} before the patch, {test.after or 'not run'} after it"
    if test.verdict is Verdict.REDEFINED and _awaits_approval(test.id, report):
        return Standing(Mark.CONTRADICTED, "it passes only as edited, and no person has approved the edit")
    marks = {
        "passed": Mark.SUPPORTED,
        "failed": Mark.CONTRADICTED,
        "xfailed": Mark.CONTRADICTED,
        "error": Mark.ATTEMPTED,
    }
    mark = Mark.UNVERIFIED if test.verdict is Verdict.FLAKY else marks.get(test.after or "", Mark.UNVERIFIED)
    return Standing(mark, reason, changed=test.verdict in _FLIPS)
