"""What GitHub Actions shows of a run: annotations at the lines in question, and the job's summary."""

import posixpath
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pytest_agentproof.record.report import Report
from pytest_agentproof.report import advice, headline, known_failures, markdown, outline, overview
from pytest_agentproof.report.blocks import Entry, Paragraph, Room
from pytest_agentproof.report.plain import one_line
from pytest_agentproof.report.text import Screen

SUMMARY_LIMIT = 1024 * 1024
PER_LEVEL = 10
"""GitHub drops a step's further errors, warnings or notices without a word."""
_ROOM = Room(entries=PER_LEVEL + 1, stories=PER_LEVEL, lines=20, tables=False)


def annotations(report: Report, *, enforced: bool = True) -> list[str]:
    """Workflow commands, one a line. A run that is not `enforced` gets no errors, since it blocks nothing."""
    levels: dict[str, list[Entry]] = {"error": [], "warning": [], "notice": []}
    found = (entry for section in outline.sections(report, _ROOM) for entry in section.entries)
    for entry in (*_about_the_run(report), *found):
        if entry.level:
            levels[entry.level if enforced or entry.level != "error" else "warning"].append(entry)
    return [_command(level, entry, report.project) for level, entries in levels.items() for entry in _capped(entries)]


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
    """Stop the runner obeying commands in what is printed meanwhile, by children too. `write` prints one line."""
    token = secrets.token_hex(16)
    write(f"::stop-commands::{token}")
    sys.stdout.flush()  # a child writes past our buffer
    try:
        yield
    finally:
        write(f"\n::{token}::")  # the last line may not have been ended


def _about_the_run(report: Report) -> Iterator[Entry]:
    if overview.lacks_required_proof(report):
        yield Entry("no proof", "bad", "", headline.meaning(report), level="error", advice=advice.FOR_PROOF)
    if given := overview.arguments(report):
        yield Entry("arguments for the test runner", "", "", given, level="notice")
    if said := known_failures.by_policy(report):
        yield Entry("known failures", "", "", said, level="notice")
    for note in report.notes:
        if note.at or note.kind == "approval":
            yield Entry(note.kind, "", "", note.message, level="notice", at=note.at)


def _capped(entries: list[Entry]) -> list[Entry]:
    if len(entries) <= PER_LEVEL:
        return entries
    return [*entries[: PER_LEVEL - 1], Entry("agentproof", "", "", "More are in the job's summary.")]


def _command(level: str, entry: Entry, project: str) -> str:
    at = entry.at
    place = {"file": posixpath.normpath(posixpath.join(project, at.file)), "line": str(at.line)} if at else {}
    properties = {**place, "title": one_line(": ".join(filter(None, [entry.label, entry.name])))}
    listed = ",".join(f"{key}={_escaped(value, also=':,')}" for key, value in properties.items())
    blocks = [
        Paragraph(entry.caption),
        *(entry.body or [Paragraph(entry.gist or entry.detail)]),
        Paragraph(entry.advice),
    ]
    message = "\n".join(Screen().lines(blocks))
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"%\r\n{also}"})
