"""Ordinary tests as display blocks."""

from collections.abc import Iterator

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import OrdinaryTestRecord, Verdict
from pytest_agentproof.report import advice, known_failures, overview, tracebacks
from pytest_agentproof.report.blocks import Block, Entry, Fact, Paragraph, Quote, Room
from pytest_agentproof.report.plain import ends, first_line, lines_of


def entries(report: Report, room: Room, *, blocking: bool) -> Iterator[Block]:
    """List the tests that say something about the patch. The totals count the others."""
    known = known_failures.ids(report)
    notable = (test for test in report.tests if test.verdict is not Verdict.HELD and not _is_idle(test))
    chosen = overview.by_urgency(t for t in notable if t.blocks == blocking and (t.blocks or t.id not in known))
    said: set[tuple[str, str, str]] = set()
    for test in chosen[: room.entries]:
        failure = (test.message, test.traceback, test.output)
        if failure in said and any(failure):
            body: list[Block] = []
        elif blocking and len(said) < room.stories:
            body = [Quote(lines, title) for title, lines in tracebacks.parts(test, room.lines)]
            if tracebacks.is_shortened(test) and (command := tracebacks.rerun_command(test)):
                body.append(Fact("To see the whole comparison:", command))
        else:
            body = [Quote(lines)] if (lines := _in_brief(report, test)) else []
        said.add(failure)
        yield Entry(
            test.verdict,
            overview.tone(test),
            test.id,
            f"{test.before or 'not run'} → {test.after or 'not run'}",
            body=body,
            gist=first_line(test.message),
            level="error" if blocking else "",
            advice=advice.FOR_TESTS,
            at=test.at,
            kind="verdict",
            anchor=f"/test/{test.id}",
        )
    if rest := chosen[room.entries :]:
        yield Paragraph(f"… and more tests: {overview.tally(rest)}", "plain")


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
