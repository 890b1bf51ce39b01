"""The patch as one unified diff."""

from collections.abc import Iterator

from pytest_agentproof.record.report import ChangedFile, Report


def render(report: Report) -> str:
    return "".join(part for change in report.changes for part in _file(change))


def _file(change: ChangedFile) -> Iterator[str]:
    old, new = (_quoted(f"{prefix}/{change.path}") for prefix in "ab")
    before = "/dev/null" if change.status == "added" else old
    after = "/dev/null" if change.status == "removed" else new
    if not change.diff:
        yield f"Files {before} and {after} differ\n"
        return
    yield f"--- {before}\n+++ {after}\n"
    yield change.diff if change.diff.endswith("\n") else f"{change.diff}\n"


def _quoted(path: str) -> str:
    """Quote a name as git does, if it would otherwise be misread."""
    if path.isprintable() and not any(c in path for c in ' "\\'):
        return path
    encoded = path.encode(errors="backslashreplace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in encoded) + '"'
