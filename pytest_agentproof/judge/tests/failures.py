"""Failures that the base has too: whether two are the same, what would cure one, and the approval that accepts it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Status
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord

# What differs between two runs of one failure: ids, times, temporary names, ports, and positions in the source.
_VOLATILE = re.compile(
    r"0x[0-9a-f]{6,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+|pytest-\d+"
    r"|(?<=[/\\])ap-[0-9a-f]*([/\\]+\d+)?|\btmp\w{8}\b|(localhost|127\.0\.0\.1):\d+"
    r"|(?<=\.[a-z])[a-z]*:\d+(:\d+)?|\bline \d+"
)
_CURES = {
    r"No module named '?(\w+)": "Install `{0}` for {python}, or name the project's interpreter with {option}.",
    r"Cannot find (?:module|package) '([^./'][^']*)'": "Install the project's packages, which should bring `{0}`.",
    r"([\w.-]+): (?:command )?not found|Command not found: (\S+)": "Install `{0}`, and put it on PATH.",
    r"fixture '(\w+)' not found": "Install the pytest plugin that has the fixture `{0}` for {python}.",
    r"unrecognized arguments: (\S+)": "Install the pytest plugin that has the option `{0}` for {python}.",
    r"KeyError: '([A-Z][A-Z0-9_]+)'": "Set the variable {0}.",
    r"(?i)(connection refused|ECONNREFUSED)": "Start the server that it connects to.",
    r"(?i)(name resolution|\bENOTFOUND|getaddrinfo|network is unreachable)": (
        "It needs the network. To leave it out, pass the runner's own filter: agentproof check -- ARGS."
    ),
}


def failure_signature(failure: Attempt, *, varies: bool = False) -> list[str]:
    """Lines that identify a way of failing. If the message `varies` between runs, only the error's name counts."""
    if failure.test.is_command:
        cut = re.search(r"(?m)^… (\d+) earlier lines$", failure.message)
        lines = filter(None, map(_complaint, failure.message.splitlines()))
        return [failure.status, *sorted(lines), *["an earlier line"] * int(cut[1] if cut else 0)]
    text = _VOLATILE.sub("…", failure.message)
    return [failure.status, failure.where, re.split(r"[:\s]", text)[0] if varies else text]


def _complaint(line: str) -> str:
    """A line of a command's output, without the counts and positions that change with any work on the source."""
    return " ".join(re.sub(r"[\d.]*\d ?(m?s\b)?", "", _VOLATILE.sub("…", line)).split())


def steady_part(command: Attempt, again: Attempt) -> Attempt:
    """A command's failure, with only the lines that it printed both times."""
    repeated = set(map(_complaint, again.message.splitlines()))
    lines = (line for line in command.message.splitlines() if _complaint(line) in repeated)
    return replace(command, message="\n".join(lines))


def is_same(after: Attempt, base: Attempt, *, varies: bool = False) -> bool:
    """Whether the base fails as the patch does. A command may complain of less than it did, and of nothing new."""
    if base.status not in TROUBLE or after.forged != base.forged:
        return False
    now, was = failure_signature(after, varies=varies), failure_signature(base, varies=varies)
    return not Counter(now) - Counter(was) if after.test.is_command else now == was


def is_listed(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern lists this test, or its file, folder or family. Brackets in a pattern are literal."""
    literal = (pattern.rstrip("/").replace("[", "[[]") for pattern in patterns)
    return any(fnmatchcase(name, each + rest) for each in literal for rest in ("", "::*", "/*", "[[]*", " > *"))


def cure_for(message: str, python: str, option: str) -> str:
    for pattern, cure in _CURES.items():
        if found := re.search(pattern, message):
            return cure.format(*filter(None, found.groups()), python=python, option=option)
    return ""


def to_approve(record: OrdinaryTestRecord, failure: Attempt, *, varies: bool, cure: str, also: object = ()) -> Edit:
    """The edit that accepts a known failure.

    Its digest covers only the test, how it fails, and `also`, so it outlives other work on the source.
    """
    kinds = {Status.FAILED: "failing", Status.ERROR: "cannot_run"}
    signature = failure_signature(failure, varies=varies)
    return Edit(
        digest=digest("known failure", record.id, signature, also),
        subject=record.id,
        category="known_failure",
        kind=kinds.get(failure.status, "not_run"),
        field="failure",
        new=failure.message,
        cure=cure,
        cause=failure.message.partition("\n")[0][:200] if not failure.test.is_command else record.id,
        at=record.at,
    )
