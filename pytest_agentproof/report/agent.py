"""A few hundred tokens for a coding agent: what failed, expected and actual, where, and the next step."""

from collections.abc import Iterable, Iterator

from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import ContractRecord, Edit, Verdict
from pytest_agentproof.report import (
    advice,
    differences,
    edits,
    findings,
    headline,
    known_failures,
    overview,
    strength,
    tracebacks,
)
from pytest_agentproof.report.plain import clip, counted, ends, first_line, inert, lines_of, listed, one_line

_IN_FULL = 3
_MOST = 4
_CONTRACT_CHARACTERS = 400


def render(report: Report, *, evidence: str) -> str:
    lines = [
        f"agentproof: {report.result} ({overview.totals(report)}): {headline.worst(report)}",
        *([f"Arguments for the test runner: {given}"] if (given := overview.arguments(report)) else []),
        *filter(None, [strength.headline(report)]),
        *overview.caveats(report),
        *_errors(report),
        *_contracts(report),
        *_tests(report),
        *gaps(report),
        *strength.unmeasured(report)[:_IN_FULL],
        *_differences(report),
        *edited(overview.unapproved(report)),
        *_hunks(report),
        *(f"Note: {one_line(overview.worded(note), 400)}" for note in report.notes[:_IN_FULL]),
        *known(report),
        *(["Next:", *(f"- {step}" for step in steps)] if (steps := list(_next_steps(report))) else []),
        *([f"Evidence: {one_line(evidence, 4096)}"] if evidence else []),
    ]
    return inert("\n".join(lines))


def _quoted(lines: list[str]) -> list[str]:
    return [f"  | {clip(line, 200)}" for line in lines]


def _errors(report: Report) -> Iterator[str]:
    for error in overview.shared_errors(report)[:2]:
        yield f"{error.headline}:"
        yield from _quoted(ends(error.message, 8 if error.side == "after" else 4))


def _contracts(report: Report) -> Iterator[str]:
    contracts = overview.by_urgency(report.contracts)
    told = [each for each in contracts if each.blocks and not (each.after and each.after.error)][:_IN_FULL]
    for contract in told:
        yield from _blocker(contract)
    skipped = {contract.id for contract in told}
    for verdict in overview.URGENCY:
        ids = [each.id for each in contracts if each.verdict is verdict and each.id not in skipped]
        if ids and verdict is not Verdict.HELD:
            yield f"{verdict.upper()} {listed(ids, _MOST)}"
    notes = overview.noted(each for each in contracts if each.id not in skipped)
    yield from (f"Note on {listed(ids, 2)}: {one_line(said, 400)}" for said, ids in list(notes.items())[:2])


def _blocker(contract: ContractRecord) -> Iterator[str]:
    name = f"{contract.verdict.upper()} {one_line(contract.id)}"
    if contract.held_out:
        yield f"{name} (held out: no details are given)"
        return
    yield f"{name} ({one_line(contract.file)}:{contract.line}): {one_line(contract.requirement)}"
    fault = findings.fault_of(contract.after)
    if contract.after and contract.after.unstable:
        yield f"  runs: {', '.join(contract.after.runs)}"
    if fault:
        step = findings.title_of(fault.step)
        if not fault.checks:
            yield f"  {step} did not complete: {one_line(fault.step.error, 300)}"
        for check in fault.checks[:_IN_FULL]:
            line = f" (line {check.at.line})" if check.at and check.at.file == contract.file else ""
            yield f"  {step}, {one_line(check.subject)}{line}: {findings.mismatch(check)}"
    elif not contract.notes:
        yield f"  {findings.gist(contract)}"
    for label, text in findings.clues(contract.after)[:2]:
        yield f"  {label}:"
        yield from _quoted(findings.cut(label, text, 4))
    yield from (f"  note: {one_line(note.message, 300)}" for note in contract.notes[:2])


def _tests(report: Report) -> Iterator[str]:
    blocking = [test for test in overview.by_urgency(report.tests) if test.blocks]
    told: set[object] = set()
    for test in blocking[:_MOST]:
        why = first_line(test.message or test.after or "not run")
        yield f"{test.verdict.upper()} {one_line(test.id)}: {why}"
        details = (test.traceback, test.output, test.retries)
        if any(details) and details not in told and len(told) < _IN_FULL:
            told.add(details)
            for label, lines in tracebacks.parts(test.model_copy(update={"message": ""}), 14):
                yield from [f"  {label}:"] if label else []
                yield from _quoted(lines)
    if len(blocking) > _MOST:
        yield f"… and {counted(len(blocking) - _MOST, 'more blocking test')}"
    if flaky := [test.id for test in report.tests if test.verdict is Verdict.FLAKY and not test.blocks]:
        yield f"FLAKY {listed(flaky, _MOST)}"


def known(report: Report) -> Iterator[str]:
    groups = known_failures.groups(report.edits)
    if groups:
        yield f"{known_failures.title(report)}. {known_failures.NOT_TO_BLAME}"
    for group in groups[:_MOST]:
        accepted = f" ({one_line(group.acceptance)})" if group.acceptance else ""
        yield f"  {group.sentence()}{accepted}: {one_line(group.how, 300)}"
    if len(groups) > _MOST:
        yield f"  … and {counted(sum(len(group.failures) for group in groups[_MOST:]), 'more known failure')}"
    yield from (f"  Cure: {one_line(cure, 600)}" for cure in known_failures.cures(groups)[:_IN_FULL])
    yield from filter(None, [known_failures.by_policy(report)])


def gaps(report: Report) -> Iterator[str]:
    found = [each for each in strength.findings(report) if not each.gap.approved]
    for each in found[:_MOST]:
        wrong = f" Wrong version: `{one_line(each.gap.mutant)}`." if each.gap.mutant else ""
        said = f"{one_line(each.what, 300)}{wrong} {each.advice}"
        yield f"{each.label.upper()} {each.place} `{one_line(each.gap.text)}`: {said}"
    if len(found) > _MOST:
        yield f"… and {counted(len(found) - _MOST, 'more gap')}"


def _differences(report: Report) -> Iterator[str]:
    if not (compared := report.differences):
        return
    yield f"{differences.summary(compared)}."
    shown = differences.leading(compared)[:_MOST]
    for each in shown:
        yield f"DIFFERENCE ({differences.label(each)}) {differences.where(each)}: {differences.change(each)}"
    yield from (f"Skipped: {each}" for each in differences.skipped(compared)[:2])
    if shown:
        yield (
            "Fix each difference that the task did not ask for. report.json has a contract that pins each, ready to "
            "save, in differences.found[].contract. It expects the base's result: if the new one is meant, put that in."
        )
    if shown and 0 < len(shown[0].contract) <= _CONTRACT_CHARACTERS:
        yield "The contract for the first:"
        yield from _quoted(lines_of(shown[0].contract))


def edited(among: Iterable[Edit]) -> Iterator[str]:
    groups = overview.by_cause(overview.shown_as_edits(among))
    excerpts = edits.Excerpts(width=200, lines_each=4, lines_in_all=20)
    for group in groups[:_MOST]:
        edit, own = group[0], excerpts.own(group[0])
        values = "" if own else f": {' → '.join(excerpts.values(edit, 100))}"
        original = f" ({words})" if (words := overview.original_of(edit)) else ""
        yield f"EDIT {one_line(f'{edit.subject} {edit.field} {edit.kind}')}{values}{original}"
        yield from (f"  {line}" for line in own)
        for title, lines in excerpts.further(group):
            yield from (f"  {line}" for line in (f"also {one_line(title)}:", *lines))
        if len(group) > 1:
            yield f"  and {len(group) - 1:,} more with the same cause: {one_line(edit.cause)}"
    if len(groups) > _MOST:
        yield f"… and {counted(sum(map(len, groups[_MOST:])), 'more edit')}"
    if excerpts.is_cut or len(groups) > _MOST:
        yield edits.READ_THE_REST


def _hunks(report: Report) -> Iterator[str]:
    for hunk in overview.hunks_by_interest(report)[:_MOST]:
        yield f"HUNK {one_line(hunk.file)}:{hunk.line}: {overview.part_played(hunk)}"
    if len(report.hunks) > _MOST:
        yield f"… and {counted(len(report.hunks) - _MOST, 'more hunk')}"
    if report.contracts and (files := overview.unverified_files(report)):
        yield f"Changed, and loaded by no contract: {listed(files)}"


def _next_steps(report: Report) -> Iterator[str]:
    yield from advice.next_steps(report)
    waiting = overview.unapproved(report)
    if any(map(known_failures.is_one, waiting)):
        yield (
            "Tell the user of the known failures. Do not skip, delete or change those tests to hide them: only a "
            f"person may accept them, with {overview.approve_option(report)}."
        )
    if not all(map(known_failures.is_one, waiting)):
        yield (
            "Undo each edit that the task did not ask for. Tell the user about the others: only a person may approve "
            f"them, with {overview.approve_option(report)}."
        )
    if report.result is Result.UNPROVEN and not report.partial and overview.has_patch(report):
        yield f"Nothing shows a fix, so do not claim one. To prove one: {advice.FOR_PROOF}"
