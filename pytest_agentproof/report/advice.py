"""What each verdict means, and the honest way on from each that blocks."""

from collections.abc import Iterator

from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import overview
from pytest_agentproof.report.blocks import Block, Fact, Paragraph
from pytest_agentproof.report.plain import counted

MEANINGS = {
    Verdict.UNKNOWN: "It could not run on the patch, so nothing is known.",
    Verdict.REGRESSED: "It passed before the patch and does not now.",
    Verdict.PENDING: "It does not hold yet, and the contract says so.",
    Verdict.FLAKY: "Its runs on the patch disagree.",
    Verdict.FAILING: "It does not pass on the patch, and did not pass before.",
    Verdict.REDEFINED: "What is expected of it changed, and the earlier expectation does not hold on the patch.",
    Verdict.VACUOUS: "It claims a fix, but did not show the fault before the patch.",
    Verdict.FIXED: "A check saw the fault before the patch, and sees it gone.",
    Verdict.ADDED: "Its action was impossible before the patch: a new feature, and weaker evidence than a fix.",
    Verdict.HELD: "It passes on both sides. That proves nothing about the patch.",
    Verdict.UNPROVEN: "It holds now. Nothing is known about before.",
}

NEXT_STEPS = {
    Verdict.UNKNOWN: "Fix what kept it from running, then run again.",
    Verdict.REGRESSED: "Fix the code. If the new behaviour is meant, edit the contract and have the edit approved.",
    Verdict.FLAKY: "Remove the race, or wait for the result with `eventually`. Until then, `pending: REASON` (an edit) "
    "lets it by.",
    Verdict.FAILING: "Fix the code. If that is for a later patch, mark the contract `pending: REASON` (an edit).",
    Verdict.VACUOUS: "Make the contract fail on the base, where the fault is. If it only guards, drop `intent: fix`.",
}

FOR_TESTS = "Fix the code. If the new behaviour is meant, change the test and have the edit approved."
FOR_PROOF = "Add a contract or a test that fails before the patch and passes after it."
READ_THE_REST = "Not all that the approval covers fits here. Read the rest in report.html first."
FOR_GOOD = "To accept a failure for good, list its id under `policy.known_failures` in the settings."


def next_steps(report: Report, *, for_agent: bool = False) -> Iterator[str]:
    """One line for each kind of thing that blocks the run, approval aside."""
    verdicts = {contract.verdict for contract in report.contracts if contract.blocks}
    for verdict in overview.URGENCY:
        if verdict in verdicts and verdict in NEXT_STEPS:
            yield f"{verdict.capitalize()} contracts: {NEXT_STEPS[verdict]}"
    if any(test.blocks for test in report.tests):
        yield f"Tests that block: {FOR_TESTS}"
    if overview.lacks_required_proof(report):
        yield FOR_PROOF
    if for_agent and report.result is Result.UNPROVEN and not report.partial and overview.has_patch(report):
        yield f"Nothing shows a fix, so do not claim one. To prove one: {FOR_PROOF}"


def approval(report: Report, *, for_agent: bool = False) -> Iterator[Block]:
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
        yield Fact(f"Locally, run `{overview.command(report)}` again with:", option)
        yield Fact(
            "In a pull request, leave a comment or an approving review with this line:",
            overview.approve_comment(report),
        )
        yield from [Paragraph(FOR_GOOD)] if any(known) else []


def approving(report: Report) -> str:
    """What the run's one digest does, such as `approve the edit and the 2 known failures`."""
    known = sum(map(overview.is_known_failure, report.edits))
    numbers = {"edit": len(report.edits) - known, "known failure": known}
    what = " and ".join(f"the {noun if n == 1 else counted(n, noun)}" for noun, n in numbers.items() if n)
    return f"{'approve' if numbers['edit'] else 'accept'} {what}"


def how_to_approve(report: Report) -> str:
    """For an annotation, where a comment in reply would not be read."""
    return f"To {approving(report)}, comment in the conversation with the line `{overview.approve_comment(report)}`."
