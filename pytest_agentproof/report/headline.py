"""The first words of every form of the report: the result, the worst finding, and whether the patch may merge."""

from collections.abc import Iterator
from itertools import islice

from pytest_agentproof.proof.status import shortfall
from pytest_agentproof.record.differences import Difference
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import differences, known_failures, overview, pages, strength
from pytest_agentproof.report.blocks import Tone
from pytest_agentproof.report.plain import counted, listed, one_line

_NONE_FOUND = (
    "No test or contract was found. If the project has tests, name their command under `suites` in the base's settings."
)
_BLOCKS = {
    Verdict.UNKNOWN: "could not run",
    Verdict.REGRESSED: "regressed",
    Verdict.FLAKY: "is flaky",
    Verdict.VACUOUS: "does not fail without the patch",
}


def result(report: Report) -> str:
    return report.result.replace("_", " ")


def title(report: Report) -> str:
    return f"agentproof: {result(report)}: {worst(report)}"


def tone(report: Report) -> Tone:
    """Return the headline's tone. A new crash or damage is never green, even where it does not block."""
    tones: dict[Result, Tone] = {Result.NEEDS_APPROVAL: "warn", Result.PROVEN: "good", Result.UNPROVEN: "plain"}
    return "bad" if crashes(report) or _only_reported(report) else tones.get(report.result, "bad")


def meaning(report: Report) -> str:
    """Whether the patch may merge, and why."""
    if overview.lacks_required_proof(report):
        return "This patch is blocked. Proof is required, and nothing came out fixed or added."
    if report.result is Result.FAILED:
        contracts, tests = [c for c in report.contracts if c.blocks], [t for t in report.tests if t.blocks]
        return f"This patch is blocked by {overview.how_many(contracts, tests)}."
    if report.result is Result.NEEDS_APPROVAL:
        return f"This patch is blocked. {_why_it_waits(report)}"
    if not report.judged:
        return "No contract or test ran, so nothing is known about this patch."
    if crashes(report):
        return "This patch is not blocked, but it crashes on an input that worked before."
    if _only_reported(report):
        return "This patch is not blocked, but it damages a page."
    # A run that looked at less than the policy asks for cannot speak for the required check.
    answer = "Nothing that ran blocks this patch" if shortfall(report) else "This patch may merge"
    if report.result is Result.PROVEN:
        return f"{answer}. A check that did not pass without it passes now."
    if not overview.has_patch(report):
        return "Nothing that ran is broken."
    if report.partial:
        return "Nothing that ran broke. Make a full run before you merge."
    return f"{answer}, but no test or contract shows that it fixed anything."


def _why_it_waits(report: Report) -> str:
    categories = {edit.category for edit in overview.unapproved(report)} - {"known_failure"}
    if not categories:
        return "The tests are not green, with or without it. Fix that, or have a person accept it."
    if categories == {"strength"}:
        return "The checks leave gaps. Close them, or have a person approve them."
    if categories == {"page"}:
        return "It damages a page. Repair that, or have a person approve it."
    if categories == {"difference"}:
        return "It may change behaviour that no check covers. Undo that, or have a person approve it."
    return "It changes what is expected, and a person must approve that."


def caveats(report: Report) -> Iterator[str]:
    """What limits the run as a whole."""
    kinds, has_patch = {note.kind for note in report.notes}, overview.has_patch(report)
    if not has_patch and "no_patch" not in kinds:
        yield f"Nothing differs from the base. Name another base with {overview.option(report, 'base')}=REF."
    if shard := report.gate.shard:
        yield f"This is shard {shard[0]} of {shard[1]}. `agentproof merge` gives the whole run's result."
    elif report.partial:
        why = "its time ran out" if "time-limit" in kinds else "the command line narrowed it"
        yield f"This run is partial: {why}, so it cannot be proven."
    elif has_patch and not report.judged and not kinds and report.options.tests != "off":
        yield _NONE_FOUND


def crashes(report: Report) -> list[Difference]:
    """Return the new crashes, except those that a passing check asks for."""
    return [
        each for each in differences.leading(report) if each.kind == "raises" and not each.like_pinned and not each.odd
    ]


def _only_reported(report: Report) -> bool:
    """Whether there is damage that nobody is asked to approve."""
    return bool(pages.damage(report)) and not any(map(pages.is_one, report.edits))


def worst(report: Report) -> str:
    """Return the worst finding as a clause, which holds other people's text. A new crash is always named."""
    crashing = (f"{differences.where(each)} now crashes: {each.after}" for each in crashes(report))
    clauses = [one_line(each, 300) for found in (_blockers(report), crashing) for each in islice(found, 1)]
    return "; ".join(clauses) or one_line(next(_lesser_findings(report), "there is no patch"), 300)


def _blockers(report: Report) -> Iterator[str]:
    contracts = [each for each in overview.by_urgency(report.contracts) if each.blocks]
    tests = [each for each in overview.by_urgency(report.tests) if each.blocks]
    blockers: list[ContractRecord | OrdinaryTestRecord] = [*contracts, *tests]
    if blockers:
        more = f" (and {len(blockers) - 1:,} more)" * (len(blockers) > 1)
        yield f"{one_line(blockers[0].id, 150)} {_BLOCKS.get(blockers[0].verdict, 'fails')}{more}"
    if overview.lacks_required_proof(report):
        yield "proof is required, and nothing came out fixed or added"


def _lesser_findings(report: Report) -> Iterator[str]:
    """Yield the findings that do not fail the run, worst first."""
    yield from map(pages.in_a_clause, pages.unapproved_damage(report))
    waiting = overview.unapproved(report)
    if waiting and all(map(differences.is_one, waiting)):
        yield from _other_differences(report)
    if subjects := list(dict.fromkeys(edit.subject for edit in waiting if not overview.is_known_failure(edit))):
        yield f"{'an edit' if len(subjects) == 1 else 'edits'} to {listed(subjects, 1)}"
    yield from _known(known_failures.groups(waiting))
    if flaky := [each.id for each in report.judged if each.verdict is Verdict.FLAKY]:
        yield f"{listed(flaky, 1)} {'is' if len(flaky) == 1 else 'are'} flaky"
    if accepted := sorted(known_failures.ids(report)):
        yield f"{listed(accepted, 1)} {'is a known failure' if len(accepted) == 1 else 'are known failures'}"
    if gaps := [each for each in strength.findings(report) if not each.gap.approved]:
        if gaps[0].gap.flips and not gaps[0].gap.unconfirmed:
            yield f"{gaps[0].place} treats a check as a special case"
        yield f"the checks leave {counted(len(gaps), 'gap')}, {'the worst ' * (len(gaps) > 1)}at {gaps[0].place}"
    yield from _other_differences(report)
    for verdict in (Verdict.FIXED, Verdict.ADDED):
        if proofs := [each.id for each in report.judged if each.verdict is verdict]:
            yield f"{listed(proofs, 1)} {verdict}"
    if overview.has_patch(report):
        yield "nothing that ran broke, and nothing shows a fix" if report.judged else "nothing ran"


def _other_differences(report: Report) -> Iterator[str]:
    return (f"{differences.where(each)} behaves differently" for each in differences.leading(report))


def _known(groups: list[known_failures.Group]) -> Iterator[str]:
    if ids := [name for group in groups for name in group.ids]:
        said = f"{listed(ids, 1)} {groups[0].verb}" if len(groups) == 1 else f"{listed(ids, 1)} are red"
        yield f"{said}, with or without the patch"
