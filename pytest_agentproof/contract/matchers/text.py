"""Matchers of text."""

from collections.abc import Callable
from typing import Any

from pytest_agentproof.contract import patterns
from pytest_agentproof.contract.matchers.matcher import ANY, Matcher, Operand, Seen
from pytest_agentproof.contract.scalars import as_text

_TEXT = Operand("text", lambda value: isinstance(value, str | int | float))


def _contains(seen: Seen, wanted: Any) -> bool:
    if isinstance(seen.value, list):
        return any(item.matches(wanted) for item in seen.items())
    return isinstance(seen.value, str) and _TEXT.fits(wanted) and as_text(wanted) in seen.value


def _of_text(holds: Callable[[str, str], object]) -> Callable[[Seen, Any], bool]:
    return lambda seen, operand: isinstance(seen.value, str) and bool(holds(seen.value, as_text(operand)))


MATCHERS = (
    Matcher(
        "$contains",
        ANY,
        "Text that has this text, or a list that has a matching item.",
        _contains,
        unfit_for=(dict,),
        mistaken_for=("$includes", "$has"),
    ),
    Matcher("$starts_with", _TEXT, "Text that starts with this.", _of_text(str.startswith), unfit_for=(dict, list)),
    Matcher("$ends_with", _TEXT, "Text that ends with this.", _of_text(str.endswith), unfit_for=(dict, list)),
    Matcher(
        "$matches",
        _TEXT._replace(mistakes=patterns.mistakes_in),
        "Text in which this regular expression finds a match.",
        _of_text(lambda text, pattern: patterns.search(pattern, text)),
        unfit_for=(dict, list),
        mistaken_for=("$regex", "$pattern"),
    ),
)
