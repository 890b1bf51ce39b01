"""The report in a few hundred tokens, for a coding agent."""

from dataclasses import replace

from pytest_agentproof.record.report import Report
from pytest_agentproof.report import differences, edits, headline, known_failures, outline, overview, pages, strength
from pytest_agentproof.report.blocks import Room
from pytest_agentproof.report.plain import inert, one_line
from pytest_agentproof.report.text import Screen

_ROOM = Room(entries=4, stories=3, lines=14, tables=False, for_agent=True)
_SCREEN = Screen()


def render(report: Report, *, evidence: str) -> str:
    lines = [
        f"agentproof: {report.result} ({overview.totals(report)}): {headline.worst(report)}",
        *_SCREEN.lines(list(outline.opening(report, _ROOM))),
        *(line for section in outline.sections(report, _ROOM) for line in _SCREEN.section(section)),
        *([f"Evidence: {one_line(evidence, 4096)}"] if evidence else []),
    ]
    return inert("\n".join(lines))


def gaps(report: Report) -> list[str]:
    return _SCREEN.lines(strength.gaps(report, _ROOM))


def harm(report: Report) -> list[str]:
    """The damage to pages and the new crashes, which no check shows. Empty if there is none."""
    kinds = [pages] * bool(pages.damage(report)) + [differences] * bool(headline.crashes(report))
    return [line for kind in kinds for line in _SCREEN.lines(kind.section(report, _ROOM).blocks)]


def to_approve(report: Report) -> list[str]:
    """Everything that the run's digest covers, for the person to whom an agent hands over."""
    room = replace(_ROOM, entries=6, for_agent=False)
    kinds = [edits, known_failures, *(kind for kind in (pages, differences) if any(map(kind.is_one, report.edits)))]
    return [line for kind in kinds for line in _SCREEN.lines(kind.section(report, room).blocks)]
