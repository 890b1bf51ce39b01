"""Running a test command from outside: reading what its reporter writes, keeping its output, and ending a hang."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.files import remove
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.runners.outcomes import MOST_LINES, end_of, without_colours
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS
from pytest_agentproof.runtime.commands import CommandResult, Line, SideError, as_lines
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.lines import COVERAGE_VARIABLE, PLAN_VARIABLE

_KEPT_BYTES = 2**18
_MOST_BYTES = 2**26
"""Past this, the output file is emptied, so that a test which prints for ever cannot fill the disk."""


class Launch:
    """One run of a command in a copy. Go through `events`, and then ask how it ended."""

    def __init__(self, copy: Copy, checks: Selection) -> None:
        self._copy, self._checks = copy, checks
        self.folder = copy.supervisor.folder()
        """Scratch space, for the reporter and its request."""
        self.journal = self.folder / "journal"
        """The reporter appends one JSON object for each line."""
        self._output = self.folder / "output"
        self._printed = 0
        self._earlier = b""
        self.done = CommandResult(None)
        for file in (self.journal, self._output):
            file.touch()

    def line(self, run: str | Sequence[str]) -> Line:
        """Return a suite's `run` with its variables filled in."""
        try:
            return Line.of(run, self._copy.variables)
        except Undefined as missing:
            raise SideError(str(missing)) from None

    def events(self, line: Line, cwd: Path, env: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        """Start the command, and yield its journal as it grows. Tell `checks.silence` what each event means."""
        checks, silence, rest = self._checks, self._checks.silence, b""
        measures = checks.trace or COVERAGE_VARIABLE in checks.env
        env = {**env, **({} if measures else {PLAN_VARIABLE: ""}), **checks.env}
        # In its usual place, pytest would delete the folders of the user's last runs, and that can look like a hang.
        env |= {} if self._copy.supervisor.confinement else {"PYTEST_DEBUG_TEMPROOT": str(self.folder)}
        line = replace(line, output=self._output)
        silence.begin()
        running = in_background(
            lambda: self._copy.run(line, timeout=checks.timeout, env=env, cwd=cwd, is_overdue=lambda: silence.hung)
        )
        with self.journal.open("rb") as journal:
            is_running = True
            while is_running:
                is_running = bool(wait([running], 0.02).not_done)
                *lines, rest = (rest + journal.read()).split(b"\n")
                # After a hang, a test that starts before its process has ended must not get the blame.
                yield from () if silence.hung else map(json.loads, lines)
                self._watch_output()
                if is_running:
                    silence.is_too_long()
        silence.reached(OUTSIDE_TESTS)
        self.done = running.result()
        for temporary in self.folder.glob("pytest-of-*"):
            in_background(partial(remove, temporary))  # a large one takes minutes

    def run(self, line: Line, cwd: Path, env: Mapping[str, str]) -> None:
        """Run a command that has no reporter, and so writes no events."""
        for _ in self.events(line, cwd, env):
            pass

    def _watch_output(self) -> None:
        size = self._output.stat().st_size
        if size != self._printed and self._checks.silence.point == OUTSIDE_TESTS:
            self._checks.silence.reached(OUTSIDE_TESTS)
        self._printed = size
        if size > _MOST_BYTES:
            self._earlier = self._end_of_output()
            os.truncate(self._output, 0)

    def _end_of_output(self) -> bytes:
        with self._output.open("rb") as output:
            output.seek(max(0, self._output.stat().st_size - _KEPT_BYTES))
            return (self._earlier + output.read())[-_KEPT_BYTES:]

    @cached_property
    def output(self) -> str:
        """The end of what the command printed."""
        return self.readable(as_lines(self._end_of_output()))

    def readable(self, text: str) -> str:
        """Remove colours from the run's text, and make its paths start at the repository's top."""
        for top in dict.fromkeys([self._copy.top.resolve(), self._copy.top]):
            text = text.replace(f"{top.as_uri()}/", "").replace(f"{top}{os.sep}", "").replace(str(top), ".")
        return without_colours(text)

    @property
    def stopped(self) -> str:
        """Why the command did not run to its end. Empty if it did, whatever its exit code."""
        if self._checks.silence.hung:
            return self._checks.silence.message
        if self.done.timed_out:
            return "It reached the time limit of its run, and was stopped."
        return self.done.failure

    def exit_check(self, command: Test, reason: str = "") -> Attempt:
        """The command's own check. `reason` is the part of the output that says why it failed, if not all does.

        A reporter makes its runner exit with 0 where the tests that it reported explain the failure. The command's
        later steps then run too, and any other exit code is one that no test explains.
        """
        output = end_of(self.output)
        if self.stopped:
            status = Status.NOT_RUN if self.done.timed_out else Status.ERROR
            return Attempt(status, self.stopped, command, output=output, overdue=self._checks.silence.hung)
        if self.done.exit_code == 0:
            return Attempt(Status.PASSED, test=command)
        lines = (reason or self.output).strip().split("\n")
        cut = [f"… {len(lines) - MOST_LINES} earlier lines"] if len(lines) > MOST_LINES else []
        said = [f"It exited with {self.done.exit_code}.", *cut, end_of("\n".join(lines))]
        message = "\n".join(said).strip()
        return Attempt(Status.FAILED, message, command, output=output)

    def provenance(self) -> Attempt:
        """Yield this last: it says what the run loaded, or voids the run if that was not its side's code."""
        if self.done.wrong_code:
            return Attempt(Status.ERROR, self.done.wrong_code, wrong_code=True)
        return Attempt(Status.PASSED, loaded=frozenset(each.source for each in self.done.loaded if each.source))
