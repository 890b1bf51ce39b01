"""Which edits a person has approved, on the command line or in the pull request."""

import os
from collections.abc import Sequence

from pytest_agentproof.judge.approval import approval_of, approve
from pytest_agentproof.judge.strength import with_approved_gaps, with_edits
from pytest_agentproof.judge.verdicts import result
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report


def with_approvals(report: Report, digests: Sequence[str], *, ask_forge: bool) -> Report:
    """Return the report with its approvals applied, and with the result that follows."""
    report = with_edits(report)
    for_all = approval_of(report.edits)
    wanted = {*(edit.digest for edit in report.edits), *filter(None, [for_all])}
    wanted |= {gap.digest for gap in report.strength.gaps if gap.kind == "special_case"}
    typed = {digest.strip().lower() for digest in digests}
    granted = dict.fromkeys(typed, "the command line")
    notes: list[Note] = []
    if ask_forge and wanted:
        from pytest_agentproof.ci.github import granted_approvals

        asked = granted_approvals(os.environ, None, report.gate.approvers, wanted)
        notes += asked.notes
        granted |= asked.granted
    edits = approve(report.edits, granted)
    report = with_approved_gaps(report.model_copy(update={"edits": edits}), granted)
    if stale := sorted(typed - wanted):
        message = (
            f"The approval {', '.join(stale)} matches no edit of this run. "
            "If the edits have changed, review them again."
        )
        notes.append(Note(kind="approval", message=message))
    kept = [note for note in report.notes if note.kind != "approval"]
    return report.model_copy(
        update={
            "approval": for_all,
            "result": result(report.judged, edits, report.gate, partial=report.partial),
            "notes": tuple(dict.fromkeys([*kept, *(() if all(edit.approved for edit in edits) else notes)])),
        }
    )
