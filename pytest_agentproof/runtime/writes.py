"""Noticing that a running app has written to its copy or its state, at a cost that every contract can bear."""

import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.inventory import Inventory
from pytest_agentproof.runtime.stamps import Stamp

if TYPE_CHECKING:
    from inotify_simple import INotify  # type: ignore[import-untyped]

Stamps: TypeAlias = dict[str, tuple[int, int] | None]


def stamps_of_state(state: Path) -> Stamps:
    return _without_reads(Inventory(state, ()).stamps)


def _without_reads(stamps: Mapping[str, Stamp]) -> Stamps:
    """Keep only sizes and times of change, and drop the files that SQLite makes or touches when it only reads."""
    return {
        path: stamp and stamp[:2]
        for path, stamp in stamps.items()
        if not path.endswith("-shm") and (not path.endswith("-wal") or (stamp and stamp[0]))
    }


class CopyWrites:
    """Watches a copy. Linux says when something changed. Elsewhere, or past its limits, every file is checked."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        self._lock = threading.Lock()
        self._events: INotify | None = None
        self._can_watch = sys.platform == "linux"
        self._stamps: Stamps = {}

    def stamps(self) -> Stamps:
        """Return the stamps of all that differs from the built copy."""
        with self._lock:
            if self._events is None or self._events.read(timeout=0):
                inventory = self._copy.inventory
                self._watch(["", *(path for path, stamp in inventory.stamps.items() if stamp is None)])
                differences = inventory.differences()
                self._watch([path for path in differences if (inventory.top / path).is_dir()])
                self._stamps = _without_reads(differences)
            return self._stamps

    def _watch(self, folders: list[str]) -> None:
        if not self._can_watch:
            return
        from inotify_simple import INotify, flags

        changes = flags.MODIFY | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        try:
            self._events = self._events or INotify()
            for folder in folders:
                with suppress(FileNotFoundError):
                    self._events.add_watch(self._copy.top / folder, changes)
        except OSError:
            self._can_watch = False
            self.close()

    def close(self) -> None:
        events, self._events = self._events, None
        if events:
            events.close()
