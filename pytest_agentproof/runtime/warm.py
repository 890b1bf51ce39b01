"""Forking pytest from a process that has it loaded, which costs a fraction of starting it. See probes/warm.py.

Only on Linux: Windows has no fork, and macOS allows little after one. Elsewhere, and in any doubt, pytest is started.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.runtime.probing import NO_OUTER_PROBES
from pytest_agentproof.runtime.processes import PROBES, Supervisor

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement
    from pytest_agentproof.runtime.shield.namespace import Namespace

_ANSWER_SECONDS = 30
_PID_BYTES = 10


class Forked:
    """As much of a Popen as a supervisor needs."""

    stdout = None

    def __init__(self, pid: int, line: socket.socket) -> None:
        self.pid, self._line = pid, line
        self.returncode: int | None = None

    def wait(self) -> int:
        with self._line:
            self._line.settimeout(None)
            self.returncode = int(self._line.recv(16) or -signal.SIGTERM)
        return self.returncode


class WarmProcess:
    """A Python process with pytest loaded. It forks runs once it has been told which plugins to load."""

    def __init__(self, supervisor: Supervisor, python: str, env: Mapping[str, str]) -> None:
        self.has_forked = False
        self.has_workers = False
        """The suite runs its tests in pytest-xdist's workers."""
        self._supervisor, self._python = supervisor, python
        self._env = {name: value for name, value in env.items() if name != "PYTHONPATH"} | NO_OUTER_PROBES
        self._requests, self._theirs = socket.socketpair()
        self._can_serve: bool | None = None

    def start(self) -> None:
        """Start it, unless that has been done. Otherwise the first fork waits for its start."""
        if self._theirs.fileno() >= 0:
            command, nowhere = [self._python, str(PROBES / "warm.py")], subprocess.DEVNULL
            with self._theirs as requests, contextlib.suppress(OSError):
                cwd, stdin = self._supervisor.folder(), requests.fileno()
                self._supervisor.start(command, cwd=cwd, env=self._env, stdin=stdin, stdout=nowhere, stderr=nowhere)

    def load(self, plugins: Sequence[str] | None) -> None:
        """Name the plugins that the first run had. None says that they import the project, so nothing is forked."""
        if self._can_serve is None:
            self._can_serve = plugins is not None
            with contextlib.suppress(OSError):
                self._requests.sendall(f"{json.dumps(plugins)}\n".encode())

    def fork(
        self,
        cwd: Path,
        env: Mapping[str, str],
        streams: Sequence[int],
        namespace: "Namespace | None",
        confinement: "Confinement | None",
    ) -> Forked | None:
        """Run `python -m pytest`. Return None if that must be started instead; nothing has run then."""
        if not self._can_serve or _interpreter_options(env) != _interpreter_options(self._env):
            return None
        self.start()
        request: dict[str, object] = {"cwd": str(cwd), "env": dict(env), "seccomp": None, "filter": ""}
        line, theirs = socket.socketpair()
        line.settimeout(_ANSWER_SECONDS)
        with contextlib.suppress(OSError, ValueError):
            with theirs, contextlib.ExitStack() as opened:
                descriptors = [theirs.fileno(), *streams, *(namespace.descriptors if namespace else ())]
                if confinement:
                    from pytest_agentproof.runtime.confinement import kernel

                    descriptors.append(opened.enter_context(kernel.ruleset(confinement.writable(streams[1:]))))
                    request |= {"seccomp": kernel.SECCOMP_CALL, "filter": kernel.filter_program().hex()}
                socket.send_fds(self._requests, [b"."], descriptors)
            line.sendall(f"{json.dumps(request)}\n".encode())
            pid, listeners, _, _ = socket.recv_fds(line, _PID_BYTES, 1)
            forked, self.has_forked = Forked(int(pid), line), True
            if confinement:
                os.set_inheritable(listeners[0], False)
                confinement.adopt(forked.pid, listeners[0])
            return forked
        line.close()
        return None

    def close(self) -> None:
        self._requests.close()
        self._theirs.close()


def _interpreter_options(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that Python reads as it starts, which a fork therefore cannot change."""
    read_at_start = ("PYTHON", "LD_", "LC_", "LANG", "TZ")
    return {name: value for name, value in env.items() if name.startswith(read_at_start) and name != "PYTHONPATH"}


class WarmProcesses:
    """The warm processes of a proof, one for each suite."""

    def __init__(self) -> None:
        self._supervisor = Supervisor()
        self._by_suite: dict[object, WarmProcess] = {}
        self._is_off = sys.platform != "linux"
        self._lock = threading.Lock()

    def add(self, suite: object, python: str, env: Mapping[str, str]) -> WarmProcess | None:
        with self._lock:
            return (
                None if self._is_off else self._by_suite.setdefault(suite, WarmProcess(self._supervisor, python, env))
            )

    def of(self, suite: object) -> WarmProcess | None:
        return self._by_suite.get(suite)

    def close(self) -> bool:
        """Start every later run afresh. Return whether any run has been forked."""
        with self._lock:
            self._is_off, processes, self._by_suite = True, list(self._by_suite.values()), {}
        for each in processes:
            each.close()
        self._supervisor.close()
        return any(each.has_forked for each in processes)
