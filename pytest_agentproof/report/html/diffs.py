"""A file's diff as numbered lines, with what --proof-explain found about each hunk."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_agentproof.record.report import Hunk, Report
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.report import edits

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_KINDS = {"+": "add", "-": "del", " ": "same"}


@dataclass(frozen=True)
class DiffLine:
    kind: str
    """`add`, `del`, `same`, or `meta` for a header or a remark."""
    text: str
    number: int | None = None
    """On the after side, or for a removed line on the before side."""


def lines(diff: str, hunks: Iterable[Hunk] = ()) -> Iterator[DiffLine | Hunk]:
    """Each of `hunks` comes just before the line at which it starts."""
    if diff.startswith(("- ", "+ ")):  # changed lines alone, with no numbers
        yield from (DiffLine(_KINDS.get(text[:1], "meta"), text) for text in diff.split("\n"))
        return
    waiting = sorted(hunks, key=lambda hunk: hunk.line, reverse=True)
    old = new = 0
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        kind = _KINDS.get(text[:1], "meta") if old or new else "meta"
        if header := _HEADER.match(text):
            old, new = max(1, int(header[1])), max(1, int(header[2]))
        while kind != "meta" and waiting and waiting[-1].line <= new:
            yield waiting.pop()
        yield DiffLine(kind, text.removesuffix("\r"), {"meta": None, "del": old}.get(kind, new))
        old += kind in ("del", "same")
        new += kind in ("add", "same")
    yield from reversed(waiting)


def size(diff: str) -> tuple[int, int]:
    """Lines added and removed."""
    return diff.count("\n+"), diff.count("\n-")


def of_edit(edit: Edit) -> str:
    """The difference between two texts of several lines, such as a snapshot, or two long values. Empty for others."""
    old, new = edit.old, edit.new
    if edit.category != "test" and isinstance(old, str) and isinstance(new, str) and "\n" in (old + new).strip():
        return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:])
    return "\n".join(change.diff) if (change := edits.own_change(edit)) else ""


def by_file(report: Report) -> dict[str, list[Hunk]]:
    files: dict[str, list[Hunk]] = {}
    for hunk in report.hunks:
        files.setdefault(hunk.file, []).append(hunk)
    return files


def by_contract(report: Report) -> dict[str, list[Hunk]]:
    """The hunks that made each contract's difference."""
    contracts: dict[str, list[Hunk]] = {}
    for hunk in report.hunks:
        for name in (*hunk.needed_by, *hunk.breaks):
            contracts.setdefault(name, []).append(hunk)
    return contracts
