"""Child processes that are ended, with all that they started, on every way out."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import psutil

from pytest_agentproof.files import remove
from pytest_agentproof.interpreter import in_background

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement
    from pytest_agentproof.runtime.shield import Shield
    from pytest_agentproof.runtime.warm import Forked, WarmProcess

PROBES = Path(__file__).parents[1] / "probes"
MARK = "AGENTPROOF_PROCESS"
GRACE_SECONDS = 3.0
STOP_SECONDS = 60.0


class Stopped(Exception):
    """The run is being shut down."""


class StopCommand(NamedTuple):
    """A command that stops what signals cannot reach, such as containers. The fields are those of `subprocess.run`."""

    args: str | list[str]
    cwd: str
    env: dict[str, str]

    @classmethod
    def of(cls, command: str | Sequence[str], cwd: Path, env: dict[str, str]) -> "StopCommand":
        return cls(_arguments(command, cwd, env), str(cwd), env)


class Child:
    """A process in a session of its own. Its descendants are known by that, or by a mark in their environment."""

    def __init__(
        self,
        popen: "subprocess.Popen[bytes] | Forked",
        mark: str,
        supervisor: "Supervisor",
        stop_command: StopCommand | None = None,
        elders: frozenset[int] = frozenset(),
    ) -> None:
        self.popen = popen
        self.exited = threading.Event()
        self._mark = mark
        self._elders = elders
        """The processes that ran before this one began. Examining them would cost more than most commands do."""
        self._supervisor = supervisor
        self._stop_command = stop_command
        self._ending = threading.Lock()
        self._ended = False
        threading.Thread(target=self._wait, daemon=True).start()

    def _wait(self) -> None:
        self.popen.wait()
        self.exited.set()

    def family(self) -> list[psutil.Process]:
        members: dict[int, psutil.Process] = {}
        for pid in sorted(set(psutil.pids()) - self._elders):
            # On macOS, psutil 7.2.2 raises SystemError for a process whose environment it may not read.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                process = psutil.Process(pid)
                if self._is_mine(process, members) and process.status() != psutil.STATUS_ZOMBIE:
                    members[pid] = process
        return list(members.values())

    def _is_mine(self, process: psutil.Process, members: Mapping[int, psutil.Process]) -> bool:
        if sys.platform != "win32" and os.getsid(process.pid) == self.popen.pid:
            return True
        return process.ppid() in members or self._mark in process.environ().get(MARK, "").split()

    def end(self) -> None:
        """Run its stop command, send TERM, wait a while, and send KILL."""
        with self._ending:
            if not self._ended:
                self._run_stop_command()
                if not self._signal(signal.SIGTERM, GRACE_SECONDS):
                    self._signal(getattr(signal, "SIGKILL", signal.SIGTERM), 2.0)
                self._ended = True
                self._supervisor.forget(self)

    def _run_stop_command(self) -> None:
        if stop := self._stop_command:
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
                # It bears this child's mark, so one that hangs is ended with it.
                _detached(stop.args, cwd=stop.cwd, env=stop.env).wait(STOP_SECONDS)

    def _signal(self, how: signal.Signals, patience: float) -> bool:
        """Signal each process once, since a second TERM makes many servers drop everything.

        Return whether all ended.
        """
        family = self.family()
        for process in family:
            with contextlib.suppress(psutil.Error, OSError):
                if sys.platform == "win32" or os.getpgid(process.pid) != self.popen.pid:
                    process.send_signal(how)
        if sys.platform != "win32":  # also reaches what was forked a moment ago
            with contextlib.suppress(OSError):
                os.killpg(self.popen.pid, how)
        deadline = time.monotonic() + patience
        while (family := [process for process in family if _lives(process)]) and time.monotonic() < deadline:
            time.sleep(0.003)
        return not family and self.exited.wait(1)


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Supervisor:
    """Starts every child of a run. Should the run be killed, a detached reaper ends them."""

    def __init__(self) -> None:
        self._token = uuid.uuid4().hex[:10]
        self._numbers = itertools.count()
        self._children: set[Child] = set()
        self._lock = threading.RLock()
        self._reaper: subprocess.Popen[bytes] | None = None
        self._scratch: Path | None = None
        self.stopping = threading.Event()
        self.confinement: Confinement | None = None
        """If set, every process that starts is confined by it."""
        self.shield: Shield | None = None

    def folder(self) -> Path:
        """Return a new, empty folder with a short path, as Unix sockets need."""
        folder = self._begin() / str(next(self._numbers))
        folder.mkdir()
        return folder

    def _begin(self) -> Path:
        with self._lock:
            if self.stopping.is_set():
                raise Stopped
            if self._scratch is None:
                scratch = Path(tempfile.gettempdir(), f"ap-{self._token}").resolve()
                scratch.mkdir(0o700)
                scratch.chmod(0o711)  # a database may run as another user
                self._scratch = scratch
                reaper = [sys.executable, "-I", "-S", str(PROBES / "reaper.py"), self._token, str(self._scratch)]
                self._reaper = _detached(reaper, stdin=subprocess.PIPE, cwd=self._scratch.anchor)
            return self._scratch

    def start(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stdout: IO[bytes] | int,
        stderr: IO[bytes] | int,
        stop_command: StopCommand | None = None,
        warm: "WarmProcess | None" = None,
    ) -> Child:
        """Start a command, which is a shell line if it is text. Raise OSError if there is no such program or folder."""
        self._begin()
        mark = f"{self._token}-{next(self._numbers)}"
        env, confinement = _marked(env, mark), self.confinement
        if confinement:  # a confined process can start nothing that signals do not reach
            env, stop_command = env | confinement.env, None
        stop_command = stop_command and stop_command._replace(env=_marked(stop_command.env, mark))
        elders = frozenset(psutil.pids())
        arguments = _arguments(command, cwd, env)
        namespace = self.shield.namespace() if self.shield else None
        enter = partial(namespace.enter, cwd) if namespace else None
        launch = partial(_detached, arguments, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, enter=enter)
        streams = [each.fileno() for each in (stdin, stdout, stderr) if not isinstance(each, int)]
        outputs = (each.fileno() for each in (stdout, stderr) if not isinstance(each, int))
        forked = warm.fork(cwd, env, streams, namespace, confinement) if warm else None
        popen = forked or (confinement.start(launch, outputs) if confinement else launch())
        child = Child(popen, mark, self, stop_command, elders - {popen.pid})
        with self._lock:
            self._children.add(child)
            self._tell({"started": popen.pid, "stop": stop_command and stop_command._asdict()})
        if self.stopping.is_set():
            child.end()
            raise Stopped
        return child

    def adopting(self, env: Mapping[str, str]) -> dict[str, str]:
        """Mark the environment of a process that a library starts. Where there is a /proc, it ends with the run."""
        self._begin()
        return _marked(env, self._token)

    def remove_at_end(self, files: Iterable[Path]) -> None:
        """Have these files removed, even if the run is killed.

        Each call replaces the last. Links and `..` are refused.
        """
        self._begin()
        with self._lock:
            self._tell({"remove": list(map(str, files))})

    def forget(self, child: Child) -> None:
        with self._lock:
            self._children.discard(child)
            self._tell({"ended": child.popen.pid})

    def _tell(self, news: Mapping[str, object]) -> None:
        if self._reaper and self._reaper.stdin:
            with contextlib.suppress(OSError, ValueError):
                self._reaper.stdin.write(f"{json.dumps(news)}\n".encode())
                self._reaper.stdin.flush()

    def close(self) -> None:
        self.stopping.set()
        with self._lock:
            ending = [threading.Thread(target=child.end, daemon=True) for child in self._children]
        for thread in ending:
            thread.start()
        for thread in ending:
            thread.join()
        reaper, self._reaper = self._reaper, None
        if reaper:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                reaper.communicate(timeout=GRACE_SECONDS + 2)
            if reaper.poll() is None:  # it is still deleting what the tests wrote, and nobody need wait for that
                in_background(reaper.wait)
                self._scratch = None
        if self._scratch:
            with contextlib.suppress(OSError):
                remove(self._scratch)


def _marked(env: Mapping[str, str], mark: str) -> dict[str, str]:
    """Add a mark to the earlier ones, so that either proof ends the processes of a proof within a proof."""
    return {**env, MARK: f"{env.get(MARK, '')} {mark}".strip()}


def _arguments(command: str | Sequence[str], cwd: Path, env: Mapping[str, str]) -> str | list[str]:
    if sys.platform == "win32":
        if isinstance(command, str):
            return f'"{env.get("COMSPEC", "cmd.exe")}" /d /v:on /s /c "{command}"'
        # Windows would search our PATH and folder, not the child's.
        return [shutil.which(command[0], path=os.pathsep.join([str(cwd), env["PATH"]])) or command[0], *command[1:]]
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)


def _detached(
    arguments: str | list[str],
    *,
    cwd: Path | str,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stdout: IO[bytes] | int = subprocess.DEVNULL,
    stderr: IO[bytes] | int = subprocess.DEVNULL,
    enter: Callable[[], None] | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a process in its own session, so that Ctrl-C comes to us first."""
    return subprocess.Popen(
        arguments,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        preexec_fn=enter,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
