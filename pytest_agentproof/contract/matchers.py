"""The matchers that an expected value can use, and the mistakes in their use. `judge/matching.py` applies them."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeGuard

from pytest_agentproof.contract import jsonpath, patterns
from pytest_agentproof.contract.scalars import as_text, is_number
from pytest_agentproof.contract.source import Mistake, Node, missing_space, suggestion
from pytest_agentproof.contract.variables import Data, sole_name


class Operand(NamedTuple):
    """The kind of value that a matcher takes."""

    words: str
    fits: Callable[[Any], bool]
    nested: bool = False
    """The operand is itself matched against something, so it may hold matchers."""
    numeric: bool = False
    """Saved text that spells a number counts as that number."""
    fixed: bool = False
    """No variable may supply the operand."""
    mistakes: Callable[[Node], list[Mistake]] = lambda _: []


class Matcher(NamedTuple):
    operand: Operand
    description: str
    needs: tuple[str, ...] = ()
    """The matcher means something only beside one of these."""
    unfit_for: tuple[type, ...] = ()
    """Types of value of which the matcher can never hold. Its negation does not hold of them either."""


def is_matcher(value: object) -> TypeGuard[dict[str, Any]]:
    if not isinstance(value, dict) or isinstance(value, Data):
        return False
    return any(key.startswith("$") and not key.startswith(("${{", "$${{")) for key in value)


def is_snapshot_name(value: object) -> bool:
    return isinstance(value, str | int) and bool(re.fullmatch(r"\w[\w. -]{0,99}", as_text(value)))


_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_CONTAINERS = (dict, list)
_ANY = Operand("a value", lambda _: True, nested=True)
_TEXT = Operand("text", lambda value: isinstance(value, str | int | float))
_PATTERN = _TEXT._replace(mistakes=patterns.mistakes_in)
_NUMBER = Operand("a number", is_number, numeric=True)
_DISTANCE = Operand("a number that is not negative", lambda value: is_number(value) and value >= 0, numeric=True)
_LENGTH = Operand("a number or a matcher", lambda v: is_number(v) or is_matcher(v), nested=True, numeric=True)
_TYPE = Operand(f"one of {', '.join(_TYPES)}", lambda value: as_text(value) in _TYPES)
_FLAG = Operand("true or false", lambda value: isinstance(value, bool))
_TRUE = Operand("true", lambda value: value is True, fixed=True)
_LIST = Operand("a list", lambda value: isinstance(value, list), nested=True)
_CHOICES = Operand("a list with at least one item", lambda value: isinstance(value, list) and bool(value), nested=True)
_SNAPSHOT = Operand("a name of letters, digits, spaces, . _ or -", is_snapshot_name, fixed=True)
_PATHS = Operand(
    "a list of JSON paths",
    lambda value: (
        bool(value) and all(isinstance(path, str) for path in (value if isinstance(value, list) else [value]))
    ),
    mistakes=lambda paths: [mistake for path in paths.entries() for mistake in jsonpath.mistakes_in(path)],
)

MATCHERS = {
    "$contains": Matcher(_ANY, "Text that has this text, or a list that has a matching item.", unfit_for=(dict,)),
    "$starts_with": Matcher(_TEXT, "Text that starts with this.", unfit_for=_CONTAINERS),
    "$ends_with": Matcher(_TEXT, "Text that ends with this.", unfit_for=_CONTAINERS),
    "$matches": Matcher(_PATTERN, "Text in which this regular expression finds a match.", unfit_for=_CONTAINERS),
    "$gt": Matcher(_NUMBER, "A number that is greater than this.", unfit_for=_CONTAINERS),
    "$gte": Matcher(_NUMBER, "A number that is at least this.", unfit_for=_CONTAINERS),
    "$lt": Matcher(_NUMBER, "A number that is less than this.", unfit_for=_CONTAINERS),
    "$lte": Matcher(_NUMBER, "A number that is at most this.", unfit_for=_CONTAINERS),
    "$near": Matcher(_NUMBER, "A number no further from this than $within.", needs=("$within",)),
    "$within": Matcher(_DISTANCE, "The distance that $near allows.", needs=("$near",)),
    "$length": Matcher(_LENGTH, "Text, a list or a mapping of this length."),
    "$type": Matcher(_TYPE, "A value of this type."),
    "$absent": Matcher(_FLAG, "The key is absent. A key whose value is null is present."),
    "$exactly": Matcher(_ANY._replace(nested=False), "Equal, with no extra keys. $ keys inside are data."),
    "$unordered": Matcher(_LIST, "A list of these items, in any order."),
    "$each": Matcher(_ANY, "A list with at least one item, whose every item matches."),
    "$not": Matcher(_ANY, "A value that is there and does not match."),
    "$any_of": Matcher(_CHOICES, "A value that matches one of these."),
    "$snapshot": Matcher(_SNAPSHOT, "Equal to the snapshot of this name."),
    "$unchanged": Matcher(_TRUE, "Equal to what the base produced."),
    "$ignore": Matcher(_PATHS, "Paths to leave out.", needs=("$snapshot", "$unchanged")),
}
_MISTAKEN_FOR = {
    "$contains": ("$includes", "$has"),
    "$matches": ("$regex", "$pattern"),
    "$length": ("$size", "$count", "$len"),
    "$absent": ("$exists", "$missing"),
    "$exactly": ("$eq", "$equals"),
    "$each": ("$all", "$every"),
    "$not": ("$ne",),
    "$any_of": ("$in", "$or", "$one_of"),
}
"""The words that people try when they mean a matcher."""


def operands(expected: Any, name: str) -> Iterator[Any]:
    """Yield the operand of each use of a matcher within an expected value."""
    if isinstance(expected, list):
        for item in expected:
            yield from operands(item, name)
    elif isinstance(expected, dict):
        for key, value in expected.items():
            if key == name:
                yield value
            elif key != "$exactly":
                yield from operands(value, name)


def mistakes_in(node: Node) -> Iterator[Mistake]:
    if not is_matcher(node.value):
        for part in node.parts.values():
            yield from mistakes_in(part)
        return
    for key, at in node.keys.items():
        if not key.startswith("$"):
            fix = "check it in an entry of its own; for data with $ keys, use $exactly"
            yield Mistake(at, f"the plain key '{key}' cannot be mixed with matchers", fix)
        elif (matcher := MATCHERS.get(key)) is None:
            meant = next((name for name, words in _MISTAKEN_FOR.items() if key in words), key)
            fix = missing_space(key) or suggestion(meant, MATCHERS)
            yield Mistake(at, f"unknown matcher '{key}'", f"{fix}\nfor data with $ keys, use $exactly")
        elif matcher.needs and not any(other in node for other in matcher.needs):
            yield Mistake(at, f"'{key}' goes with {' or '.join(matcher.needs)}", f"add {matcher.needs[0]}")
        elif matcher.operand.fixed or not sole_name(node[key].value):
            yield from _operand_mistakes(key, matcher.operand, node[key])


def _operand_mistakes(name: str, operand: Operand, node: Node) -> Iterator[Mistake]:
    if node.is_blank:
        yield Mistake(node.at, f"'{name}' has no value", f"give it {operand.words}")
    elif not operand.fits(node.value):
        quote = "if it is text, quote it" if operand.words == "text" else ""
        yield Mistake(node.at, f"'{name}' takes {operand.words}", quote)
    else:
        yield from mistakes_in(node) if operand.nested else operand.mistakes(node)
