"""One module for each log format. A new format is one new file here that defines `READER`."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from pytest_agentproof.agent.events import Event
from pytest_agentproof.agent.logfile import Entry, LogFile
from pytest_agentproof.errors import Unreadable


@dataclass(frozen=True)
class Reader:
    name: str
    """The diagnosis's `format`."""
    title: str
    """The format's name in messages, such as `Codex rollout`."""
    recognises: Callable[[Entry], bool]
    """Whether an entry near the start of a file belongs to this format, and to no other."""
    read: Callable[[LogFile], Iterable[Event]]
    """Each thread's events in the order in which they happened. Threads are merged by time."""
    find: Callable[[Path], Iterable[Path]] = lambda root: ()
    """Finds logs of runs in the project at this root. It need only find the newest."""
    ordered: bool = True
    """False for a format in which only the times tell the order."""


@cache
def readers() -> tuple[Reader, ...]:
    return tuple(import_module(f"{__name__}.{module.name}").READER for module in pkgutil.iter_modules(__path__))


def reader_for(log: LogFile) -> Reader:
    for entry in log.sample():
        for reader in readers():
            if reader.recognises(entry):
                return reader
    keys = ", ".join(repr(key[:40]) for key in list(next(log.sample(), {}))[:6])
    cause = f"its first object has the keys {keys}" if keys else "it holds no JSON object, or only empty ones"
    known = "; ".join(reader.title for reader in readers())
    raise Unreadable(f"{log.path}:1: this is JSON, but not an agent's log: {cause}.\nThese formats are read: {known}.")


def open_log(path: Path) -> tuple[LogFile, Reader]:
    """The log at this path. For a folder, the newest log in it."""
    if not path.is_dir():
        log = LogFile(path)
        return log, reader_for(log)
    for file in newest_first(file for file in path.glob("*.json*") if file.is_file()):
        try:
            return open_log(file)
        except Unreadable:
            continue
    raise Unreadable(f"{path} is a folder with no agent's log in it. Name the log's file.")


def latest_log(*roots: Path) -> Path | None:
    found = (path for root in roots for reader in readers() for path in reader.find(root))
    return next(iter(newest_first(found)), None)


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted((path for path in paths if path.exists()), key=lambda path: path.stat().st_mtime, reverse=True)
