"""Notes of the changed lines that ran. For Python, the plan that probes/python_lines.py follows, and its flags."""

import marshal
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runtime.line_parts import parts_in
from pytest_agentproof.syntax import parse

if TYPE_CHECKING:
    from tree_sitter import Node

PLAN_VARIABLE = "AGENTPROOF_LINES"
COVERAGE_VARIABLE = "AGENTPROOF_COVERAGE"
"""A folder. It is set for a run that only measures, where slower means are in order."""
UNWATCHED = 0
"""In place of a line's number: the file ran, and nobody saw which of its lines did."""
SEEN = -1
"""In place of a line's number: a page had this script or style sheet, and its lines were counted."""
COMPLETE = -2
"""In place of a line's number: the check ran no line of this script or style sheet besides those in its notes."""
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class WatchedLines:
    """Turns flags into notes of the lines that ran.

    A note names the file's content, so a stored one cannot go stale.
    """

    def __init__(self, patch: Patch) -> None:
        self._patch = patch

    @cached_property
    def changed(self) -> dict[str, frozenset[int]]:
        """The lines that the patch adds or changes, by path."""
        patch = self._patch
        paths = [change.path for change in patch.code_changes if change.new.mode.startswith("100")]
        diffs = patch.repository.diffs(patch.before.tree.id, patch.after.tree.id, context=0) if paths else {}
        return {path: lines for path in paths if (lines := frozenset(added_lines(diffs.get(path, ""))))}

    @cached_property
    def _prefixes(self) -> dict[str, str]:
        return {c.path: f"line:{c.path}:{c.old.blob[:12]}{c.new.blob[:12]}:" for c in self._patch.code_changes}

    def note(self, path: str, line: int) -> str:
        return f"{self._prefixes[path]}{line}"

    @cached_property
    def _rows(self) -> list[tuple[str, str, int, frozenset[int], dict[tuple[int, ...], int]]]:
        """Each file's path, the beginning of its notes, its first flag, its changed lines and their parts' flags."""
        rows, start = [], 0
        for path, content in self._patch.after.tree.read(p for p in self.changed if p.endswith(".py")).items():
            root, first_part = parse(path, content), start + first_part_number(content)
            parts = parts_in(root, self.changed[path]) if root and not root.has_error else []
            flags = {_span(each): flag for flag, each in enumerate(parts, first_part)}
            rows.append((path, self._prefixes[path], start, self.changed[path], flags))
            start = first_part + len(parts)
        return [*rows, ("", "", start, frozenset(), {})]

    def variables(self, folder: Path) -> dict[str, str]:
        """Write the plan into the folder, and return the variables that name it."""
        *rows, (_, _, size, *_) = self._rows
        if not rows:
            return {}
        (folder / "lines").write_bytes(marshal.dumps((size, rows), 4))
        return {PLAN_VARIABLE: str(folder / "lines")}

    def take(self, flags: Path) -> set[str]:
        """Return notes for the lines that ran since the last call."""
        notes = set()
        try:
            with flags.open("r+b", buffering=0) as file:
                for index in [found.start() for found in re.finditer(b"\1", file.read())]:
                    file.seek(index)
                    file.write(b"\0")
                    _, prefix, start, *_ = next(row for row in reversed(self._rows) if row[2] <= index)
                    notes.add(f"{prefix}{index - start}")
        except FileNotFoundError:
            pass
        return notes

    def lines_in(self, notes: Iterable[str]) -> set[tuple[str, int]]:
        """Return the path and number of each line in the notes. Notes of other kinds or versions are skipped."""
        parts = (note.rpartition(":") for note in notes if note.startswith("line:"))
        return {(self._paths[f"{prefix}:"], int(line)) for prefix, _, line in parts if f"{prefix}:" in self._paths}

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {prefix: path for path, prefix in self._prefixes.items()}


def first_part_number(content: bytes) -> int:
    """The parts of a file's changed lines are numbered as if they were further lines."""
    return len(content.splitlines()) + 2


def _span(node: "Node") -> tuple[int, ...]:
    """Return where a node lies, as Python's `ast` counts."""
    return node.start_point[0] + 1, node.start_point[1], node.end_point[0] + 1, node.end_point[1]


def added_lines(diff: str) -> Iterator[int]:
    for start, count in _HUNK.findall(diff):
        yield from range(int(start), int(start) + int(count or 1))
