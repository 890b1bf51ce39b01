"""The files of a built side, so that what an app wrote can be seen and undone."""

import marshal
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pytest_agentproof.files import remove, write_atomically

Stamp: TypeAlias = tuple[int, int, int, int] | None
"""Size, times and mode; None for a folder."""
_BACKUP_BYTES = 200 * 2**20
_FILE_COST = 100_000  # in bytes, so that a build of very many small files is not copied whole
_WORTH_REMEMBERING = 2000
_COARSEST_CLOCK = 2 * 10**9


class Listing(NamedTuple):
    """Of one folder."""

    changed: int
    stamps: dict[str, Stamp]
    folders: list[str]


class Inventory:
    """`memory` is a file that spares a large copy's next run most of the work. It is for a copy that only git has
    written to since: git replaces a file, and so changes its folder, where another program may write into it.
    """

    def __init__(self, top: Path, borrowed: Collection[str], memory: Path | None = None) -> None:
        self.top = top
        self._borrowed = frozenset(borrowed)
        self._backup = top
        self._made: set[str] = set()
        listings = self._list(self._recall(memory))
        self.stamps = _together(listings)
        if memory and len(self.stamps) > _WORTH_REMEMBERING:
            # A folder that changed a moment ago could change again and keep its time.
            settled = time.time_ns() - _COARSEST_CLOCK
            kept = {folder: tuple(listing) for folder, listing in listings.items() if listing.changed < settled}
            write_atomically(memory, marshal.dumps((self._borrowed, kept)))

    def _recall(self, memory: Path | None) -> dict[str, Listing]:
        with suppress(OSError, EOFError, ValueError, TypeError):
            borrowed, kept = marshal.loads(memory.read_bytes() if memory else b"")
            if borrowed == self._borrowed:
                return {folder: Listing(*listing) for folder, listing in kept.items()}
        return {}

    def _scan(self) -> dict[str, Stamp]:
        return _together(self._list({}))

    def _list(self, known: Mapping[str, Listing]) -> dict[str, Listing]:
        listings, folders = {}, [""]
        while folders:
            folder = folders.pop()
            try:
                status = os.lstat(f"{self.top}/{folder}")
                changed, listing = max(status.st_mtime_ns, status.st_ctime_ns), known.get(folder)
                listings[folder] = listing if listing and listing.changed == changed else self._look(folder, changed)
            except OSError:  # it vanished or was locked as we looked, which is a change too
                listings[folder] = Listing(time.time_ns(), {f"{folder}?": None}, [])
            folders += listings[folder].folders
        return listings

    def _look(self, folder: str, changed: int) -> Listing:
        stamps: dict[str, Stamp] = {}
        folders = []
        with open_folder(f"{self.top}/{folder}") as entries:
            for entry in entries:
                if (path := folder + entry.name) in self._borrowed:
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    stamps[path] = stamp_of(entry.stat(follow_symlinks=False))
                elif entry.name != "__pycache__":
                    stamps[path] = None
                    folders.append(f"{path}/")
        return Listing(changed, stamps, folders)

    def is_intact(self, path: str) -> bool:
        """A file of the built side that nothing has written to."""
        try:
            return self.stamps.get(path) == stamp_of((self.top / path).lstat())
        except OSError:
            return False

    def is_borrowed(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for folder in self._borrowed)

    def has_one_named(self, name: str) -> bool:
        return any(path.rpartition("/")[2] == name for path in self.stamps)

    def differences(self) -> tuple[list[str], list[str]]:
        """What is new, and what was changed or removed."""
        now = self._scan()
        if now == self.stamps:
            return [], []
        new = [path for path in now if path not in self.stamps]
        return new, [path for path, stamp in self.stamps.items() if now.get(path, ()) != stamp]

    def back_up(self, folder: Path, made: Collection[str]) -> None:
        """Keep what git could not bring back, as far as there is room: its own files, and those under `made`."""
        remove(folder)
        self._backup, self._made, room = folder, set(), _BACKUP_BYTES
        prefixes = tuple(f"{path}/" for path in made)
        for path in self.stamps if made else [path for path in self.stamps if ".git/" in path]:
            if (stamp := self.stamps[path]) and (_is_gits(path) or f"{path}/".startswith(prefixes)):
                self._made.add(path)
                if stamp[0] <= room:
                    room -= stamp[0] + _FILE_COST
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.top / path, folder / path, follow_symlinks=False)

    def undo(self, check_out: Callable[[list[str]], None]) -> None:
        new, changed = self.differences()
        for path in sorted([*new, *changed]):
            if os.path.lexists(self.top / path):
                remove(self.top / path)
        for path in sorted(changed):
            if self.stamps[path] is None:
                (self.top / path).mkdir()
            elif path in self._made:
                shutil.copy2(self._backup / path, self.top / path, follow_symlinks=False)
        check_out([path for path in changed if self.stamps[path] and path not in self._made])
        if changed:
            self.accept()

    def accept(self) -> None:
        """Take the files as they are now for the built ones."""
        self.stamps = self._scan()
        vars(self).pop("_by_size", None)

    def of_size(self, size: int) -> list[str]:
        return self._by_size.get(size, [])

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        by_size: dict[int, list[str]] = {}
        for path, stamp in sorted(self.stamps.items(), key=lambda item: item[0]):
            if stamp and not _is_gits(path):
                by_size.setdefault(stamp[0], []).append(path)
        return by_size


def _together(listings: Mapping[str, Listing]) -> dict[str, Stamp]:
    stamps: dict[str, Stamp] = {}
    for listing in listings.values():
        stamps |= listing.stamps
    return stamps


@contextmanager
def open_folder(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """From an open folder where that is possible, which saves resolving the whole path of each file."""
    with ExitStack() as opened:
        if os.scandir in os.supports_fd:
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            yield opened.enter_context(os.scandir(descriptor))
        else:
            yield opened.enter_context(os.scandir(folder))


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


def _is_gits(path: str) -> bool:
    return "/.git/" in f"/{path}"
