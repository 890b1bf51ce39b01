"""Browser contexts. Starting Chromium's renderer is a third of a short contract, so a context is emptied and kept."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Page

_CONSOLE_LIMIT = resources.files(__package__).joinpath("console.js").read_text(encoding="utf-8")
# Any other option may give a context state to start with, or make it write a file as it closes.
_PLAIN_OPTIONS = {"viewport", "screen", "locale", "timezone_id", "color_scheme", "permissions", "proxy"}
_PLAIN_OPTIONS |= {"ignore_https_errors", "has_touch", "is_mobile", "user_agent", "device_scale_factor"}
_MOST_IDLE, _MOST_USES, _EMPTYING_SECONDS = 6, 25, 5


@dataclass(eq=False)
class Context:
    """A context with the blank page that an attempt starts on."""

    browser_context: BrowserContext
    page: Page
    options: Mapping[str, Any]
    is_reusable: bool
    is_for_counting: bool
    """Counting lines empties the renderer's cache of compiled scripts, which would slow other attempts."""
    uses: int = 1
    _cdp: CDPSession | None = None

    async def empty(self, origin: str) -> bool:
        """Return whether it is as good as new. `origin` must be the only one whose documents it loaded."""
        with contextlib.suppress(Error, TimeoutError):
            if self.is_reusable and self.uses < _MOST_USES:
                return await asyncio.wait_for(self._empty(origin), _EMPTYING_SECONDS)
        return False

    async def _empty(self, origin: str) -> bool:
        whole, used = self.browser_context, self.page
        cdp = self._cdp or await whole.new_cdp_session(used)
        # As when a context closes, the page gets no chance to store or send anything on its way out.
        await cdp.send("Emulation.setScriptExecutionDisabled", {"value": True})
        # A new page has its own history and session storage. It opens first, so that the renderer stays.
        self.page = await whole.new_page()
        await used.close()
        cdp = self._cdp = await whole.new_cdp_session(self.page)
        await asyncio.gather(
            whole.unroute_all(behavior="ignoreErrors"),
            whole.clear_cookies(),
            cdp.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"}),
            cdp.send("Network.clearBrowserCache"),
            cdp.send("Network.setCacheDisabled", {"cacheDisabled": True}),  # this empties the renderer's own cache
            cdp.send("Network.setCacheDisabled", {"cacheDisabled": False}),
        )
        own = (await cdp.send("Target.getTargetInfo"))["targetInfo"]["browserContextId"]
        others = [each.get("browserContextId") for each in (await cdp.send("Target.getTargets"))["targetInfos"]]
        return others.count(own) == 1  # no pop-up or worker lives on


class Contexts:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._idle: list[Context] = []

    async def take(self, options: Mapping[str, Any], *, shared: bool, for_counting: bool) -> Context:
        """Return a context. Unless it may be `shared`, it is new, and no later attempt gets it."""
        shared = shared and options.keys() <= _PLAIN_OPTIONS and self._browser.browser_type.name == "chromium"
        alike = (each for each in self._idle if each.options == options and each.is_for_counting == for_counting)
        if shared and (idle := next(alike, None)):
            self._idle.remove(idle)
            idle.uses += 1
            return idle
        context = await self._browser.new_context(**options)
        await context.add_init_script(_CONSOLE_LIMIT)
        return Context(context, await context.new_page(), options, shared, for_counting)

    async def keep(self, emptied: Context) -> None:
        self._idle.append(emptied)
        if len(self._idle) > _MOST_IDLE:
            await self._idle.pop(0).browser_context.close()
