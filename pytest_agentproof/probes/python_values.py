"""Python values as JSON data, by which the two sides are compared."""

from __future__ import annotations

import ast
import collections.abc
import contextlib
import enum
import inspect
import io
import itertools
import json
import re
from typing import Any

_MOST_ITEMS = 300
LONGEST_LITERAL = 2000
_DEEPEST = 12
_MOST_PARTS = 10_000
_SCALARS = (type(None), bool, int, float, str)
_PLAIN = (*_SCALARS, bytes, dict, list, tuple, set)
_AGAIN = "(…)"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_VIEWS: dict[str, Any] = {"": lambda value: value, "repr": repr, "vars": vars}
_slots: dict[int, tuple[type, list[str]]] = {}


class TooLarge(Exception):
    """The value is too large to describe."""


def _has_repr(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__repr__ is not object.__repr__


def _attributes(value: Any) -> dict[str, Any]:
    held = {name: getattr(value, name) for name in _slots_of(type(value)) if hasattr(value, name)}
    return {name: item for name, item in {**held, **getattr(value, "__dict__", {})}.items() if name[:2] != "__"}


def _slots_of(kind: type) -> list[str]:
    if id(kind) not in _slots:
        slots = [vars(each).get("__slots__", ()) for each in kind.__mro__]
        _slots[id(kind)] = kind, [name for each in slots for name in ([each] if isinstance(each, str) else each)]
    return _slots[id(kind)][1]


def described(value: Any, *, consume: bool = False) -> Any:
    """JSON data that is equal for values that a caller cannot tell apart. `(Name)` is a key for what JSON lacks."""
    return value if type(value) is str else _Description(consume).of(value)


def expectation(value: Any, description: Any) -> tuple[str, str] | None:
    """For a test of the value: the function to pass it through, if any, and Python's text for the result."""
    is_iterator = isinstance(value, collections.abc.Iterator)
    for function in ("list",) if is_iterator else ("", "repr", "vars"):
        with contextlib.suppress(Exception):
            made = description["(iterator)"] if is_iterator else _VIEWS[function](value)
            text = ascii(made)
            is_plain = type(made) in _PLAIN and described(ast.literal_eval(text)) == described(made)
            # An iterator is used up, so only its description is left, where JSON's own types are exact.
            is_exact = not is_iterator or (len(made) < _MOST_ITEMS and "{'(" not in text)
            if is_plain and is_exact and len(text) <= LONGEST_LITERAL and not _ADDRESS.search(text):
                return function, text
    return None


class _Description:
    def __init__(self, consume: bool) -> None:
        self.consume = consume
        self.open: dict[int, Any] = {}
        """By id: what is being described, and what has led back to such a value. Neither is described again."""
        self.depth = self.parts = self.cuts = 0

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return {"(int)": hex(value)} if kind is int and value.bit_length() > 4000 else value
        if id(value) in self.open or self.depth > _DEEPEST:
            self.cuts += id(value) in self.open
            return {_AGAIN: "…"}
        self.parts += 1
        if self.parts > _MOST_PARTS:
            raise TooLarge
        cuts, self.open[id(value)] = self.cuts, value
        self.depth += 1
        description = self._opened(value, kind)
        self.depth -= 1
        if self.cuts == cuts:
            del self.open[id(value)]
        return description

    def _opened(self, value: Any, kind: type) -> Any:
        part = self.of
        if kind is list:
            return list(map(part, value))
        if kind is dict:
            return {k if type(k) is str else f"[{json.dumps(part(k))}]": part(item) for k, item in value.items()}
        if isinstance(value, collections.abc.Iterator) and kind not in (io.StringIO, io.BytesIO):
            return {"(iterator)": list(map(part, itertools.islice(value, _MOST_ITEMS))) if self.consume else []}
        return {f"({kind.__name__})": _content(value, part)}


def _content(value: Any, part: Any) -> Any:
    if isinstance(value, (set, frozenset)):
        return sorted(map(part, value), key=json.dumps)
    if isinstance(value, (tuple, list, collections.deque)):
        return list(map(part, value))
    if isinstance(value, collections.abc.Mapping):
        return part(dict(value))
    if inspect.isroutine(value) or inspect.ismodule(value):
        return "…"
    if isinstance(value, (io.StringIO, io.BytesIO)) and not value.closed:
        return {".getvalue()": part(value.getvalue())}
    if hasattr(type(value), "tolist"):
        return part(value.tolist())
    is_foreign = type(value).__module__.partition(".")[0] in ("pathlib", "uuid", "fractions", "logging", "ipaddress")
    held = {} if is_foreign or isinstance(value, (type, enum.Enum, *_SCALARS, BaseException)) else _attributes(value)
    # By name, since the order in which they were set must not decide where a cycle is cut.
    parts = {name: part(held[name]) for name in sorted(held)}
    state = {f".{name}": parts[name] for name in held}
    if _has_repr(value) and (not state or all(name.startswith("_") for name in held)):
        text = _ADDRESS.sub("", repr(value))
        return {"repr()": text, **state} if state else text
    return state
