"""Where two observations part, once noise is left out. An observation is JSON data."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from pytest_agentproof.record.base import Json

Way: TypeAlias = tuple[str | int, ...]
"""The keys that lead to a part of an observation. In a text, the last is the number of a word."""

_ABSENT = object()
_WORDS = re.compile(r"""([\s,;<>"'()\[\]{}=&|]+)""")
_WIDTH = 100


def parting(before: Sequence[Json], after: Sequence[Json], *, unordered: bool = False) -> list[Way]:
    """Return the parts that differ in every pair of runs, and between no two runs of one side."""
    first, *later = [list(ways(old, new, unordered=unordered)) for old, new in zip(before, after, strict=True)]
    noise, always = noise_in(before) | noise_in(after), set(first).intersection(*later)
    return [way for way in first if way in always and not _is_within(way, noise)]


def manner(old: Json, new: Json, way: Way) -> tuple[object, ...]:
    """Describe a difference apart from its input: the field, and each side's type or truth value there."""
    for step in way:
        if not all(isinstance(part, dict | list) for part in (old, new)):
            break
        old, new = _at(old, step), _at(new, step)
    fields = (step for step in way if isinstance(step, str))
    return *fields, *(repr(part) if isinstance(part, bool) else _type(part) for part in (old, new))


def noise_in(runs: Sequence[Json]) -> set[Way]:
    return {way for run in runs[1:] for way in ways(runs[0], run)}


def is_shuffled(runs: Sequence[Json]) -> bool:
    """Whether the order of something changes between runs, as that of a set does."""
    return any(set(ways(runs[0], run)) != set(ways(runs[0], run, unordered=True)) for run in runs[1:])


def _is_within(way: Way, others: set[Way]) -> bool:
    return any(way[:length] in others for length in range(len(way) + 1))


def ways(old: Json, new: Json, way: Way = (), *, unordered: bool = False) -> Iterator[Way]:
    if isinstance(old, str) and isinstance(new, str) and old != new:
        old, new = _WORDS.split(old), _WORDS.split(new)
        if len(old) != len(new):
            yield way
        elif not (unordered and sorted(old) == sorted(new)):
            yield from ((*way, index) for index, word in enumerate(old) if word != new[index])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if not (unordered and sorted(map(json.dumps, old)) == sorted(map(json.dumps, new))):
            for index, item in enumerate(old):
                yield from ways(item, new[index], (*way, index), unordered=unordered)
    elif isinstance(old, dict) and isinstance(new, dict) and _type(old) == _type(new):
        for key in {**old, **new}:
            yield from ways(old.get(key, _ABSENT), new.get(key, _ABSENT), (*way, key), unordered=unordered)
    elif not _is_same(old, new) and not (is_private(way) and _type(old) != _type(new)):
        yield way


def is_private(way: Way) -> bool:
    """Whether the way leads into an object's private state, which is not behaviour."""
    return any(str(step).startswith("._") for step in way)


def _type(value: Json) -> str:
    """Return a value's type. Python's objects are described as `{"(Name)": content}`."""
    key = next(iter(value)) if isinstance(value, dict) and len(value) == 1 else ""
    return key if key.startswith("(") and key.endswith(")") else type(value).__name__


def _is_same(old: Json, new: Json) -> bool:
    kinds = {type(old), type(new)}
    if float in kinds and kinds <= {int, float} and max(abs(old), abs(new)) < 1e300:
        return math.isclose(old, new, rel_tol=1e-12, abs_tol=1e-15)  # the order of a sum changes its last digits
    return len(kinds) == 1 and (old == new or repr(old) == repr(new) == "nan")


def without_places(value: Json, places: Mapping[str, str]) -> Json:
    """Replace each path and port that belongs to one side with a name."""
    return json.loads(unplaced(json.dumps(value), places))


def unplaced(text: str, places: Mapping[str, str]) -> str:
    """Do what `without_places` does, for a text in JSON."""
    for place, name in sorted(places.items(), key=lambda each: -len(each[0])):
        if (spelled := json.dumps(place)[1:-1]) in text:
            text = re.sub(re.escape(spelled) + r"(?!\d)", name, text)
    return text


def steady(runs: Sequence[Json]) -> Json:
    """Return the first run, with `…` for its noise."""
    return _without(runs[0], noise_in(runs), ())


def _without(value: Json, noise: set[Way], way: Way) -> Json:
    if way in noise:
        return "…"
    if not any(each[: len(way)] == way for each in noise):
        return value
    if isinstance(value, dict):
        return {key: _without(item, noise, (*way, key)) for key, item in value.items()}
    items = [_without(item, noise, (*way, n)) for n, item in enumerate(_steps_into(value))]
    return "".join(items) if isinstance(value, str) else items


def _steps_into(value: Json) -> Json:
    return _WORDS.split(value) if isinstance(value, str) else value


def excerpts(old: Json, new: Json, parted: Sequence[Way], name: str = "") -> tuple[str, str]:
    """Return both values whole if they are short, or else the first parts that differ."""
    whole = written(old), written(new)
    if max(map(len, whole)) <= _WIDTH // 2 and whole[0] != whole[1]:
        return (f"{name} = {whole[0]}", f"{name} = {whole[1]}") if name else whole
    found: dict[Way, tuple[str, str]] = {}
    for way in parted:
        parts, taken = (old, new), 0
        while taken < len(way) and all(isinstance(part, dict | list) for part in parts):
            parts, taken = (_at(parts[0], way[taken]), _at(parts[1], way[taken])), taken + 1
        label = (name + "".join(map(_step, way[:taken]))).removeprefix(".")
        texts = _around_the_change(written(parts[0]), written(parts[1]))
        found[way[:taken]] = (f"{label} = {texts[0]}", f"{label} = {texts[1]}") if label else texts
        if len(found) == 2:
            break
    return ", ".join(each[0] for each in found.values()), ", ".join(each[1] for each in found.values())


def _at(value: Json, step: str | int) -> Json:
    return value.get(step, _ABSENT) if isinstance(value, dict) else value[step]


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if key := _key(step):
        return f"[{key}]"
    return "" if step.startswith("(") else step if step.startswith((".", "[")) else f".{step}"


def _key(name: str) -> str:
    """Write a dict's key that is no string, which is described as `[JSON]`. Return nothing for any other."""
    try:
        (described,) = json.loads(name) if name.startswith("[") else []
    except ValueError:
        return ""
    return written(described)


def shared_start(old: str, new: str) -> int:
    """Return how many characters they have in common at their start."""
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def unshared(old: str, new: str) -> tuple[str, str]:
    """Return both without the start and the end that they have in common."""
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    return old[start : len(old) - end], new[start : len(new) - end]


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    same = shared_start(old, new)
    start = max(0, same - _WIDTH // 3) if max(len(old), len(new)) > _WIDTH and old != new else 0

    def cut(text: str) -> str:
        return "…" * (start > 0) + text[start : start + _WIDTH] + "…" * (len(text) > start + _WIDTH)

    return cut(old), cut(new)


def written(value: Json) -> str:
    """Write a value much as Python would."""
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if not isinstance(value, dict):
        return "nothing" if value is _ABSENT else repr(value)
    if (kind := _type(value)) == "dict":
        keys = (_key(key) or repr(key) for key in value)
        return "{" + ", ".join(map("{}: {}".format, keys, map(written, value.values()))) + "}"
    name, content = kind[1:-1], value[kind]
    if isinstance(content, dict) and all(key.startswith(".") for key in content):
        return f"{name}({', '.join(f'{key[1:]}={written(item)}' for key, item in content.items())})"
    if name == "tuple":
        return f"({written(content)[1:-1]}{',' * (len(content) == 1)})"
    if isinstance(content, dict) and "repr()" in content:
        return str(content["repr()"])
    return (content or name) if isinstance(content, str) else f"{name}({written(content)})"
