"""What to do about each thing that blocks a patch."""

from collections.abc import Iterator

from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import Edit, Verdict
from pytest_agentproof.report import overview
from pytest_agentproof.report.blocks import Block, Command, Paragraph, Sides
from pytest_agentproof.report.plain import counted

NEXT_STEPS = {
    Verdict.UNKNOWN: "Fix what kept it from running, then run again.",
    Verdict.REGRESSED: "Fix the code. If the new behaviour is meant, edit the contract and have the edit approved.",
    Verdict.FLAKY: "Remove the race, or wait for the result with `eventually`. To put that off, add `pending: REASON` "
    "and have it approved.",
    Verdict.FAILING: "Fix the code. To put that off, add `pending: REASON` to the contract and have it approved.",
    Verdict.VACUOUS: "Make the contract fail without the patch. If it only guards what works, remove `intent: fix`.",
}

FOR_TESTS = "Fix the code. If the new behaviour is meant, change the test and have the edit approved."
FOR_PROOF = "Add a contract or a test that fails before the patch and passes after it."
READ_THE_REST = "The approval covers more than fits here. Read the rest in report.html first."
FOR_GOOD = "To accept a failure for good, list its id under `policy.known_failures` in the settings."
_WHAT_A_DIGEST_IS = "The last word is a digest of what this page shows, so it stops working if that changes."
_EXPECTATIONS = ("contract", "settings", "snapshot", "data", "protected", "test")


def next_steps(report: Report, *, for_agent: bool = False) -> Iterator[str]:
    """Yield one line for each kind of thing that blocks the run."""
    verdicts = {contract.verdict for contract in report.contracts if contract.blocks}
    steps = {f"{it.capitalize()} contracts": step for it, step in NEXT_STEPS.items() if it in verdicts}
    steps |= {"Tests that block": FOR_TESTS} if any(test.blocks for test in report.tests) else {}
    yield from (f"{kind}: {step}" if len(steps) > 1 else step for kind, step in steps.items())
    if not for_agent and any(edit.category in _EXPECTATIONS for edit in overview.unapproved(report)):
        yield "Read each edit below. Undo it if it is not meant, and have it approved if it is."
    if overview.lacks_required_proof(report):
        yield FOR_PROOF
    if for_agent and report.result is Result.UNPROVEN and not report.partial and overview.has_patch(report):
        yield f"Nothing shows a fix, so do not claim one. To prove one: {FOR_PROOF}"


def approval(report: Report, *, for_agent: bool = False, is_page: bool = False) -> Iterator[Block]:
    """How to approve what waits. The words never stand alone on a line: posting a report must not approve it."""
    known = [overview.is_known_failure(edit) for edit in overview.unapproved(report)]
    option = overview.approve_option(report)
    if for_agent and any(known):
        yield Paragraph(
            "Tell the user of the known failures. Do not skip, delete or change those tests to hide them: only a "
            f"person may accept them, with {option}."
        )
    if for_agent and not all(known):
        yield Paragraph(
            "Undo each edit that the task did not ask for. Tell the user about the others: only a person may approve "
            f"them, with {option}."
        )
    if known and not for_agent:
        yield Paragraph(f"A person can {approving(report)}{' for this patch' * any(known)}:")
        locally = Command(f"Locally, run `{overview.command(report)}` again with:", option)
        by_comment = Command(
            "In a pull request, leave a comment or an approving review with this line:",
            overview.approve_comment(report),
        )
        yield from (Sides(by_comment, locally), Paragraph(_WHAT_A_DIGEST_IS)) if is_page else (locally, by_comment)
        yield from [Paragraph(FOR_GOOD)] if any(known) else []


def approving(report: Report) -> str:
    """What the run's one digest does, such as `approve the edit and the 2 known failures`."""
    known = sum(map(overview.is_known_failure, report.edits))
    numbers = {"edit": len(report.edits) - known, "known failure": known}
    what = " and ".join(f"the {noun if n == 1 else counted(n, noun)}" for noun, n in numbers.items() if n)
    return f"{'approve' if numbers['edit'] else 'accept'} {what}"


def alone(report: Report, edit: Edit) -> str:
    """How to approve one of several things that wait. Empty for the only one, which the run's digest covers."""
    is_one_of_several = len(report.edits) > 1 and not edit.approved
    return f"to approve only this: `{overview.option(report, 'approve')}={edit.digest}`" if is_one_of_several else ""


def standing(report: Report, edit: Edit, *, for_agent: bool = False) -> str:
    """Who approved an edit, or else how to approve it alone. An agent is given only the run's digest."""
    if edit.approved:
        return f"approved by {edit.approved_by}" if edit.approved_by else "approved"
    return "" if for_agent else alone(report, edit)


def standing_of(report: Report, digest: str) -> str:
    """The standing of the edit with this digest. Empty for a finding that needs no approval."""
    return next((standing(report, edit) for edit in report.edits if edit.digest == digest), "")


def how_to_approve(report: Report) -> str:
    """Say how to approve in an annotation, where a comment in reply would not be read."""
    return f"To {approving(report)}, comment in the conversation with the line `{overview.approve_comment(report)}`."
