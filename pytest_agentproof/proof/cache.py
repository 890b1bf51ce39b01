"""The results of earlier proofs, kept in the cache folder. If the folder cannot be used, only speed is lost."""

import contextlib
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.approval import digest

Result = TypeVar("Result")


@dataclass(frozen=True)
class Cached(Generic[Result]):
    environment: str | None
    tree: str
    result: Result


class Cache(Generic[Result]):
    """Holds a subject's results for the latest `most` trees. A subject is any value that says what ran and how."""

    def __init__(self, patch: Patch, environment: str | None, *, most: int = 1) -> None:
        """`environment` is a hash of all else that a result depends on; with None, no result is reused."""
        self._folder, self._environment, self._most = patch.repository.cache / "results", environment, most
        self._known: dict[Path, list[Cached[Result]]] = {}

    def newest(self, subject: object) -> Cached[Result] | None:
        """Return the latest entry in whatever environment. It must not be reused, but may say what to try first."""
        return next(iter(self._read(self.file_of(subject))), None)

    def recall(self, subject: object, tree: str | None = None) -> Cached[Result] | None:
        """Return the latest entry in this environment, of one tree or of any."""
        fitting = (each for each in self._read(self.file_of(subject)) if each.environment == self._environment)
        return next((each for each in fitting if self._environment and tree in (None, each.tree)), None)

    def keep(self, subject: object, tree: str, result: Result) -> None:
        self._write(subject, [Cached(self._environment, tree, result), *self._others(subject, tree)])

    def forget(self, subject: object, tree: str) -> None:
        """Drop a tree's result, and the result that a new one would have displaced."""
        if self.newest(subject):
            self._write(subject, self._others(subject, tree))

    def _others(self, subject: object, tree: str) -> list[Cached[Result]]:
        return [each for each in self._read(self.file_of(subject)) if each.tree != tree][: self._most - 1]

    def _write(self, subject: object, entries: list[Cached[Result]]) -> None:
        file = self.file_of(subject)
        self._known[file] = entries
        with contextlib.suppress(OSError):
            write_atomically(file, pickle.dumps(entries))

    def file_of(self, subject: object) -> Path:
        return self._folder / f"{digest(subject)}.runs"

    def _read(self, file: Path) -> list[Cached[Result]]:
        if file not in self._known:
            with contextlib.suppress(Exception):  # such as a file that another release wrote
                self._known[file] = list(pickle.loads(file.read_bytes()))
        return self._known.setdefault(file, [])
