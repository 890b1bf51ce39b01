"""The report, or any display blocks, as Markdown for a pull request or a job's summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.report import advice, headline, outline, overview
from pytest_agentproof.report.blocks import Block, Diff, Entry, Fact, Paragraph, Quote, Room, Section, Table
from pytest_agentproof.report.plain import clip, one_line

_MARKS = {Result.FAILED: "❌", Result.NEEDS_APPROVAL: "✋", Result.PROVEN: "✅", Result.UNPROVEN: "⚪"}
_LENGTHS = (100, 30, 10, 3, 1, 0)
"""How many entries each list gets: the first of these that fits the limit."""
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_WORD_IN_PUNCTUATION = re.compile(r"(\(?)(.+?)([,.;:)]*)")
# A word with none of these reads the same in Markdown. Any other goes in a code span, where GitHub also makes no link,
# mention or emoji of it; a backslash would not stop those.
_MARKUP = re.compile(r"""[^\w,.;'"“”()?!%/=+→…–—’×·•:-]|_|:\S|www\.|GH-\d""", re.IGNORECASE)
_LIST_OR_RULE = re.compile(r"[-+=]|\d+[.)](?!\S)")


def render(report: Report, *, limit: int | None = None) -> str:
    """Render within `limit` bytes of UTF-8. Lists are shortened first, and the result and the approval last."""
    heading = f"## {_MARKS[report.result]} {prose(headline.title(report))}"
    for most in _LENGTHS:
        room = Room(entries=most, stories=min(most, 10), lines=30)
        opening = Section("opening", "", [*outline.opening(report, room), Paragraph(f"{overview.totals(report)}.")])
        closing = Section("closing", "", [Paragraph(overview.sides(report))])
        text = document(heading, [opening, *outline.sections(report, room), closing])
        if limit is None or len(text.encode()) <= limit:
            return text
    approval = Section("approval", "", list(advice.approval(report)))
    shorter = (document(heading, [approval]), f"{heading}\n", f"## agentproof: {headline.result(report)}\n")
    return next((text for text in shorter if len(text.encode()) <= (limit or 0)), "")


def document(heading: str, sections: Iterable[Section]) -> str:
    """Render the sections under a heading that is Markdown already."""
    parts = [heading]
    for section in sections:
        parts += [f"### {prose(section.title)}" if section.title and section.blocks else "", *_parts(section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(blocks: Sequence[Block]) -> Iterator[str]:
    """Neighbouring blocks that take one line each become one list."""
    for is_item, run in groupby(blocks, lambda b: isinstance(b, Fact) or (isinstance(b, Entry) and not b.body)):
        if is_item:
            yield "\n".join(f"- {part}" for block in run for part in _block(block))
        else:
            yield from (part for block in run for part in _block(block))


def _block(block: Block) -> Iterator[str]:
    # Each line of a code block starts with a gutter or a sign, so that it cannot end the block or read as an approval.
    match block:
        case Entry(label, _, name, detail, caption, body):
            words = [f"**{prose(label.upper())}**", code(name), prose(caption, 400), code(detail, 400)]
            yield " ".join(filter(None, words))
            yield from _parts(body)
        case Paragraph(text):
            yield prose(text)
        case Fact(label, value):
            yield f"{prose(label)} {code(value, 1000)}"
        case Quote(lines, title):
            yield f"{prose(title[0].upper() + title[1:])}:" if title else ""
            yield "\n".join(["```text", *(f"| {clip(line, 200)}" for line in lines), "```"])
        case Diff(lines, title):
            yield f"The change to {code(title)}:" if title else ""
            fence = _fence("\n".join(lines), 3)  # an unchanged line has only spaces before it
            yield "\n".join([f"{fence}diff", *lines, fence])
        case Table([heads, *rows]):
            cells = [map(prose, heads), ["---"] * len(heads), *(map(code, row) for row in rows)]
            yield "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells)


def code(text: str, limit: int = 200) -> str:
    """Text on one line, in a code span that it cannot close."""
    text = one_line(text, limit)
    fence, space = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}" if text else ""


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def prose(text: str, limit: int = 1000) -> str:
    """Sentences on one line. Words between backticks stay code, and words that would be markup become code."""
    words = _WORD.findall(one_line(text, limit))
    return " ".join(
        code(word) if at == 0 and _LIST_OR_RULE.match(word) else _word(word) for at, word in enumerate(words)
    )


def _word(word: str) -> str:
    if not _MARKUP.search(word) or not (parts := _WORD_IN_PUNCTUATION.fullmatch(word)):
        return word
    opening, core, closing = parts.groups()
    return opening + code(core[1:-1] if re.fullmatch("`[^`]+`", core) else core, 1000) + closing
