"""Paths as git has them: POSIX text, with the empty text for the top."""

import posixpath
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def within(path: str, folder: str) -> bool:
    """A path is within itself, and every path is within the top."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def joined(folder: str, path: str) -> str:
    whole = posixpath.normpath(posixpath.join(folder, path))
    return "" if whole == "." else whole


def shared_ending(path: str, other: str) -> int:
    """Count the last parts that two paths have in common."""
    pairs = zip(reversed(path.split("/")), reversed(other.split("/")), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def matches(path: str, patterns: Iterable[str], root: str) -> bool:
    """Patterns start at `root`. A folder stands for all in it, and a bare name for that name anywhere."""
    return any(_compiled(pattern, root).match_file(path) for pattern in patterns)


@cache
def _compiled(pattern: str, root: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # slow to import

    anywhere = "**/" if "/" not in pattern.rstrip("/") and pattern.strip(".") else ""
    whole = joined(root, anywhere + pattern.lstrip("/"))
    # Brackets are part of a name, as in pages/[id].tsx.
    literal = whole.replace("\\", "\\\\").replace("[", "\\[")
    return GitIgnoreSpec.from_lines([f"/{literal}" if whole else "**"])


def outermost(folders: Iterable[str]) -> list[str]:
    """The folders that are inside none of the others."""
    every = set(folders)
    if "" in every:
        return [""]
    return sorted(folder for folder in every if every.isdisjoint(map(str, PurePosixPath(folder).parents)))
