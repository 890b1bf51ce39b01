"""What Chromium saw of a page's scripts and style rules as they ran. See analysis/strength/v8.py for the format."""

import asyncio
import contextlib
import hashlib
import json
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from playwright.async_api import BrowserContext, CDPSession, Error, Page

# A page's counts go with it, so it is stopped for a moment as it is left.
_STOP_AS_IT_IS_LEFT = "addEventListener('beforeunload', () => { debugger; })"
_PATIENCE_SECONDS = 10


class Coverage:
    def __init__(self, context: BrowserContext, folder: Path, is_the_apps: Callable[[str], bool]) -> None:
        self._context, self._folder, self._is_the_apps = context, folder, is_the_apps
        self._pages: list[_PageCoverage] = []

    async def start(self) -> None:
        await self._context.add_init_script(_STOP_AS_IT_IS_LEFT)
        for page in self._context.pages:
            await self._watch(page)
        self._context.on("page", self._watch)

    async def _watch(self, page: Page) -> None:
        try:
            watched = _PageCoverage(page, await self._context.new_cdp_session(page), self._folder, self._is_the_apps)
            await watched.start()
            self._pages.append(watched)
        except Error:
            (self._folder / "blind").touch()

    async def save(self) -> None:
        for page in self._pages:
            await page.save()


class _PageCoverage:
    def __init__(self, page: Page, cdp: CDPSession, folder: Path, is_the_apps: Callable[[str], bool]) -> None:
        self._page, self._cdp, self._folder, self._is_the_apps = page, cdp, folder, is_the_apps
        self._headers: dict[str, dict[str, Any]] = {}

    async def start(self) -> None:
        cdp = self._cdp
        cdp.on("Debugger.scriptParsed", lambda script: self._headers.update({script["scriptId"]: script}))
        cdp.on("CSS.styleSheetAdded", lambda e: self._headers.update({e["header"]["styleSheetId"]: e["header"]}))
        cdp.on("Debugger.paused", self._paused)
        for method in ("Debugger.enable", "Profiler.enable", "DOM.enable", "CSS.enable", "CSS.startRuleUsageTracking"):
            await cdp.send(method)
        await cdp.send("Profiler.startPreciseCoverage", {"callCount": True, "detailed": True})

    async def _paused(self, _event: object) -> None:
        await self.save()
        with contextlib.suppress(Error):
            await self._cdp.send("Debugger.resume")

    async def save(self) -> None:
        for taking in (self._scripts, self._rules):
            with contextlib.suppress(Error, OSError, TimeoutError):  # the tab may be closed
                counts = await asyncio.wait_for(taking(), _PATIENCE_SECONDS)
                (self._folder / f"{uuid.uuid4()}.counts").write_text(json.dumps(counts))

    async def _scripts(self) -> list[dict[str, Any]]:
        counts = []
        for script in (await self._cdp.send("Profiler.takePreciseCoverage"))["result"]:
            url, name = script["url"], script["scriptId"]
            if (self._is_the_apps(url) or url.startswith("webpack")) and "/node_modules/" not in url:
                with contextlib.suppress(Error):  # of a document that has gone
                    source = (await self._cdp.send("Debugger.getScriptSource", {"scriptId": name}))["scriptSource"]
                    ranges = [each for function in script["functions"] for each in function["ranges"]]
                    counts.append({"script": await self._store(name, url, source, "script"), "ranges": ranges})
        return counts

    async def _rules(self) -> list[dict[str, Any]]:
        # Chromium tells only of rules that applied, and a sheet may have none.
        used = {name: list[dict[str, int]]() for name, header in self._headers.items() if "styleSheetId" in header}
        for rule in (await self._cdp.send("CSS.takeCoverageDelta"))["coverage"]:
            # Only where it starts, since the rules that are nested in it have their own say.
            first = {"startOffset": rule["startOffset"], "endOffset": rule["startOffset"] + 1, "count": rule["used"]}
            used.setdefault(rule["styleSheetId"], []).append(first)
        counts = []
        for name, ranges in used.items():
            with contextlib.suppress(Error):
                source = (await self._cdp.send("CSS.getStyleSheetText", {"styleSheetId": name}))["text"]
                url = self._headers.get(name, {}).get("sourceURL", "")
                if not url or self._is_the_apps(url):
                    counts.append({"script": await self._store(name, url, source, "style"), "ranges": ranges})
        return counts

    async def _store(self, name: str, url: str, source: str, kind: str) -> str:
        key = hashlib.sha256(f"{url}{source}".encode(errors="replace")).hexdigest()
        if not (file := self._folder / f"{key}.script").exists():
            header = self._headers.get(name, {})
            inline = bool(header.get("startLine") or header.get("startColumn"))
            facts = {"url": url, "source": source, "kind": kind, "inline": inline, "map": ""}
            if header.get("sourceMapURL") and self._is_the_apps(address := urljoin(url, header["sourceMapURL"])):
                reply = await self._page.request.get(address, max_redirects=0)
                facts["map"] = await reply.text() if reply.ok else ""
            file.write_text(json.dumps(facts))
        return key
