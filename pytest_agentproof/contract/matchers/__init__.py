"""The matchers that an expected value can use. A new one is a file here that defines `MATCHERS`."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from pytest_agentproof.contract.matchers.matcher import Matcher, is_matcher
from pytest_agentproof.contract.source import Mistake, Node, suggestion
from pytest_agentproof.contract.variables import sole_name

__all__ = ["MATCHERS", "is_matcher", "mistakes_in", "operands"]

MATCHERS: dict[str, Matcher] = {
    matcher.name: matcher
    for module in pkgutil.iter_modules(__path__)
    for matcher in getattr(import_module(f"{__name__}.{module.name}"), "MATCHERS", ())
}


def operands(expected: Any, name: str) -> Iterator[Any]:
    """What each use of a matcher within an expected value is given."""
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
            yield Mistake(at, f"unknown matcher '{key}'", f"{_likely(key)}\nfor data with $ keys, use $exactly")
        elif matcher.needs and not any(other in node for other in matcher.needs):
            yield Mistake(at, f"'{key}' goes with {' or '.join(matcher.needs)}", f"add {matcher.needs[0]}")
        elif matcher.operand.fixed or not sole_name(node[key].value):
            yield from _operand_mistakes(matcher, node[key])


def _likely(key: str) -> str:
    if ":" in key:
        return f"put a space after the colon: {key.replace(':', ': ', 1)}"
    return suggestion(next((name for name, each in MATCHERS.items() if key in each.mistaken_for), key), MATCHERS)


def _operand_mistakes(matcher: Matcher, node: Node) -> Iterator[Mistake]:
    operand = matcher.operand
    if node.is_blank:
        yield Mistake(node.at, f"'{matcher.name}' has no value", f"give it {operand.words}")
    elif not operand.fits(node.value):
        quote = "if it is text, quote it" if operand.words == "text" else ""
        yield Mistake(node.at, f"'{matcher.name}' takes {operand.words}", quote)
    else:
        yield from mistakes_in(node) if operand.nested else operand.mistakes(node)
