"""Bounds on input, all far above real use. docs/limits.md lists them."""

from itertools import chain
from typing import Any

FILE_BYTES = 5 * 2**20
NESTING = 100
VALUES = 500_000
"""The most values in one YAML file, with its aliases expanded."""
MISTAKES = 100
"""The most mistakes of one kind that are reported for one place."""
REPEATS = 10_000
EXPRESSION = 10_000
"""Characters in a regular expression or a JSON path."""
OBSERVED_BYTES = 50 * 2**20
"""One reply, output or file that a check reads."""
ROWS = 100_000
REGEX_SECONDS = 1.0
REGEX_REPEATS = 100_000


def nests_deeper(value: Any, levels: int = NESTING) -> bool:
    """Whether JSON data has anything inside `levels` lists and mappings, or more. This does not recurse."""
    level: list[Any] = [[value]]
    for _ in range(levels):
        parts = chain.from_iterable(holder.values() if isinstance(holder, dict) else holder for holder in level)
        if not (level := [part for part in parts if isinstance(part, (dict, list, tuple))]):
            return False
    return any(level)
