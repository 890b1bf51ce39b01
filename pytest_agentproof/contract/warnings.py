"""Warnings: checks that cannot fail, and valid YAML that its author most likely did not mean."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pytest_agentproof.contract import meaning, patterns, pipes
from pytest_agentproof.contract.checks import STRUCTURED, Check
from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.contract.meaning import canonical
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.scalars import CurlyQuoted, SpelledFloat, SpelledInt, is_number
from pytest_agentproof.contract.source import Mistake, Span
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
_CURLY_ARGUMENT = re.compile(r"(?<![^\s=])[“‘„].*?[”’“](?!\S)")
_STRAIGHT_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|<<(?s:.*)""")


def warnings_about(contract: Contract) -> Iterator[Mistake]:
    yield from _slips_in(contract)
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
    """Whether a pattern matches the empty text, and has no anchor or lookaround that could make it fail."""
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


def _slips_in(contract: Contract) -> Iterator[Mistake]:
    yield from _curly_quotes([contract.variables, contract.given.values], contract.at)
    for step in contract.steps:
        yield from _curly_quotes(step.arguments, step.at)
        # Where a key holds text, validation has kept the spelling.
        yield from _lost_digits(meaning.understood(step.action, step.arguments), contract, step.at)
        yield from _shell_slips(step)
        for check in step.stated:
            yield from _curly_quotes([check.target, check.keys, check.expected], check.at)
            if check.subject in (*STRUCTURED, "path", "js") or check.aspect == "json":
                yield from _lost_digits(check.expected, contract, check.at)


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for part in value:
            yield from _scalars(part)
    else:
        yield value


def _curly_quotes(value: Any, at: Span) -> Iterator[Mistake]:
    for text in (each.spelling for each in _scalars(value) if isinstance(each, CurlyQuoted)):
        fix = f'write "{text[1:-1]}", or "{text}" if they belong to the text'
        yield Mistake(at.narrowed_to(text), "warning: YAML does not treat curly quotes as quotes", fix)


def _lost_digits(value: Any, contract: Contract, at: Span) -> Iterator[Mistake]:
    named = [case.get(sole_name(each) or "") for each in _scalars(value) for case in contract.variables.values()]
    for number in _scalars([value, named]):
        if isinstance(number, SpelledInt | SpelledFloat) and re.match(r"-?0\d|\+\d{7}", number.spelling):
            problem = f"warning: YAML reads {number.spelling} as the number {number}"
            yield Mistake(at.narrowed_to(number.spelling), problem, f'write "{number.spelling}" for text, or {number}')


def _shell_slips(step: Step) -> Iterator[Mistake]:
    if not isinstance(line := step.arguments.get("run"), str):
        return
    if found := _CURLY_ARGUMENT.search(_STRAIGHT_QUOTED.sub("", line)):
        problem = "warning: a shell does not treat curly quotes as quotes"
        yield Mistake(step.at.narrowed_to(found[0]), problem, f'write "{found[0][1:-1]}"')
    for writer in (writer for writer in pipes.writers(line) if not writer.is_text_tool):
        fix = "drop the pipe and use a matcher, such as stdout: {$contains: …}, or write to a file first"
        problem = f"warning: the pipe hides the exit code of `{writer.command}`"
        yield Mistake(step.at.narrowed_to(writer.command), problem, fix)
