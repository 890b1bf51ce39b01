"""Watching a test tool that takes no reporter, through a wrapper on PATH.

The suite's command runs as it is. When it calls the tool to run tests, the wrapper (probes/wrapper.py) waits for
orders from here. So restarts happen inside the command, while the servers and files that it set up are still there.
"""

import json
import os
import posixpath
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pytest_agentproof.files import write_atomically
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.outcomes import end_of, keeping_failures
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.commands import Line, tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import PROBES


class ToolCall:
    """One call of the tool by the suite's command. It waits until `finish` is called."""

    def __init__(self, event: Mapping[str, Any], wrapper: "Wrapper") -> None:
        self.arguments: list[str] = event["arguments"]
        self.cwd = Path(event["cwd"]).resolve()
        self.env: dict[str, str] = event["env"]
        self.launch = wrapper.launch
        self.exit_code: int | None = None
        """The exit code of the last `run`. None if the whole command was stopped meanwhile."""
        self._id, self._wrapper, self._orders = event["call"], wrapper, 0

    def run(self, arguments: Sequence[str], env: Mapping[str, str | None] | None = None) -> Iterator[str]:
        """Run the real tool, and yield the lines that it prints on either stream. None removes a variable."""
        self.exit_code, rest = None, b""
        self._order(run=list(arguments), env=env or {})
        for event in self._wrapper.events_of(self._id):
            if "exited" in event:
                self.exit_code = event["exited"]
                break
            *lines, rest = (rest + event["printed"].encode("latin-1")).split(b"\n")
            yield from (line.decode(errors="replace").removesuffix("\r") for line in lines)
        yield from [rest.decode(errors="replace")] if rest else ()

    def finish(self, exit_code: int, stdout: str = "", stderr: str = "") -> None:
        """End the call. `stdout` is the tool's account of its tests; `stderr` is what no test explains."""
        self._wrapper.chatter |= set(self.launch.readable(stdout).splitlines()) - set(stderr.splitlines())
        self._order(exit=exit_code, stdout=stdout, stderr=stderr and f"{stderr}\n")

    def pass_on(self) -> None:
        """Run the tool as it was called, for a call that turns out to run no tests."""
        printed = "".join(f"{line}\n" for line in self.run(self.arguments))
        self._order(exit=self.exit_code or 0, stdout=printed, stderr="")

    def _order(self, **order: object) -> None:
        write_atomically(self.launch.folder / f"{self._id}-{self._orders}.json", json.dumps(order))
        self._orders += 1


class Wrapper:
    """One run of a command, with a program on its PATH replaced."""

    def __init__(self, program: str, watched: str, copy: Copy, checks: Selection) -> None:
        self.launch = Launch(copy, checks)
        self.chatter: set[str] = set()
        """The lines of the command's output that are about single tests."""
        self.inherited = copy.environment({}, self.launch.folder)
        self.is_installed = bool(shutil.which(program, path=self.inherited["PATH"]))
        self._events: Iterator[dict[str, Any]] = iter(())
        self._waiting: deque[dict[str, Any]] = deque()
        self._programs = self.launch.folder / "bin"
        if self.is_installed:
            self._install(program, watched)

    def _install(self, program: str, watched: str) -> None:
        folder = self.launch.folder
        (folder / "wrapper.json").write_text(json.dumps({"program": program, "watched": watched}))
        words = [sys.executable, "-I", "-S", str(PROBES / "wrapper.py"), str(folder)]
        self._programs.mkdir()
        script = self._programs / program
        script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
        script.chmod(0o755)
        if sys.platform == "win32":
            script.with_suffix(".cmd").write_text("@" + " ".join(f'"{word}"' for word in words) + " %*\n")

    def calls(self, line: Line, cwd: Path, env: Mapping[str, str]) -> Iterator[ToolCall]:
        """Run the command, and yield each call of the tool. Calls that come at the same time take turns."""
        path = os.pathsep.join([str(self._programs), env.get("PATH", self.inherited["PATH"])])
        self._events = self.launch.events(line, cwd, {**env, "PATH": path})
        while event := self._waiting.popleft() if self._waiting else next(self._events, None):
            if "arguments" in event:
                yield ToolCall(event, self)

    def events_of(self, call: str) -> Iterator[dict[str, Any]]:
        for event in self._events:
            if event["call"] == call:
                yield event
            else:
                self._waiting.append(event)
        self._waiting.clear()

    @property
    def reason(self) -> str:
        """What the command printed, without the tool's account of single tests."""
        return end_of("\n".join(line for line in self.launch.output.split("\n") if line not in self.chatter))


@dataclass(frozen=True)
class SeenCall:
    """A call that the command made on the patch, with what it takes to make it again in another copy."""

    top: str
    cwd: str
    arguments: Sequence[str]
    env: Mapping[str, str]

    def moved(self, text: str, copy: Copy) -> str:
        return text.replace(self.top, str(copy.top.resolve()))


class ToolSession(ABC):
    """One call of the tool, carried on until a test that crashes or does not compile hides no other."""

    def __init__(self, runner: "WrappedRunner", call: ToolCall, checks: Selection, copy: Copy) -> None:
        self._runner, self._call, self._checks, self._top = runner, call, checks, copy.top.resolve()
        self._is_whole, self._is_mixed = runner.is_whole(checks), runner.is_mixed(copy)
        self._printed = ""
        """The tool's account of its tests, for the script that called it."""
        self._unexplained: list[str] = []
        """Why the call fails, apart from its red tests."""

    @property
    @abstractmethod
    def runs_tests(self) -> bool: ...

    @abstractmethod
    def _attempts(self) -> Iterator[Attempt]: ...

    def attempts(self) -> Iterator[Attempt]:
        if self.runs_tests:
            yield from self._attempts()
            self._call.finish(1 if self._unexplained else 0, self._printed, "\n".join(dict.fromkeys(self._unexplained)))
        else:
            self._call.pass_on()


class WrappedRunner(SuiteRunner):
    """Every run starts the suite's command, so that its earlier steps build that tree's own files."""

    program: ClassVar[str]
    watched: ClassVar[str]
    """A pattern for the start of the calls to take over. Each argument is followed by a newline."""
    not_installed: ClassVar[str]
    manifests: ClassVar[tuple[str, ...]]
    offline: ClassVar[Mapping[str, str]]
    """The variables that keep the tool from downloading."""
    session: ClassVar[type[ToolSession]]
    _seen: Sequence[SeenCall] = ()

    @property
    def lists_tests(self) -> bool:  # type: ignore[override]
        """A script may call the tool by its full path. Its exit code then stands for the suite."""
        return not self.suite.run or bool(self._seen)

    def variables(self, copy: Copy) -> dict[str, str]:
        """The variables for the suite's command.

        Only the base may download, and only if the patch changed a manifest.
        """
        differs = any(posixpath.basename(change.path) in self.manifests for change in self.files.changes)
        return {} if self.suite.run or (differs and copy.spec.side == "before") else dict(self.offline)

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        return keeping_failures(self._attempts(checks, copy))

    def _attempts(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        wrapper, seen = Wrapper(self.program, self.watched, copy, checks), list[SeenCall]()
        launch = wrapper.launch
        line = launch.line(self.suite.run or self.command)
        for call in wrapper.calls(line, copy.top / self.suite.folder, self.variables(copy)):
            yield from (session := self.session(self, call, checks, copy)).attempts()
            checks.silence.reached(OUTSIDE_TESTS)
            seen += [_seen(call, wrapper, copy)] if session.runs_tests else []
        has_failed, is_patch = not launch.done.succeeded, copy.tree == self.patch.after.tree.id
        if is_patch and len(seen) > len(self._seen):
            self._seen = seen
        # A lint step that fails on another tree must not keep the tests behind it from running.
        missed = self._seen[len(seen) :] if has_failed and not launch.stopped and not is_patch else ()
        for each in missed:
            yield from self._repeat(each, checks, copy)
        if has_failed and not seen and not missed:
            cause = launch.stopped or f"It exited with {launch.done.exit_code}.\n{tail(launch.output)}".strip()
            is_missing = not wrapper.is_installed and launch.done.exit_code in (127, 9009)
            said = self.not_installed if is_missing else f"`{self.command}` ran no test. {cause}"
            yield Attempt(Status.ERROR, said, overdue=checks.silence.hung)
        if self.is_whole(checks):
            yield launch.exit_check(self.command_check, wrapper.reason or " ")
        yield launch.provenance()

    def _repeat(self, seen: SeenCall, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        wrapper = Wrapper(self.program, self.watched, copy, checks)
        line = Line.exactly([self.program, *(seen.moved(word, copy) for word in seen.arguments)])
        env = {name: seen.moved(value, copy) for name, value in seen.env.items()}
        for call in wrapper.calls(line, Path(seen.moved(seen.cwd, copy)), env | self.variables(copy)):
            yield from self.session(self, call, checks, copy).attempts()
        yield wrapper.launch.provenance()


def _seen(call: ToolCall, wrapper: Wrapper, copy: Copy) -> SeenCall:
    added = {name: value for name, value in call.env.items() if wrapper.inherited.get(name) != value}
    env = {name: value for name, value in added.items() if not name.startswith("AGENTPROOF_")}
    return SeenCall(str(copy.top.resolve()), str(call.cwd), call.arguments, env)
