"""Reading what `go test -json` prints. See `go doc test2json`."""

import contextlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.runners.go.failures import crash_in
from pytest_agentproof.runners.outcomes import last_lines

_STATUS = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(build|setup) failed\]")
_SUMMARY = re.compile(r"(ok|FAIL|\?)\s*\t|\t\S+\t+coverage:")


@dataclass(eq=False)
class Execution:
    """One start of a test or subtest."""

    name: str
    parent: "Execution | None" = None
    """For a subtest at any depth, the test function's own execution."""
    number: int = 0
    """How many with this name started earlier."""
    status: Status = Status.NOT_RUN
    is_paused: bool = False
    lines: deque[str] = field(default_factory=last_lines)

    @property
    def function(self) -> "Execution":
        return self.parent or self

    @property
    def is_red(self) -> bool:
        return self.status in (Status.FAILED, Status.NOT_RUN)

    @property
    def printed(self) -> str:
        return "".join(self.lines)


class PackageResult:
    """The result of one package's test program."""

    def __init__(self) -> None:
        self.status = Status.NOT_RUN
        self.executions: list[Execution] = []
        self.outside = Execution("")
        """What it printed outside any test."""
        self.is_unbuilt = False
        self._by_name: defaultdict[str, list[Execution]] = defaultdict(list)
        self._unfinished: list[Execution] = []

    @property
    def running(self) -> list[Execution]:
        """The test functions that are at work, oldest first."""
        return [each for each in self._unfinished if not each.is_paused]

    @property
    def came_to_its_end(self) -> bool:
        """Whether the program printed its final PASS or FAIL, and did not exit or crash before that."""
        return bool(re.search(r"(?m)(PASS|FAIL)$", self.outside.printed))

    @cached_property
    def crash(self) -> str:
        """Ask for this and for `culprits` only after the last event."""
        return crash_in("".join(each.printed for each in (*self.executions, self.outside)))

    @cached_property
    def culprits(self) -> list[Execution]:
        """The test functions that ended the program early. One test's panic also ends those that run beside it."""
        if self.came_to_its_end and not self.running:
            return []
        if crashed := [each for each in self.executions if each.status is Status.FAILED and crash_in(each.printed)]:
            return [crashed[-1].function]
        first_stack = "".join(self.crash.split("\n\n")[:2])
        return [each for each in self.running if re.search(rf"\.{re.escape(each.name)}\b", first_stack)] or self.running

    def last_red_below(self, execution: Execution) -> Execution | None:
        below = (each for each in reversed(self.executions) if each.function is execution.function and each.is_red)
        return next((each for each in below if each.name.startswith(f"{execution.name}/")), None)

    def note(self, action: str, name: str, output: str) -> None:
        if not name:
            self.outside.lines.append(output)
            self.status = _STATUS.get(action, self.status)
            self.is_unbuilt |= bool(_UNBUILT.match(output))
        elif action == "run":
            self._start(name)
        elif not self._by_name[name]:
            self._start(name)  # a benchmark's start has no event of its own in older versions
            self.note(action, name, output)
        else:
            self._continue(action, self._by_name[name], output)

    def _start(self, name: str) -> None:
        function, is_subtest, _ = name.partition("/")
        parents = self._by_name[function] if is_subtest else []
        execution = Execution(name, parents[-1] if parents else None, len(self._by_name[name]))
        self._by_name[name].append(execution)
        self.executions.append(execution)
        self._unfinished += [] if is_subtest or name.startswith("Benchmark") else [execution]

    def _continue(self, action: str, namesakes: list[Execution], output: str) -> None:
        """Apply an event to the right test. `package cart` and `package cart_test` may each have one of that name."""
        unfinished = [each for each in namesakes if each.status is Status.NOT_RUN] or namesakes[-1:]
        execution = next((each for each in unfinished if each.is_paused == (action == "cont")), unfinished[0])
        execution.lines.append(output)
        if action in ("pause", "cont"):
            execution.is_paused = action == "pause"
        # Before Go 1.20, there is no event for a test whose own output lacked its last newline.
        if found := re.search(r"\S\s*--- (PASS|FAIL|SKIP): (\S+) \(", output):
            action = found[1].lower() if found[2] == execution.name else action
        if action in _STATUS:
            execution.status = _STATUS[action]
            self._unfinished = [each for each in self._unfinished if each is not execution]


class GoEvents:
    """The events of one `go test`."""

    def __init__(self) -> None:
        self.results: defaultdict[str, PackageResult] = defaultdict(PackageResult)
        self.complaints: defaultdict[str, str] = defaultdict(str)
        """What the compiler and vet said, by package. What the go command itself said is under the empty name."""
        self.can_skip = False
        """Whether this Go has `-skip`. It came in Go 1.20, along with the `start` event."""
        self._heading = ""
        self._lines: list[str] = []
        self._texts: list[str] = []

    def read(self, line: str) -> bool:
        """Whether the line is a sign of progress."""
        if event := _event_in(line):
            self._lines.append(f"{line}\n")
            return self._note(event)
        if found := _UNBUILT.match(line):  # plain text before Go 1.24
            self.results[found[1]].note("fail", "", line)
        elif line != "FAIL":
            self._complain(line)
        return True

    def _note(self, event: dict[str, Any]) -> bool:
        action, output = str(event["Action"]), event.get("Output", "")
        self.can_skip |= action == "start"
        if action == "build-output":
            for line in output.splitlines():
                self._complain(line)
        elif "Package" in event:
            self._texts.append(output)
            self.results[event["Package"]].note(action, event.get("Test", ""), output)
        return action != "output"

    def _complain(self, line: str) -> None:
        if heading := re.match(r"# \[?([^\s\]]+)(?: \[(\S+)\.test\])?", line):
            self._heading = heading[2] if heading[1] == f"{heading[2]}_test" else heading[1].removesuffix(".test")
        elif line.strip():
            self.complaints["" if line.startswith("go: ") else self._heading] += f"{line}\n"

    def complaints_about(self, packages: Collection[str]) -> str:
        """Return the complaints about these packages, or all complaints if none names one of them."""
        names = [name for name in self.complaints if name in packages] or self.complaints
        return "".join(self.complaints[name] for name in sorted(names))

    def as_printed(self, *, as_json: bool, verbose: bool) -> str:
        """Return the output for the script that called `go test`, in the form that it asked for."""
        return "".join(self._lines if as_json else self._texts if verbose else filter(_SUMMARY.match, self._texts))


def _event_in(line: str) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError):
        return json.loads(line) if line.startswith(('{"Time"', '{"Action"', '{"ImportPath"')) else None
    return None
