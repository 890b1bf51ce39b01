"""A crash passes no step, unless the contract checks that error's own text."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.drivers.failure import ActionFailed, Crash
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord

_ABOUT_TEXT = ("stdout", "stderr", "message", "raises", "error")
# A refusal has these as often as a crash does.
_COMMON = {"a", "an", "the", "is", "in", "or", "to", "no", "not", "such", "file", "directory", "found", "cannot"}
_COMMON |= {"error", "typeerror", "invalid", "missing", "required", "unexpected", "expected", "line", "py", "js"}


def crash_checks(crash: Crash | None, step_id: str, checks: tuple[CheckRecord, ...]) -> tuple[CheckRecord, ...]:
    """Return a failed check if the step would pass only by the crash. Raises ActionFailed if the action never ran."""
    if crash is None:
        return ()
    expected = [check.expected for check in checks if check.subject in _ABOUT_TEXT and not check.implicit]
    if crash.only_an_exit_code:
        # Output that the step demands shows that the command did its work. A count of 0 does not.
        is_meant = any(re.search(r"[^\W0]", text) for text in _texts(expected, leaving_out="$not"))
        advice = "A pipe hides that. Drop the pipe, or write `{ COMMAND || true; } | …` if it may fail."
    else:
        is_meant = any(_quotes(text, crash.text) for text in _texts(expected))
        advice = "If the contract is about this error, check its text."
    if is_meant:
        return ()
    if not crash.reached_code:
        raise ActionFailed(f"It never reached the project's code: {crash.text}\n{advice}")
    if any(check.outcome is not CheckOutcome.PASSED for check in checks):
        return ()
    failed = CheckRecord(
        id=f"{step_id}.crash",
        subject="crash",
        outcome=CheckOutcome.FAILED,
        actual=crash.text,
        detail=f"{crash.text}. {advice}",
        implicit=True,
    )
    return (failed,)


def _texts(expected: Any, leaving_out: str = "") -> Iterator[str]:
    if isinstance(expected, dict):
        expected = [part for key, part in expected.items() if key not in (leaving_out, "$type", "$length")]
    if isinstance(expected, list):
        for part in expected:
            yield from _texts(part, leaving_out)
    elif expected is not None and not isinstance(expected, bool):
        yield as_text(expected)


def _quotes(text: str, error: str) -> bool:
    """Whether an expected text, which may be a regular expression, is about this very error."""
    choices = (_words(choice) for choice in re.sub(r"\\.", " ", text).split("|"))
    return error in text or any(words <= _words(error) and words - _COMMON for words in choices)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", text.lower()))
