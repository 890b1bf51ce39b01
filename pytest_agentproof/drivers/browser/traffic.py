"""What one contract's pages asked for, received and threw."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import ConsoleMessage, Error, Page, Request, Response, WebError, WebSocket

from pytest_agentproof.drivers.browser.interception import sha256
from pytest_agentproof.drivers.browser.routing import Router
from pytest_agentproof.drivers.scene import SAFE_METHODS, Scene
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.provenance import Body

_MOST_ERRORS = 200
_NO_ANSWER = (404, 405)
_CANCELLED = re.compile(r"(?i)abort|cancel")


class Traffic:
    def __init__(self, session: Scene, router: Router) -> None:
        self.session = session
        self.router = router
        self.headers: Mapping[str, str] = {}
        self.bodies: dict[Body, None] = {}
        self.page_errors: list[str] = []
        self.console_errors: list[str] = []
        self.faults: dict[str, None] = {}
        """Every error and failed request in words, whether or not a check has read it."""
        self.missing_styles: list[str] = []
        self.unanswered: set[Request] = set()
        self.foreign_address: str | None = None
        self.may_leave_traces = False
        """It loaded a document of another origin, or met HTTP authentication, which a browser remembers."""
        self.documents = 0
        """How many documents its pages and frames asked for."""
        self._asked: set[str] = set()

    def handlers(self, *, read_bodies: bool) -> list[tuple[str, Callable[..., Any]]]:
        """Return the handlers for a context's events."""
        return [
            ("request", self._requested),
            ("response", self._answered),
            ("requestfailed", self._failed),
            ("weberror", self._threw),
            ("console", self._logged),
            *([("response", self._read)] if read_bodies else []),
        ]

    def _requested(self, request: Request) -> None:
        self._asked.add(request.url.partition("#")[0])
        self.unanswered.add(request)
        self.documents += request.resource_type == "document" and not request.redirected_from
        is_foreign_document = request.resource_type == "document" and not self.session.on_app(request.url)
        self.may_leave_traces |= is_foreign_document or "@" in urlsplit(request.url).netloc
        self._called(request.url, request.method)

    def _answered(self, response: Response) -> None:
        request, status = response.request, response.status
        self.unanswered.discard(request)
        self.may_leave_traces |= status in (401, 407)
        # To a form or a script, any other 4xx is the app's answer. A contract checks the status of a page itself.
        answers = {"document": status < 500, "fetch": status not in _NO_ANSWER, "xhr": status not in _NO_ANSWER}
        if status >= 500 or (status >= 400 and not answers.get(request.resource_type)):
            self._note_failure(request, f"gives {status}")

    def _failed(self, request: Request) -> None:
        self.unanswered.discard(request)
        if not _CANCELLED.search(request.failure or "abort"):
            self._note_failure(request, "fails")

    def _note_failure(self, request: Request, how: str) -> None:
        name, is_own = self.session.name_of(request.url), self.session.on_app(request.url)
        route = self.router.match(request.method, request.url)
        if request.resource_type == "stylesheet" and not (route and route.written):
            self.missing_styles.append(name)
        if is_own and name != "/favicon.ico" and not self.router.has_replaced(request.url):
            self._note(f"{request.method} {name} {how}")

    def _note(self, fault: str) -> None:
        if len(self.faults) < _MOST_ERRORS:
            self.faults[fault.partition("\n")[0]] = None

    def _called(self, url: str, method: str = "GET") -> None:
        if self.router.replaces(method, url):
            return
        if method not in SAFE_METHODS:
            self._touch()
        if self.session.is_foreign(url):
            self.foreign_address = self.foreign_address or url

    def _touch(self, *_: Any) -> None:
        self.session.instance.touched = True

    def opened(self, page: Page) -> None:
        page.on("websocket", self._connected)

    def _connected(self, socket: WebSocket) -> None:
        self.received("GET", socket.url, None)  # like a stream, it brings content that is not hashed
        socket.on("framesent", self._touch)

    def _threw(self, thrown: WebError) -> None:
        error = f"{thrown.error.name}: {thrown.error.message}" if thrown.error.name else thrown.error.message
        self._note(f"throws {error}")
        if len(self.page_errors) < _MOST_ERRORS:
            self.page_errors.append(error)

    def _logged(self, message: ConsoleMessage) -> None:
        # Some browsers ask for an icon by themselves.
        wanted = message.type == "error" and not message.location["url"].endswith("/favicon.ico")
        # The browser's own line about a request that the contract made fail says nothing of the app.
        caused = message.text.startswith("Failed to load resource") and self.router.has_replaced(
            message.location["url"]
        )
        if wanted and not message.text.startswith("Failed to load resource"):
            self._note(f"logs {message.text}")
        if wanted and not caused and len(self.console_errors) < _MOST_ERRORS:
            self.console_errors.append(message.text)

    async def _read(self, response: Response) -> None:
        content = None
        with contextlib.suppress(Error):
            content = await response.body()
        self.received(response.request.method, response.url, content)

    def claims(self, url: str, referer: str) -> bool:
        """Whether a request is this contract's, since one interceptor serves all.

        It goes by port, or else by who asked.
        """
        if self.session.on_app(url) or network.local_port(url) in self.session.instance.ports.values():
            return True
        return url in self._asked or bool(referer and self.session.on_app(referer))

    def received(self, method: str, url: str, content: bytes | None) -> None:
        if self.router.replaces(method, url):  # an answered route is no loaded file
            return
        self._called(url, method)  # again, since a context does not tell of its shared workers' requests
        self.bodies[Body(self.session.name_of(url), sha256(content), len(content or b""))] = None

    def headers_for(self, url: str) -> dict[str, str]:
        return dict(self.headers) if self.session.on_app(url) else {}
