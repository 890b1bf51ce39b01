"""The proxy that leads calls for a stub's `hosts` to that stub, and passes all others on.

For a confined instance it passes on only calls to that instance's own servers. That is how its pages are confined.
"""

import base64
import contextlib
import socket
import ssl
import threading
from collections.abc import Mapping
from fnmatch import fnmatchcase
from socketserver import StreamRequestHandler
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pytest_agentproof.runtime.network import HOST
from pytest_agentproof.runtime.servers import Server

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement

LOOPBACK = "localhost,127.0.0.1,::1"
_CONNECT_SECONDS = 30


class Proxy:
    def __init__(self, ports: Mapping[str, int], confinement: "Confinement | None" = None) -> None:
        """`ports` has the stub's port for each host, which may begin with `*.`."""
        self.ports = dict(sorted(ports.items(), key=lambda item: ("*" in item[0], -len(item[0]))))
        # The system chooses the port as it binds, since one chosen beforehand can be taken in between.
        self._server = Server(0, type("Relay", (_Relay,), {"proxy": self}))
        port = self._server.server_address[1]
        self.url = f"http://{HOST}:{port}"
        self.confinement = confinement
        if confinement:
            confinement.ports.admit(port)

    @property
    def bypass(self) -> str:
        """The hosts that a browser reaches without it. Chromium's `<-loopback>` sends even loopback through."""
        return "<-loopback>" if self.confinement else "localhost,*.localhost,127.0.0.1,[::1]"

    def stub_for(self, host: str | None) -> int | None:
        return next((port for name, port in self.ports.items() if fnmatchcase((host or "").lower(), name)), None)

    def refuses(self, url: str) -> bool:
        if self.confinement is None or self.stub_for(urlsplit(url).hostname):
            return False
        return not self.confinement.may_reach(url)

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead to the proxy.

        It applies an inherited no_proxy itself, so no stubbed host slips past.
        """
        lower = {"http_proxy": self.url, "https_proxy": self.url, "no_proxy": LOOPBACK}
        return lower | {name.upper(): value for name, value in lower.items()}

    def close(self) -> None:
        self._server.close()


class _Relay(StreamRequestHandler):
    proxy: Proxy
    rbufsize = 0  # what follows the head is the other end's

    def handle(self) -> None:
        first, *headers = iter(lambda: self.rfile.readline(65536).decode("latin-1").strip(), "")
        method, target, version = first.split()
        url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
        if method != "CONNECT":  # the next request may be for another host
            headers = [line for line in headers if not line.lower().startswith(("connection:", "proxy-"))]
            headers.append("Connection: close")
        stub = self.proxy.stub_for(url.hostname)
        if self.proxy.refuses(url.geturl()):
            return
        onward = None if stub or self.proxy.confinement else _onward_proxy(url)
        try:
            far = (
                socket.create_connection((HOST, stub)) if stub else _connect(onward or url, tunnel=method == "CONNECT")
            )
        except OSError as error:
            self.wfile.write(f"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n{error}".encode())
            return
        with far:
            if onward:
                far.sendall(_head(first, *headers, *_credentials(onward)))
            elif method == "CONNECT":
                self.wfile.write(_head("HTTP/1.1 200 Connection established"))
            else:
                path = url._replace(scheme="", netloc="").geturl() or "/"
                far.sendall(_head(f"{method} {path} {version}", *headers))
            threading.Thread(target=_pass_on, args=[self.connection, far], daemon=True).start()
            _pass_on(far, self.connection)


def _onward_proxy(url: SplitResult) -> SplitResult | None:
    """Return the proxy that the app would have used without ours."""
    address = None if proxy_bypass(url.netloc) else getproxies().get(url.scheme)
    return urlsplit(address if "://" in address else f"http://{address}") if address else None


def _connect(url: SplitResult, *, tunnel: bool) -> socket.socket:
    far = socket.create_connection((url.hostname, url.port or (443 if url.scheme == "https" else 80)), _CONNECT_SECONDS)
    far.settimeout(None)
    # Some clients leave TLS to the proxy.
    secure = url.scheme == "https" and not tunnel
    return ssl.create_default_context().wrap_socket(far, server_hostname=url.hostname) if secure else far


def _credentials(proxy: SplitResult) -> list[str]:
    pair = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}"] if proxy.username else []


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
