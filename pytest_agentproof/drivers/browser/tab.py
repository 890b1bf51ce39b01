"""One contract's own browser context, with its tabs."""

import asyncio
import contextlib
import re
import time
import zipfile
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Dialog, Error, Locator, Page, Route, WebSocketRoute
from playwright.async_api import TimeoutError as Late

from pytest_agentproof.contract.given import Start
from pytest_agentproof.contract.source import suggestion
from pytest_agentproof.drivers.browser.contexts import Context, Contexts
from pytest_agentproof.drivers.browser.cookies import for_the_browser, for_the_jar
from pytest_agentproof.drivers.browser.coverage import Coverage
from pytest_agentproof.drivers.browser.interception import Interceptor, with_headers
from pytest_agentproof.drivers.browser.launch import BrowserOptions
from pytest_agentproof.drivers.browser.routing import Router
from pytest_agentproof.drivers.browser.tabs import Tabs
from pytest_agentproof.drivers.browser.traffic import Traffic
from pytest_agentproof.drivers.failure import ActionFailed, TabClosed
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.steps import PageView
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.lines import COVERAGE_VARIABLE

T = TypeVar("T")
_SLACK_SECONDS = 5
_SETTLE_SECONDS = 1.0
_GONE = re.compile(r"has been closed|Target closed|[Cc]rashed|Connection closed")
_ACTED = re.compile(r"^(Keyboard|Mouse)\.|performing \w+ action")
_IF_SLOW = "\nIf it is only slow, raise the step's 'timeout'."
_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Tab:
    context: BrowserContext
    tabs: Tabs
    _taken: Context

    def __init__(
        self,
        call: Callable[[Coroutine[Any, Any, Any], float], Any],
        session: Scene,
        contexts: Contexts,
        interceptor: Interceptor | None,
    ) -> None:
        self._call = call
        self._session = session
        self._contexts = contexts
        self._interceptor = interceptor
        self._handlers: list[tuple[Any, Callable[..., Any]]] = []
        self._router = Router(session, session.start.routes)
        self.traffic = Traffic(session, self._router)
        self._coverage: Coverage | None = None
        self._counting: Coverage | None = None
        self.can_swipe = False
        self.was_driven = self._is_closing = False
        self.accepts_dialogs = False
        self._typed: list[tuple[Locator, str]] = []
        self._shown = self._routed_shown = 0
        self._synced: list[dict[str, Any]] = []

    @property
    def page(self) -> Page:
        return self.tabs.current

    def do(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        seconds = self._session.timeout if seconds is None else seconds
        try:
            done: T = self._call(work, seconds + _SLACK_SECONDS)
        except TimeoutError:
            raise ActionFailed(f"The page did not answer within {seconds:g} s. A script in it may never end.") from None
        except Exception as error:  # Playwright raises a bare Exception when its driver dies
            headline, _, log = str(error).partition("\n")
            if "has been closed" in headline and self._has_a_tab_left:
                raise TabClosed(was_waiting=not _ACTED.search(f"{headline}{log}")) from None
            if _GONE.search(headline):
                raise SideError(f"The browser or its page died: {_brief(str(error))} Run again.") from None
            if isinstance(error, Error):
                advice = _IF_SLOW if isinstance(error, Late) else ""
                raise ActionFailed(_brief(error.message) + advice) from None
            raise
        return done

    @property
    def _has_a_tab_left(self) -> bool:
        browser = self.context.browser
        return self.tabs.had_several and bool(self.context.pages and browser and browser.is_connected())

    async def open(self, devices: Mapping[str, Any], options: BrowserOptions) -> None:
        session = self._session
        start, capture = session.start, session.capture
        chosen = self._context_options(start, devices, options)
        self.can_swipe = bool(chosen.get("has_touch")) and options.name == "chromium"
        needs, coverage_folder = session.instance.needs, session.env.get(COVERAGE_VARIABLE)
        # What these add to a context cannot be taken out again.
        shared = not (needs.fresh or needs.uses_clock or start.init_script or capture.trace or coverage_folder)
        self._taken = await self._contexts.take(
            {"has_touch": session.needs_touch, **chosen}, shared=shared, for_counting=bool(session.counted)
        )
        self.context = self._taken.browser_context
        self.tabs = Tabs(self.context, self._taken.page)
        self.traffic.opened(self.page)
        await self._listen()
        if capture.trace:
            await self.context.tracing.start(screenshots=True, snapshots=True)
        if needs.uses_clock:
            await self.context.clock.install(time=session.instance.clock.for_a_page())
        if start.init_script:
            await self.context.add_init_script(start.init_script)
        await self._take_cookies()
        if start.cookies:
            await self.context.add_cookies(
                [{"name": n, "value": v, "url": session.url} for n, v in start.cookies.items()]
            )
        if coverage_folder:
            self._coverage = Coverage(Path(coverage_folder), session.on_app)
            await self._coverage.follow(self.page)
        elif session.counted:
            self._counting = Coverage(session.instance.log.with_name("counts"), session.on_app, session.counted)
            for earlier in self._counting.folder.glob("*.counts"):  # of the app's last contract
                earlier.unlink()
            await self._counting.watch(self.page)

    def finish_counting(self) -> tuple[Path, bool] | None:
        """Return the folder with the page's counts, and whether they are of all that it showed. None if that fails."""
        with contextlib.suppress(ActionFailed, SideError):
            if (counting := self._counting) and self.do(counting.finish(), 30):
                self._counting = None
                is_alone = self.traffic.documents == 1 and not self.tabs.had_several
                return counting.folder, is_alone and self._session.on_app(self.page.url)
        return None

    async def _listen(self) -> None:
        self._handlers += self.traffic.handlers(read_bodies=self._interceptor is None)
        self._handlers += [("dialog", self._answer), ("page", self._opened)]
        for event, handler in self._handlers:
            self.context.on(event, handler)
        if self._interceptor:
            self._interceptor.listeners.append(self.traffic)
        if "headers" in self._session.given:
            origin = network.origin_of(self._session.instance.url)
            await (
                self._interceptor.watch_requests_to(origin)
                if self._interceptor
                else self.context.route(f"{origin}/**", self._add_headers)
            )
        if self._router.is_needed:
            await self.context.route("**", self._route)
        if self._router.is_local:  # such a route cannot be removed, so it ends with the handlers
            await self.context.route_web_socket(
                lambda url: bool(self._handlers) and self._router.is_outside(url), self._refuse
            )

    async def _opened(self, page: Page) -> None:
        if not self._is_closing:  # else it is the next attempt's page
            self.traffic.opened(page)
            await self.tabs.opened(page)

    def _context_options(self, start: Start, devices: Mapping[str, Any], options: BrowserOptions) -> dict[str, Any]:
        session, device = self._session, start.device or options.device
        if device and device not in devices:
            raise SideError(f"Playwright knows no device '{device}': {suggestion(device, devices, cutoff=0.3)}")
        for key in ("cookies", "local_storage"):
            if lacking := [
                name for name, value in session.given.get(key, {}).items() if not session.variables.has(value)
            ]:
                raise SideError(
                    f"given.{key}.{lacking[0]} uses a value that is saved after the first browser step. Move it up."
                )
        chosen: dict[str, Any] = {
            "viewport": start.viewport and {"width": start.viewport[0], "height": start.viewport[1]},
            "locale": start.locale,
            "timezone_id": start.timezone,
            "color_scheme": start.color_scheme,
            "permissions": list(start.permissions),
            "record_video_dir": session.instance.log.with_name("video") if session.capture.video else None,
        }
        if start.local_storage:
            items = [{"name": name, "value": value} for name, value in start.local_storage.items()]
            chosen["storage_state"] = {"origins": [{"origin": network.origin_of(session.url), "localStorage": items}]}
        if proxy := session.instance.proxy:
            chosen["proxy"] = {"server": proxy.url, "bypass": proxy.bypass}
        merged = {
            "ignore_https_errors": not session.instance.remote,
            **(devices[options.device] if options.device else {}),
            **options.context,
            **(devices[start.device] if start.device else {}),
            **{name: value for name, value in chosen.items() if value},
        }
        return {name: value for name, value in merged.items() if name not in ("default_browser_type", "base_url")}

    async def _add_headers(self, route: Route) -> None:
        await route.continue_(headers=with_headers(route.request.headers, self.traffic.headers))

    async def _route(self, route: Route) -> None:
        request = route.request
        match = self._router.match(request.method, request.url)
        with contextlib.suppress(Error):  # the page may have gone meanwhile
            if match:
                self._router.note(match, request.method, request.url, request.resource_type)
                await asyncio.sleep(match.route.delay)
            if match is None or match.route.only_delays:
                await route.fallback()
            elif match.route.block:
                await route.abort("blockedbyclient")
            else:
                reply = self._router.reply_of(
                    match.route, request.url, request.resource_type, request.headers.get("origin")
                )
                await route.fulfill(status=reply.status, headers=reply.headers, body=reply.body)

    async def _refuse(self, socket: WebSocketRoute) -> None:
        if match := self._router.match("GET", socket.url):
            self._router.note(match, "GET", socket.url, "websocket")
        await socket.close()

    async def _answer(self, dialog: Dialog) -> None:
        with contextlib.suppress(Error):
            await (dialog.accept() if self.accepts_dialogs or dialog.type == "beforeunload" else dialog.dismiss())

    def give_cookies(self) -> None:
        """Copy the browser's cookies to the HTTP steps."""
        self._session.cookies.clear()
        for cookie in self.do(self.context.cookies()):
            self._session.cookies.set_cookie(for_the_jar(cookie))
        self._synced = list(map(for_the_browser, self._session.cookies))

    def take_cookies(self) -> None:
        self.do(self._take_cookies())

    async def _take_cookies(self) -> None:
        held: list[Any] = list(map(for_the_browser, self._session.cookies))
        if held != self._synced:
            await self.context.clear_cookies()
            await self.context.add_cookies(held)
        self._synced = held

    async def settle(self) -> None:
        """Give what the action set off a moment to run, so that its errors count against this step."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        for _ in range(3):
            while self.traffic.unanswered and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
            with contextlib.suppress(Error, TimeoutError):
                await asyncio.wait_for(self.page.evaluate(_NEXT_FRAME), _SETTLE_SECONDS)
            if not self.traffic.unanswered or time.monotonic() > deadline:
                break
        self.traffic.unanswered.clear()  # a long poll must not hold up every later step

    def hide_if_secret(self, field: Locator, text: str) -> None:
        self._typed.append((field, text))

    def masks(self, *, for_evidence: bool = False) -> list[Locator]:
        secrets = (*self._session.secrets, *(self._session.capture.found_secrets if for_evidence else ()))
        fields = [field for field, text in self._typed if field.page is self.page and any(s in text for s in secrets)]
        return [*fields, *(self.page.get_by_text(secret) for secret in secrets)]

    def view(self, name: str | None, *, at_rest: bool = False) -> PageView:
        """Return the page as it is now, with the errors since the last view, and a screenshot if a name is given.

        `at_rest` runs the page's animations to their end, which a later step could notice.
        """
        shot = None
        with contextlib.suppress(ActionFailed, OSError):
            if name:
                path, relative = self._session.capture.file(f"{name}.png")
                masks = self.masks(for_evidence=True)
                taking = self.page.screenshot(
                    scale="css", mask=masks, timeout=4000, animations="disabled" if at_rest else "allow"
                )
                path.write_bytes(self.do(taking, 0))
                shot = relative
        size, traffic = self.page.viewport_size or {"width": 0, "height": 0}, self.traffic
        console, thrown = tuple(traffic.console_errors[self._shown :]), tuple(traffic.page_errors)
        self._shown = len(traffic.console_errors)
        routed = tuple(self._router.routed)[self._routed_shown :]
        self._routed_shown += len(routed)
        lacking = tuple(traffic.missing_styles)
        traffic.missing_styles.clear()
        return PageView(
            url=self.url,
            screenshot=shot,
            console_errors=console,
            page_errors=thrown,
            routed=routed,
            missing_styles=lacking,
            **size,
        )

    def forget_errors(self, *, console: int, thrown: int | None) -> None:
        """Forget this many of the oldest errors, which checks have already read."""
        del self.traffic.console_errors[:console]
        del self.traffic.page_errors[:thrown]
        self._shown = max(0, self._shown - console)

    @property
    def url(self) -> str:
        """The page's address. On the app's origin, this is only the path and query."""
        parts = urlsplit(self.page.url)
        if not self._session.on_app(self.page.url):
            return self.page.url
        return parts.path + (f"?{parts.query}" if parts.query else "")

    def close(self) -> tuple[str | None, str | None]:
        """Close the tab, and return the paths of its trace and its video."""
        try:
            return self.do(self._close(), 30)
        except (ActionFailed, SideError, OSError):
            return None, None
        finally:
            if self._interceptor:
                self._interceptor.listeners = [each for each in self._interceptor.listeners if each is not self.traffic]

    async def _close(self) -> tuple[str | None, str | None]:
        capture, trace, video = self._session.capture, None, None
        try:
            if self._coverage:
                await self._coverage.finish()
            if capture.trace:
                path, trace = capture.file("trace.zip")
                await asyncio.wait_for(self.context.tracing.stop(path=path), 20)
                if await asyncio.to_thread(_holds_a_secret, path, capture.found_secrets):
                    path.unlink()  # its frames, like the video's, may show the secret and cannot be masked
                    return None, None
        finally:
            await self._give_back()
        if capture.video and self.tabs.first.video:
            path, video = capture.file("video.webm")
            await self.tabs.first.video.save_as(path)
        return trace, video

    async def _give_back(self) -> None:
        instance, traffic = self._session.instance, self.traffic
        self._is_closing = True
        # A reply that is still to come could set a cookie.
        is_plain = not (traffic.may_leave_traces or traffic.unanswered or self.tabs.had_several or self.tabs.downloads)
        is_plain = is_plain and not self._counting
        if is_plain and instance.has_app and await self._taken.empty(network.origin_of(instance.url)):
            while self._handlers:
                self.context.remove_listener(*self._handlers.pop())
            await self._contexts.keep(self._taken)
        else:
            await self.context.close()


def _holds_a_secret(trace: Path, secrets: tuple[str, ...]) -> bool:
    if not secrets:
        return False
    mask = Masker(secrets)
    with zipfile.ZipFile(trace) as archive:
        texts = (archive.read(name).decode(errors="replace") for name in archive.namelist() if ".jpeg" not in name)
        return any(mask(text) != text for text in texts)


def _brief(message: str) -> str:
    """Shorten a Playwright error to its first lines, and the last obstacle in its call log."""
    head, _, log = re.sub(r"\x1b\[[\d;]*m", "", message).partition("Call log:")
    obstacles = re.findall(
        r"- (.*(?:is not \w+|intercepts pointer events|did not find|outside of the viewport).*)", log
    )
    head = re.sub(r"^\w+\.\w+: (Error: )?|\n\s+at .*", "", head).strip()
    return f"{head} {obstacles[-1].strip()}" if obstacles else head
