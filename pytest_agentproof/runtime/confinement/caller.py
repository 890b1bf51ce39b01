"""What the arguments of a waiting system call mean, read from /proc."""

import ctypes
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.runtime.confinement.calls import Effect, PathArgument
from pytest_agentproof.runtime.confinement.kernel import Notification

_WORKING_FOLDER = -100
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 128
_MESSAGE_SIZE, _MOST_MESSAGES = 64, 1024
_OWN_DESCRIPTORS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


class Caller:
    """The process that made a call. The methods raise OSError if it has ended, or may not be examined."""

    def __init__(self, request: Notification) -> None:
        self._call, self._arguments = request.call, request.arguments
        self._proc = f"/proc/{request.thread}"

    def integer(self, position: int) -> int:
        return ctypes.c_int(self._arguments[position]).value

    def path(self, argument: PathArgument, *, follow: bool) -> str:
        pointer = 0 if argument.name is None else self._arguments[argument.name]
        name = self._read(pointer, _LONGEST_PATH).partition(b"\0")[0] if pointer else b""
        descriptor = _WORKING_FOLDER if argument.descriptor is None else self.integer(argument.descriptor)
        return self.resolved(os.fsdecode(name), descriptor, follow=follow)

    def resolved(self, name: str, descriptor: int = _WORKING_FOLDER, *, follow: bool) -> str:
        """Return the absolute path without links. Unless `follow` is set, its last part may be a link."""
        start = f"{self._proc}/cwd" if descriptor == _WORKING_FOLDER else f"{self._proc}/fd/{descriptor}"
        name = re.sub(r"^/proc/(thread-)?self/|^/dev/(?=fd/)", f"{self._proc}/", _OWN_DESCRIPTORS.get(name, name))
        folder, last = os.path.split(whole := os.path.join(start, name))
        if follow or last in ("", ".", ".."):
            return os.path.realpath(whole)
        return os.path.join(os.path.realpath(folder), last)

    @property
    def socket_inode(self) -> str:
        return os.readlink(self._descriptor).removeprefix("socket:[").removesuffix("]")

    @property
    def socket_protocol(self) -> str:
        """The socket's protocol, such as tcp or udp."""
        return os.getxattr(self._descriptor, "system.sockprotoname").rstrip(b"\0").decode().lower().removesuffix("v6")

    @property
    def signalled_process(self) -> int:
        """The process that a pidfd stands for, or -1 if it has ended."""
        described = Path(f"{self._proc}/fdinfo/{self.integer(0)}").read_bytes()
        return int(found[1]) if (found := re.search(rb"^Pid:\s*(-?\d+)", described, re.MULTILINE)) else -1

    @property
    def _descriptor(self) -> str:
        return f"{self._proc}/fd/{self.integer(0)}"

    def addresses(self) -> Iterator[bytes]:
        """Yield each `struct sockaddr` that the call names."""
        if self._call.effect in (Effect.BIND, Effect.SEND):
            places = [(self._arguments[self._call.address], self.integer(self._call.address + 1))]
        else:
            count = min(self.integer(2), _MOST_MESSAGES) if self._call.effect is Effect.SEND_MESSAGES else 1
            headers = (self._read(self._arguments[1] + number * _MESSAGE_SIZE, 12) for number in range(count))
            places = [struct.unpack("=Qi", header) for header in headers]
        for pointer, length in places:
            if pointer and length > 0:
                yield self._read(pointer, min(length, _LONGEST_ADDRESS))

    def _read(self, pointer: int, size: int) -> bytes:
        memory = os.open(f"{self._proc}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, pointer)
        finally:
            os.close(memory)
