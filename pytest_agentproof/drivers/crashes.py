"""Telling a crash from a refusal. Both exit with 1, but only a refusal is what a contract can expect."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.contract import pipes
from pytest_agentproof.drivers.failure import Crash
from pytest_agentproof.runtime.commands import CommandResult, Line

_FILE_VARIABLE = "AGENTPROOF_CRASHES"
_UNBOUND = re.compile(
    r"missing \d+ required .* arguments?|takes .*arguments?|unexpected keyword argument|multiple values for"
    r"|positional-only arguments"
)
_NEVER_MEANT = re.compile(
    r"(NameError|UnboundLocalError|AttributeError|ReferenceError)\b"
    rf"|TypeError: (.*\(\) .*({_UNBOUND.pattern})|Cannot read properties of|.* is not a function$)"
)
_SHELL = r"^\S+: (?:-c: )?(?:line )?\d+: "
_SHELL_STOPPED = re.compile(
    rf"{_SHELL}(?:Syntax error: |syntax error(?: near|:) unexpected|(?:\.: )?(?:cannot|Can't) open).*", re.MULTILINE
)
_NOT_STARTED = re.compile(
    "|".join(
        [
            r"python[\w.]*: (?:No module named |Error while finding module|can't find '__main__'|can't open file).*",
            r"^(?:npm (?:error|ERR!) Missing script|make: \*\*\* No rule to make target|Can't open perl script).*",
            r"^# \S+\n\S+\.go:\d+:\d+: .*|^stat \S+\.go: no such file.*",
        ]
    ),
    re.MULTILINE,
)
_CARRIED_ON = re.compile(
    rf"{_SHELL}.*: (?:(?:command )?not found|Permission denied)$|^(?:ModuleNotFound|Import)Error: .*", re.MULTILINE
)
_WITHOUT_PROBES = re.compile(r"python[\w.]* -\w*[IES]|\benv -i")
_NOT_COMPILED = re.compile(r"^(Syntax|Indentation|Tab)Error: .*", re.MULTILINE)
_FAULTS = {4: "Illegal instruction", 6: "Aborted", 8: "Floating point exception", 11: "Segmentation fault"}
_CLOSED_PIPE = re.compile(r"BrokenPipeError|EPIPE|Broken pipe")
_STOPS_READING = re.compile(r"\|\s*(head|sed|awk)\b")
_STOPS_AT_A_MATCH = re.compile(r"\|\s*grep\s+-\w*[qml]")


class Watcher:
    """Watches one command for crashes. Its Python and Node processes, and its pipes, report to `file`."""

    def __init__(self, line: Line, file: Path) -> None:
        file.write_bytes(b"")
        self._file = file
        self._shell = line.command if isinstance(line.command, str) and sys.platform != "win32" else ""
        self.line = replace(
            line,
            command=pipes.reporting(self._shell, _FILE_VARIABLE) or line.command,
            carried={**line.carried, _FILE_VARIABLE: str(file), "AGENTPROOF_INNER": ""},
        )

    def crash(self, done: CommandResult) -> Crash | None:
        lines = self._file.read_text(encoding="utf-8", errors="replace").splitlines()
        reports = [report for line in lines if len(report := line.split(" ", 2)) == 3]
        crashes = sorted(self._crashes(done, reports), key=lambda crash: crash.reached_code)
        return next(iter(crashes), None)

    def _crashes(self, done: CommandResult, reports: list[list[str]]) -> Iterator[Crash]:
        failed_writers = list(self._failed_writers(reports))
        failed = done.exit_code != 0 or bool(failed_writers)
        for kind, depth, text in (report for report in reports if report[0] != "exit"):
            # A program may run another, and expect that one to crash.
            if depth == "inner" and not failed:
                continue
            if kind == "load":
                yield Crash(text, reached_code=depth == "inner")
            elif kind == "import" or _NEVER_MEANT.match(text) or (failed_writers and not _CLOSED_PIPE.search(text)):
                yield Crash(text)
        yield from _printed(done, failed=failed)
        if failed and _WITHOUT_PROBES.search(self.line.shown) and (found := _NOT_COMPILED.search(done.stderr)):
            yield Crash(found[0], reached_code=False)
        for code in (done.exit_code or 0, *(code for _, code in failed_writers)):
            if fault := _FAULTS.get(-code) or _FAULTS.get(code - 128):
                yield Crash(fault)
        if failed_writers and not self._pipe_was_closed(done):
            command, code = failed_writers[0]
            yield Crash(f"`{command}` exited with {code}", only_an_exit_code=True)

    def _failed_writers(self, reports: list[list[str]]) -> Iterator[tuple[str, int]]:
        writers = pipes.writers(self._shell)
        for number, code in sorted((int(number), int(code)) for kind, number, code in reports if kind == "exit"):
            if writers[number].failed_with(code):
                yield writers[number].command, code

    def _pipe_was_closed(self, done: CommandResult) -> bool:
        """Whether a reader closed its pipe early, as `head` does. The writer's exit code then means nothing."""
        return bool(
            _CLOSED_PIPE.search(done.stderr)
            or (done.stdout and _STOPS_READING.search(self._shell))
            or (done.exit_code == 0 and _STOPS_AT_A_MATCH.search(self._shell))
        )


def of_exception(name: str, message: str, *, arguments_bind: bool) -> Crash | None:
    """The crash that a called function's exception shows, if any.

    A decorator may supply arguments, so arguments that do not bind count only if the message says so too.
    """
    text = f"{name}: {message}"
    if not arguments_bind and _UNBOUND.search(message):
        return Crash(text, reached_code=False)
    return Crash(text) if _NEVER_MEANT.match(text) or name in ("ImportError", "ModuleNotFoundError") else None


def _printed(done: CommandResult, *, failed: bool) -> Iterator[Crash]:
    """Crashes that show only in the output, since shells and launchers have no probe."""
    stderr = done.stderr[-4000:]
    if found := _SHELL_STOPPED.search(stderr):
        yield Crash(found[0], reached_code=False)
    output = f"{done.stdout[-4000:]}\n{stderr}" if failed else ""
    if found := _CARRIED_ON.search(output):
        yield Crash(found[0])
    elif found := _NOT_STARTED.search(output):
        yield Crash(found[0].rpartition("\n")[2], reached_code=False)
