"""Checks that cannot fail, and so prove nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_agentproof.contract import patterns
from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.contract.meaning import canonical
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.scalars import is_number
from pytest_agentproof.contract.slips import slips_in
from pytest_agentproof.contract.source import Mistake
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import sole_name

_RANGES = {**dict.fromkeys(("count", "length", "size"), (0, float("inf"))), "status": (100, 599)}
_ALWAYS_THERE = {
    **dict.fromkeys(("stdout", "stderr", "body", "url", "title", "filename"), ("string",)),
    **dict.fromkeys(("status", "exit_code", "count", "size"), ("number", "integer")),
    **dict.fromkeys(("console_errors", "page_errors", "requests", "messages"), ("array",)),
    **dict.fromkeys(("headers", "cookies"), ("object",)),
    **dict.fromkeys(("visible", "exists"), ("boolean",)),
}
_OPPOSITES = [{canonical(each(True)), canonical(each(False))} for each in (bool, lambda flag: {"$absent": flag})]


def warnings_about(contract: Contract) -> Iterator[Mistake]:
    yield from slips_in(contract)
    first_on_page = next((step for step in contract.steps if step.uses_page), None)
    if first_on_page is None and contract.given.values.get("routes"):
        fix = "routes apply only to a page's requests; for the app's own calls, use a stub"
        yield Mistake(contract.at, "warning: no step opens a page, so 'routes' does nothing", fix)
    for step in contract.steps:
        for check in step.stated:
            appears = step is first_on_page and check.aspect == "changed" and check.expected is True
            if reason := "before the first page opens there is nothing to see" if appears else _reason(check, step):
                yield Mistake(check.at, "warning: this check cannot fail", f"{reason}; state what it should be")


def _reason(check: Check, step: Step) -> str:
    if check.aspect == "inside" and check.expected == check.target:
        return "an element is always inside itself"
    if check.subject == "js" and str(check.target).strip() == canonical(check.expected):
        return "the expression is the expected value"
    saved_from = step.saves.get(sole_name(check.expected) or "")
    looks_at = check.target if check.subject == "path" else ".".join(["$", *check.keys])
    if saved_from == looks_at and check.subject in ("path", "json", "returns"):
        return "this step compares a value with the copy that it has just saved"
    return _matches_anything(check.expected, "" if check.keys else check.aspect or check.subject)


def _matches_anything(expected: Any, name: str) -> str:
    if expected == {}:
        return "{} matches every mapping ({$exactly: {}} is an empty one)"
    if not is_matcher(expected):
        return ""
    if "$ignore" in expected and expected["$ignore"] in ("$", ["$"]):
        return "all of the value is ignored"
    reasons = [_holds_always(key, operand, name) for key, operand in expected.items()]
    return reasons[0] if all(reasons) else ""


def _holds_always(matcher: str, operand: Any, name: str) -> str:
    match matcher:
        case "$contains" | "$starts_with" | "$ends_with" if operand == "":
            return "every text contains the empty string"
        case "$matches" if isinstance(operand, str) and _fits_every_text(operand):
            return "this regular expression matches every text"
        case "$gt" | "$gte" | "$lt" | "$lte" if name in _RANGES and is_number(operand):
            least, most = _RANGES[name]
            holds = {"$gt": least > operand, "$gte": least >= operand, "$lt": most < operand, "$lte": most <= operand}
            return f"every {name} is within this bound" if holds[matcher] else ""
        case "$type" if operand in _ALWAYS_THERE.get(name, ()):
            return f"'{name}' always has this type"
        case "$absent" if operand is False and name in _ALWAYS_THERE:
            return f"'{name}' is always there"
        case "$any_of" if isinstance(operand, list):
            return _covers_everything(operand, name)
    return _matches_anything(operand, "length") if matcher == "$length" else ""


def _fits_every_text(pattern: str) -> bool:
    """It can match nothing at all, and has no anchor or lookaround to stop it."""
    if re.search(r"\(\?<?[=!]|\\[bBZz]", pattern) or (pattern.startswith(("^", "\\A")) and "$" in pattern):
        return False
    with suppress(patterns.Undecidable):
        return all(patterns.search(pattern, text) for text in ("", "\0 a1"))
    return False


def _covers_everything(choices: list[Any], name: str) -> str:
    spelled = set(map(canonical, choices))
    if any(pair <= spelled for pair in _OPPOSITES) or any(canonical({"$not": each}) in spelled for each in choices):
        return "the choices cover everything"
    return next(filter(None, (_matches_anything(choice, name) for choice in choices)), "")
