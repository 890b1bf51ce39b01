"""Inputs on which the two sides disagree, as display blocks."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_agentproof.record.differences import Difference, Differences
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.report import advice, glossary, overview
from pytest_agentproof.report.blocks import (
    Block,
    Command,
    Entry,
    Footer,
    Paragraph,
    Quote,
    Room,
    Section,
    Sides,
    Tone,
    Verbatim,
    more,
)
from pytest_agentproof.report.plain import counted, exactly, lines_to_save

_FOR_AGENT = (
    "Fix each difference that the task did not ask for. report.json has a test or contract that pins each, in "
    "differences.found[]. It expects the base's result: if the new one is meant, put that in."
)
_MEANT = " (probably meant: a check shows a change like it)"
_ODD = " (with another type than the check passes)"
_SHORT_CONTRACT = 400
_LONGEST_INPUT = 160


def section(report: Report, room: Room) -> Section:
    if not (compared := report.differences):
        return Section("differences", "", [])
    return Section("differences", "Differences", list(_blocks(report, compared, room)))


def _blocks(report: Report, compared: Differences, room: Room) -> Iterator[Block]:
    yield Paragraph(f"{summary(compared)}.")
    waiting = {edit.digest for edit in overview.unapproved(report)}
    first = leading(report)
    # An approval covers every difference that waits, so those are listed even where they are alike.
    shown = [*first, *(each for each in compared.found if each.digest in waiting and each not in first)][: room.entries]
    yield from (_entry(report, each, room, waits=each.digest in waiting) for each in shown)
    if room.is_page:  # which lists the others too, though not on its first screen
        others = [each for each in compared.found if all(each is not it for it in shown)]
        yield from (replace(_entry(report, each, room, waits=False), level="") for each in others)
        shown += others
    yield from more(sum(not each.pinned for each in compared.found) - len(shown), "difference")
    if len(waiting & {each.digest for each in compared.found}) > len(shown):
        yield Paragraph(advice.READ_THE_REST)
    skipped = [Paragraph(f"Skipped: {each.subject} {each.reason}") for each in compared.skipped[: room.stories]]
    if room.is_page and (compared.inputs or skipped):
        name = f"{counted(compared.compared.subjects, 'subject')} compared, {len(skipped):,} skipped"
        inputs = "\n".join(f"{subject}: {counted(number, 'input')}" for subject, number in compared.inputs.items())
        yield Entry("", "", name, body=[Verbatim("", inputs), *skipped], anchor="/compared", is_folded=bool(shown))
    else:
        yield from [*skipped, *more(len(compared.skipped) - room.stories, "skipped subject")]
    if room.for_agent and shown:
        yield Paragraph(_FOR_AGENT)
        if 0 < len(pin := shown[0].contract or shown[0].test) <= _SHORT_CONTRACT:
            yield Quote(lines_to_save(pin), "To pin the first")


def _entry(report: Report, difference: Difference, room: Room, *, waits: bool) -> Entry:
    return Entry(
        label(difference),
        tone(difference),
        where(difference),
        change(difference) + (_MEANT if difference.like_pinned else _ODD if difference.odd else ""),
        body=list(_evidence(report, difference)) if room.is_page else (),
        level="warning",
        advice=advice.how_to_approve(report) if waits else glossary.meaning("difference", label(difference)),
        kind="difference",
        anchor=f"/difference/{difference.digest}",
        is_folded=difference.pinned,
    )


def _evidence(report: Report, difference: Difference) -> Iterator[Block]:
    yield Paragraph(
        glossary.meaning("difference", label(difference)) + " No check has this input." * (not difference.pinned)
    )
    yield Verbatim("Input", difference.input if len(difference.input) > _LONGEST_INPUT else "")
    yield Sides(Verbatim("Before", difference.before), Verbatim("After", difference.after, tone(difference)))
    yield Verbatim("", difference.detail)
    if difference.contract and not difference.pinned:
        yield Command("A contract that pins it, to save among the others", difference.contract)
    if difference.test and not difference.pinned:
        yield Command("A test that keeps the old behaviour", difference.test)
    yield Footer([f"`{difference.subject}`", advice.standing_of(report, difference.digest)])


def summary(differences: Differences) -> str:
    compared, found = differences.compared, differences.found
    if not compared.inputs:
        return "Nothing could be compared" if differences.skipped else "No change to the source needs comparing"
    scope = f"in {counted(compared.inputs, 'input')} to {counted(compared.subjects, 'subject')}"
    if not found:
        return f"No difference {scope}"
    pinned = sum(each.pinned for each in found)
    return f"{counted(len(found), 'difference')} {scope}" + (
        f", {pinned:,} of them pinned by a check" if pinned else ""
    )


def leading(report: Report) -> list[Difference]:
    """The first difference of each cause, or else of each subject and kind, that no check pins."""
    first: dict[object, Difference] = {}
    for each in report.differences.found if report.differences else ():
        if not each.pinned:
            first.setdefault(each.cause or (each.subject, each.kind, each.like_pinned), each)
    return list(first.values())


def is_one(edit: Edit) -> bool:
    """Whether an edit is a difference, which is shown among those and not again among the edits."""
    return (edit.category, edit.kind) == ("difference", "changed")


def tone(difference: Difference) -> Tone:
    if difference.pinned or difference.like_pinned:
        return "plain"
    return "bad" if difference.kind in ("raises", "still_fails") and not difference.odd else "warn"


def label(difference: Difference) -> str:
    return "pinned" if difference.pinned else difference.kind.replace("_", " ")


def where(difference: Difference) -> str:
    """Return the input, with its subject unless it names that itself, as a call or a request does."""
    is_named = ":" in difference.subject or difference.input.split()[:1] == difference.subject.split()[:1]
    return exactly(difference.input if is_named else f"{difference.subject}, {difference.input}", _LONGEST_INPUT)


def change(difference: Difference) -> str:
    return f"{exactly(difference.before, 120)} → {exactly(difference.after, 120)}"
