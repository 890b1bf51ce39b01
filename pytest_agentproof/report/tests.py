"""Ordinary tests as display blocks."""

from collections.abc import Iterator, Sequence

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import advice, edits, glossary, known_failures, overview, tracebacks
from pytest_agentproof.report.blocks import Block, Entry, Footer, Link, Paragraph, Quote, Room, Verbatim
from pytest_agentproof.report.plain import ends, first_line, lines_of

FAILURE_BUDGET = 6_000_000
"""Characters of tracebacks and output on the page. Later tests keep their message, and report.json has the rest."""
_TOO_LARGE = "The failures are too large for one page. This one is whole in report.json."


def entries(report: Report, room: Room, *, blocking: bool) -> Iterator[Block]:
    """List the tests that say something about the patch. The totals count the others."""
    known = known_failures.ids(report)
    notable = (test for test in report.tests if test.verdict is not Verdict.HELD and not _is_idle(test))
    chosen = overview.by_urgency(t for t in notable if t.blocks == blocking and (t.blocks or t.id not in known))
    shown = chosen[: room.entries]
    bodies = _in_full(report, shown) if room.is_page else _in_short(report, shown, room)
    yield from map(entry, shown, bodies)
    if rest := chosen[room.entries :]:
        yield Paragraph(f"… and more tests: {overview.tally(rest)}", "plain")


def entry(test: OrdinaryTestRecord, body: Sequence[Block] = ()) -> Entry:
    return Entry(
        test.verdict,
        overview.tone(test),
        test.id,
        f"{test.before or 'not run'} → {test.after or 'not run'}",
        body=body,
        gist=first_line(test.message),
        level="error" if test.blocks else "",
        advice=advice.FOR_TESTS,
        at=test.at,
        kind="verdict",
        anchor=f"/test/{test.id}",
        verdict=test.verdict,
        is_folded=not test.blocks,
    )


def _in_short(report: Report, tests: list[OrdinaryTestRecord], room: Room) -> Iterator[list[Block]]:
    """Yield a body for each test. A failure that several tests share is told once."""
    said: set[tuple[str, str, str]] = set()
    for test in tests:
        failure = (test.message, test.traceback, test.output)
        if failure in said and any(failure):
            yield []
        elif test.blocks and len(said) < room.stories:
            yield tracebacks.in_short(test, room.lines)
        else:
            yield [Quote(lines)] if (lines := _in_brief(report, test)) else []
        said.add(failure)


def _in_full(report: Report, tests: list[OrdinaryTestRecord]) -> Iterator[list[Block]]:
    """Yield a body for each test, for the page."""
    edit_of, left = edits.first_edits(report), FAILURE_BUDGET
    waits = bool(overview.unapproved(report))
    for test in tests:
        edit = edit_of.get(test.id) or edit_of.get(test.id.partition("[")[0])
        about = Footer([glossary.VERDICTS[test.verdict], test.runner, test.at or "", _effect(test, edit, waits=waits)])
        left -= len(test.traceback) + len(test.output)
        failure = tracebacks.in_full(test) if left >= 0 else [Verbatim("", test.message), Paragraph(_TOO_LARGE)]
        yield [about, *failure]


def _effect(test: OrdinaryTestRecord, edit: Edit | None, *, waits: bool) -> str | Link:
    """Say what a test means for the merge. `waits` tells whether the run has anything to approve."""
    if test.blocks:
        return "It blocks the patch."
    if edit and edit.approved:
        return Link("Its edit is approved.", f"/edit/{edit.digest}")
    if waits and (edit or test.verdict is Verdict.REDEFINED):
        return Link("Waits for approval.", f"/edit/{edit.digest}" if edit else "/approval")
    return "It does not block the patch."


def _in_brief(report: Report, test: OrdinaryTestRecord) -> list[str]:
    if test.blocks:
        return ends(tracebacks.without_hints(test.message), 3)
    in_a_note = test.message and any(test.message.rstrip(".") in note.message for note in report.notes)
    beside_its_edit = test.verdict is Verdict.REDEFINED and any(test.id == edit.subject for edit in report.edits)
    if in_a_note or beside_its_edit or test.verdict in (Verdict.FIXED, Verdict.ADDED):
        return []
    return lines_of(test.message or "".join(test.retries[:1]))[:1]


def _is_idle(test: OrdinaryTestRecord) -> bool:
    """Whether a test is skipped or xfailed, and was so on the base too if it ran there."""
    return test.verdict is Verdict.PENDING and not test.blocks and test.before in (None, test.after)


def quiet(report: Report) -> dict[str, list[OrdinaryTestRecord]]:
    """The tests that say nothing about the patch, grouped for the page. There may be thousands."""
    groups: dict[str, list[OrdinaryTestRecord]] = {}
    for test in report.tests:
        if test.verdict is Verdict.HELD:
            words = "passed on both sides" if test.before and not test.reused else "passed, and not affected"
            groups.setdefault(words, []).append(test)
        elif _is_idle(test):
            groups.setdefault("skipped or expected to fail", []).append(test)
    return groups
