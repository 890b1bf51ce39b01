"""What is valid, and most likely not what its author meant."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_agentproof.contract import meaning, pipes
from pytest_agentproof.contract.checks import STRUCTURED
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.scalars import CurlyQuoted, SpelledFloat, SpelledInt
from pytest_agentproof.contract.source import Mistake, Span
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import sole_name

_CURLY_ARGUMENT = re.compile(r"(?<![^\s=])[“‘„].*?[”’“](?!\S)")
_STRAIGHT_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|<<(?s:.*)""")


def slips_in(contract: Contract) -> Iterator[Mistake]:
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
        yield Mistake(_narrowed(at, text), "warning: YAML does not treat curly quotes as quotes", fix)


def _lost_digits(value: Any, contract: Contract, at: Span) -> Iterator[Mistake]:
    named = [case.get(sole_name(each) or "") for each in _scalars(value) for case in contract.variables.values()]
    for number in _scalars([value, named]):
        if isinstance(number, SpelledInt | SpelledFloat) and re.match(r"-?0\d|\+\d{7}", number.spelling):
            problem = f"warning: YAML reads {number.spelling} as the number {number}"
            yield Mistake(_narrowed(at, number.spelling), problem, f'write "{number.spelling}" for text, or {number}')


def _shell_slips(step: Step) -> Iterator[Mistake]:
    if not isinstance(line := step.arguments.get("run"), str):
        return
    if found := _CURLY_ARGUMENT.search(_STRAIGHT_QUOTED.sub("", line)):
        problem = "warning: a shell does not treat curly quotes as quotes"
        yield Mistake(_narrowed(step.at, found[0]), problem, f'write "{found[0][1:-1]}"')
    for writer in (writer for writer in pipes.writers(line) if not writer.is_text_tool):
        fix = "drop the pipe and use a matcher, such as stdout: {$contains: …}, or write to a file first"
        problem = f"warning: the pipe hides the exit code of `{writer.command}`"
        yield Mistake(_narrowed(step.at, writer.command), problem, fix)


def _narrowed(at: Span, text: str) -> Span:
    index = at.text.find(text, at.column - 1)
    return at._replace(column=index + 1, width=len(text)) if index >= 0 else at
