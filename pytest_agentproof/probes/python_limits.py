"""Keeps thousands of generated calls cheap. What keeps them harmless is the confinement that they run in."""

from __future__ import annotations

import _posixsubprocess
import contextlib
import resource
import sys
from collections.abc import Callable
from typing import Any

_MEMORY = 2**30
"""Bytes that a snippet may use on top of what the process has already."""
_FILE_SIZE = 2**28
_REASONS = {
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"), "opens a socket"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "starts a process"),
    **dict.fromkeys(("os.fork", "os.forkpty"), "starts a process"),
    **dict.fromkeys(("os.kill", "os.killpg"), "signals a process"),
}


def limit_resources() -> None:
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        data = int(sizes.read().split()[5]) * resource.getpagesize()
        for kind, most in ((resource.RLIMIT_DATA, data + _MEMORY), (resource.RLIMIT_FSIZE, _FILE_SIZE)):
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def stop_early(stop: Callable[[str], None]) -> None:
    """Call `stop` with the reason before code waits for a server or starts any number of processes."""
    fork_exec = _posixsubprocess.fork_exec

    def audit(event: str, _arguments: tuple[Any, ...]) -> None:
        if event in _REASONS:
            stop(_REASONS[event])

    def announced_fork_exec(*arguments: Any) -> Any:
        audit("os.fork", arguments)
        return fork_exec(*arguments)

    sys.addaudithook(audit)
    _posixsubprocess.fork_exec = announced_fork_exec  # multiprocessing calls it, and raises no event
