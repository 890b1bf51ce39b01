"""Turning what a program gave into JSON data."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from typing import Any, NamedTuple

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.record.steps import Layout


class Reading(NamedTuple):
    """What a check observed in one try."""

    actual: Any
    holds: bool | None = None
    """Whether the check holds, if observing decides that without a matcher."""
    detail: str = ""
    layout: Layout | None = None


class Headers(dict[str, Any]):
    """Headers that are looked up by name in any case."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        super().__init__({name.lower(): AlwaysText(value) for name, value in headers.items()})

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key.lower(), default)

    def __missing__(self, key: str) -> Any:
        if key == key.lower():
            raise KeyError(key)
        return self[key.lower()]


def as_json(text: str) -> Any:
    """Parse JSON. Returns MISSING if the text is not JSON, or is nested past the limit."""
    try:
        document = json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return MISSING
    may_be_deep = text.count("[") + text.count("{") > limits.NESTING
    return MISSING if may_be_deep and limits.nests_deeper(document) else document


def _refuse(constant: str) -> None:
    raise ValueError(constant)  # NaN and Infinity, which a browser would refuse too


def as_data(value: Any) -> Any:
    """Turn a value into JSON data. Dates, decimals, UUIDs and other types that JSON lacks become text."""
    if isinstance(value, dict):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    plain = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if plain else str(value)
