"""What GitHub Actions shows of a run: annotations at the lines in question, and the job's summary."""

import posixpath
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pytest_agentproof.record.base import Place
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import advice, edits, findings, known_failures, markdown, overview, strength, tracebacks
from pytest_agentproof.report.plain import clip, one_line, readable

SUMMARY_LIMIT = 1024 * 1024
PER_LEVEL = 10
"""GitHub drops a step's further errors, warnings or notices without a word."""


class _Remark(NamedTuple):
    at: Place | None
    title: str
    lines: list[str]


def annotations(report: Report, *, enforced: bool = True) -> list[str]:
    """Workflow commands, one a line. A run that is not `enforced` gets no errors, since it blocks nothing."""
    blockers, warnings = list(_blockers(report)), [*_edits(report), *_known_failures(report), *_gaps(report)]
    levels = {"error": blockers, "warning": warnings} if enforced else {"warning": blockers + warnings}
    levels["notice"] = list(_notices(report))
    return [_command(level, each, report.project) for level, remarks in levels.items() for each in _capped(remarks)]


def write_summary(report: Report, environ: Mapping[str, str]) -> None:
    """Add to what the step has written. Past the limit GitHub would show none of it."""
    if not (name := environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as summary:
            gap = b"\n" if summary.tell() else b""
            if text := markdown.render(report, limit=max(0, SUMMARY_LIMIT - summary.tell() - len(gap))):
                summary.write(gap + text.encode(errors="replace"))
    except OSError as error:  # the verdict stands without it
        print(f"agentproof: the job's summary cannot be written to {name}: {error.strerror}.", file=sys.stderr)


@contextmanager
def shield(write: Callable[[str], object]) -> Iterator[None]:
    """The runner obeys no command in what is printed meanwhile, by child processes too. `write` prints one line."""
    token = secrets.token_hex(16)
    write(f"::stop-commands::{token}")
    sys.stdout.flush()  # a child writes past our buffer
    try:
        yield
    finally:
        write(f"\n::{token}::")  # the last line may not have been ended


def _blockers(report: Report) -> Iterator[_Remark]:
    for contract in overview.by_urgency(report.contracts):
        if contract.blocks:
            at = None if contract.held_out else Place(file=contract.file, line=contract.line)
            lines = [contract.requirement, findings.gist(contract, 200), advice.NEXT_STEPS.get(contract.verdict, "")]
            yield _Remark(at, f"{contract.verdict}: {contract.id}", lines)
    for test in overview.by_urgency(report.tests):
        if test.blocks:
            parts = tracebacks.parts(test, 20)
            lines = [line for label, part in parts for line in (label and f"{label.capitalize()}:", *part)]
            yield _Remark(test.at, f"{test.verdict}: {test.id}", [*lines, advice.FOR_TESTS])
    if overview.lacks_required_proof(report):
        yield _Remark(None, "no proof", [overview.meaning(report), advice.FOR_PROOF])


def _edits(report: Report) -> Iterator[_Remark]:
    for edit in (edit for edit in overview.unapproved(report) if not known_failures.is_one(edit)):
        # Each annotation is read on its own, so each shows a shared change again.
        excerpts = edits.Excerpts(width=200, lines_each=6, lines_in_all=24)
        own = excerpts.own(edit)
        lines = [f"{edit.field} {edit.kind}: {'' if own else ' → '.join(excerpts.values(edit, 200))}", *own]
        lines += [line for title, part in excerpts.further([edit]) for line in (f"Also {title}:", *part)]
        lines += [
            f"The original, on the patch: {edit.original}." if edit.original else "",
            edits.READ_THE_REST if excerpts.is_cut else "",
            _how_to_approve(report),
        ]
        yield _Remark(edit.at, f"edit to approve: {edit.subject}", lines)


def _known_failures(report: Report) -> Iterator[_Remark]:
    for group in known_failures.groups(overview.unapproved(report)):
        lines = [
            f"{group.sentence()}: {one_line(group.how, 400)}",
            known_failures.NOT_TO_BLAME,
            *(f"Cure: {cure}" for cure in known_failures.cures([group])[:3]),
            _how_to_approve(report),
            known_failures.FOR_GOOD,
        ]
        yield _Remark(group.first.at, f"known failure: {group.first.subject}", lines)


def _how_to_approve(report: Report) -> str:
    what, line = overview.what_is_approved(report), overview.approve_comment(report)
    return f"To {overview.approving(report)} {what}, comment in the conversation with the line `{line}`."


def _gaps(report: Report) -> Iterator[_Remark]:
    digests = {edit.digest for edit in report.edits}  # which have an annotation of their own
    for each in strength.findings(report):
        if not each.gap.approved and each.gap.digest not in digests:
            at = Place(file=posixpath.relpath(f"/{each.gap.path}", f"/{report.project}"), line=each.gap.line)
            yield _Remark(at, f"{each.label}: {each.place}", [each.what, each.gap.mutant, each.advice])


def _notices(report: Report) -> Iterator[_Remark]:
    if given := overview.arguments(report):
        yield _Remark(None, "arguments for the test runner", [given])
    if said := known_failures.by_policy(report):
        yield _Remark(None, "known failures", [said])
    for note in report.notes:
        if note.at or note.kind == "approval":
            yield _Remark(note.at, note.kind, [note.message])
    for contract in report.contracts:
        if contract.verdict in (Verdict.FIXED, Verdict.ADDED) and not contract.held_out:
            at = Place(file=contract.file, line=contract.line)
            yield _Remark(at, f"{contract.verdict}: {contract.id}", [findings.gist(contract, 200)])


def _capped(remarks: list[_Remark]) -> list[_Remark]:
    if len(remarks) <= PER_LEVEL:
        return remarks
    rest = f"{len(remarks) - PER_LEVEL + 1:,} more are in the job's summary."
    return [*remarks[: PER_LEVEL - 1], _Remark(None, "agentproof", [rest])]


def _command(level: str, remark: _Remark, project: str) -> str:
    place = (
        {"file": posixpath.normpath(posixpath.join(project, remark.at.file)), "line": str(remark.at.line)}
        if remark.at
        else {}
    )
    properties = {**place, "title": one_line(remark.title)}
    listed = ",".join(f"{key}={_escaped(value, also=':,')}" for key, value in properties.items())
    message = "\n".join(clip(readable(line).replace("\n", " ").rstrip(), 600) for line in remark.lines if line)
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"%\r\n{also}"})
