"""One random step from a value, at any depth of it. Neighbours try the likely steps, and this finds the unlikely."""

import random
import re
import string
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from pytest_agentproof.analysis.differences.neighbours import LONGEST, Hints, neighbours, other_types
from pytest_agentproof.analysis.differences.values import is_number, parts, source

_CLASSES = (string.digits, string.ascii_lowercase, string.ascii_uppercase, " \t\n\r", string.punctuation, "é日\0")
_TELLING_WORDS = ("True", "None", "nan", "inf", "0", "-1", "1e3", "1,000", "%20", "&amp;", "\\", "..", "{}", "ß")
"""Texts that code often takes for something else."""
_WORD = re.compile(r"""('[^'\n]{,30}'|"[^"\n]{,30}"|\w+)""")
_IN_BRACKETS = re.compile(r"(?<=[(\[{])(?=((?:[^()\[\]{}]|[(\[{][^()\[\]{}]*[)\]}])*)[)\]}])")
_REST_OF_A_LINE = re.compile(r"(?<=\w)(?=(\W.*))")
_BLOCK = re.compile(r"(?m)^(?=(( *)\S.*\n?(?:\2 +\S.*\n?)*))")
"""A line, with those that are indented under it. Like the others, it finds its stretch as the first group."""
_MOST_NEIGHBOURS = 60
_MOST_PARTS = 200
"""The most parts of one argument that other calls may borrow."""


def retyped(value: Any, hints: Hints) -> Iterator[tuple[str, bool]]:
    """Yield the code of what a caller might pass in its place, and whether few functions would expect that."""
    for other in other_types(value, hints):
        pairs = zip(parts(value), parts(other), strict=False)
        changed = next(({type(old), type(new)} for old, new in pairs if type(old) is not type(new)), set())
        yield source(other), changed != {int, float}
    if isinstance(value, list | tuple):
        yield f"iter({source(value)})", True


class Mutator:
    def __init__(self, hints: Hints, passed: Iterable[Any], texts: Sequence[str], chance: random.Random) -> None:
        """`passed` has the literals of the examples, whose parts fit best, and `texts` those of the tests nearby."""
        self._hints, self._texts, self._chance = hints, texts, chance
        self._alike = defaultdict[object, list[Any]](list)
        for part in (part for value in passed for part in islice(parts(value), _MOST_PARTS)):
            if not self._is_secret(part):
                self._alike[type(part)].append(part)
        self._neighbours: dict[str, list[Any]] = {}

    def _is_secret(self, value: Any) -> bool:
        text = value.decode("latin-1") if isinstance(value, bytes) else value
        return isinstance(text, str) and self._hints.is_secret(text)

    def _one_in(self, times: float) -> bool:
        return self._chance.random() * times < 1

    def mutated(self, value: Any) -> Any:
        choice = self._chance.choice
        if self._is_secret(value):
            return value
        if (alike := self._alike[type(value)]) and self._one_in(8):
            return choice(alike)
        match value:
            case list() | tuple() if value and not self._one_in(4):
                return type(value)(self._with_one_mutated(value))
            case dict() if self._one_in(3) and (entries := list(choice(self._alike[dict] or [{}]).items())):
                return dict([*value.items(), choice(entries)])
            case dict() if value and all(isinstance(key, str) for key in value) and self._one_in(4):
                return dict(zip(self._with_one_mutated(list(value)), value.values(), strict=True))
            case dict() if value and not self._one_in(4):
                return dict(zip(value, self._with_one_mutated(list(value.values())), strict=True))
        return self._as_a_whole(value)

    def _as_a_whole(self, value: Any) -> Any:
        match value:
            case str() if self._one_in(16 + len(value)):
                return self._chance.choice(_TELLING_WORDS)
            case bytes():
                return str(self._as_a_whole(value.decode("latin-1"))).encode("latin-1", "replace")
            case str() if value and not self._one_in(2 + len(value) / 4):
                return self._edited(value)[: max(LONGEST, len(value) + 100)]
            case int() | float() if is_number(value) and self._one_in(3):
                return value + self._chance.randint(-20, 20)
        if (key := source(value)) not in self._neighbours:
            most = _MOST_NEIGHBOURS if is_number(value) else _MOST_NEIGHBOURS // 4
            self._neighbours[key] = list(islice(neighbours(value, self._hints), most)) or [value]
        return self._chance.choice(self._neighbours[key])

    def _with_one_mutated(self, items: Sequence[Any]) -> list[Any]:
        index = self._chance.randrange(len(items))
        return [*items[:index], self.mutated(items[index]), *items[index + 1 :]]

    def _edited(self, text: str) -> str:
        """Drop, repeat or exchange one stretch of a text. A whole word, bracket or block tends to leave it valid."""
        choice, shapes = self._chance.choice, [_WORD, _WORD, _IN_BRACKETS, _REST_OF_A_LINE, None]
        shape = choice(shapes + [_BLOCK] * 3 * ("\n" in text))
        if not shape or not (stretches := list(shape.finditer(text))):
            return self._with_another_character(text)
        found = choice(stretches)
        own, other = found[1], self._word_for(found[1], text) if shape is _WORD else self._borrowed(shape, text)
        if shape is _WORD:
            if self._one_in(4):
                return re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", lambda _: other, text)
            new = choice((other, other, other, other, "", f"{own} {other}"))
        elif shape is _BLOCK:
            own, other = own.rstrip("\n") + "\n", textwrap.indent(textwrap.dedent(other).rstrip("\n") + "\n", found[2])
            new = choice(("", other, own * 2, *[own + other, other + own] * 2))
        else:
            new = choice(("", other, f"{own}, {other}" if shape is _IN_BRACKETS else own + other))
        return text[: found.start(1)] + new + text[found.end(1) :]

    def _borrowed(self, shape: re.Pattern[str], text: str) -> str:
        """Return a stretch of another test's text. It often takes on a word of `text`, so that the two interact."""
        choice = self._chance.choice
        lenders = (choice(choice((self._alike[str], self._texts)) or [text]) for _ in range(5))
        stretches = (list(shape.finditer(each[: 4 * LONGEST])) for each in lenders if not self._is_secret(each))
        found = next(filter(None, stretches), None)
        stretch: str = choice(found)[1] if found else ""
        words, own = re.findall(r"\w+", stretch), re.findall(r"\w+", text)
        if not words or not own or self._one_in(3):
            return stretch
        old, new = (min(self._chance.choices(each, k=3), key=len) for each in (words, own))  # names are short
        return re.sub(rf"\b{old}\b", new, stretch)

    def _with_another_character(self, text: str) -> str:
        """The new one is mostly of the old one's class, as a check digit needs."""
        choice = self._chance.choice
        index = choice((0, len(text) - 1)) if self._one_in(3) else self._chance.randrange(len(text))
        old = text[index]
        own = next((each for each in _CLASSES if old in each), old)
        marks = "".join(each for each in self._hints.texts if len(each) <= 2) or " "
        new = choice(choice((own, own, marks, string.punctuation, choice(_CLASSES))))
        return text[:index] + choice((new, new, old + new, new + old, "")) + text[index + 1 :]

    def _word_for(self, old: str, text: str) -> str:
        choice, hints = self._chance.choice, self._hints
        if old.isascii() and old.isdigit() and len(old) < 19 and self._one_in(2):
            return str(abs(self.mutated(int(old))))
        own = [old.strip("'\"").swapcase(), old[: len(old) // 2], choice(_TELLING_WORDS), choice(_WORD.findall(text))]
        of_the_code = [
            choice(hints.texts[: choice((4, 12, 40))] or own),
            (old * LONGEST)[: choice(hints.lengths or [1])],
        ]
        return choice([*own, *of_the_code, self._borrowed(_WORD, text)])
