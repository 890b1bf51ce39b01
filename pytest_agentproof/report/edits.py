"""What an approval of edits lets through, as the lines that go and the lines that come."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from posixpath import commonprefix

from pytest_agentproof.excerpt import shown
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.report import findings
from pytest_agentproof.report.plain import clip, counted, lines_of

READ_THE_REST = "Not all that the approval covers fits here. Read the rest in report.html first."
_ON_ONE_LINE = 100


@dataclass(frozen=True)
class Change:
    """One part of an edit, such as a test's assertion, its set-up or a conftest."""

    field: str
    gone: tuple[str, ...]
    come: tuple[str, ...]

    @property
    def diff(self) -> list[str]:
        return [*(f"- {line}" for line in self.gone), *(f"+ {line}" for line in self.come)]


def own_change(edit: Edit) -> Change | None:
    """None for a small value, which reads best as `old → new`."""
    values = (edit.old, edit.new)
    if edit.category == "test" and all(isinstance(value, str | None) for value in values):
        return _as_given(edit.field, edit.old, edit.new)
    is_small = max(len(shown(value, _ON_ONE_LINE + 1)) for value in values) <= _ON_ONE_LINE
    has_lines = any(isinstance(value, str) and "\n" in value.strip() for value in values)
    if not has_lines and (is_small or not any(isinstance(value, dict | list | tuple) for value in values)):
        return None
    old, new = ([] if findings.is_absent(edit, value) else _lines(value) for value in values)
    spans = [span for span in SequenceMatcher(None, old, new).get_opcodes() if span[0] != "equal"]
    gone = tuple(line for _, start, end, _, _ in spans for line in old[start:end])
    come = tuple(line for _, _, _, start, end in spans for line in new[start:end])
    return Change(edit.field, gone, come) if spans else None


def other_changes(edit: Edit) -> list[Change]:
    return [_as_given(each.field, each.old, each.new) for each in edit.also]


def _as_given(field: str, old: str | None, new: str | None) -> Change:
    return Change(field, tuple(lines_of(old or "")), tuple(lines_of(new or "")))


def _lines(value: object) -> list[str]:
    return lines_of(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str))


class Excerpts:
    """Cuts changes to the size of one form of the report. It shows each once, and knows whether it left any out."""

    def __init__(self, *, width: int, lines_each: int, lines_in_all: int) -> None:
        self._width, self._lines_each, self._room = width, lines_each, lines_in_all
        self._seen: set[Change] = set()
        self.is_cut = False

    def own(self, edit: Edit) -> list[str]:
        """The lines of an edit's main change, which is shown even where another edit has it too."""
        if (change := own_change(edit)) is None:
            return []
        self._seen.add(change)
        return self._cut(change)

    def values(self, edit: Edit, limit: int) -> tuple[str, str]:
        self.is_cut |= any(len(shown(value, limit + 1)) > limit for value in (edit.old, edit.new))
        return findings.edited_values(edit, limit)

    def further(self, group: list[Edit]) -> Iterator[tuple[str, list[str]]]:
        """The other changes of edits with one cause, each under its title."""
        for edit in group:
            is_first = edit is group[0]
            own = [] if is_first else [_whole(edit)]
            for change in (*own, *other_changes(edit)):
                if change in self._seen or change == _whole(group[0]):
                    continue
                if self._room <= 0:
                    self.is_cut = True
                    return
                self._seen.add(change)
                yield change.field if is_first else f"{edit.subject}: {change.field}", self._cut(change)

    def leave_out(self, edits: Iterable[Edit]) -> None:
        self.is_cut |= any(not edit.approved for edit in edits)

    def _cut(self, change: Change) -> list[str]:
        gone, come = list(change.gone), list(change.come)
        for at, pair in enumerate(zip(gone, come, strict=False)):
            # Clipped, two long lines would look the same.
            if (same := len(commonprefix(pair))) > self._width - 20:
                gone[at], come[at] = (f"…{line[same - self._width // 3 :]}" for line in pair)
        lines = []
        for sign, side in (("-", gone), ("+", come)):
            lines += [f"{sign} {clip(line, self._width)}" for line in side[: self._lines_each]]
            if (left := len(side) - self._lines_each) > 0:
                lines.append(f"{sign} … and {counted(left, 'more line')}")
        self.is_cut |= lines != change.diff
        self._room -= len(lines) + 1
        return lines


def _whole(edit: Edit) -> Change:
    old, new = findings.edited_values(edit, 10_000)
    return own_change(edit) or Change(edit.field, (old,), (new,))


def first_holders(edits: Iterable[Edit]) -> dict[Change, Edit]:
    """For each of the other changes, the first edit that has it."""
    return {change: edit for edit in reversed(list(edits)) for change in other_changes(edit)}
