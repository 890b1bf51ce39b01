"""Plain data, as literals in code and as requests hold it."""

import json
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


def plain(value: Any) -> Any:
    """Convert a contract's data to built-in types, since its scalars are subclasses that remember their spelling."""
    return json.loads(json.dumps(value))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_json(value: Any) -> bool:
    return all(isinstance(part, str | int | float | list | dict | None) for part in parts(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e40
