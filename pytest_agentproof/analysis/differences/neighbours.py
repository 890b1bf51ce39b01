"""Values near a given one: boundaries, empty values, other types, strings of its family and the code's constants."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any, TypeVar

from pytest_agentproof.analysis.differences.values import is_number, source

T = TypeVar("T")
LONGEST = 300
"""No text or list is grown past this."""
_PLACES = 3
"""How many items of a list, or numbers in a text, are varied."""
_NUMERAL = re.compile(r"\d{1,18}")


@dataclass(frozen=True)
class Hints:
    """What the changed code and the other inputs suggest, the likeliest first."""

    numbers: tuple[float, ...] = ()
    texts: tuple[str, ...] = ()
    is_secret: Callable[[str], bool] = lambda _: False
    """A neighbour of a secret would give it away, and no mask would know it."""

    def plus(self, values: Iterable[Any]) -> "Hints":
        values = list(values)
        numbers = [*filter(is_number, values), *(len(v) for v in values if isinstance(v, str | list | tuple))]
        texts = [value for value in values if isinstance(value, str) and len(value) <= 40 and not self.is_secret(value)]
        return replace(
            self,
            numbers=tuple(dict.fromkeys([*self.numbers, *numbers]))[:40],
            texts=tuple(dict.fromkeys([*self.texts, *texts]))[:40],
        )

    @cached_property
    def lengths(self) -> list[int]:
        whole = [int(number) for number in self.numbers if number == int(number) and 1 < number < LONGEST]
        return list(dict.fromkeys(length + step for length in whole[:6] for step in (0, 1, -1)))


def interleaved(*groups: Iterable[T]) -> Iterator[T]:
    """Yield one of each group in turn, so that a budget that ends early has tried every group."""
    gap: Any = object()
    return (item for row in zip_longest(*groups, fillvalue=gap) for item in row if item is not gap)


def neighbours(value: Any, hints: Hints) -> Iterator[Any]:
    """Yield values of the same type, the likeliest to matter first."""
    match value:
        case bool():
            yield not value
        case int() | float() if is_number(value):
            yield from _numbers(value, hints)
        case str() if not hints.is_secret(value):
            yield from _texts(value, hints)
        case bytes():
            yield from (text.encode(errors="replace") for text in neighbours(value.decode("latin-1"), hints))
        case list() | tuple():
            yield from map(type(value), _lists(list(value), hints))
        case set():
            yield from map(set, _lists(sorted(value, key=source), hints))
        case dict():
            yield from _mappings(value, hints)
        case None:
            yield from (0, "", 1, "a", [])


def other_types(value: Any, hints: Hints) -> Iterator[Any]:
    """Yield what a caller might pass in place of the value, or of its first item."""
    yield None
    match value:
        case None:
            yield from (0, 1, "", "a", [], False, True, -1, 2, *hints.numbers[:4], *hints.texts[:4])
        case bool():
            yield int(value)
        case int() if is_number(value):
            yield from (str(value), "15", value + 0.5, *(n + step for n in hints.numbers[:4] for step in (-0.5, 0.5)))
        case float() if is_number(value):
            yield from (str(value), int(value), 0)
        case str() if not hints.is_secret(value):
            yield from (int(value) if _NUMERAL.fullmatch(value) else 15, value.encode(errors="replace"))
        case bytes() if not hints.is_secret(text := value.decode("latin-1")):
            yield text
        case list() | tuple():
            yield tuple(value) if isinstance(value, list) else list(value)
            items = ((n, other) for n in _places(len(value), 2) for other in other_types(value[n], hints))
            yield from (type(value)([*value[:n], other, *value[n + 1 :]]) for n, other in items)
        case dict():
            for key in list(value)[:8]:
                yield from ({**value, key: other} for other in islice(other_types(value[key], hints), 4))


def _numbers(value: float, hints: Hints) -> Iterator[float]:
    near = (number + step for number in hints.numbers for step in (0, 1, -1))
    usual = (0, 1, -1, value + 1, value - 1, 2, -value, value * 2, 3, 10, 100, value * 10, 1000, 7, -10, 10**20)
    derived = (each for number in hints.numbers[:8] for each in (-number, number * 2, number / 2, number * number))
    powers = (
        10**number for number in hints.numbers if number in range(2, 40) and (number < 7 or isinstance(value, float))
    )
    fractions = (0.5, value + 0.5, 0.1, 2.5, -0.5, 0.005, *(n + s for n in hints.numbers[:6] for s in (0.01, -0.01)))
    found = (*interleaved(usual, near, fractions if isinstance(value, float) else ()), *interleaved(derived, powers))
    return (type(value)(number) for number in found if is_number(number))


def _texts(text: str, hints: Hints) -> Iterator[str]:
    edges = ("", text.upper(), text.lower(), f" {text}", f"{text} ", " ", text[:-1], text[1:], text[:1], text * 2)
    more = (text.title(), f"{text}\n", f"{text}é", f"{text}1", f"1{text}", "a", "0", "15", "-1", "1.5", text[::-1])
    constants = (each for other in hints.texts for each in (other, text + other, other + text))
    lengths = (((text or "a") * length)[:length] for length in hints.lengths)
    groups = ((*edges, *more), _family(text), constants, _numerals(text, hints), lengths)
    return (each for each in interleaved(*groups) if len(each) <= max(LONGEST, len(text) + 1))


def _family(text: str) -> Iterator[str]:
    if "://" in text:
        rest = text.partition("://")[2]
        yield from (rest, f"//{rest}", f"ftp://{rest}", f"{text}?a=1", f"{text}#a", text.replace("://", "://a:b@"))
        yield from (f"{text}%20a", f"{text}/")
    elif "/" in text or re.search(r"\w\.[a-z]{1,4}$", text):
        name = text.rstrip("/").rpartition("/")[2]
        yield from (text.lstrip("/"), f"./{name}", f"../{name}", name, f"/{name}", f"{text}/", f".{name}", ".", "/")
        yield from (text.replace("/", "//"), text.replace("/", "\\"), text.rpartition(".")[0], f"{text}.gz")
    if "@" in text:
        yield from (text.replace("@", "+a@"), text.replace("@", "@@"), text.replace("@", "@a."))
    if text.isidentifier():
        yield from ("class", "None", "true", f"_{text}", f"__{text}__", f"{text}_", f"{text}s", f"{text}-{text}")
    if re.fullmatch(r"[-+]?[\d.,]+", text):
        yield from (f"-{text}", f"+{text}", f"0{text}", f"{text}.0", f"{text}.5", f"{text}e2", f"{text},000")


def _numerals(text: str, hints: Hints) -> Iterator[str]:
    def varied(found: re.Match[str]) -> Iterator[str]:
        numbers = (number for number in _numbers(int(found[0]), hints) if number >= 0)
        spelled = (str(number).zfill(len(found[0]) * found[0].startswith("0")) for number in numbers)
        return (text[: found.start()] + each + text[found.end() :] for each in (*islice(spelled, 20), f"0{found[0]}"))

    return interleaved(*map(varied, islice(_NUMERAL.finditer(text), 2 * _PLACES)))


def _places(length: int, most: int = _PLACES) -> list[int]:
    return list(dict.fromkeys(interleaved(range(length), reversed(range(length)))))[:most]


def _lists(items: list[Any], hints: Hints) -> Iterator[list[Any]]:
    def at(index: int) -> Iterator[list[Any]]:
        return ([*items[:index], other, *items[index + 1 :]] for other in neighbours(items[index], hints))

    if not items:
        return iter([[0], [1, 2], *([text] for text in ("a", *hints.texts[:2]))])
    shapes = [[], items[:1], items[1:], items[:-1], items[::-1], [*items, items[-1]], items[:1] * 2, items[:2]]
    shapes += [[*items, items[0]], *((items * length)[:length] for length in (3, 4, 5, *hints.lengths))]
    return interleaved(shapes, *map(at, _places(len(items))))


def _mappings(mapping: dict[Any, Any], hints: Hints) -> Iterator[dict[Any, Any]]:
    def at(key: Any) -> Iterator[dict[Any, Any]]:
        return ({**mapping, key: other} for other in neighbours(mapping[key], hints))

    keys = list(mapping)[:12]
    without = ({name: item for name, item in mapping.items() if name != key} for key in keys)
    added = ({**mapping, text: mapping[keys[0]] if keys else 1} for text in hints.texts[:6] if text.isidentifier())
    return interleaved([{}], without, *map(at, keys), added)
