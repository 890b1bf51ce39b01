"""A test's code, read so that layout, comments and its own name make no difference."""

from dataclasses import dataclass
from typing import Protocol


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


class TestFile(Protocol):
    """One version of a file of tests. Functions are named as in `Test.function`."""

    exists: bool

    def tests(self) -> list[str]:
        """The functions that look like tests. This stands in for collection where the file cannot be run."""

    def defines(self, function: str) -> bool: ...

    def code(self, function: str) -> Code: ...
