"""Whether an observed value is what a contract expects. One rule holds at every depth."""

import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from pytest_agentproof.contract import patterns
from pytest_agentproof.contract.jsonpath import MISSING, blanked
from pytest_agentproof.contract.matchers import MATCHERS, is_matcher
from pytest_agentproof.contract.patterns import Undecidable
from pytest_agentproof.contract.scalars import AlwaysText, as_number, as_text, is_number
from pytest_agentproof.excerpt import json_type, shown, typed


class Mismatch(NamedTuple):
    path: str
    """From the checked value down to the part that differs: `.lines[2].sku`."""
    reason: str = ""
    """Empty where the expected and actual values need no explanation."""

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.reason}" if self.path else self.reason


class NoBaseline(Exception):
    """There is nothing to compare with. The check fails, whatever `$not` or `$any_of` surrounds it."""


class Baselines(Protocol):
    def normalised(self, value: Any) -> Any:
        """Return the value without this run's ports and temporary paths."""

    def snapshot(self, name: str, actual: Any) -> Any: ...

    def unchanged(self, path: str, actual: Any) -> Any: ...


class Comparison:
    def __init__(self, baselines: Baselines) -> None:
        self.baselines = baselines
        self.baseline: Any = MISSING
        """The value that a `$snapshot` or `$unchanged` at the top level stood for."""

    def mismatch(self, expected: Any, actual: Any) -> Mismatch | None:
        try:
            return _Part(self, actual, "", {}).mismatch(expected)
        except NoBaseline as absent:
            return Mismatch("", str(absent))


class _Part(NamedTuple):
    """An observed value, or a part of one."""

    comparison: Comparison
    value: Any
    path: str
    operands: Mapping[str, Any]
    """The operands of all the matchers in the mapping that is being applied, by name."""

    def mismatch(self, expected: Any, *, exactly: bool = False) -> Mismatch | None:
        actual = self.value
        if is_matcher(expected) and not exactly:
            part = self._replace(operands={name: _operand(name, operand) for name, operand in expected.items()})
            return next(filter(None, map(part._apply, expected)), None)
        if isinstance(expected, dict) and isinstance(actual, dict):
            if exactly and (extra := [key for key in actual if key not in expected]):
                return self.wrong(f"has the extra key {shown(extra[0])}")
            pairs = [(self._within(f".{key}", actual.get(key, MISSING)), part) for key, part in expected.items()]
        elif isinstance(expected, list) and isinstance(actual, list):
            if len(expected) != len(actual):
                return self.wrong(f"has {len(actual)} items, not {len(expected)}" if self.path else "")
            pairs = list(zip(self.items(), expected, strict=True))
        else:
            return None if _equal(expected, actual) else self._differs_from(expected)
        return next(filter(None, (seen.mismatch(wanted, exactly=exactly) for seen, wanted in pairs)), None)

    def matches(self, expected: Any) -> bool:
        return self.mismatch(expected) is None

    def _apply(self, name: str) -> Mismatch | None:
        operand = self.operands[name]
        if self.value is MISSING and name not in ("$absent", "$any_of"):
            return self.wrong("is missing" if self.path else "")
        holds = _TESTS[name](self, operand)
        if isinstance(holds, Mismatch):
            return holds
        return None if holds else self.misapplied({name: operand}) or self._differs_from({name: operand})

    def misapplied(self, expected: Any) -> Mismatch | None:
        """A mismatch if `expected` has a matcher that cannot apply to a value of this type."""
        names = expected if is_matcher(expected) else ()
        unfit = next((name for name in names if isinstance(self.value, MATCHERS[name].unfit_for)), None)
        if unfit is None:
            return None
        hint = "for an item, put it under $contains" if isinstance(self.value, list) else "name a key"
        return self.wrong(f"{unfit} does not apply to an {json_type(self.value)}; {hint}")

    def against_baseline(self, snapshot: str | None) -> Mismatch | None:
        """Compare with the snapshot of that name, or else with what the base produced."""
        baselines, ignored = self.comparison.baselines, self.operands.get("$ignore", [])
        ignored = ignored if isinstance(ignored, list) else [ignored]
        actual = blanked(baselines.normalised(self.value), ignored)
        if snapshot is None:
            baseline = baselines.unchanged(self.path, actual)
        else:
            baseline = blanked(baselines.snapshot(snapshot, actual), ignored)
        if not self.path:
            self.comparison.baseline = baseline
        return self._replace(value=actual).mismatch(baseline, exactly=True)

    def items(self) -> list["_Part"]:
        return [self._within(f"[{index}]", item) for index, item in enumerate(self.value)]

    def _within(self, way: str, value: Any) -> "_Part":
        return _Part(self.comparison, value, self.path + way, {})

    def wrong(self, reason: str) -> Mismatch:
        return Mismatch(self.path, reason)

    def _differs_from(self, expected: Any) -> Mismatch:
        if not self.path:
            return self.wrong("")
        wanted = shown(expected) if is_matcher(expected) else typed(expected)
        return self.wrong(f"expected {wanted}, got {'nothing' if self.value is MISSING else typed(self.value)}")


def _operand(name: str, given: Any) -> Any:
    """Validate an operand again, since a variable may have supplied it."""
    matcher = MATCHERS.get(name)
    operand = as_number(given) if matcher and matcher.operand.numeric else given
    if not matcher or not matcher.operand.fits(operand):
        raise Undecidable(f"'{name}' cannot take {typed(given)}. Fix the variable that supplies it.")
    return operand


def _equal(expected: Any, actual: Any) -> bool:
    if isinstance(actual, AlwaysText) and isinstance(expected, int | float):
        return as_text(expected) == actual
    return json_type(expected) == json_type(actual) and bool(expected == actual)


def _contains(part: _Part, wanted: Any) -> bool:
    if isinstance(part.value, list):
        return any(item.matches(wanted) for item in part.items())
    return isinstance(part.value, str) and isinstance(wanted, str | int | float) and as_text(wanted) in part.value


def _of_text(holds: Callable[[str, str], object]) -> Callable[[_Part, Any], bool]:
    return lambda part, operand: isinstance(part.value, str) and bool(holds(part.value, as_text(operand)))


def _of_number(holds: Callable[[Any, Any], bool]) -> Callable[[_Part, Any], bool]:
    return lambda part, bound: is_number(number := as_number(part.value)) and holds(number, bound)


def _near(part: _Part, centre: Any) -> bool:
    if not is_number(number := as_number(part.value)):
        return False
    # In decimal, as it is written: 1.1 is within 0.1 of 1.
    return abs(Decimal(repr(number)) - Decimal(repr(centre))) <= Decimal(repr(part.operands["$within"]))


def _length(part: _Part, wanted: Any) -> bool | Mismatch:
    if not isinstance(part.value, str | list | dict):
        return part.wrong(f"{typed(part.value)} has no length")
    return part._replace(value=len(part.value)).matches(wanted) or part.wrong(f"has length {len(part.value)}")


def _type(part: _Part, name: Any) -> bool:
    if name == "integer":
        return is_number(part.value) and bool(part.value % 1 == 0)
    return json_type(part.value) == as_text(name)


def _each(part: _Part, wanted: Any) -> bool | Mismatch:
    if not isinstance(part.value, list) or not part.value:
        return part.wrong(f"{typed(part.value)} is not a list with items")
    return next(filter(None, (item.mismatch(wanted) for item in part.items())), True)


def _unordered(part: _Part, wanted: list[Any]) -> bool | Mismatch:
    if not isinstance(part.value, list) or len(part.value) != len(wanted):
        return part.wrong(f"is not a list of {len(wanted)} items")
    items = part.items()
    left_over = _unassignable([[n for n, item in enumerate(items) if item.matches(each)] for each in wanted])
    return left_over is None or part.wrong(f"no item is left to match {shown(wanted[left_over])}")


def _unassignable(fitting: list[list[int]]) -> int | None:
    """Pair expected items with the actual items that fit them, and return one for which none is left.

    This is bipartite matching by augmenting paths. Taking the first fit could use up the only fit of another item.
    """
    owner: dict[int, int] = {}
    held: dict[int, int] = {}
    for start in range(len(fitting)):
        free, came_by = _path_to_free_item(start, fitting, owner)
        if free is None:
            return start
        while free is not None:
            wanted = owner[free] = came_by[free]
            held[wanted], free = free, held.get(wanted)
    return None


def _path_to_free_item(
    start: int, fitting: list[list[int]], owner: dict[int, int]
) -> tuple[int | None, dict[int, int]]:
    """Search breadth first, through the expected items that would have to give up their pairs."""
    queue = [start]
    came_by: dict[int, int] = {}
    for wanted in queue:
        for item in (item for item in fitting[wanted] if item not in came_by):
            came_by[item] = wanted
            if item not in owner:
                return item, came_by
            queue.append(owner[item])
    return None, came_by


_TESTS: dict[str, Callable[[_Part, Any], bool | Mismatch]] = {
    "$contains": _contains,
    "$starts_with": _of_text(str.startswith),
    "$ends_with": _of_text(str.endswith),
    "$matches": _of_text(lambda text, pattern: patterns.search(pattern, text)),
    "$gt": _of_number(operator.gt),
    "$gte": _of_number(operator.ge),
    "$lt": _of_number(operator.lt),
    "$lte": _of_number(operator.le),
    "$near": _near,
    "$within": lambda *_: True,
    "$length": _length,
    "$type": _type,
    "$absent": lambda part, absent: (part.value is MISSING) is absent,
    "$exactly": lambda part, wanted: part.mismatch(wanted, exactly=True) or True,
    "$unordered": _unordered,
    "$each": _each,
    "$not": lambda part, unwanted: part.misapplied(unwanted) or not part.matches(unwanted),
    "$any_of": lambda part, choices: any(map(part.matches, choices)),
    "$snapshot": lambda part, name: part.against_baseline(as_text(name)) or True,
    "$unchanged": lambda part, _: part.against_baseline(None) or True,
    "$ignore": lambda *_: True,
}
"""For each matcher: whether it holds of a value and an operand, or why it does not."""
