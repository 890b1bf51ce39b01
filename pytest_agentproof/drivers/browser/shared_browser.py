"""The one browser of a run. Playwright lives on a thread of its own, out of the way of the user's asyncio."""

import asyncio
import concurrent.futures
import contextlib
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from playwright.async_api import Browser, Error, Playwright, async_playwright

from pytest_agentproof.drivers.browser.contexts import Contexts
from pytest_agentproof.drivers.browser.interception import Interceptor
from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, NO_BROWSER, BrowserOptions, executable
from pytest_agentproof.drivers.browser.tab import Tab
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.processes import Stopped, Supervisor

T = TypeVar("T")
_LAUNCH_SECONDS = 90
_OPEN_SECONDS = 45
_PATIENCE_SECONDS = 5


class SharedBrowser:
    def __init__(self, options: BrowserOptions) -> None:
        self.options = options
        self.version = ""
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # calls that a closing page cut short
        self._launching = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._contexts: Contexts | None = None
        self._interceptor: Interceptor | None = None
        self._closed = False
        self._supervisor = Supervisor()
        self._thread = threading.Thread(target=self._loop.run_forever, name="agentproof-browser", daemon=True)
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        """Run work on the browser's thread.

        Raise TimeoutError after `seconds`, since a page that spins never answers.
        """
        if self._closed:
            work.close()
            raise Stopped
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(seconds)
        except concurrent.futures.CancelledError:
            raise Stopped from None
        finally:
            future.cancel()

    def warm_up(self) -> None:
        """Launch while the sides are being built. A failure shows when a contract needs the browser."""
        asyncio.run_coroutine_threadsafe(self._running(), self._loop)

    def open(self, session: Scene) -> Tab:
        try:
            try:
                return self._open(session)
            except (Error, TimeoutError):
                if not self.call(self._dropped_if_dead(), _LAUNCH_SECONDS):
                    raise
                return self._open(session)
        except (Error, TimeoutError, OSError) as error:
            reason = "\n".join(str(error).split("\n")[:12]) or "it does not answer"
            raise SideError(f"The browser could not open a page: {reason}") from None

    def _open(self, session: Scene) -> Tab:
        playwright, contexts = self.call(self._running(), _LAUNCH_SECONDS)
        tab = Tab(self.call, session, contexts, self._interceptor)
        self.call(tab.open(playwright.devices, self.options), _OPEN_SECONDS)
        return tab

    async def _dropped_if_dead(self) -> bool:
        """A browser that is frozen, or whose driver has died, still counts as connected."""
        async with self._launching:
            if self._browser is None:
                return False
            with contextlib.suppress(Exception):
                await (await asyncio.wait_for(self._browser.new_context(), _PATIENCE_SECONDS)).close()
                return False
            await self._stop()
            return True

    async def _running(self) -> tuple[Playwright, Contexts]:
        async with self._launching:
            if self._playwright and self._contexts and self._browser and self._browser.is_connected():
                return self._playwright, self._contexts
            options = self._launch_options()
            await self._stop()
            self._playwright = await async_playwright().start()
            self._browser = await self._playwright[self.options.name].launch(**options)
            self._interceptor = await Interceptor.on(self._browser) if self.options.name == "chromium" else None
            self.version = f"{self.options.name} {self._browser.version}"
            self._contexts = Contexts(self._browser)
            return self._playwright, self._contexts

    def _launch_options(self) -> dict[str, Any]:
        options = {"handle_sigint": False, **self.options.launch}
        # Playwright asks the browser to close, which one that is frozen never does.
        options["env"] = self._supervisor.adopting(options.get("env") or os.environ)
        if self.options.name != "chromium":
            return options
        options["args"] = [*LAUNCH_ARGS, *options.get("args", ())]
        if not options.get("channel") and not options.get("executable_path"):
            options["executable_path"] = executable(headless=options.get("headless") is not False)
            if not options["executable_path"]:
                named = os.environ.get("AGENTPROOF_BROWSER")
                raise SideError(f"AGENTPROOF_BROWSER names {named}, which is not a program." if named else NO_BROWSER)
        return options

    async def _stop(self) -> None:
        playwright, browser, self._playwright, self._browser = self._playwright, self._browser, None, None
        for closing in (browser and browser.close, playwright and playwright.stop):
            with contextlib.suppress(Exception):  # either may be dead already
                await (asyncio.wait_for(closing(), _PATIENCE_SECONDS) if closing else asyncio.sleep(0))

    async def _shut_down(self) -> None:
        async with self._launching:
            await self._stop()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    def close(self) -> None:
        with contextlib.suppress(TimeoutError, Stopped):
            self.call(self._shut_down(), 15)
        self._closed = True
        self._supervisor.close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(2)
        if not self._thread.is_alive():
            self._loop.close()
