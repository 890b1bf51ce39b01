"""The loopback server between an agent and its model."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from pytest_agentproof.agent.recording.exchange import STREAM, ModelReply, ModelRequest
from pytest_agentproof.agent.recording.player import Player
from pytest_agentproof.agent.recording.recorder import Recorder
from pytest_agentproof.agent.recording.upstream import Upstreams, gateway_to, is_loopback
from pytest_agentproof.errors import WrongUsage

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer", "transfer-encoding"}
)
# aiohttp decompresses bodies in both directions, so the headers about their packing no longer hold.
_NOT_RELAYED = _HOP_BY_HOP | {"content-length", "content-encoding"}
_NOT_FORWARDED = _NOT_RELAYED | {"host", "expect", "upgrade", "accept-encoding"}
# A replayed 429 is retried as it was, but there is nothing to wait for.
_NOT_REPLAYED = {"retry-after", "retry-after-ms"}
_BROKEN = (aiohttp.ClientError, OSError)
_LONGEST_HEADER = 2**16
_LARGEST_BODY = 256 * 2**20
_SHORT_STREAM = 2**14


@asynccontextmanager
async def listening(
    recorder: Recorder, upstreams: Upstreams | None, player: Player | None, port: int
) -> AsyncIterator[str]:
    """Yield the proxy's address. Requests that `player` does not answer go to `upstreams`."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=30),  # how long a reply may take is for the agent to say
        skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
        max_field_size=_LONGEST_HEADER,
    ) as client:
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{path:.*}", _Proxy(client, recorder, upstreams, player).handle)
        options = {"access_log": None, "max_field_size": _LONGEST_HEADER}
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.5, **options)  # type: ignore[arg-type]
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno else error
                raise WrongUsage(f"Port {port} cannot be used: {cause}. Choose another --port.") from None
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()


@dataclass
class _ProxiedRequest:
    """A request on its way through the proxy, with the state of its recording."""

    incoming: web.Request
    request: ModelRequest
    recorder: Recorder
    first_byte: float = field(init=False, default=0)
    _answered: Future[None] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._id, self._asked = self.recorder.asked(self.request)

    async def may_reply(self) -> None:
        self.first_byte = time.time()
        await _done(self._asked)

    async def record_reply(self, reply: Callable[[], ModelReply]) -> None:
        """Write the reply to the journal. Later calls only wait for the first."""
        if self._answered is None:
            self._answered = self.recorder.answered(self._id, self.request, reply(), self.first_byte)
        await _done(self._answered)

    async def recorded(self, reply: ModelReply) -> ModelReply:
        await self.may_reply()
        await self.record_reply(lambda: reply)
        return reply


@dataclass(frozen=True)
class _Proxy:
    client: aiohttp.ClientSession
    recorder: Recorder
    upstreams: Upstreams | None
    player: Player | None

    async def handle(self, incoming: web.Request) -> web.StreamResponse:
        request = ModelRequest(incoming.method, incoming.rel_url.raw_path_qs, _by_name(incoming.headers))
        if refusal := _refusal_of(incoming, request):
            return await _send(incoming, refusal)
        raw = await incoming.read()
        request = ModelRequest.parse(request.method, request.target, request.headers, raw)
        if self.player:
            return await self._play(
                self.player, _ProxiedRequest(incoming, self.player.as_recorded(request), self.recorder), raw
            )
        visit = _ProxiedRequest(incoming, request, self.recorder)
        async with self._forwarded(visit, raw) as upstream:
            if not isinstance(upstream, ModelReply):
                return await _relay(visit, upstream)
        return await _send(incoming, await visit.recorded(upstream))

    async def _play(self, player: Player, visit: _ProxiedRequest, raw: bytes) -> web.StreamResponse:
        """Answer in a replay or fork. A live reply is held until it is whole, since a path may span two pieces."""
        if (reply := player.answer(visit.request)) is None:
            body = player.for_upstream(visit.request)
            async with self._forwarded(visit, raw if body is None else json.dumps(body).encode()) as upstream:
                reply = upstream if isinstance(upstream, ModelReply) else await upstream.finished()
        return await _send(visit.incoming, player.for_agent(visit.request, await visit.recorded(reply)))

    @asynccontextmanager
    async def _forwarded(self, visit: _ProxiedRequest, body: bytes) -> AsyncIterator["_Download | ModelReply"]:
        """The upstream's response, or the proxy's own reply where there is none."""
        request = visit.request
        if not (url := self.upstreams and self.upstreams.url_for(request)):
            yield ModelReply.refusal(
                request,
                404,
                "no_upstream",
                f"{request.path} is not a path of any known provider. Name one with --upstream.",
            )
            return
        headers = [pair for pair in visit.incoming.headers.items() if pair[0].lower() not in _NOT_FORWARDED]
        try:
            response = await self.client.request(
                request.method,
                URL(url, encoded=True),
                headers=headers,
                data=body or None,
                allow_redirects=False,
                proxy=gateway_to(url),
            )
        except _BROKEN as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            yield ModelReply.refusal(request, 502, "no_reply", f"{URL(url).origin()} did not answer: {cause}.")
            return
        download = _Download(response)
        try:
            yield download
        finally:
            download.reading.cancel()
            response.release()


def _refusal_of(incoming: web.Request, request: ModelRequest) -> ModelReply | None:
    # A web page can reach loopback too, directly or under a name of its own.
    hosts = [f"//{incoming.host}", *incoming.headers.getall("Origin", [])]
    if not all(map(_names_loopback, hosts)):
        return ModelReply.refusal(
            request, 403, "not_local", "this proxy serves only 127.0.0.1. Use the address as given."
        )
    if request.headers.get("upgrade", "").lower() == "websocket":
        return ModelReply.refusal(
            request, 426, "websocket", "a WebSocket cannot be recorded. Have the client use HTTP."
        )
    if (incoming.content_length or 0) > _LARGEST_BODY:
        return ModelReply.refusal(request, 413, "too_large", f"a request may have up to {_LARGEST_BODY // 2**20} MiB.")
    return None


def _names_loopback(address: str) -> bool:
    try:
        return is_loopback(URL(address).host or "")
    except ValueError:
        return False


class _Download:
    """An upstream's body, read as it comes: aiohttp discards what is unread when a connection breaks."""

    def __init__(self, upstream: aiohttp.ClientResponse) -> None:
        self.upstream = upstream
        self.chunks: asyncio.Queue[bytes] = asyncio.Queue()
        """The body's chunks as they arrive. An empty chunk marks the end."""
        self._received = bytearray()
        self.reading = asyncio.create_task(self._read())

    async def _read(self) -> None:
        with suppress(*_BROKEN):
            async for chunk in self.upstream.content.iter_any():
                self._received += chunk
                self.chunks.put_nowait(chunk)
        self.chunks.put_nowait(b"")

    @property
    def whole(self) -> bool:
        return self.upstream.content.at_eof() and not self.upstream.content.exception()

    @property
    def is_quick_to_record(self) -> bool:
        """Whether the agent can wait for the recording. Masking the secrets of a long stream takes a while."""
        return len(self._received) <= _SHORT_STREAM or self.upstream.content_type != STREAM

    async def finished(self) -> ModelReply:
        await self.reading
        return self.reply()

    def reply(self) -> ModelReply:
        headers = {name: value for name, value in _by_name(self.upstream.headers).items() if name not in _NOT_RELAYED}
        return ModelReply(self.upstream.status, headers, bytes(self._received), dropped=not self.whole)


async def _relay(visit: _ProxiedRequest, download: _Download) -> web.StreamResponse:
    upstream = download.upstream
    headers = [(name, value) for name, value in upstream.headers.items() if name.lower() not in _NOT_RELAYED]
    outgoing = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
    try:
        with suppress(*_BROKEN):  # the agent hung up
            await visit.may_reply()
            await outgoing.prepare(visit.incoming)
            while True:
                chunk = await download.chunks.get()
                if download.whole and download.is_quick_to_record:  # so a call that the agent has seen is on disk
                    await visit.record_reply(download.reply)
                if not chunk:
                    break
                await outgoing.write(chunk)
            if download.whole:
                await outgoing.write_eof()
            else:
                _hang_up(visit.incoming)
    finally:
        await visit.record_reply(download.reply)
    return outgoing


async def _send(incoming: web.Request, reply: ModelReply) -> web.StreamResponse:
    skipped = _NOT_REPLAYED if reply.source == "replayed" else set()
    headers = {name: value for name, value in reply.headers.items() if name not in skipped}
    if not reply.dropped:
        return web.Response(status=reply.status, headers=headers, body=reply.content)
    outgoing = web.StreamResponse(status=reply.status, headers=headers)
    with suppress(*_BROKEN):
        await outgoing.prepare(incoming)
        await outgoing.write(reply.content)
    _hang_up(incoming)
    return outgoing


def _hang_up(incoming: web.Request) -> None:
    """Close the connection in mid-body, so that the agent sees the same break as it would without the proxy."""
    if incoming.transport:
        incoming.transport.close()


def _by_name(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


async def _done(work: Future[None]) -> None:
    # Shielded, or an agent that hangs up would cancel the writing.
    await asyncio.shield(asyncio.wrap_future(work))
