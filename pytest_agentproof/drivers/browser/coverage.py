"""What Chromium saw of a page's scripts and style rules as they ran. See analysis/strength/v8.py for the format."""

import asyncio
import contextlib
import hashlib
import json
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from playwright.async_api import CDPSession, Error, Page

_STOP_AS_IT_IS_LEFT = "addEventListener('beforeunload', () => { debugger; })"
_PATIENCE_SECONDS = 10
_START: dict[str, dict[str, Any]] = {
    "style": {"DOM.enable": {}, "CSS.enable": {}, "CSS.startRuleUsageTracking": {}},
    "script": {"Profiler.enable": {}, "Profiler.startPreciseCoverage": {"callCount": True, "detailed": True}},
}


@dataclass
class Coverage:
    folder: Path
    is_the_apps: Callable[[str], bool]
    kinds: Collection[str] = tuple(_START)
    _pages: list["_PageCoverage"] = field(default_factory=list)

    async def follow(self, page: Page) -> None:
        """Count in every document of the page's context.

        A document's counts go with it, so it is stopped for a moment as it is left. That could decide a race, so this
        is for runs that give no verdict.
        """
        await page.context.add_init_script(_STOP_AS_IT_IS_LEFT)
        await self.watch(page, stops=True)
        page.context.on("page", self._watch_late)

    async def _watch_late(self, opened: Page) -> None:
        """Count in a pop-up, whose first scripts have run by now."""
        (self.folder / "blind").touch()
        await self.watch(opened, stops=True)

    async def watch(self, page: Page, *, stops: bool = False) -> None:
        """Count in one page. Unless it `stops`, only its last document is seen."""
        self.folder.mkdir(exist_ok=True)
        try:
            watched = _PageCoverage(page, await page.context.new_cdp_session(page), self)
            await watched.start(stops=stops)
            self._pages.append(watched)
        except Error:
            (self.folder / "blind").touch()

    async def finish(self) -> bool:
        """Save the counts and stop counting. Return whether that worked for every page."""
        return bool(self._pages) and all([await page.finish() for page in self._pages])


class _PageCoverage:
    def __init__(self, page: Page, cdp: CDPSession, whole: Coverage) -> None:
        self._page, self._cdp, self._kinds = page, cdp, whole.kinds
        self._folder, self._is_the_apps = whole.folder, whole.is_the_apps
        self._headers: dict[str, dict[str, Any]] = {}

    async def start(self, *, stops: bool) -> None:
        cdp = self._cdp
        cdp.on("Debugger.scriptParsed", lambda script: self._headers.update({script["scriptId"]: script}))
        cdp.on("CSS.styleSheetAdded", lambda e: self._headers.update({e["header"]["styleSheetId"]: e["header"]}))
        cdp.on("Debugger.paused", self._paused)
        # This also makes the renderer forget the scripts that it compiled for earlier pages, which have no counters.
        await cdp.send("Debugger.enable")
        if not stops:
            await cdp.send("Debugger.disable")
        for kind in self._kinds:
            for method, parameters in _START[kind].items():
                await cdp.send(method, parameters)

    async def _paused(self, _event: object) -> None:
        await self._save()
        with contextlib.suppress(Error):
            await self._cdp.send("Debugger.resume")

    async def finish(self) -> bool:
        is_saved = await self._save()
        with contextlib.suppress(Error, TimeoutError):
            # Counting is a mode of the renderer, which the context's next page shares.
            await asyncio.wait_for(self._cdp.detach(), _PATIENCE_SECONDS)
            return is_saved
        return False

    async def _save(self) -> bool:
        saved = 0
        for taking in (self._rules if kind == "style" else self._scripts for kind in self._kinds):
            with contextlib.suppress(Error, OSError, TimeoutError):  # the tab may be closed
                counts = await asyncio.wait_for(taking(), _PATIENCE_SECONDS)
                (self._folder / f"{uuid.uuid4()}.counts").write_text(json.dumps(counts))
                saved += 1
        return saved == len(self._kinds)

    async def _scripts(self) -> list[dict[str, Any]]:
        counts, taken = [], await self._cdp.send("Profiler.takePreciseCoverage")
        await self._cdp.send("Debugger.enable")  # for the scripts' texts
        for script in taken["result"]:
            url, name = script["url"], script["scriptId"]
            if (self._is_the_apps(url) or url.startswith("webpack")) and "/node_modules/" not in url:
                with contextlib.suppress(Error):  # of a document that has gone
                    # A script's text may be megabytes, and need not be fetched if its hash is known.
                    key = _key(url, self._headers.get(name, {}).get("hash") or str(uuid.uuid4()))
                    if not self._has(key):
                        reply = await self._cdp.send("Debugger.getScriptSource", {"scriptId": name})
                        await self._store(key, name, url, reply["scriptSource"], "script")
                    ranges = [each for function in script["functions"] for each in function["ranges"]]
                    counts.append({"script": key, "ranges": ranges})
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
                    if not self._has(key := _key(url, source)):
                        await self._store(key, name, url, source, "style")
                    counts.append({"script": key, "ranges": ranges})
        return counts

    def _has(self, key: str) -> bool:
        return (self._folder / f"{key}.script").exists()

    async def _store(self, key: str, name: str, url: str, source: str, kind: str) -> None:
        header = self._headers.get(name, {})
        inline = bool(header.get("startLine") or header.get("startColumn"))
        facts = {"url": url, "source": source, "kind": kind, "inline": inline, "map": ""}
        if header.get("sourceMapURL") and self._is_the_apps(address := urljoin(url, header["sourceMapURL"])):
            reply = await self._page.request.get(address, max_redirects=0)
            facts["map"] = await reply.text() if reply.ok else ""
        (self._folder / f"{key}.script").write_text(json.dumps(facts))


def _key(url: str, content: str) -> str:
    """Name a script or a sheet, alike for all the ports that it is served from."""
    return hashlib.sha256(f"{urlsplit(url).path}\0{content}".encode(errors="replace")).hexdigest()
