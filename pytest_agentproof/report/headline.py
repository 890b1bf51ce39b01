"""The worst finding of a run, which the first line of every form of the report names."""

from collections.abc import Iterator

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import differences, known_failures, overview, strength
from pytest_agentproof.report.plain import counted, listed, one_line

_BLOCKS = {
    Verdict.UNKNOWN: "could not run",
    Verdict.REGRESSED: "regressed",
    Verdict.FLAKY: "is flaky",
    Verdict.VACUOUS: "does not show the fault on the base",
}


def worst(report: Report) -> str:
    """A clause with no full stop. It holds other people's text."""
    return one_line(next(_findings(report), "there is no patch"), 300)


def _findings(report: Report) -> Iterator[str]:
    """The worst first."""
    blocking = overview.by_urgency([each for each in report.contracts if each.blocks])
    blockers: list[ContractRecord | OrdinaryTestRecord] = [
        *blocking,
        *overview.by_urgency([each for each in report.tests if each.blocks]),
    ]
    if blockers:
        more = f", and {len(blockers) - 1:,} more {'block' if len(blockers) > 2 else 'blocks'}" * (len(blockers) > 1)
        yield f"{one_line(blockers[0].id, 150)} {_BLOCKS.get(blockers[0].verdict, 'fails')}{more}"
    if overview.lacks_required_proof(report):
        yield "proof is required, and nothing came out fixed or added"
    found = differences.leading(report.differences) if report.differences else []
    yield from (f"{differences.where(each)} now crashes: {each.after}" for each in found if each.kind == "raises")
    waiting = overview.unapproved(report)
    if subjects := list(dict.fromkeys(edit.subject for edit in waiting if not known_failures.is_one(edit))):
        yield f"{listed(subjects, 1)} {'needs' if len(subjects) == 1 else 'need'} approval"
    yield from _known(known_failures.groups(waiting))
    if flaky := [each.id for each in report.judged if each.verdict is Verdict.FLAKY]:
        yield f"{listed(flaky, 1)} {'is' if len(flaky) == 1 else 'are'} flaky"
    if accepted := sorted(known_failures.ids(report)):
        yield f"{listed(accepted, 1)} {'is a known failure' if len(accepted) == 1 else 'are known failures'}"
    if gaps := [each for each in strength.findings(report) if not each.gap.approved]:
        yield f"the checks leave {counted(len(gaps), 'gap')}, {'the worst ' * (len(gaps) > 1)}at {gaps[0].place}"
    yield from (f"{differences.where(each)} behaves differently" for each in found)
    for verdict in (Verdict.FIXED, Verdict.ADDED):
        if proofs := [each.id for each in report.judged if each.verdict is verdict]:
            yield f"{listed(proofs, 1)} {verdict}"
    if overview.has_patch(report):
        yield "nothing that ran broke, and nothing shows a fix" if report.judged else "nothing ran"


def _known(groups: list[known_failures.Group]) -> Iterator[str]:
    if ids := [name for group in groups for name in group.ids]:
        said = groups[0].sentence(1) if len(groups) == 1 else f"{listed(ids, 1)} are red"
        yield f"{said}, with or without the patch"
