"""One random step from a value, at any depth of it. Neighbours try the likely steps, and this finds the unlikely."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from pytest_agentproof.analysis.differences.neighbours import LONGEST, Hints, neighbours, other_types
from pytest_agentproof.analysis.differences.values import is_number, parts, source

_CLASSES = (string.digits, string.ascii_lowercase, string.ascii_uppercase, " \t\n\r", string.punctuation)
_UNUSUAL = "é日\0"
_TELLING_WORDS = ("True", "None", "nan", "inf", "0", "-1", "1e3", "1,000", "%20", "&amp;", "\\", "..", "{}", "ß")
"""Texts that code often takes for something else."""
_PIECES = re.compile(r"\w+|\s+|.", re.DOTALL)
_MOST_NEIGHBOURS = 60
_MOST_PARTS = 200
"""The most parts of one argument that other calls may borrow."""


def retyped(value: Any, hints: Hints) -> Iterator[tuple[str, bool]]:
    """Yield the code of what a caller might pass in its place, and whether few functions would expect that."""
    for other in other_types(value, hints):
        pairs = zip(parts(value), parts(other), strict=False)
        changed = next(({type(old), type(new)} for old, new in pairs if type(old) is not type(new)), set())
        yield source(other), changed not in ({int, float}, {list, tuple})
    if isinstance(value, list | tuple):
        yield f"iter({source(value)})", True


class Mutator:
    def __init__(self, hints: Hints, passed: Iterable[Any], chance: random.Random) -> None:
        """`passed` has the literals of the checks, whose parts fit best."""
        self._hints, self._chance = hints, chance
        self._alike = defaultdict[object, list[Any]](list)
        for part in (part for value in passed for part in islice(parts(value), _MOST_PARTS)):
            if not self._is_secret(part):
                self._alike[type(part)].append(part)
        self._neighbours: dict[str, list[Any]] = {}
        self._characters = "".join(text for text in hints.texts if len(text) <= 2) or " "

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
            case str() if self._one_in(16):
                return self._chance.choice(_TELLING_WORDS)
            case bytes():
                return str(self._as_a_whole(value.decode("latin-1"))).encode("latin-1", "replace")
            case str() if value and self._one_in(4):
                return self._crossed(value)[: max(LONGEST, len(value) + 60)]
            case str() if value and not self._one_in(5):
                return self._edited(value)[: max(LONGEST, len(value) + 20)]
            case int() | float() if is_number(value) and self._one_in(3):
                return value + self._chance.randint(-20, 20)
        if (key := source(value)) not in self._neighbours:
            most = _MOST_NEIGHBOURS if is_number(value) else _MOST_NEIGHBOURS // 4
            self._neighbours[key] = list(islice(neighbours(value, self._hints), most)) or [value]
        return self._chance.choice(self._neighbours[key])

    def _with_one_mutated(self, items: Sequence[Any]) -> list[Any]:
        index = self._chance.randrange(len(items))
        return [*items[:index], self.mutated(items[index]), *items[index + 1 :]]

    def _crossed(self, text: str) -> str:
        """A stretch of it is dropped, repeated or exchanged for one of another check's text, or that text is joined."""
        choice, other = self._chance.choice, self._chance.choice(self._alike[str] or [text])[:LONGEST]
        (head, own, tail), (_, borrowed, _) = self._cut(text), self._cut(other)
        gap = choice(("", " ", "\n", "\n\n") if "\n" in text + other else ("", " "))
        joined = (text + gap + other, other + gap + text, head + other + tail)
        return choice(
            (head + tail, own, head + own * 2 + tail, head + borrowed + tail, head + borrowed + own + tail, *joined)
        )

    def _cut(self, text: str) -> tuple[str, str, str]:
        pieces = _PIECES.findall(text)
        start = self._chance.randint(0, len(pieces))
        end = start + self._chance.choice((1, 2, 3, 5, 10, len(pieces)))
        return "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:])

    def _edited(self, text: str) -> str:
        """Exchange, add or drop one character or word."""
        choice, by_word = self._chance.choice, self._one_in(2)
        pieces = _PIECES.findall(text) if by_word else list(text)
        index = choice((0, len(pieces) - 1)) if self._one_in(3) else self._chance.randrange(len(pieces))
        old = pieces[index]
        new = self._word_for(old) if by_word else self._character_for(old)
        gap = " " * (by_word and " " in text)
        pieces[index] = choice((new, new, new, old + gap + new, new + gap + old, "" if self._one_in(2) else new))
        return "".join(pieces)

    def _character_for(self, old: str) -> str:
        """Return a replacement, mostly of the same class of character, as a check digit needs."""
        own = next((each for each in _CLASSES if old in each), _UNUSUAL)
        pools = (own, own, self._characters, string.punctuation, self._chance.choice((*_CLASSES, _UNUSUAL)))
        return self._chance.choice(self._chance.choice(pools))

    def _word_for(self, old: str) -> str:
        choice, hints = self._chance.choice, self._hints
        if old.isspace() and self._one_in(2):
            return choice(("\n", "\r", "\r\n", "\t", "  ", ""))
        if old.isascii() and old.isdigit() and len(old) < 19 and self._one_in(2):
            return str(abs(self.mutated(int(old))))
        if self._one_in(8):
            return choice(_TELLING_WORDS)
        if hints.lengths and self._one_in(6):
            return (old * LONGEST)[: choice(hints.lengths)]
        if hints.texts and self._one_in(2):
            return choice(hints.texts[: choice((4, 12, 40))])
        borrowed = _PIECES.findall(choice(self._alike[str] or [""])[:LONGEST])
        return choice(borrowed) if borrowed and not self._one_in(4) else old.swapcase()
