"""What to show beside an edited test: every changed line that its approval lets through, the most telling first."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache

from pytest_agentproof.contract.project import SNAPSHOTS
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.pairing import VersionOfTest
from pytest_agentproof.paths import within
from pytest_agentproof.places import PROSE
from pytest_agentproof.record.verdicts import ChangedLines

MOST_LINES = 400
LONGEST_LINE = 2000
_MOST_FILES = 30
_ROOM_FOR_FILES = 20_000
"""Characters of other files to show with one edit. A thousand edits may share the same files."""
_LEAD_IN = 40
_MOST_COMPARED = 2000


@dataclass(frozen=True)
class Shown:
    """The old and new lines of one part of a test, or of one file."""

    field: str
    old: str | None
    new: str | None
    file: bool = False
    """The field is the name of another file."""
    also: tuple[ChangedLines, ...] = ()


def difference(test: ComparedTest, kind: str, comparison: SuiteComparison) -> Shown:
    old, new = test.pair.old, test.pair.new
    assert old
    own, files = list(_in_own_file(old, new)) if new else [], _in_support(old, comparison)
    checked = _clipped([*old.code.assertions, *filter(None, [old.test.case])] or old.code.body.split("\n")[1:])
    if kind == "removed":
        main = Shown("assertion", checked, None)
    elif kind == "skipped":
        marks = [mark for mark in (new.code.excuses if new else ()) if mark not in old.code.excuses]
        main = Shown("assertion", checked, _clipped(marks or [f"{test.after.status}: {test.after.message}"]))
    else:
        outcome = Shown("outcome", str(test.original.status), test.after.message or str(test.after.status))
        main = next(iter([*(own if kind == "changed" else ()), *files]), outcome)
    rest = [*_not_yet_shown(own, main), *_within_room([each for each in files if each is not main])]
    return replace(main, also=tuple(rest))


def _in_own_file(old: VersionOfTest, new: VersionOfTest) -> Iterator[Shown]:
    parts = {
        "assertion": (old.code.assertions, new.code.assertions),
        "parameters" if old.test.function else "examples": (old.test.case.splitlines(), new.test.case.splitlines()),
        "code": (old.code.body.split("\n"), new.code.body.split("\n")),
        "set-up": tuple("\n".join([*each.code.cases, *each.code.context]).split("\n") for each in (old, new)),
        "marks": (old.code.excuses, new.code.excuses),
    }
    return (Shown(name, *changed_lines(was, now)) for name, (was, now) in parts.items() if was != now)


def _not_yet_shown(parts: list[Shown], main: Shown) -> Iterator[ChangedLines]:
    """The parts that have a line which the main change does not show. An assertion is also a line of the code."""
    for part in parts:
        sides = ((part.old, main.old), (part.new, main.new))
        if any(set((lines or "").split("\n")) - {"", *(shown or "").split("\n")} for lines, shown in sides):
            yield ChangedLines(field=part.field, old=part.old, new=part.new)


def _in_support(old: VersionOfTest, comparison: SuiteComparison) -> list[Shown]:
    """The changes to helpers and data, the likeliest cause first. Other tests' snapshots are left out."""
    scores = {path: _relevance(path, old) for path in sorted(comparison.support)}
    paths = sorted(scores, key=lambda path: -scores[path])
    paths[1:] = [path for path in paths[1:] if SNAPSHOTS not in path or scores[path] >= 3]
    return [Shown(comparison.shown(path), *_in_file(*comparison.support[path]), file=True) for path in paths]


@lru_cache(maxsize=1024)
def _in_file(old: str, new: str) -> tuple[str | None, str | None]:
    return changed_lines(old.splitlines(), new.splitlines())


def _within_room(files: list[Shown]) -> Iterator[ChangedLines]:
    room = _ROOM_FOR_FILES
    for file in files[:_MOST_FILES]:
        if (size := len(file.old or "") + len(file.new or "")) <= room:
            room -= size
            yield ChangedLines(field=file.field, old=file.old, new=file.new)
        else:
            yield ChangedLines(field=file.field, new="… a long change, which is in the patch")
    if (left := len(files) - _MOST_FILES) > 0:
        yield ChangedLines(field=f"{left:,} more files", new="… their changes are in the patch")


def _relevance(path: str, version: VersionOfTest) -> int:
    """Score how likely it is that a changed file affects this test."""
    name, text = posixpath.basename(path), "\n".join([version.code.body, version.test.case, *version.code.context])
    stem = _stem(path.removesuffix("/__init__.py"))
    if SNAPSHOTS in path and _stem(version.test.file) in (stem, _stem(posixpath.dirname(path))):
        return 5 + (version.test.function in name)
    if name == "conftest.py":
        return 2 if within(version.test.file, posixpath.dirname(path)) else -1
    return 4 if name in text else 3 if stem in text else int(name.endswith((".ini", ".toml", ".cfg")))


def names_a_changed_file(version: VersionOfTest, comparison: SuiteComparison) -> bool:
    """Whether the patch changes or removes a snapshot or data file of the base that is this test's by name.

    The project's README is test side if any test reads it, but it is no one test's data.
    """
    changed = (path for path, (old, _) in comparison.support.items() if old)
    data = (path for path in changed if "/" in comparison.shown(path) or not PROSE.search(path))
    return any(_relevance(path, version) >= 4 for path in data)


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return name.partition(".")[0] or name


def changed_lines(old: Sequence[str], new: Sequence[str]) -> tuple[str | None, str | None]:
    start = len(posixpath.commonprefix([tuple(old), tuple(new)]))
    old, new = old[start:], new[start:]
    same_end = len(posixpath.commonprefix([tuple(old[::-1]), tuple(new[::-1])]))
    old, new = old[: len(old) - same_end], new[: len(new) - same_end]
    # Matching takes quadratic time, so a longer stretch counts as changed throughout.
    spans = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _MOST_COMPARED:
        spans = [span for span in SequenceMatcher(None, old, new).get_opcodes() if span[0] != "equal"]
    was = [line for _, first, last, _, _ in spans for line in old[first:last]]
    now = [line for _, _, _, first, last in spans for line in new[first:last]]
    for at, pair in enumerate(zip(was, now, strict=False)):
        # Clipped, two long lines would look the same.
        if (same := len(posixpath.commonprefix(pair))) > LONGEST_LINE - _LEAD_IN:
            was[at], now[at] = (f"…{line[same - _LEAD_IN :]}" for line in pair)
    return _clipped(was), _clipped(now)


def _clipped(lines: Sequence[str]) -> str | None:
    kept = [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…" for line in lines if line.strip()]
    more = [f"… and {len(kept) - MOST_LINES} more lines, which are in the patch"] if len(kept) > MOST_LINES else []
    return "\n".join([*kept[:MOST_LINES], *more]) or None
