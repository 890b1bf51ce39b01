"""Diffs and tracebacks as the lines that the page draws, and the marks in the gutter of the patch."""

import difflib
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from pytest_agentproof.record.report import Hunk, Report
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord
from pytest_agentproof.report import edits, pages, strength, tracebacks
from pytest_agentproof.report.blocks import Tone
from pytest_agentproof.report.html.colours import Line, colour_changes, colour_syntax
from pytest_agentproof.report.plain import readable

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_KINDS = {"+": "add", "-": "del", " ": "same"}
_PLACE = re.compile(r'([\w./-]{1,200}\.\w{1,8})(?::|", line )(\d{1,9})')
_SOURCE = re.compile(r">|    (?! *at )| *\d+ ?\|")
"""A traceback's quoted source, as pytest, Jest and Vitest show it."""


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


def between(old: str, new: str) -> str:
    return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:])


def of_edit(edit: Edit) -> str:
    """The diff of two texts of several lines, such as a snapshot, or of two long values. Empty for others."""
    old, new = edit.old, edit.new
    if edit.category != "test" and isinstance(old, str) and isinstance(new, str) and "\n" in (old + new).strip():
        return between(old, new)
    return "\n".join(change.diff) if (change := edits.own_change(edit)) else ""


def of_traceback(test: OrdinaryTestRecord, patched: Container[str], project: str, *, coloured: bool) -> Iterator[Line]:
    """Yield a traceback's lines. A frame links to its line in the patch, if `patched` has that `path:line`."""
    for text in readable(tracebacks.tidied(test.traceback)).split("\n"):
        kind = "failing" if tracebacks.FAILING_LINE.match(text) else "error" if text[:2] in ("E ", "E") else "same"
        line = Line("meta" if text.startswith("_ _ _") else kind, text)
        if coloured and _SOURCE.match(text):
            colour_syntax([line], test.id.partition("::")[0])
        elif found := _PLACE.search(text[:300]):
            place = f"{posixpath.normpath(posixpath.join(project, found[1]))}:{found[2]}"
            line.link = f"/line/{place}" if place in patched else ""
        yield line


def added_lines(report: Report) -> set[str]:
    """Return the patch's added lines, each as `path:line`."""
    every = ((each.path, line) for each in report.changes for line in _parsed(each.diff))
    return {f"{path}:{line.number}" for path, line in every if line.kind == "add"}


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
