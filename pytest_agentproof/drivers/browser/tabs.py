"""The tabs of one browser context, and which of them the steps act on."""

import contextlib

from playwright.async_api import BrowserContext, Download, Error, Page

from pytest_agentproof.drivers.browser.waiting import until
from pytest_agentproof.drivers.failure import ActionFailed


class Tabs:
    def __init__(self, context: BrowserContext, first: Page) -> None:
        self._context = context
        self.first = self.current = first
        self._openers: dict[Page, Page] = {}
        self.downloads: list[Download] = []
        self.had_several = False
        self._watch(first)

    def _watch(self, page: Page) -> None:
        page.on("download", lambda download: self.downloads.append(download))
        page.on("close", self._closed)

    async def opened(self, page: Page) -> None:
        self.had_several = True
        self._openers[page] = self.current  # a link that opens a new tab tells it of no opener
        self._watch(page)
        with contextlib.suppress(Error):
            self._openers[page] = await page.opener() or self._openers[page]

    def _closed(self, page: Page) -> None:
        if page is self.current and (others := [each for each in self._context.pages if each is not page]):
            opener = self._openers.get(page)
            self.current = opener if opener and opener in others else others[-1]

    async def switch(self, which: str | int, seconds: float) -> None:
        """Switch to a tab, waiting for it if it is still opening."""
        context = self._context
        if which == "newest":
            await until(lambda: context.pages[-1:] != [self.current], seconds)
            index = len(context.pages) - 1 if len(context.pages) > 1 or self.current is not self.first else 1
        else:
            index = 0 if which == "first" else int(which)
            await until(lambda: len(context.pages) > index, seconds)
        if not 0 <= index < len(context.pages):
            count = len(context.pages)
            raise ActionFailed("No other tab opened." if count < 2 else f"Only the tabs 0 to {count - 1} are open.")
        self.current = context.pages[index]
        await self.current.bring_to_front()
        await self.current.wait_for_load_state()

    def hint(self) -> str:
        """Return a hint about other tabs, to follow a message that an element was not found."""
        pages = self._context.pages
        if len(pages) < 2:
            return ""
        index = max(n for n, page in enumerate(pages) if page is not self.current)
        which = "first" if index == 0 else "newest" if index == len(pages) - 1 else index
        return f"There is another tab. If the element is there, add the step `tab: {which}` first."
