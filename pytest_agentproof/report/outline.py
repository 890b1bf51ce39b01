"""What the report says, and in what order. Every form draws these sections.

To show a new kind of finding, write a `section(report, room)` for it and list it in `sections`. If it can be the
worst finding of a run, add it to `headline.worst` too.
"""

from collections.abc import Iterator

from pytest_agentproof.record.report import Report
from pytest_agentproof.report import (
    advice,
    comparisons,
    contracts,
    differences,
    edits,
    headline,
    hunks,
    known_failures,
    overview,
    pages,
    strength,
    tests,
)
from pytest_agentproof.report.blocks import Block, Fact, Paragraph, Room, Section, message, more


def opening(report: Report, room: Room) -> Iterator[Block]:
    """Whether the patch may merge, why, and what to do. It follows the line that names the worst finding."""
    yield Paragraph(headline.meaning(report))
    yield from (Paragraph(caveat, "warn") for caveat in headline.caveats(report))
    yield from map(Paragraph, advice.next_steps(report, for_agent=room.for_agent))
    if measured := strength.headline(report):
        yield Paragraph(measured)
    if given := overview.arguments(report):
        yield Fact("Arguments for the test runner:", given)


def sections(report: Report, room: Room) -> list[Section]:
    """The patch's own results come first. Known failures and the way to approve come last."""
    blocking = [*contracts.errors(report, room, blocking=True), *_judged(report, room, blocking=True)]
    others = [*_judged(report, room, blocking=False), *contracts.errors(report, room, blocking=False)]
    every = [
        Section("blocking", "What blocks", blocking),
        Section("results", "Other results" if blocking else "Results", others),
        pages.section(report, room),
        differences.section(report, room),
        comparisons.section(report, room),
        edits.section(report, room),
        strength.section(report, room),
        hunks.section(report, room),
        Section("notes", "Notes", [*_notes(report, room), *hunks.unverified(report, room)]),
        known_failures.section(report, room),
        Section("approval", "Approval", list(advice.approval(report, for_agent=room.for_agent, is_page=room.is_page))),
    ]
    return [section for section in every if section.blocks]


def _judged(report: Report, room: Room, *, blocking: bool) -> list[Block]:
    return [*contracts.entries(report, room, blocking=blocking), *tests.entries(report, room, blocking=blocking)]


def _notes(report: Report, room: Room) -> Iterator[Block]:
    for note in report.notes[: room.entries]:
        yield from message("•", overview.worded(note), 6)
    yield from more(len(report.notes) - room.entries, "note")
