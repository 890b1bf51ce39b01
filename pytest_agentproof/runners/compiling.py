"""Leaving out the tests that do not compile, so that they cannot keep the others from running."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from pytest_agentproof.judge.tests.code import TestFile


class CompiledFile(TestFile, ABC):
    @abstractmethod
    def without(self, lines: Collection[int]) -> tuple[bytes, dict[int, str]]:
        """The content with blanks for the test-side code that has these lines, and the test that each line was in."""

    def _blanked(self, spans: Iterable[tuple[int, int]]) -> bytes:
        """The content with spaces for these bytes, so that all else keeps its line."""
        content = bytearray(self.content)
        for start, end in spans:
            content[start:end] = re.sub(rb"[^\n]", b" ", self.content[start:end])
        return bytes(content)


File = TypeVar("File", bound=CompiledFile)
Error = TypeVar("Error")


class Sources(Generic[File]):
    """A copy's files as the compiler sees them. Paths are from the repository's top."""

    def __init__(self, top: Path, parse: Callable[[str, bytes | None], File]) -> None:
        self._top = top
        self.read = cache(lambda path: parse(path, (top / path).read_bytes() if (top / path).is_file() else None))

    def leave_out(self, errors: Mapping[str, Mapping[int, Error]]) -> dict[tuple[str, str], Error] | None:
        """Blank out the test-side code that has errors.

        Returns each blanked test's error, or None if nothing changed.
        """
        blanked = {path: self.read(path).without(lines) for path, lines in errors.items()}
        changed = {path: content for path, (content, _) in blanked.items() if content != self.read(path).content}
        for path, content in changed.items():
            (self._top / path).write_bytes(content)
        self.read.cache_clear()
        found = {(p, name): errors[p][line] for p, (_, tests) in blanked.items() for line, name in tests.items()}
        return found if changed else None
