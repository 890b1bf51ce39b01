"""Matchers of a value's form: whether it is there, its type, its length, its keys."""

from typing import Any

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.matchers.matcher import Matcher, Mismatch, Operand, Seen, is_matcher
from pytest_agentproof.contract.scalars import as_text, is_number
from pytest_agentproof.excerpt import json_type, typed

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def _length(seen: Seen, wanted: Any) -> bool | Mismatch:
    if not isinstance(seen.value, str | list | dict):
        return seen.wrong(f"{typed(seen.value)} has no length")
    return seen.standing_for(len(seen.value)).matches(wanted) or seen.wrong(f"has length {len(seen.value)}")


def _type(seen: Seen, name: Any) -> bool:
    if name == "integer":
        return is_number(seen.value) and bool(seen.value % 1 == 0)
    return json_type(seen.value) == as_text(name)


MATCHERS = (
    Matcher(
        "$length",
        Operand("a number or a matcher", lambda v: is_number(v) or is_matcher(v), nested=True, numeric=True),
        "Text, a list or a mapping of this length.",
        _length,
        mistaken_for=("$size", "$count", "$len"),
    ),
    Matcher(
        "$type",
        Operand(f"one of {', '.join(_TYPES)}", lambda value: as_text(value) in _TYPES),
        "A value of this type.",
        _type,
    ),
    Matcher(
        "$absent",
        Operand("true or false", lambda value: isinstance(value, bool)),
        "The key is absent. A key whose value is null is present.",
        lambda seen, absent: (seen.value is MISSING) is absent,
        sees_missing=True,
        mistaken_for=("$exists", "$missing"),
    ),
    Matcher(
        "$exactly",
        Operand("a value", lambda _: True),
        "Equal, with no extra keys. $ keys inside are data.",
        lambda seen, wanted: seen.mismatch(wanted, exactly=True) or True,
        mistaken_for=("$eq", "$equals"),
    ),
)
