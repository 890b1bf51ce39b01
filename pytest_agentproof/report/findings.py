"""What a contract's records come to, in the words that every rendering uses."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.excerpt import json_type, shown, typed
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, Outcome, PageView, SideRecord, Status, StepRecord
from pytest_agentproof.record.verdicts import ContractRecord, Edit, Verdict
from pytest_agentproof.report.plain import first_line, lines_of, one_line

_SHORT = 40
_CAUSES = ("status", "exit_code", "raises", "page_errors")
"""When one of these fails, a step's other checks mostly fail because of it."""
_PHRASES = {
    "$lt": "less than",
    "$lte": "at most",
    "$gt": "more than",
    "$gte": "at least",
    "$not": "anything but",
    "$length": "a length of",
    "$contains": "to contain",
    "$matches": "to match",
}
_SERVED = re.compile(r'HTTP/[\d.]+"? [23]\d\d\b')


@dataclass(frozen=True)
class Fault:
    """The step at which a side stopped."""

    step: StepRecord
    checks: tuple[CheckRecord, ...]
    """The checks that failed, causes first. If there are none, the action itself failed."""


def fault_of(side: SideRecord | None) -> Fault | None:
    for step in side.steps if side else ():
        failed = tuple(check for check in step.checks if check.outcome is CheckOutcome.FAILED)
        if step.status is Status.FAILED or failed:
            return Fault(step, tuple(sorted(failed, key=lambda check: check.subject not in _CAUSES)))
    return None


def telling_steps(contract: ContractRecord) -> set[str]:
    """The ids of the steps at which either side stopped, or else of the last."""
    stops = {fault.step.id for side in (contract.before, contract.after) if (fault := fault_of(side))}
    return stops or {step.id for step in (contract.after.steps[-1:] if contract.after else ())}


def anchor_of(contract: ContractRecord) -> str:
    """The id of the step at which the patch stopped, or else the contract's."""
    fault = None if contract.held_out else fault_of(contract.after)
    return fault.step.id if fault else contract.id


def title_of(step: StepRecord) -> str:
    return one_line(step.title or step.action)


def seen(check: CheckRecord, limit: int = 120) -> str:
    """What was observed."""
    if check.detail:
        return one_line(check.detail, limit)
    return "missing" if check.missing else shown(check.actual, limit)


def mismatch(check: CheckRecord, limit: int = 120) -> str:
    """Why a check failed, on one line."""
    if check.detail:
        return one_line(check.detail, 2 * limit)
    expected, actual = contrast(check.expected, check.actual, limit, types=types_differ(check))
    expected = in_words(check.expected, limit) or expected
    if check.missing:
        return f"missing, expected {expected}"
    if len(actual) > max(_SHORT, len(expected)):  # a page's whole text would push the expectation out of sight
        return f"expected {expected}, got {actual}"
    return f"got {actual}, expected {expected}"


def in_words(expected: object, limit: int = 120) -> str:
    """Put a simple matcher in words, such as `less than 400`. Return nothing for any other value."""
    if (
        not isinstance(expected, dict)
        or not expected.keys() <= _PHRASES.keys()
        or any(map(is_matcher, expected.values()))
    ):
        return ""
    return " and ".join(f"{_PHRASES[name]} {shown(value, limit)}" for name, value in expected.items())


def types_differ(check: CheckRecord) -> bool:
    return not check.missing and not is_matcher(check.expected) and json_type(check.expected) != json_type(check.actual)


def contrast(one: object, other: object, limit: int = 120, *, types: bool = False) -> tuple[str, str]:
    """Two values, each on a line. Long ones that begin alike start shortly before they part."""
    whole = [shown(value, 1_000_000) for value in (one, other)]
    alike = next((n for n, (a, b) in enumerate(zip(*whole, strict=False)) if a != b), min(map(len, whole)))
    if whole[0] == whole[1] or max(map(len, whole)) <= limit or alike < limit // 2:
        return (typed(one, limit), typed(other, limit)) if types else (shown(one, limit), shown(other, limit))
    start = alike - limit // 4
    if word := re.search(r"\w+$", whole[0][max(0, start - limit // 4) : start]):
        start -= len(word[0])
    rests = (f"…{text[start:]}" for text in whole)
    first, second = (rest if len(rest) <= limit else f"{rest[: limit - 1]}…" for rest in rests)
    return (f"{first} ({json_type(one)})", f"{second} ({json_type(other)})") if types else (first, second)


def trouble(side: SideRecord | None, limit: int = 120) -> str:
    """Why a side did not simply pass, on one line. Empty if it did."""
    if side is None:
        return "did not run"
    if side.outcome is Outcome.ERROR:
        return _in_short(side.error, 2 * limit) or "error"
    runs = f"runs disagree ({', '.join(side.runs)})" if side.unstable else ""
    fault = fault_of(side)
    if fault is None:
        return runs or ("" if side.outcome is Outcome.PASSED else side.outcome)
    if fault.checks:
        reason = f"{one_line(fault.checks[0].subject, limit)}: {mismatch(fault.checks[0], limit)}"
    else:
        reason = f"{title_of(fault.step)}: {first_line(fault.step.error, 2 * limit) or 'did not complete'}"
    return f"{runs}; {reason}" if runs else reason


def _in_short(message: str, limit: int) -> str:
    """Shorten a message to one line. One that quotes a log keeps the log's last line, which has the reason."""
    first, *log = lines_of(message) or [""]
    return (
        f"{one_line(first, limit)} … {one_line(log[-1], limit)}"
        if log and first.endswith(":")
        else one_line(first, limit)
    )


def gist(contract: ContractRecord, limit: int = 60) -> str:
    """The one thing to know about a contract besides its verdict."""
    if contract.held_out:
        return f"held out: {outcome_of(contract.before)} → {outcome_of(contract.after)}"
    if contract.verdict is Verdict.FIXED:
        return _repair(contract, limit)
    if contract.verdict is Verdict.ADDED:
        return f"impossible before: {trouble(contract.before, limit)}"
    if contract.after is not None and (reason := trouble(contract.after, limit)):
        return reason
    if contract.notes:
        return first_line(contract.notes[0].message, 3 * limit)
    if contract.after is None:
        return "did not run"
    if contract.verdict is Verdict.VACUOUS:
        return f"{outcome_of(contract.before)} before the patch, so it did not show the fault"
    if contract.verdict is Verdict.REDEFINED:
        return "its earlier version fails on the patch"
    return f"before: {reason}" if contract.before and (reason := trouble(contract.before, limit)) else ""


def _repair(contract: ContractRecord, limit: int) -> str:
    fault = fault_of(contract.before)
    if fault is None or not fault.checks:
        return trouble(contract.before, limit)
    was = fault.checks[0]
    steps = contract.after.steps if contract.after else ()
    now = next((check for step in steps for check in step.checks if check.id == was.id), None)
    if sought := _sought(was):
        old, new = sought
    elif now is None or (was.detail and not now.detail):
        old, new = seen(was, limit), "holds"
    elif was.detail or was.missing or now.missing:
        old, new = seen(was, limit), seen(now, limit)
    else:
        old, new = contrast(was.actual, now.actual, limit)
    # A base that could not even start must not read like one that showed the fault.
    said = lines_of(fault.step.output.stderr) if fault.step.output and was.subject in _CAUSES else []
    why = f" ({one_line(said[-1], 2 * limit)})" if said else ""
    return f"{one_line(was.subject, limit)}: {old}{why} → {new}"


def _sought(check: CheckRecord) -> tuple[str, str] | None:
    """Describe a failed search in a long text. Showing where the texts differ could point at a mere time or id."""
    if not isinstance(check.actual, str) or len(check.actual) <= _SHORT:
        return None
    match check.expected:
        case {"$contains": text} | {"$matches": text} if len(check.expected) == 1:
            return f"{shown(text, 80)} absent", "present"
        case {"$not": {"$contains": text} | {"$matches": text} as inner} if len(check.expected) == len(inner) == 1:
            return f"{shown(text, 80)} present", "absent"
    return None


def outcome_of(side: SideRecord | None) -> str:
    if side is None:
        return "not run"
    return "runs disagree" if side.unstable else str(side.outcome)


def clues(side: SideRecord | None) -> list[tuple[str, str]]:
    """What the page, the command, the server and the app said where a side stopped: each with its label."""
    fault = fault_of(side)
    if side is None or fault is None:
        return []
    step = fault.step
    pages = [each.page for each in side.steps if each.page]
    said = [
        ("page error", "\n".join(dict.fromkeys(error for page in pages for error in page.page_errors))),
        ("console", "\n".join(dict.fromkeys(error for page in pages for error in page.console_errors))),
        ("blocked by network: local", _blocked_hosts(pages)),
        ("stderr", step.output.stderr if step.output else ""),
        ("reply", one_line(step.http.body, 300) if step.http and (step.http.status or 0) >= 400 else ""),
        ("app log", _without_routine(side.log)),
    ]
    return [(label, text) for label, text in said if text.strip()]


def _blocked_hosts(pages: list[PageView]) -> str:
    hosts = dict.fromkeys(urlsplit(each.name).netloc for page in pages for each in page.routed if not each.route)
    return f"{', '.join(hosts)}. If the page needs one, list it under `external`." if hosts else ""


def _without_routine(log: str) -> str:
    """Drop a server's lines about requests that went well, which would push the traceback out of the tail."""
    return "\n".join(line for line in lines_of(log) if not _SERVED.search(line))


def edited_values(edit: Edit, limit: int = 120) -> tuple[str, str]:
    """An edit's old and new value, each on a line."""
    old, new = contrast(edit.old, edit.new, limit)
    return "nothing" if is_absent(edit, edit.old) else old, "nothing" if is_absent(edit, edit.new) else new


def is_absent(edit: Edit, value: object) -> bool:
    """Whether None stands for no value. Only in a `changed` edit does it mean null."""
    return value is None and edit.kind != "changed"
