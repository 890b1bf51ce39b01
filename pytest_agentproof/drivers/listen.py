"""`listen`: server-sent events, or a WebSocket."""

import contextlib
import re
import time
from collections.abc import Generator, Iterable, Iterator
from typing import Annotated
from urllib.request import Request

from pydantic import BeforeValidator, WithJsonSchema

from pytest_agentproof.contract import escaping, limits
from pytest_agentproof.contract.scalars import AlwaysText, as_text
from pytest_agentproof.contract.shapes import Json, Text, one_or_many
from pytest_agentproof.drivers import client
from pytest_agentproof.drivers.action import ActionFailed, Observed, Stream
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Exchange
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.commands import require_for_side

_Opened = tuple[int, Iterable[str]]
"""The reply's status, and the messages as they come."""


class Listen(Stream):
    """Server-sent events, or a WebSocket for a ws: URL or with send. It ends once its checks hold."""

    key = "listen"
    example = "{listen: /events}"
    observes = ("messages", "status")
    implicit = {"status": {"$lt": 400}}
    mistaken_for = ("subscribe", "stream", "sse", "websocket", "ws")
    holds_text = ("headers",)
    verbatim = ("listen",)
    runs_in_copy = False

    listen: Text
    """A path on the app, or a URL."""
    send: Annotated[list[Json], BeforeValidator(one_or_many), WithJsonSchema({})] | None = None
    """Messages to send over a WebSocket first. What is not text is sent as JSON."""
    headers: dict[str, Text] = {}
    """Request headers."""

    def follow(self, scene: Scene) -> Generator[Observed, None, None]:
        url, is_socket = self._address(scene)
        deadline, size = time.monotonic() + scene.timeout, 0
        scene.instance.touched = True  # the app may still be serving this stream when the next contract begins
        messages: list[str] = []
        with client.exchanging(scene, url):
            headers = client.headers_for(scene, url, self.headers)
            sent = "\n".join(map(as_text, self.send or ()))
            scene.evidence = Exchange(method="GET", url=_as_socket(url) if is_socket else url, request_body=sent)
            with (self._socket if is_socket else _events)(scene, url, headers, deadline) as (status, coming):
                try:
                    yield {"status": status, "messages": messages}
                    for message in coming:
                        if (size := size + len(message)) > limits.OBSERVED_BYTES:
                            raise ActionFailed(f"Its messages are past the limit of {limits.OBSERVED_BYTES >> 20} MB.")
                        messages.append(AlwaysText(message))
                        yield {"status": status, "messages": messages}
                finally:
                    scene.evidence = scene.evidence.model_copy(update={"status": status, "body": "\n".join(messages)})

    def _address(self, scene: Scene) -> tuple[str, bool]:
        """The address as an http: or https: URL, and whether it is a WebSocket. `ws:/chat` is a path on the app."""
        written = escaping.url(self.listen, scene.variables)
        if not (found := re.match(r"ws(s?):(//)?", written)):
            return scene.address(self.listen), self.send is not None
        rest = written[found.end() :]
        return f"http{found[1]}://{rest}" if found[2] else f"{scene.url.rstrip('/')}/{rest.lstrip('/')}", True

    @contextlib.contextmanager
    def _socket(self, scene: Scene, url: str, headers: dict[str, str], deadline: float) -> Iterator[_Opened]:
        require_for_side("apps", "websockets", "A WebSocket")
        from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
        from websockets.sync.client import connect

        def messages() -> Iterator[str]:
            with contextlib.suppress(ConnectionClosed, TimeoutError):
                for message in self.send or ():
                    socket.send(as_text(message))
                while (left := deadline - time.monotonic()) > 0:
                    data = socket.recv(left)
                    yield data if isinstance(data, str) else data.decode(errors="backslashreplace")

        request = Request(url)
        scene.cookies.add_cookie_header(request)
        usual = {"origin": network.origin_of(url), **{name.lower(): value for name, value in request.header_items()}}
        try:
            socket = connect(
                _as_socket(url),
                additional_headers=usual | headers,
                ssl=network.unverified_tls() if url.startswith("https:") and client.is_ours(scene, url) else None,
                proxy=None if network.local_port(url) else scene.instance.proxy.url if scene.instance.proxy else True,
                open_timeout=scene.timeout,
                close_timeout=0.2,
                max_size=limits.OBSERVED_BYTES,
            )
        except InvalidStatus as refusal:
            if (status := refusal.response.status_code) < 400:
                raise ActionFailed(f"It answers {status}, and opens no WebSocket.") from None
            yield status, ()
            return
        except (WebSocketException, OSError) as error:
            raise ActionFailed(f"The WebSocket did not open: {error}") from None
        with socket:
            yield 101, messages()


def _as_socket(url: str) -> str:
    return f"ws{url.removeprefix('http')}"


@contextlib.contextmanager
def _events(scene: Scene, url: str, headers: dict[str, str], deadline: float) -> Iterator[_Opened]:
    import httpx

    def chunks() -> Iterator[str]:
        with contextlib.suppress(httpx.TransportError):  # silence until the timeout, or a rough end
            for chunk in reply.iter_text():
                yield chunk
                if time.monotonic() > deadline:
                    return

    with client.client_for(scene, url) as http:
        request = http.build_request("GET", url, headers={"accept": "text/event-stream", **headers})
        client.add_cookies(request, scene, stated="cookie" in headers)
        with contextlib.closing(http.send(request, stream=True)) as reply:
            kind = reply.headers.get("content-type", "no content type")
            if reply.status_code < 400 and "event-stream" not in kind:
                raise ActionFailed(
                    f"It answers {reply.status_code} with {kind}, which is not an event stream. "
                    "Use `get`, or for a WebSocket add `send: []`."
                )
            yield reply.status_code, data_of_events(chunks()) if reply.status_code < 400 else ()


def data_of_events(chunks: Iterable[str]) -> Iterator[str]:
    """Yield the data of each server-sent event, as the HTML standard reads a stream."""
    unfinished, after_return = "", False
    data: list[str] = []
    for chunk in filter(None, chunks):
        *lines, unfinished = re.split("\r\n|\r|\n", unfinished + chunk.removeprefix("\n" if after_return else ""))
        after_return = chunk.endswith("\r")
        for line in lines:
            field, _, value = line.removeprefix("\ufeff").partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif not line and data:
                yield "\n".join(data)
                data = []


ACTIONS = (Listen,)
