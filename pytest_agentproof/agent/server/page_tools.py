"""inspect_dom and capture_screenshot: a fresh start of the app from the files as they are, in a real browser."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from pydantic import Field

from pytest_agentproof.agent.server.tool import Tool, ToolReply
from pytest_agentproof.agent.server.workspace import Workspace
from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, NO_BROWSER, executable
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import write_atomically
from pytest_agentproof.report.plain import counted, ends
from pytest_agentproof.runtime.app import started_app

_WAIT = 3000
_LOAD = 30_000
_MOST_ELEMENTS = 10
_STYLES = ["display", "position", "box-sizing", "width", "max-width", "height", "margin", "padding", "overflow"]


class _Visit(Tool):
    read_only = False

    path: str = Field("/", pattern=r"^/")
    """A path on the app."""
    viewport: str = Field("1280x720", pattern=r"^[1-9]\d{1,3}x[1-9]\d{1,3}$")
    """Width x height, in CSS pixels."""

    @contextmanager
    def page(self, workspace: Workspace) -> Iterator[tuple[Page, list[str]]]:
        """The loaded page, and what went wrong on it so far."""
        width, height = map(int, self.viewport.split("x"))
        if (program := executable()) is None:
            raise Refusal(NO_BROWSER)
        with workspace.side() as side:
            side.prepare()
            with started_app(side) as url, sync_playwright() as playwright:
                try:
                    browser = playwright.chromium.launch(executable_path=program, args=list(LAUNCH_ARGS))
                    page = browser.new_page(viewport={"width": width, "height": height})
                    problems: list[str] = []
                    page.on("pageerror", lambda error: problems.append(f"The page threw: {error.message[:300]}"))
                    reply = page.goto(url.rstrip("/") + self.path, timeout=_LOAD)
                    if reply and not reply.ok:
                        problems.append(f"{self.path} answered with status {reply.status}.")
                    if reply and reply.request.redirected_from:
                        problems.append(f"{self.path} redirected to {page.url.removeprefix(url.rstrip('/'))}.")
                    page.set_default_timeout(_WAIT)
                    yield page, problems
                except Error as error:
                    raise Refusal("\n".join(["The browser could not do that:", *ends(error.message, 6)])) from None


class InspectDom(_Visit):
    """Measure elements in the running app: boxes, overflow past their container, computed styles and matching rules."""

    name = "inspect_dom"
    example = {"selector": ".primary-action", "path": "/", "viewport": "390x844", "inside": ".card"}

    selector: str = Field(min_length=1)
    """A Playwright selector, such as CSS."""
    inside: str | None = None
    """A CSS selector for the ancestor to measure overflow against. Default: the parent."""
    styles: list[str] = Field(_STYLES, max_length=50)
    """The computed styles to report."""

    def answer(self, workspace: Workspace) -> ToolReply:
        script = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
        options = {"inside": self.inside, "styles": self.styles, "most": _MOST_ELEMENTS}
        with self.page(workspace) as (page, problems):
            found = page.locator(self.selector)
            with suppress(PlaywrightTimeout):
                found.first.wait_for(state="attached")
            count, elements = found.count(), found.evaluate_all(script, options)
        heading = f"{self.selector} matches {counted(count, 'element')} on {self.path} at {self.viewport}."
        details = (
            line for element in elements for line in (element.pop("summary"), json.dumps(element, ensure_ascii=False))
        )
        return ToolReply("\n".join([heading, *problems[:5], *details]))


class CaptureScreenshot(_Visit):
    """Take a screenshot of a page of the running app, or of one element on it."""

    name = "capture_screenshot"
    example = {"path": "/", "viewport": "390x844"}

    selector: str | None = None
    """Only the first element that matches this."""
    full_page: bool = False

    def answer(self, workspace: Workspace) -> ToolReply:
        with self.page(workspace) as (page, problems):
            masks = [page.get_by_text(secret) for secret in (*workspace.mask.secrets, *workspace.mask.found)]
            if self.selector:
                image = page.locator(self.selector).first.screenshot(animations="disabled", mask=masks)
            else:
                image = page.screenshot(full_page=self.full_page, animations="disabled", mask=masks, timeout=_LOAD)
        kept = workspace.log.with_suffix("") / f"{hashlib.sha256(image).hexdigest()[:12]}.png"
        write_atomically(kept, image)
        heading = f"{self.path} at {self.viewport}, kept as {workspace.name_of(kept)}."
        return ToolReply("\n".join([heading, *problems[:5]]), image=image)
