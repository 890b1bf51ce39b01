"""A long-running command and its log, and the kind that needs no port: a worker."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path

import psutil

from pytest_agentproof.runtime.commands import Line, NotStarted, SideError, as_lines, tail
from pytest_agentproof.runtime.processes import StopCommand, Stopped, Supervisor

_LOG_BYTES = 64 * 1024
_QUIET_SECONDS = 0.08
_LONGEST_START = 10.0


class Running:
    def __init__(
        self,
        title: str,
        supervisor: Supervisor,
        line: Line,
        cwd: Path,
        env: Mapping[str, str],
        stop: Line | None = None,
    ) -> None:
        self.title = title
        self.line = line
        self._supervisor = supervisor
        self._log = b""
        stop_command = StopCommand.of(stop.command, cwd, {**env, **stop.carried}) if stop else None
        try:
            self.child = line.start(
                supervisor, cwd, env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, stop_command=stop_command
            )
        except NotStarted as error:
            raise SideError(f"{title} did not start. {error}") from None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self.child.popen.stdout
        with self.child.popen.stdout as output:
            while chunk := os.read(output.fileno(), _LOG_BYTES):
                self._log = (self._log + chunk)[-_LOG_BYTES:]
                if len(chunk) > _LOG_BYTES // 2:
                    time.sleep(0.001)  # a flood must not starve the run

    @property
    def exit_code(self) -> int | None:
        """The exit code, or None while it runs. A command that exits with 0 and leaves a daemon counts as running."""
        child = self.child
        has_ended = child.exited.is_set() and (child.popen.returncode or not child.family())
        return child.popen.returncode if has_ended else None

    def failure(self, what: str) -> SideError:
        if self.child.exited.is_set():
            self._reader.join(0.5)
        log = tail(self.log())
        return SideError(f"{self.title} {what}" + (f" The end of its log:\n{log}" if log else " It printed nothing."))

    def log(self) -> str:
        return as_lines(self._log)

    def forget(self) -> None:
        self._log = b""


class Worker(Running):
    def await_idle(self) -> None:
        """Wait until the worker waits for work, since it has no port to show that it is ready."""
        deadline, used = time.monotonic() + _LONGEST_START, None
        while self.exit_code is None and time.monotonic() < deadline:
            earlier, used = used, self._time_used_if_waiting()
            if used is not None and used == earlier:
                return
            if self._supervisor.stopping.wait(_QUIET_SECONDS if used is not None else 0.02):
                raise Stopped

    def _time_used_if_waiting(self) -> float | None:
        with contextlib.suppress(psutil.Error):
            family = self.child.family()
            busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
            # Only Linux tells a process that waits for a core from one that waits for work.
            if sys.platform != "linux" or not any(process.status() in busy for process in family):
                return float(sum(sum(process.cpu_times()[:2]) for process in family))
        return None

    def death(self) -> SideError | None:
        if (code := self.exit_code) is None:
            return None
        return self.failure(f"exited with {code}. A worker must keep running; for a single job, use a `run` step.")
