"""A test's code, read so that layout, comments and its own name make no difference."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

VALUE = re.compile(r""""[^"]*"|'[^']*'|\b\d+""")
"""A text or a number in a test's code."""


@dataclass(frozen=True)
class Code:
    line: int = 1
    text: str = ""
    """The line that defines it."""
    body: str = ""
    """Its arguments, then its statements, a line each. Empty where the function cannot be found."""
    excuses: tuple[str, ...] = ()
    """Its skip and xfail marks."""
    cases: tuple[str, ...] = ()
    """Its parametrize marks."""
    assertions: tuple[str, ...] = ()
    """The test's assertions, then those of the helpers that it uses in its file."""
    exact: int = 0
    """How many of the assertions demand an exact value."""
    context: tuple[str, ...] = ()
    """All else in its file that bears on it: the imports, constants, helpers and fixtures that it uses."""


class TestFile:
    """One version of a file of tests. Functions are named as in `Test.function`.

    This class finds no test. A language's reader fills `_functions`, and overrides `_code`.
    """

    def __init__(self, content: bytes | None) -> None:
        self.exists = content is not None
        self.content = content or b""
        self._lines = self.content.decode("utf-8-sig", errors="replace").split("\n")
        self._functions: Mapping[str, object] = {}
        self._cached_code = cache(self._code)

    def tests(self) -> list[str]:
        """The functions that look like tests. This stands in for collection where the file cannot be run."""
        return list(self._functions)

    def defines(self, function: str) -> bool:
        return function in self._functions

    def code(self, function: str) -> Code:
        return self._cached_code(function) if self.defines(function) else Code()

    def _code(self, name: str) -> Code:
        raise NotImplementedError

    def line(self, number: int) -> str:
        return "".join(self._lines[number - 1 : number]).strip()
