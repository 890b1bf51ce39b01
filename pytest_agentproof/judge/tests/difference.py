"""What to show beside an edited test: the lines, old and new, that best explain it."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pytest_agentproof.contract.project import SNAPSHOTS
from pytest_agentproof.judge.tests.comparison import Compared, Comparison
from pytest_agentproof.judge.tests.pairing import Version
from pytest_agentproof.paths import within
from pytest_agentproof.record.verdicts import ChangedLines

MOST_LINES = 12
LONGEST_LINE = 300
_LEAD_IN = 40
_MOST_COMPARED = 2000


@dataclass(frozen=True)
class Difference:
    field: str
    old: str | None
    new: str | None
    file: bool = False
    """The field is the name of another file."""
    also: tuple[ChangedLines, ...] = ()


def difference(test: Compared, kind: str, comparison: Comparison) -> Difference:
    old, new = test.pair.old, test.pair.new
    assert old
    checked = _clipped([*old.code.assertions, *filter(None, [old.test.case])] or old.code.body.split("\n")[1:])
    if kind == "removed":
        return Difference("assertion", checked, None)
    if kind == "skipped":
        marks = [mark for mark in (new.code.excuses if new else ()) if mark not in old.code.excuses]
        return Difference("assertion", checked, _clipped(marks or [f"{test.after.status}: {test.after.message}"]))
    found = (new and kind == "changed" and _in_own_file(old, new)) or _in_support(old, comparison)
    return found or Difference("outcome", str(test.original.status), test.after.message or str(test.after.status))


def _in_own_file(old: Version, new: Version) -> Difference | None:
    parts = {
        "assertion": (old.code.assertions, new.code.assertions),
        "parameters" if old.test.function else "examples": (old.test.case.splitlines(), new.test.case.splitlines()),
        "code": (old.code.body.split("\n"), new.code.body.split("\n")),
        "set-up": tuple("\n".join([*each.code.cases, *each.code.context]).split("\n") for each in (old, new)),
    }
    return next((Difference(name, *changed_lines(was, now)) for name, (was, now) in parts.items() if was != now), None)


def _in_support(old: Version, comparison: Comparison) -> Difference | None:
    if not comparison.support:
        return None
    path = max(sorted(comparison.support), key=lambda path: _bearing(path, old))
    was, now = comparison.support[path]
    return Difference(comparison.shown(path), *changed_lines(was.splitlines(), now.splitlines()), file=True)


def _bearing(path: str, version: Version) -> int:
    """How likely it is that a changed file is the one that this test felt."""
    name, text = posixpath.basename(path), "\n".join([version.code.body, version.test.case, *version.code.context])
    stem = _stem(path.removesuffix("/__init__.py"))
    if SNAPSHOTS in path and _stem(version.test.file) in (stem, _stem(posixpath.dirname(path))):
        return 5 + (version.test.function in name)
    if name == "conftest.py":
        return 2 if within(version.test.file, posixpath.dirname(path)) else -1
    return 4 if name in text else 3 if stem in text else int(name.endswith((".ini", ".toml", ".cfg")))


def names_a_changed_file(version: Version, comparison: Comparison) -> bool:
    """Whether the patch changes or removes a snapshot or data file of the base that is this test's by name."""
    return any(old and _bearing(path, version) >= 4 for path, (old, _) in comparison.support.items())


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return name.partition(".")[0] or name


def changed_lines(old: Sequence[str], new: Sequence[str]) -> tuple[str | None, str | None]:
    start = next(
        (at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was != now), min(len(old), len(new))
    )
    old, new = old[start : start + _MOST_COMPARED], new[start : start + _MOST_COMPARED]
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
    more = [f"… and {len(kept) - MOST_LINES} more lines"] if len(kept) > MOST_LINES else []
    return "\n".join([*kept[:MOST_LINES], *more]) or None
