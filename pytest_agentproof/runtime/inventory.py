"""The files of a built side, so that what an app wrote can be seen and undone."""

import os
import shutil
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

from pytest_agentproof.files import remove
from pytest_agentproof.paths import within_any
from pytest_agentproof.runtime.stamps import Stamp, listings_below, stamp_of

_BACKUP_BYTES = 200 * 2**20
_FILE_COST = 100_000  # in bytes, so that a build of very many small files is not copied whole


class Inventory:
    def __init__(self, top: Path, borrowed: Collection[str]) -> None:
        self.top = top
        self._borrowed = frozenset(borrowed)
        self._backup = top
        self._made: set[str] = set()
        self.stamps = self._scan()

    def _scan(self) -> dict[str, Stamp]:
        def is_wanted(folder: str, name: str, _stamp: Stamp) -> bool:
            return name != "__pycache__" and folder + name not in self._borrowed

        # A folder that vanished or was locked as we looked counts as a change.
        return {
            folder + name: stamp
            for folder, listing in listings_below(self.top, is_wanted)
            for name, stamp in ({"?": None} if listing is None else listing).items()
        }

    def is_intact(self, path: str) -> bool:
        """Whether this is a file of the built side that nothing has written to."""
        try:
            return self.stamps.get(path) == stamp_of((self.top / path).lstat())
        except OSError:
            return False

    def is_borrowed(self, path: str) -> bool:
        return within_any(path, self._borrowed)

    def has_one_named(self, name: str) -> bool:
        return any(path.rpartition("/")[2] == name for path in self.stamps)

    def differences(self) -> dict[str, Stamp]:
        """Return the current stamps of what is new, changed or removed. What was removed has none."""
        now = self._scan()
        paths = {path for path, _ in now.items() ^ self.stamps.items()} if now != self.stamps else ()
        return {path: now.get(path) for path in sorted(paths)}

    def back_up(self, folder: Path, made: Collection[str]) -> None:
        """Back up what git cannot restore, as far as there is room: the files in `.git` and those under `made`."""
        remove(folder)
        self._backup, self._made, room = folder, set(), _BACKUP_BYTES
        prefixes = tuple(f"{path}/" for path in made)
        for path in self.stamps if made else [path for path in self.stamps if ".git/" in path]:
            if (stamp := self.stamps[path]) and (_is_in_dot_git(path) or f"{path}/".startswith(prefixes)):
                self._made.add(path)
                if stamp[0] <= room:
                    room -= stamp[0] + _FILE_COST
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.top / path, folder / path, follow_symlinks=False)

    def undo(self, check_out: Callable[[list[str]], None]) -> None:
        differences = self.differences()
        changed = [path for path in differences if path in self.stamps]
        for path in differences:
            if os.path.lexists(self.top / path):
                remove(self.top / path)
        for path in changed:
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
            if stamp and not _is_in_dot_git(path):
                by_size.setdefault(stamp[0], []).append(path)
        return by_size


def _is_in_dot_git(path: str) -> bool:
    return "/.git/" in f"/{path}"
