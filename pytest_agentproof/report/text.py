"""Display blocks as lines of text, for a terminal, a coding agent or a CI log."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import click

from pytest_agentproof.excerpt import cells, excerpt
from pytest_agentproof.report.blocks import Block, Diff, Entry, Excerpt, Fact, Paragraph, Quote, Section, Table, Tone
from pytest_agentproof.report.plain import clip, inert, one_line, pad

_COLOURS = {"bad": "red", "warn": "yellow", "good": "green"}
_MARKS = {"✗": "red", "✓": "green"}
_LONGEST_PARAGRAPH, _LONGEST_LINE, _WIDEST_COLUMN = 1000, 300, 40


@dataclass(frozen=True)
class Screen:
    width: int = 10_000
    """Paragraphs and tables are wrapped to this. The default wraps nothing."""
    color: bool = False
    spaced: bool = False
    """Empty lines set each long entry apart."""

    def document(self, sections: Iterable[Section]) -> str:
        return inert("\n\n".join("\n".join(self.section(each)) for each in sections))

    def section(self, section: Section) -> list[str]:
        title = [self.paint(one_line(section.title, 400), bold=True)] if section.title else []
        return title + self.lines(section.blocks)

    def lines(self, blocks: Sequence[Block]) -> list[str]:
        lines: list[str] = []
        after_long_entry = False
        for is_brief, run in groupby(blocks, lambda block: isinstance(block, Entry) and not block.body):
            neighbours = list(run)
            columns = _columns(neighbours) if is_brief else (0, 0)
            for block in neighbours:
                drawn = list(self._entry(block, *columns) if isinstance(block, Entry) else self._block(block))
                is_long_entry = isinstance(block, Entry) and len(drawn) > 3
                if self.spaced and lines and drawn and (is_long_entry or after_long_entry):
                    lines.append("")
                lines += drawn
                after_long_entry = is_long_entry
        return lines

    def paint(self, text: str, tone: Tone = "", *, bold: bool = False) -> str:
        if not self.color or not (tone or bold):
            return text
        return click.style(text, fg=_COLOURS.get(tone), bold=bold or None, dim=tone == "plain" or None)

    def _entry(self, entry: Entry, labels: int, names: int) -> Iterator[str]:
        label, name = pad(one_line(entry.label).upper(), labels), pad(one_line(entry.name), names)
        head = self.paint(label, entry.tone, bold=True) + (f"  {name}" if name else "")
        detail = one_line(entry.detail, 400)
        if detail and cells(f"{label}  {name}  {detail}") <= self.width:
            yield f"{head}  {self.paint(detail, 'plain' if entry.body else '')}"
            below: list[Block] = []
        else:
            yield head.rstrip()
            below = [Paragraph(detail)]
        below += [Paragraph(one_line(entry.caption, 400)), *entry.body] if entry.body else []
        yield from (f"  {line}" for line in replace(self, width=self.width - 2).lines(below))

    def _block(self, block: Block) -> Iterator[str]:
        if isinstance(block, Quote | Diff) and block.title:
            yield self.paint(one_line(block.title), "plain")
        match block:
            case Paragraph(text, tone):
                yield from (self.paint(line, tone) for line in _wrapped(text, self.width))
            case Fact(label, value):
                yield f"{one_line(label)} {self.paint(one_line(value, _LONGEST_PARAGRAPH), bold=True)}"
            case Quote(quoted):
                yield from (f"{self.paint('│', 'plain')} {clip(line, _LONGEST_LINE)}" for line in quoted)
            case Excerpt(at, headline, label) if at:
                yield from excerpt(at, headline, label).split("\n")
            case Excerpt(_, headline, label):
                yield from [*headline.split("\n"), *(f"  {line}" for line in label.split("\n") if line)]
            case Diff(changed, _, added):
                tones: dict[str, Tone] = {"-": "bad" if added == "good" else "", "+": added}
                yield from (self.paint(line, tones.get(line[:1], "")) for line in changed)
            case Table(rows):
                yield from self._table([[one_line(cell, 400) for cell in row] for row in rows])

    def _table(self, rows: list[list[str]]) -> list[str]:
        # rich takes 30 ms to import, and a run that passes draws no table.
        from rich.console import Console
        from rich.table import Column
        from rich.table import Table as Grid
        from rich.text import Text

        grid = Grid.grid(*(Column(overflow="fold") for _ in rows[0]), padding=(0, 3))
        for number, row in enumerate(rows):
            styles = [_MARKS.get(cell[:1], "") if number else "dim" for cell in row]
            grid.add_row(*map(Text.styled, row, styles))
        console = Console(width=self.width, height=1, color_system="standard" if self.color else None)
        with console.capture() as captured:
            console.print(grid)
        return [line.rstrip() for line in captured.get().splitlines()]


def _wrapped(text: str, width: int) -> list[str]:
    """Wrap a paragraph. Paths, digests, options and code are never split, so that they can be copied."""
    glued = re.sub("`[^`]{1,100}`", lambda code: code[0].replace(" ", "\0"), one_line(text, _LONGEST_PARAGRAPH))
    indent = "  " if text.startswith("•") else ""
    lines = textwrap.wrap(glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _columns(blocks: list[Block]) -> tuple[int, int]:
    """The widths that line up the labels and the names of neighbouring entries."""
    entries = [block for block in blocks if isinstance(block, Entry)]
    names = max(cells(one_line(entry.name)) for entry in entries)
    return max(cells(one_line(entry.label)) for entry in entries), min(names, _WIDEST_COLUMN)
