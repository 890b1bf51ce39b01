"""Finding the failure in what a Go test printed, apart from its logs and other output."""

import re
from collections.abc import Callable

from pytest_agentproof.judge.attempts import Attempt, Status

_FRAMING = re.compile(r"(?m)^ *(=== [A-Z]+ |--- [A-Z]+: |(FAIL|PASS)$|(FAIL|ok) *\t|exit status |coverage: ).*\n?")
_ENTRY = re.compile(r"(?m)( {4,})(\S+\.go):(\d+): ?(.*(?:\n\1 {4}.*)*)")
_CRASH = re.compile(r"(?ms)^(?:panic|fatal error): .*")
_FRAME = re.compile(r"(?m)^\t(.*_test\.go):(\d+)")
_LOGS = re.compile(r"\.Logf?\(")
_FAILS = re.compile(r"\.(Error|Fatal|Fail|Skip)")
_UNSTEADY = re.compile(r"(?m)(?<=\.go):\d+(:\d+)?| \[recovered.*\]$|^\s*(Error Trace:.*|\S+\.go:\d+)$")


def crash_in(printed: str) -> str:
    """Return the panic or fatal error in the output, with its stacks."""
    return found[0] if (found := _CRASH.search(_FRAMING.sub("", printed))) else ""


def failure_in(printed: str, line_at: Callable[[str, int], str]) -> Attempt:
    """Read a test's failure. Go prints `t.Log` and `t.Error` alike, so each entry's source line tells them apart."""
    crash, text = crash_in(printed), _CRASH.sub("", _FRAMING.sub("", printed))
    entries = [(found, line_at(found[2], int(found[3]))) for found in _ENTRY.finditer(text)]
    errors = [(found, line) for found, line in entries if not _LOGS.search(line) or _FAILS.search(line)]
    for found, _ in errors:
        text = text.replace(found[0], "", 1)
    frames = [line_at(file, int(number)) for file, number in _FRAME.findall(crash.partition("\n\ngoroutine ")[2])]
    lines = [*(line for _, line in errors), *frames[:1]]
    said = [*(found[4] for found, _ in errors), crash.partition("\n")[0]]
    shown = [*(f"{found[0].strip()}\n    > {line}".removesuffix("\n    > ") for found, line in errors), crash]
    where, traceback = next(filter(None, lines), ""), "\n".join(shown).strip()
    return Attempt(Status.FAILED, steady("\n".join(said)), where=where, traceback=traceback, output=text.strip())


def steady(text: str) -> str:
    """Remove the addresses and line numbers that differ between runs and sides."""
    lines = (line.strip() for line in _UNSTEADY.sub("", text).splitlines())
    return re.sub(r"\b0x[0-9a-f]{6,}", "0x…", "\n".join(filter(None, lines)))
