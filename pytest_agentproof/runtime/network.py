"""Loopback ports: choosing them, and knowing whose they are."""

import contextlib
import functools
import ipaddress
import socket
import ssl
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import psutil

HOST = "127.0.0.1"
# These listen on behalf of a container that our command started.
_FORWARDERS = ("docker", "podman", "rootlessport", "slirp4netns", "pasta", "gvproxy", "vpnkit", "orbstack", "lima")
_recent: deque[int] = deque(maxlen=500)
_lock = threading.Lock()


@functools.cache
def loopback_problem() -> str:
    """Return why no port on this machine can be reached, or nothing if ports work."""
    try:
        with socket.create_server((HOST, 0)) as server, socket.create_connection(server.getsockname(), timeout=10):
            return ""
    except OSError as error:
        return (
            f"No app can be reached here, because {HOST} cannot be used ({error.strerror or error}). "
            "An agent's sandbox forbids that: call the MCP tool `prove`, or run this outside the sandbox. "
            "In Claude Code, `sandbox.network.allowLocalBinding` allows it."
        )


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            port: int = probe.getsockname()[1]
        with _lock:
            if port not in _recent:  # chosen a moment ago, and perhaps not yet bound
                _recent.append(port)
                return port


def listening_host(port: int) -> str | None:
    """Return the loopback host on which the port is open. Some servers take `localhost` to mean IPv6 alone."""
    for address in (HOST, "::1"):
        with contextlib.suppress(OSError), socket.create_connection((address, port), timeout=0.25) as connection:
            # On Linux a probe of a free port can connect to itself.
            if connection.getsockname() != connection.getpeername():
                return HOST if address == HOST else _name_of_ipv6_loopback()
    return None


def _name_of_ipv6_loopback() -> str:
    """Return a name for ::1, since not every machine's `localhost` stands for it."""
    with contextlib.suppress(OSError):
        if any(found[4][0] == "::1" for found in socket.getaddrinfo("localhost", None)):
            return "localhost"
    return "[::1]"


def unverified_tls() -> ssl.SSLContext:
    """Return a TLS context that verifies nothing, for a port that the run itself started."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def speaks_tls(host: str, port: int) -> bool:
    """Whether the server speaks TLS. One that does not will log a bad request, so ask only on a sign of it."""
    try:
        with socket.create_connection((host.strip("[]"), port), timeout=5) as connection:
            unverified_tls().wrap_socket(connection, server_hostname="localhost").close()
    except OSError:
        return False
    return True


class HeldPort:
    """A listening socket that one of the run's processes holds."""

    def __init__(self, process: psutil.Process, port: int, descriptor: int) -> None:
        self._process = process
        self._port = port
        self._link = Path(f"/proc/{process.pid}/fd/{descriptor}")
        self._socket = self._target()

    @classmethod
    def among(cls, family: Sequence[psutil.Process], port: int) -> Self | None:
        for process in reversed(family):
            with contextlib.suppress(psutil.Error):
                for connection in process.net_connections("tcp"):
                    if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port:
                        return cls(process, port, connection.fd)
        return None

    def _target(self) -> Path | None:
        try:
            return self._link.readlink()
        except OSError:
            return None

    def lasts(self) -> bool:
        """Whether the process still holds the socket.

        This is asked for every contract, so /proc is used if it exists.
        """
        return self._target() == self._socket if self._socket else bool(self.among([self._process], self._port))


def ports_of(family: Sequence[psutil.Process]) -> set[int]:
    ports = set()
    for process in family:
        with contextlib.suppress(psutil.Error):
            ports |= {each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN}
    return ports


def other_listener_on(port: int, family: Sequence[psutil.Process]) -> str | None:
    """Name the process that holds the port, if it is known not to be one of ours."""
    with contextlib.suppress(psutil.Error):
        for connection in psutil.net_connections("tcp"):
            listens = connection.status == psutil.CONN_LISTEN and connection.laddr and connection.laddr.port == port
            if listens and connection.pid and (owner := psutil.Process(connection.pid)) not in family:
                forwards = any(word in owner.name().lower() for word in _FORWARDERS)
                return None if forwards else f"{owner.name()} (process {owner.pid})"
    return None


@functools.lru_cache
def local_port(url: str) -> int | None:
    """Return the port of an address on this machine, or None for any other address."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        if host != "localhost" and not host.endswith(".localhost"):
            address = ipaddress.ip_address(host)
            if not (address.is_loopback or address.is_unspecified):
                return None
    except ValueError:
        return None
    return port or (443 if parts.scheme in ("https", "wss") else 80)


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
