"""YAML 1.2's plain scalars, as JSON values. Numbers keep their spelling, for where text is meant."""

import json
import math
import re
from typing import Any

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_OTHER_BASE = re.compile(r"0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_CURLY_QUOTED = re.compile("[“”„‘’‚«»][^“”„«»]*[“”‘’«»]")


class SpelledInt(int):
    spelling: str


class SpelledFloat(float):
    spelling: str


class AlwaysText(str):
    """Observed text, such as a command's output. An expected number is compared with it by its spelling."""


class CurlyQuoted(str):
    """Text that was written between typographic quotes, which YAML keeps as part of it."""

    spelling: str

    @classmethod
    def spelled(cls, text: str, spelling: str) -> "CurlyQuoted":
        quoted = cls(text)
        quoted.spelling = spelling
        return quoted

    @property
    def inside(self) -> "CurlyQuoted":
        return self.spelled(self.spelling[1:-1], self.spelling)


def resolve(plain: str) -> Any:
    number: SpelledInt | SpelledFloat
    if plain in _WORDS:
        return _WORDS[plain]
    if _INTEGER.fullmatch(plain):
        number = SpelledInt(plain)
    elif _OTHER_BASE.fullmatch(plain):
        number = SpelledInt(plain, 0)
    elif _FLOAT.fullmatch(plain) and math.isfinite(float(plain)):
        number = SpelledFloat(plain)
    else:
        return CurlyQuoted.spelled(plain, plain) if _CURLY_QUOTED.fullmatch(plain) else plain
    number.spelling = plain
    return number


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_number(value: Any) -> Any:
    """The number that an output or a page spells. Any other value stays as it is."""
    number = resolve(value.strip()) if isinstance(value, AlwaysText) else value
    return number if is_number(number) else value


def as_text(value: Any) -> str:
    """Text as it is, a number as it was written (`1.50`, `007`), and all else as JSON."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, SpelledInt | SpelledFloat):
        return value.spelling
    return json.dumps(value, ensure_ascii=False)
