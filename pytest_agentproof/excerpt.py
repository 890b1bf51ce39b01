"""The one way to point at a user's file, for mistakes and failed checks alike."""

import json
import re
from collections.abc import Sequence
from typing import Protocol

_WINDOW = 100
# Control characters could move the cursor or recolour the screen; bidirectional ones reorder what is shown.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Position(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def text(self) -> str: ...


_NARROW = re.compile(r"[\0-\x7f→…•│✓✗]*")


def excerpt(at: Position, headline: str, label: str = "") -> str:
    """`file:line:column: headline`, then the source line with `label` at a caret under the place."""
    lines = [f"{at.file}:{at.line}:{at.column}: {headline}"]
    if not at.text.strip():
        return printable("\n".join([*lines, *(f"  {line}" for line in label.split("\n") if line)]))
    start = max(0, at.column - 1 - _WINDOW // 2) if len(at.text) > _WINDOW else 0
    text = at.text[start : start + _WINDOW].replace("\t", "→")
    offset = at.column - 1 - start
    indent = " " * cells(printable(text[:offset]))
    caret = "^" * max(1, cells(text[offset : offset + at.width]))
    gutter = " " * len(str(at.line))
    first, *rest = label.split("\n")
    lines += [f"  {at.line} | {text}", f"  {gutter} | {indent}{caret} {first}".rstrip()]
    return printable("\n".join([*lines, *(f"  {gutter} | {line}" for line in rest)]))


def cells(text: str) -> int:
    """How many columns a terminal gives a text."""
    if text.isascii() or _NARROW.fullmatch(text):
        return len(text)
    from wcwidth import wcwidth  # slow to import

    return sum(abs(wcwidth(character)) for character in text)


def printable(text: str) -> str:
    """Text that a terminal shows and does not obey. Line ends and tabs stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def json_type(value: object) -> str:
    kinds = ((bool, "boolean"), (int | float, "number"), (str, "string"), (list | tuple, "array"), (dict, "object"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "null")


def shown(value: object, limit: int = 120) -> str:
    """A value on one line, as JSON."""
    text = printable(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def typed(value: object, limit: int = 120) -> str:
    """A value with its type, so that `"1"` and `1` can be told apart."""
    return "null" if value is None else f"{shown(value, limit)} ({json_type(value)})"


def listed(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
