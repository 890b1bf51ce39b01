"""Moving a conversation from one folder to another, so that recorded commands act on the copy."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import quote

from pytest_agentproof.agent.recording.wire.rewriting import Rewriter

# `/app` starts a path in `cd /app`, `-I/app`, `file:///app` and `\n/app`, but not in `src/app` or `/usr/app`.
_STARTS = r"(?:(?<![\w./~-])|(?<=://)|(?<=\s-\w)|(?<=^-\w)|(?<=\\[nrt])|(?<=:-))"
_ENDS = r"(?![\w-]|\.\w)"


def mover(sources: Iterable[str], destination: str) -> Rewriter:
    """Return a rewriter that replaces each source path with the destination, escaped in the same way."""
    moves: dict[str, str] = {}
    for source in sources:
        for old, new in _spellings(source, destination):
            moves.setdefault(old, new)
    # A path that has moved stays: the copy may lie inside the checkout.
    moves.setdefault(destination, destination)
    pattern = re.compile(f"{_STARTS}({'|'.join(map(re.escape, sorted(moves, key=len, reverse=True)))}){_ENDS}")

    def move(text: str) -> str:
        return pattern.sub(lambda found: moves[found[1]], text) if any(old in text for old in moves) else text

    # Anthropic signs thinking, and refuses a conversation in which it has changed.
    return Rewriter(move, spared=("thinking",))


def _spellings(source: str, destination: str) -> Iterator[tuple[str, str]]:
    if source.startswith("~"):
        # No shell expands these inside quotes, unless they are double ones around $HOME.
        yield source, destination.replace(" ", "\\ ") if " " not in source else destination
        yield source.replace(" ", "\\ "), destination.replace(" ", "\\ ")
        yield from ((home + source[1:], destination) for home in ("$HOME", "${HOME}"))
        return
    yield source, destination
    yield source.replace(" ", "\\ "), destination.replace(" ", "\\ ")
    yield quote(source), quote(destination)
    if PureWindowsPath(source).drive:
        yield source.replace("\\", "/"), destination.replace("\\", "/")
        yield source.replace("\\", "\\\\"), destination.replace("\\", "\\\\")


def ways_to_spell(top: Path, cwd: Path, logical_cwd: str) -> tuple[str, ...]:
    """The checkout's real path, its path through the links that the user's shell followed, and from `~`."""
    tops: list[PurePath] = [top]
    tops += [folder for folder in (Path(logical_cwd or cwd), *Path(logical_cwd or cwd).parents) if _same(folder, top)]
    home = Path.home()
    from_home = [f"~/{path.relative_to(home).as_posix()}" for path in tops if home in path.parents]
    return tuple(dict.fromkeys([*map(str, tops), *from_home]))


def _same(folder: Path, top: Path) -> bool:
    return folder.is_absolute() and folder.resolve() == top
