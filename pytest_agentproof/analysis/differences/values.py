"""Plain data, as literals in code and as requests hold it."""

import math
from collections.abc import Iterator
from typing import Any


def source(value: Any) -> str:
    """Write a value as Python code. The items of a set are sorted, so that each run writes the same."""
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(source, value))) + "}"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


def parts(value: Any) -> Iterator[Any]:
    """Yield the value and all that is in it."""
    yield value
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set):
        for item in sorted(value, key=source) if isinstance(value, set) else value:
            yield from parts(item)


def is_json(value: Any) -> bool:
    return all(
        all(isinstance(key, str) for key in part)
        if isinstance(part, dict)
        else isinstance(part, str | int | list | None) or (isinstance(part, float) and math.isfinite(part))
        for part in parts(value)
    )


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e40
