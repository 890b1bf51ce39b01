"""A contract's own steps and layout checks at other widths. analysis/pages looks at what no check names."""

from typing import TypeAlias

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.findings import DifferenceLog
from pytest_agentproof.analysis.differences.visiting import Unreachable, Visited, Visitor
from pytest_agentproof.record.differences import Difference, Kind
from pytest_agentproof.record.steps import CheckOutcome, SideRecord, Status
from pytest_agentproof.record.verdicts import ContractRecord, Verdict

_WIDTHS = (320, 768, 1280)
_ERRORS, _ACTIONS = "page errors", "actions"
_Faults: TypeAlias = dict[str, str]
"""By a layout check's id, or one of the two above: what is wrong, or nothing where it holds."""


def compare_widths(visitor: Visitor, judged: ContractRecord, findings: DifferenceLog) -> None:
    pages = [step.page for step in (judged.after.steps if judged.after else ()) if step.page and step.page.width]
    own, height = (pages[0].width, pages[0].height) if pages else (0, 720)
    was_broken = {name for name, fault in _faults(judged.before).items() if fault} - {_ERRORS, _ACTIONS}
    fixed = was_broken if judged.verdict is Verdict.FIXED else set()
    for width in (width for width in _WIDTHS if width != own):
        size = f"{width}x{height}"
        try:
            found = _differences(visitor.given(viewport=size).both(), fixed)
            again = _differences(visitor.given(viewport=size).both(), fixed) if found else {}
        except Unreachable as reason:
            findings.skip(judged.id, f"at {width} px {reason}")
            continue
        findings.count(judged.id, 1)
        # One for each kind and width.
        for kind, (before, after) in {
            kind: texts for (kind, name), texts in found.items() if (kind, name) in again
        }.items():
            requirement = f"At {width} px too: {judged.requirement}"
            contract = pinning.of_case(visitor.case, visitor.file, requirement, given={"viewport": size})
            difference = Difference(
                subject=judged.id, kind=kind, input=f"width {width}", before=before, after=after, contract=contract
            )
            findings.add(difference, findings.code_of[judged.id])


def _differences(visits: tuple[Visited, Visited], fixed: set[str]) -> dict[tuple[Kind, str], tuple[str, str]]:
    if not any(visit.seen for visit in visits):
        visits[1].result()
    for visit in visits:
        if visit.record.error and not any(step.status is not Status.NOT_RUN for step in visit.record.steps):
            visit.result()
    before, after = (_faults(visit.record) for visit in visits)
    found: dict[tuple[Kind, str], tuple[str, str]] = {}
    for name, new in after.items():
        old = before.get(name, "")
        if new and not old:
            found["raises", name] = "fine" if name in before else "not measured", new
        elif new and name in fixed:
            found["still_fails", name] = old, new
        elif old and not new:
            found["recovers", name] = old, "fine"
    return found


def _faults(record: SideRecord | None) -> _Faults:
    faults = {_ERRORS: "", _ACTIONS: ""}
    for step in record.steps if record else ():
        if step.status is Status.FAILED:
            faults[_ACTIONS] = f"'{step.title}' does not complete"
        for check in step.checks:
            failed = check.outcome is CheckOutcome.FAILED
            if check.subject == "page_errors" and failed and check.actual:
                faults[_ERRORS] = faults[_ERRORS] or "page error: " + str(check.actual[0]).partition("\n")[0][:200]
            # By its line, since checks are numbered anew where some are left out.
            elif check.layout and check.layout.other and check.outcome is not CheckOutcome.NOT_RUN:
                faults[f"{check.at} {check.subject}"] = f"{check.subject}: {check.detail}" if failed else ""
    return faults
