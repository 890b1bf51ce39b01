"""Diffs and tracebacks as the lines that the page draws, and the marks in the gutter of the patch."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from pytest_agentproof.record.report import Hunk, Report
from pytest_agentproof.record.verdicts import OrdinaryTestRecord
from pytest_agentproof.report import pages, strength, tracebacks
from pytest_agentproof.report.blocks import Tone
from pytest_agentproof.report.html.colours import Line, colour_changes, colour_syntax
from pytest_agentproof.report.plain import readable

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_KINDS = {"+": "add", "-": "del", " ": "same"}
_PLACE = re.compile(r'([\w./-]{1,200}\.\w{1,8})(?::|", line )(\d{1,9})')
_SOURCE = re.compile(r">|    (?! *at )| *\d+ ?\|")
"""A traceback's quoted source, as pytest, Jest and Vitest show it."""
_MOST_COLOURED = 20
"""Pygments is slow, so only the first tracebacks get colours."""


class Mark(NamedTuple):
    label: str
    tone: Tone
    mutant: str = ""


def of_diff(diff: str, path: str = "", *, coloured: bool = True) -> list[Line]:
    """A unified diff, or changed lines alone. With a `path`, they get the colours of its language."""
    lines = list(_parsed(readable(diff).removesuffix("\n")))
    if not coloured:
        return lines
    for _, group in groupby(lines if path else (), lambda line: line.kind == "meta"):
        hunk = [line for line in group if line.kind != "meta"]
        colour_syntax([line for line in hunk if line.kind == "del"], path)
        colour_syntax([line for line in hunk if line.kind != "del"], path)
    for gone, come in pairwise(list(run) for _, run in groupby(lines, lambda line: line.kind)):
        if (gone[0].kind, come[0].kind) == ("del", "add"):
            colour_changes(gone, come)
    return lines


def _parsed(diff: str) -> Iterator[Line]:
    is_numbered, old, new = diff.startswith("@@"), 0, 0
    for text in diff.split("\n"):
        kind = _KINDS.get(text[:1], "meta")
        if header := _HEADER.match(text):
            old, new = max(1, int(header[1])), max(1, int(header[2]))
        if kind == "meta" or not is_numbered:
            yield Line(kind, text if kind == "meta" else text[2:])
        else:
            yield Line(kind, text[1:], old if kind == "del" else new, new)
        old += kind in ("del", "same")
        new += kind in ("add", "same")


class Frames:
    """Lays out the tracebacks of one page."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._drawn = 0

    @cached_property
    def _added(self) -> set[str]:
        """The patch's added lines, each as `path:line`."""
        every = ((each.path, line) for each in self._report.changes for line in _parsed(each.diff))
        return {f"{path}:{line.number}" for path, line in every if line.kind == "add"}

    def of(self, test: OrdinaryTestRecord) -> Iterator[Line]:
        """Yield a traceback's lines. A frame links to its line in the patch, if the patch added that line."""
        self._drawn += 1
        for text in readable(tracebacks.tidied(test.traceback)).split("\n"):
            kind = "failing" if tracebacks.FAILING_LINE.match(text) else "error" if text[:2] in ("E ", "E") else "same"
            line = Line("meta" if text.startswith("_ _ _") else kind, text)
            if self._drawn <= _MOST_COLOURED and _SOURCE.match(text):
                colour_syntax([line], test.id.partition("::")[0])
            elif found := _PLACE.search(text[:300]):
                place = f"{posixpath.normpath(posixpath.join(self._report.project, found[1]))}:{found[2]}"
                line.link = f"/line/{place}" if place in self._added else ""
            yield line


def marks(report: Report) -> dict[str, dict[int, Mark]]:
    """Return the marks for the patch's lines, by file and line. A worse finding replaces a lesser one."""
    found: dict[str, dict[int, Mark]] = defaultdict(dict)
    for line in report.strength.changed_lines:
        if line.ran:
            found[line.path][line.line] = Mark("caught" if line.fate == "killed" else "ran", "good")
    for gap in reversed(report.strength.gaps):
        found[gap.path][gap.line] = Mark(strength.LABELS[gap.kind], "warn" if gap.mutant else "bad", gap.mutant)
    for at in filter(None, (each.at for each in pages.damage(report))):
        found[posixpath.join(report.project, at.file)][at.line] = Mark("damage", "bad")
    return found


def with_hunks(lines: list[Line], hunks: list[Hunk]) -> Iterator[Line | Hunk]:
    """Put what `--explain` found about each hunk just before the line at which the hunk starts."""
    waiting = sorted(hunks, key=lambda hunk: hunk.line, reverse=True)
    for line in lines:
        while waiting and waiting[-1].line <= line.position:
            yield waiting.pop()
        yield line
    yield from reversed(waiting)
