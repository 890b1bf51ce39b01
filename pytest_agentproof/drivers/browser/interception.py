"""Hashes each response as it arrives, byte for byte.

Playwright's Response.body() re-encodes text and loses bodies after a navigation. Chromium's Fetch domain does neither,
and on the browser's own session it also sees frames, workers and service workers.
"""

import asyncio
import base64
import contextlib
import hashlib
import re
from collections.abc import Mapping
from typing import Any, Protocol, Self
from urllib.parse import urljoin, urlsplit

from playwright.async_api import Browser, CDPSession, Error

from pytest_agentproof.contract import limits
from pytest_agentproof.drivers.browser.routing import Router
from pytest_agentproof.runtime import network

_ENDLESS = re.compile(r"event-stream|x-mixed-replace")
_CODE = re.compile(r"script|wasm|css|image/|font/")
_FILE_NAME = re.compile(r"\.(json|html?|xml|txt|csv|md|ya?ml)$")
_FETCHED = ("XHR", "Fetch", "EventSource", "Media")


class Listener(Protocol):
    router: Router

    def claims(self, url: str, referer: str) -> bool: ...

    def received(self, method: str, url: str, content: bytes | None) -> None: ...

    def headers_for(self, url: str) -> dict[str, str]: ...


class Interceptor:
    def __init__(self, session: CDPSession) -> None:
        self._session = session
        self.listeners: list[Listener] = []
        self._origins: set[str] = set()
        self._redirected: dict[str, Router] = {}

    @classmethod
    async def on(cls, browser: Browser) -> Self:
        interceptor = cls(await browser.new_browser_cdp_session())
        interceptor._session.on("Fetch.requestPaused", interceptor._paused)
        await interceptor._enable()
        return interceptor

    async def watch_requests_to(self, origin: str) -> None:
        """Intercept requests to add headers.

        Unlike those of a context or a route, these do not follow a redirect away.
        """
        self._origins.add(origin)
        await self._enable()

    async def _enable(self) -> None:
        requests = [{"urlPattern": f"{origin}/*", "requestStage": "Request"} for origin in self._origins]
        await self._session.send("Fetch.enable", {"patterns": [*requests, {"requestStage": "Response"}]})

    async def _paused(self, event: dict[str, Any]) -> None:
        command: tuple[str, dict[str, Any]] = ("continueRequest", {})
        with contextlib.suppress(Error):  # the page may have gone meanwhile
            try:
                if "responseStatusCode" in event:
                    await self._answered(event)
                elif "responseErrorReason" not in event:
                    command = await self._asked(event)
            finally:
                await self._session.send(f"Fetch.{command[0]}", {"requestId": event["requestId"], **command[1]})

    async def _answered(self, event: dict[str, Any]) -> None:
        url, method, sent = event["request"]["url"], event["request"]["method"], _sent_headers(event)
        if method == "OPTIONS":
            return
        content = await self._content(event)
        location = _reply_headers(event).get("location") if 300 <= event["responseStatusCode"] < 400 else None
        for listener in self.listeners:
            if listener.claims(url, sent.get("referer") or sent.get("origin") or ""):
                listener.received(method, url, content)
                # Playwright's routes do not see where a redirect leads, so the next request is taken here.
                if location and any(listener.router.match(m, urljoin(url, location)) for m in {method, "GET"}):
                    self._redirected[event["requestId"]] = listener.router
                    await self.watch_requests_to(network.origin_of(urljoin(url, location)))

    async def _asked(self, event: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        url, method, sent = event["request"]["url"], event["request"]["method"], _sent_headers(event)
        router = self._redirected.pop(event.get("redirectedRequestId", ""), None)
        if router and (match := router.match(method, url)):
            kind = event["resourceType"].lower()
            router.note(match, method, url, kind)
            await asyncio.sleep(match.route.delay)
            if match.route.block:
                return "failRequest", {"errorReason": "BlockedByClient"}
            if not match.route.only_delays:
                status, headers, body = router.reply_of(match.route, url, kind, sent.get("origin"))
                encoded = base64.b64encode(body).decode()
                return "fulfillRequest", {"responseCode": status, "responseHeaders": _listed(headers), "body": encoded}
        added = {name: value for each in self.listeners for name, value in each.headers_for(url).items()}
        return "continueRequest", {"headers": _listed(with_headers(sent, added))} if added else {}

    async def _content(self, event: dict[str, Any]) -> bytes | None:
        """Return a reply's body.

        It is None for a redirect, which has none, and for a stream, which must keep flowing.
        """
        if 300 <= event["responseStatusCode"] < 400 or _may_stream(event):
            return None
        try:
            reply = await self._session.send("Fetch.getResponseBody", {"requestId": event["requestId"]})
        except Error:
            return None
        return base64.b64decode(reply["body"]) if reply["base64Encoded"] else reply["body"].encode()


def with_headers(sent: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Add headers to a request. Its own content type stays, since that may hold an upload's boundary."""
    added = {name.lower(): value for name, value in given.items()}
    return {**sent, **added, **{name: sent[name] for name in sent.keys() & {"content-type"}}}


def _sent_headers(event: dict[str, Any]) -> dict[str, str]:
    return {name.lower(): value for name, value in event["request"]["headers"].items()}


def _reply_headers(event: dict[str, Any]) -> dict[str, str]:
    return {header["name"].lower(): header["value"] for header in event.get("responseHeaders", ())}


def _listed(headers: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers.items()]


def _may_stream(event: dict[str, Any]) -> bool:
    """Whether a reply may never end. Such a body is not read, since the page gets nothing until we have all of it."""
    headers = _reply_headers(event)
    kind, length = headers.get("content-type", ""), headers.get("content-length", "")
    if _ENDLESS.search(kind):
        return True
    if length.isdigit():
        return int(length) > limits.OBSERVED_BYTES
    # A file that is compressed on the way has no length either.
    is_file = headers.keys() & {"etag", "last-modified"} or _FILE_NAME.search(urlsplit(event["request"]["url"]).path)
    return event["resourceType"] in _FETCHED and not (is_file or _CODE.search(kind))


def sha256(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
