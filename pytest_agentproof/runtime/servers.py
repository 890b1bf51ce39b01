"""The servers that run inside this process: a static folder, and stubs."""

import contextlib
import json
import mimetypes
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pytest_agentproof.contract.routes import matching
from pytest_agentproof.contract.settings import Answer
from pytest_agentproof.runtime.network import HOST

_TLS_HANDSHAKE = b"\x16"


class StubRequest(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    allow_reuse_address = hasattr(socket, "SO_REUSEPORT")  # on Windows it would let us take another's port
    request_queue_size = 128

    def __init__(self, port: int, handler: Callable[..., socketserver.BaseRequestHandler]) -> None:
        super().__init__((HOST, port), handler)
        self.received: list[StubRequest] = []
        self._closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while not self._closed:
            self.handle_request()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that leaves mid-reply is no fault."""

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(OSError):  # wakes the thread
            socket.create_connection(self.socket.getsockname(), timeout=1).close()
        self._thread.join(1)
        self.server_close()


def serve_folder(port: int, folder: Path) -> Server:
    class Files(SimpleHTTPRequestHandler):
        # The system's own table differs between machines, and a wrong type stops a module script.
        extensions_map = {
            ".html": "text/html",
            ".css": "text/css",
            ".js": "text/javascript",
            ".mjs": "text/javascript",
            ".json": "application/json",
            ".svg": "image/svg+xml",
            ".wasm": "application/wasm",
        }

        def __init__(self, *args: Any) -> None:
            super().__init__(*args, directory=str(folder))

        def list_directory(self, path: Any) -> None:
            self.send_error(HTTPStatus.NOT_FOUND, "This folder has no index.html")

        def log_message(self, *_: Any) -> None:
            pass

    return Server(port, Files)


class _PlainOrSecure(BaseHTTPRequestHandler):
    tls: ssl.SSLContext | None = None

    def setup(self) -> None:
        if self.tls and self.request.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            self.request = self.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self) -> None:
        super().finish()
        if isinstance(self.request, ssl.SSLSocket):  # the server knows only the socket within
            self.request.close()


def serve_stub(
    port: int, routes: Mapping[str, Answer], files: Mapping[str, bytes], tls: ssl.SSLContext | None = None
) -> Server:
    """Serve the routes. With `tls`, the same port takes HTTPS as well."""

    class Stub(_PlainOrSecure):
        server: Server

        def answer(self) -> None:
            route = matching(routes, self.command, [urlsplit(self.path).path])
            found = routes[route] if route else None
            body = self.read_body()
            if self.command == "OPTIONS" and "Access-Control-Request-Method" in self.headers and not found:
                return self.reply(Answer.model_validate({"status": 204}))
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.received.append(StubRequest(self.command, self.path, headers, body))
            unknown = {"status": 404, "json": {"error": f"The stub has no route for {self.command} {self.path}"}}
            return self.reply(found or Answer.model_validate(unknown))

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer  # noqa: N815

        def read_body(self) -> bytes:
            if "chunked" not in self.headers.get("Transfer-Encoding", ""):
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while size := int(self.rfile.readline().split(b";")[0], 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            return body

        def reply(self, answer: Answer) -> None:
            is_json = "json_" in answer.model_fields_set
            body = (json.dumps(answer.json_) if is_json else answer.body or "").encode()
            body, kind = (files[answer.file], mimetypes.guess_type(answer.file)[0]) if answer.file else (body, None)
            headers = {
                "content-type": "application/json" if is_json else kind or "text/plain; charset=utf-8",
                "content-length": str(len(body)),
                # Pages call stubs too.
                "access-control-allow-origin": self.headers.get("Origin", "*"),
                "access-control-allow-credentials": "true",
                "access-control-allow-methods": self.headers.get("Access-Control-Request-Method", "*"),
                "access-control-allow-headers": self.headers.get("Access-Control-Request-Headers", "*"),
                **{name.lower(): value for name, value in answer.headers.items()},
            }
            self.send_response(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def log_message(self, *_: Any) -> None:
            pass

    Stub.tls = tls
    return Server(port, Stub)
