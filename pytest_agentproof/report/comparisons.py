"""What `agentproof compare` asked both sides, as display blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_agentproof.record.comparisons import Comparison
from pytest_agentproof.record.report import Report
from pytest_agentproof.report.blocks import Block, Entry, Paragraph, Quote, Room, Section, more
from pytest_agentproof.report.plain import counted, exactly, lines_to_save
from pytest_agentproof.report.text import Screen

_ON_ONE_LINE = 120


def section(report: Report, room: Room) -> Section:
    """Show a reviewer what was compared. Nothing here blocks."""
    ordered = sorted(report.comparisons, key=lambda each: each.same)
    listed = [*map(_entry, ordered[: room.entries]), *more(len(ordered) - room.entries, "comparison")]
    return Section("comparisons", "Compared on both sides", [Paragraph(summary(ordered)), *listed] if ordered else [])


def render(comparisons: Sequence[Comparison], *, width: int, color: bool) -> str:
    """The answer of `compare` itself, in the order of its inputs."""
    return Screen(max(40, width), color, spaced=False).document(
        [Section("comparisons", "", list(_blocks(comparisons)))]
    )


def _blocks(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield from map(_entry, comparisons)
    if pin := next((each.pin for each in comparisons if each.pin), ""):
        yield Quote(lines_to_save(pin), "If the base is right, this pins the first difference")
    yield Paragraph(summary(comparisons))


def summary(comparisons: Sequence[Comparison]) -> str:
    counts = {
        "the same": sum(each.same for each in comparisons),
        "different": sum(each.reached and not each.same for each in comparisons),
        "did not get through to the project's code on either side": sum(not each.reached for each in comparisons),
    }
    return f"{counted(len(comparisons), 'input')}: {', '.join(f'{n} {said}' for said, n in counts.items() if n)}."


def label(comparison: Comparison) -> str:
    return "same" if comparison.same else "differs" if comparison.reached else "not run"


def _entry(each: Comparison) -> Entry:
    answers = [exactly(text, 600) for text in dict.fromkeys([each.before, each.after][each.same :])]
    shown = exactly("; ".join(filter(None, each.input.splitlines())), 200)
    entry = Entry(label(each), "plain" if each.same else "warn", shown, " → ".join(answers), kind="comparison")
    if len(answers) == 1 or len(entry.detail) <= _ON_ONE_LINE:
        return entry
    return replace(entry, detail="", body=[Paragraph(f"before: {answers[0]}"), Paragraph(f"after: {answers[1]}")])
