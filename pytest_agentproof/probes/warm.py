"""A process that imports pytest and its plugins once, and then forks each run. runtime/warm.py is its other end.

It loads no probe and none of the project, so it can serve either side. Its standard input is a socket, whose first
line names the plugins to load. Each later message brings a socket for one run, its three streams, and its limits.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import json
import os
import runpy
import socket
import struct
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module, metadata
from typing import Any

_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS, _LANDLOCK_RESTRICT_SELF = 36, 38, 446
_CAPABILITIES_VERSION = 0x20080522
_MOST_DESCRIPTORS = 8
_libc = ctypes.CDLL(None, use_errno=True)


class PluginsLoaded(BaseException):
    pass


def pytest_addoption() -> None:
    """This module is pytest's last plugin, so that pytest stops before any hook can load the project."""
    raise PluginsLoaded


def load_plugins() -> None:
    """Load the plugins through pytest itself, which rewrites their asserts as it would in any run."""
    import pytest

    with open(os.dup(0), "rb", buffering=0) as requests:
        if (wanted := json.loads(requests.readline() or "null")) is None:
            sys.exit()
    points = (point for each in metadata.distributions() for point in each.entry_points if point.group == "pytest11")
    os.environ.update(PYTEST_PLUGINS=__name__, PYTEST_ADDOPTS="")
    try:
        pytest.main(["-c", os.devnull, *(f"-pno:{point.name}" for point in points if point.name not in wanted)])
    except PluginsLoaded:
        if threading.active_count() == 1:  # a fork would lose the other threads
            return
    sys.exit("pytest cannot be forked.")


def wait_for_a_run() -> list[int]:
    """Returns only in a new process, with the descriptors of its run."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, _MOST_DESCRIPTORS)[1]:
            if not os.fork():
                return list(descriptors)
            for each in descriptors:
                os.close(each)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)  # an earlier run
    os._exit(0)


def supervise(line: socket.socket) -> None:
    """Returns only in a new process. This one reports its exit code, and stays the parent of what it leaves behind."""
    _checked(_libc.prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    if not (run := os.fork()):
        return
    try:
        while True:
            ended, status = os.wait()
            if ended == run:
                line.send(str(os.waitstatus_to_exitcode(status)).encode())
    finally:
        os._exit(0)


def enter_namespace(root: int, *namespaces: int) -> None:
    for each in namespaces:
        _checked(_libc.setns(each, 0))
    os.fchdir(root)
    os.chroot(".")
    if os.geteuid():  # entering a user namespace gave it every capability, which an exec would have taken away
        _checked(_libc.capset(struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24)))


def confine(ruleset: int, seccomp: list[int], program: bytes) -> int:
    """Restrict this thread, and return the descriptor on which its watched calls wait for an answer."""
    _checked(_libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.syscall(*map(ctypes.c_long, (_LANDLOCK_RESTRICT_SELF, ruleset, 0))))
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    return _checked(_libc.syscall(*map(ctypes.c_long, seccomp), described))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def become_the_run(descriptors: list[int]) -> list[str]:
    """Take on all that a new process would have been given, and return the folders that come first on its path."""
    line, streams, limits = socket.socket(fileno=descriptors[0]), descriptors[1:4], descriptors[4:]
    with line, line.makefile("rb") as reader:
        request: dict[str, Any] = json.loads(reader.readline())
        ruleset = limits.pop() if request["seccomp"] else None
        os.setsid()
        if limits:
            enter_namespace(*limits)
        os.chdir(request["cwd"])
        folders = [os.getcwd(), *map(os.path.abspath, request["env"]["PYTHONPATH"].split(os.pathsep))]
        if any(map(_hides_a_loaded_module, folders)):
            os._exit(0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        supervise(line)
        with ThreadPoolExecutor(1) as sender:  # started first, since a confined thread would need an answer to send
            leader = sender.submit(os.getppid).result()
            program = bytes.fromhex(request["filter"])
            listeners = [] if ruleset is None else [confine(ruleset, request["seccomp"], program)]
            sender.submit(socket.send_fds, line, [b"%10d" % leader], listeners).result()
    for each in (*descriptors[1:], *listeners):
        os.close(each)
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    return folders


def _hides_a_loaded_module(folder: str) -> bool:
    names = {name.removesuffix(".py") for name in (os.listdir(folder) if os.path.isdir(folder) else ())}
    places = (os.path.join(folder, name) for name in names.intersection(sys.modules) - {"sitecustomize", "__main__"})
    return any(os.path.isfile(f"{place}.py") or os.path.isfile(f"{place}/__init__.py") for place in places)


def run_pytest(folders: list[str]) -> None:
    """Run pytest as `python -m pytest` would, from the point at which Python has set up its path."""
    sys.path[:0] = folders[1:]
    sys.modules.pop("sitecustomize", None)
    import_module("sitecustomize")
    sys.path.insert(0, folders[0])
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


def main() -> None:
    exit_code: list[int] = []

    def skip_teardown() -> None:
        """The last exit handler. Freeing every object would first copy it from the parent's memory."""
        if exit_code:
            for stream in (each for each in (sys.stdout, sys.stderr) if not each.closed):
                stream.flush()
            os._exit(exit_code[0])

    atexit.register(skip_teardown)
    del sys.path[0]
    load_plugins()
    gc.freeze()
    folders = become_the_run(wait_for_a_run())
    try:
        run_pytest(folders)
    except SystemExit as ending:
        exit_code += [ending.code] if isinstance(ending.code, int) else []
        raise


if __name__ == "__main__":
    main()
