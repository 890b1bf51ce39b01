"""Starts programs such as sudo outside a user namespace, in which they could not gain their rights."""

import contextlib
import os
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import uuid
from functools import cache, partial
from pathlib import Path

import psutil

from pytest_agentproof.interpreter import in_background

# Every snap starts through `snap`. ssh refuses its settings if root's files seem to be nobody's, as they do there.
_PROGRAMS = ("sudo", "doas", "su", "runuser", "sg", "snap", "podman", "buildah", "apptainer", "ssh", "ping")
_HAND_OVER = (
    "import socket, sys; line = socket.socket(socket.AF_UNIX); line.connect(chr(0) + sys.argv[1]); "
    "socket.send_fds(line, [b'.'], [0, 1, 2]); sys.exit(line.recv(1)[0])"
)


def stand_ins(folder: Path) -> dict[Path, Path]:
    """Return a script to mount over each such program.

    It hands its streams to this process, which runs the real one.
    """
    script = folder / "stand-in"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-ISc", _HAND_OVER, _address()])} "$0" "$@"\n')
    script.chmod(0o755)
    programs = {Path(found).resolve() for found in map(shutil.which, _PROGRAMS) if found}
    return {program: script for program in programs if program.name not in ("busybox", "toybox")}  # also the shell


@cache
def _address() -> str:
    """Start the server that runs them, and return its address. A confined process may not connect to it."""
    address = f"agentproof-{uuid.uuid4().hex}"
    server = socket.create_server(f"\0{address}", family=socket.AF_UNIX)

    def serve() -> None:
        while True:
            in_background(partial(_run_for, server.accept()[0]))

    in_background(serve)
    return address


def _run_for(line: socket.socket) -> None:
    with line, contextlib.ExitStack() as opened:
        pid, user, _ = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if user != os.geteuid():
            return
        stdin, stdout, stderr = (opened.enter_context(os.fdopen(fd, "rb", 0)) for fd in socket.recv_fds(line, 1, 3)[1])
        caller = psutil.Process(pid)
        # The caller's environment has the mark by which its supervisor finds and ends this process too.
        code = subprocess.call(
            caller.cmdline()[4:],
            cwd=caller.cwd(),
            env=caller.environ(),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        line.send(bytes([code if code >= 0 else 128 - code]))
