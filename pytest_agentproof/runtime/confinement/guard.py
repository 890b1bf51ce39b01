"""Decides on each watched system call of a confined process.

Landlock alone would let through a change of a file's mode or times, most connections and, on older kernels, signals.
Nor does it tell anybody what it has refused.
"""

import contextlib
import errno
import ipaddress
import os
import socket
import stat
import struct
from collections.abc import Callable, Sequence

import psutil

from pytest_agentproof.runtime.confinement.caller import Caller
from pytest_agentproof.runtime.confinement.calls import Effect, SystemCall
from pytest_agentproof.runtime.confinement.kernel import Notification
from pytest_agentproof.runtime.confinement.ports import Ports
from pytest_agentproof.runtime.confinement.refusal import CONNECTS, SIGNALS, UNREADABLE, WRITES, Refused

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts")
SHARED_MEMORY = "/dev/shm"
"""Locks between processes live here. Only entries that confined processes have made may be changed."""
_AT_SYMLINK_NOFOLLOW = 0x100


class Guard:
    def __init__(self, folders: Sequence[str], ports: Ports, note: Callable[[Refused], None]) -> None:
        self.sessions: set[int] = set()
        """The sessions of the confined processes. A daemon's session becomes known with its first watched call."""
        self.written: dict[str, bool] = {}
        """The allowed paths that confined processes have written to, and whether each existed before."""
        self._folders = tuple(f"{folder}/" for folder in folders)
        self._ports, self._note = ports, note
        self._shared_memory: set[str] = set()
        self._abstract_sockets: set[bytes] = set()
        self._own_session = os.getsid(0)

    def error_for(self, request: Notification) -> int:
        """Return the error number with which the call must fail, or 0 if it may go on."""
        try:
            if (session := os.getsid(request.thread)) != self._own_session:
                self.sessions.add(session)
            self._check(request.call, Caller(request))
        except Refused as refused:
            if not refused.is_harmless:
                self._note(refused)
            return errno.EPERM if refused.what == SIGNALS else errno.EACCES
        except PermissionError:
            # Yama hides the memory of a daemon that has left our tree of processes. Landlock still holds its writes.
            if request.call.effect in (Effect.OPEN, Effect.CREATE, Effect.REMOVE, Effect.RENAME, Effect.BIND):
                return 0
            self._note(Refused(UNREADABLE))
            return errno.EACCES
        except OSError as error:
            return errno.EBADF if error.errno == errno.ENOENT else error.errno or errno.EINVAL
        except (OverflowError, ValueError, struct.error):  # a wild pointer or a short address
            return errno.EINVAL
        return 0

    def _check(self, call: SystemCall, caller: Caller) -> None:
        if call.paths:
            self._check_paths(call, caller)
        elif call.effect is Effect.SIGNAL:
            self._check_signal(caller.integer(0))
        elif call.effect is Effect.SIGNAL_BY_DESCRIPTOR:
            self._check_signal(max(0, caller.signalled_process))
        else:
            self._ports.sockets.add(caller.socket_inode)
            for address in () if call.effect is Effect.LISTEN else caller.addresses():
                (self._check_bind if call.effect is Effect.BIND else self._check_address)(address, caller)

    def _check_paths(self, call: SystemCall, caller: Caller) -> None:
        """A call that would fail anyway goes on, so that `mkdir -p` and `rm -f` get the errors that they expect."""
        flags = 0 if call.flags is None else caller.integer(call.flags)
        if call.effect is Effect.OPEN:
            path = caller.path(call.paths[0], follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
            if call.flags is None or flags & os.O_CREAT or os.path.exists(path):
                self._check_write(path)
        elif call.effect is Effect.ALTER:
            path = caller.path(call.paths[0], follow=call.follows_links and not flags & _AT_SYMLINK_NOFOLLOW)
            if os.path.lexists(path):
                self._check_write(path)
        else:
            paths = [caller.path(each, follow=False) for each in call.paths]
            if os.path.lexists(paths[0]) != (call.effect is Effect.CREATE):
                for path in paths:
                    self._check_write(path)

    def _check_write(self, path: str) -> None:
        is_new = not os.path.lexists(path)
        if self._is_own(path):
            self.written.setdefault(path, not is_new)
            return
        # Landlock decides on pipes and deleted files, which are reached by their descriptors.
        if path.startswith("/proc/") or path.endswith(" (deleted)") or _is_device(path):
            return
        if is_new and os.path.dirname(path) == SHARED_MEMORY:
            self._shared_memory.add(path)
        elif not is_new:
            raise Refused(WRITES, path)
        elif os.path.isdir(folder := os.path.dirname(path)):
            # A new name may be random, and refusals are compared between runs.
            raise Refused(WRITES, path if path.endswith("/__pycache__") else os.path.join(folder, ""))

    def _is_own(self, path: str) -> bool:
        return f"{path}/".startswith(self._folders) or "/".join(path.split("/")[:4]) in self._shared_memory

    def _check_bind(self, address: bytes, caller: Caller) -> None:
        if _family_of(address) == socket.AF_UNIX and (name := address[2:]):
            if name.startswith(b"\0"):
                self._abstract_sockets.add(name)
            elif not os.path.lexists(path := caller.resolved(_socket_file(name), follow=False)):
                self._check_write(path)

    def _check_address(self, address: bytes, caller: Caller) -> None:
        family, name = _family_of(address), address[2:]
        if family == socket.AF_UNIX and name.startswith(b"\0"):
            if name not in self._abstract_sockets:
                raise Refused(CONNECTS, "@" + os.fsdecode(name.strip(b"\0")))
        elif family == socket.AF_UNIX:
            if not self._is_own(path := caller.resolved(_socket_file(name), follow=True)) and os.path.exists(path):
                raise Refused(CONNECTS, path)
        elif family in (socket.AF_INET, socket.AF_INET6):
            host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
            self._check_port(getattr(host, "ipv4_mapped", None) or host, int.from_bytes(address[2:4]), caller)
        elif family not in (socket.AF_UNSPEC, socket.AF_NETLINK):  # the C library lists interfaces by netlink
            raise Refused(CONNECTS, f"address family {family}")

    def _check_port(self, host: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int, caller: Caller) -> None:
        protocol = caller.socket_protocol
        if (host.is_loopback or host.is_unspecified) and protocol in ("tcp", "udp"):
            is_own = self._ports.is_own(protocol, port)
            if is_own or (protocol, port) == ("udp", 0):  # getaddrinfo sorts its answers by connecting to port 0
                return
            if is_own is None and protocol == "tcp":
                # The kernel would mostly say the same, but a firewall rule may lead the port to a container.
                raise ConnectionRefusedError(errno.ECONNREFUSED, "Nothing listens")
        raise Refused(CONNECTS, f"{host} port {port}")

    def _check_signal(self, target: int) -> None:
        """As for kill(2), 0 is the caller's own group, -1 is every process, and another negative number is a group."""
        if target == -1:
            raise Refused(SIGNALS, "every process")
        for pid in _members_of(-target) if target < 0 else [target] * (target > 0):
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                process: psutil.Process | None = psutil.Process(pid)
                while process and os.getsid(process.pid) not in self.sessions:
                    process = process.parent()
                if process is None:
                    raise Refused(SIGNALS, psutil.Process(pid).name())


def _members_of(group: int) -> list[int]:
    members = []
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError):
            members += [pid] if os.getpgid(pid) == group else []
    return members


def _is_device(path: str) -> bool:
    is_listed = path in DEVICES or os.path.dirname(path) in DEVICES
    return is_listed and os.path.exists(path) and stat.S_ISCHR(os.stat(path).st_mode)


def _family_of(address: bytes) -> int:
    return int(struct.unpack_from("H", address)[0])


def _socket_file(name: bytes) -> str:
    return os.fsdecode(name.partition(b"\0")[0])
