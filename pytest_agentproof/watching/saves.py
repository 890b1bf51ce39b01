"""The working tree after each save that changes it."""

import queue
import threading
from contextlib import suppress
from pathlib import Path

import watchfiles

from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.git.location import Location, locate
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.proof.run_folders import EVIDENCE

Save = tuple[Repository, Location] | Refusal
_QUIET_MS = 10
"""An editor's save is several writes, and it is over after this long without another."""
_FIRST_LOOK_MS = 100


class Saves:
    """Watches on a thread of its own. Of the saves that wait, only the newest counts."""

    def __init__(self, start: Path, base: str | None) -> None:
        self._start, self._base = start, base
        self._top = Repository.around(start).top
        self._saves = queue.SimpleQueue[Save]()
        self._stop = threading.Event()
        self._watching = in_background(self._watch)

    @property
    def is_waiting(self) -> bool:
        return not self._saves.empty()

    def next(self) -> Save:
        save = None
        while save is None or self.is_waiting:
            with suppress(queue.Empty):
                save = self._saves.get(timeout=0.5)  # in parts, since Ctrl-C does not end a wait on Windows
            if self._watching.done():
                self._watching.result()
        return save

    def close(self) -> None:
        self._stop.set()
        self._watching.exception()

    def _watch(self) -> None:
        changes = watchfiles.watch(
            self._top,
            watch_filter=watchfiles.DefaultFilter(ignore_dirs=(".git", EVIDENCE, "__pycache__", "node_modules")),
            step=_QUIET_MS,
            stop_event=self._stop,
            # The first look comes once the watch is set, so that no save falls between the two.
            rust_timeout=_FIRST_LOOK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        last: object = None
        try:
            for changed in changes:
                if changed or last is None:
                    save = self._look()
                    state = str(save) if isinstance(save, Refusal) else save[1]
                    if state != last:  # or only ignored files changed
                        last = state
                        self._saves.put(save)
        except (OSError, RuntimeError) as error:
            raise WrongUsage(f"{self._top} cannot be watched: {error}. Set WATCHFILES_FORCE_POLLING=1.") from None

    def _look(self) -> Save:
        try:
            repository = Repository.around(self._start)
            return repository, locate(repository, self._start, base=self._base)
        except Refusal as refusal:
            return refusal
