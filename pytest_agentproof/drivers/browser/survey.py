"""Surveying a whole page, and testing in pixels what a survey suggests."""

import contextlib
import io
import re
from importlib import resources
from typing import Any, cast

from playwright.async_api import JSHandle

from pytest_agentproof.drivers.browser.tab import Tab
from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.judge.pages.elements import Rect
from pytest_agentproof.judge.pages.flaws import Flaw

_SCRIPT = resources.files(__package__).joinpath("survey.js").read_text(encoding="utf-8")
_SECONDS = 45
_DOCUMENT_GONE = re.compile(r"context was destroyed|Cannot find context|disposed|navigat")
# Null where the markup does not tell all. A field's `value` attribute follows what is typed, in React.
_MARKUP = """() => {
  if ([...document.querySelectorAll("*")].some((node) => node.shadowRoot || node.contentDocument)) return null;
  const markup = location.href + document.documentElement.outerHTML.replace(/ value="[^"]*"/g, "");
  let hash = 0;
  for (let n = 0; n < markup.length; n++) hash = Math.imul(hash, 31) + markup.charCodeAt(n) | 0;
  return `${markup.length} ${hash}`;
}"""
_FAINT = 40
"""A difference in one colour channel, out of 255. Text that differs less from its background cannot be read."""
_TEXT_IN = (
    "; -webkit-text-fill-color: {} !important; text-shadow: none !important; -webkit-text-stroke-width: 0 !important"
)


def markup_of(tab: Tab) -> str | None:
    """Return a hash of the page's markup, or None if that would not tell all. This only reads the page."""
    with contextlib.suppress(ActionFailed):
        return cast("str | None", tab.do(tab.page.evaluate(_MARKUP), 1))
    return None


class Surveyor:
    """Surveys a tab's current page. It scrolls, resizes and restyles the page, so no check may follow it."""

    _script: JSHandle | None = None

    def __init__(self, tab: Tab) -> None:
        self._tab = tab

    async def _loaded_script(self) -> JSHandle:
        if not self._script:
            await self._tab.page.wait_for_load_state()
            self._script = await self._tab.page.evaluate_handle(_SCRIPT)
        return self._script

    def _call(self, name: str, argument: object = None) -> Any:
        async def calling() -> Any:
            return await (await self._loaded_script()).evaluate(f"(survey, it) => survey.{name}(it)", argument)

        return self._tab.do(calling(), _SECONDS)

    def resize(self, width: int) -> None:
        size = self._tab.page.viewport_size
        if size and size["width"] != width:
            self._tab.do(self._tab.page.set_viewport_size({"width": width, "height": size["height"]}), _SECONDS)
            self._tab.do(self._tab.settle(), _SECONDS)

    def read(self, quiet_seconds: float, *, documents: int = 3) -> str:
        """Return the survey as JSON, once the page has been at rest for that long."""
        try:
            return str(self._call("read", quiet_seconds * 1000))
        except ActionFailed as failure:  # a page may redirect itself, or reload when it is resized
            if documents == 1 or not _DOCUMENT_GONE.search(str(failure)):
                raise
        self._script = None
        return self.read(quiet_seconds, documents=documents - 1)

    def rules(self, *paths: str) -> list[tuple[str, str]]:
        """Return the selector and declarations of each rule for these elements and their ancestors, nearest first."""
        return [(selector, declarations) for selector, declarations in self._call("rules", paths)]

    def click(self, path: str) -> None:
        async def clicking() -> None:
            node = await (await self._loaded_script()).evaluate_handle("(survey, path) => survey.node(path)", path)
            if element := node.as_element():
                await element.click(timeout=3000)

        self._tab.do(clicking(), _SECONDS)

    def shows(self, flaw: Flaw) -> bool:
        """Whether a user could see it. A flaw with no region was found by a hit test or by the browser itself."""
        if flaw.region is None:
            return True
        region, path = self._revealed(flaw.element.path, flaw.element.box, flaw.region), flaw.element.path
        size = self._tab.page.viewport_size or {"width": 0, "height": 0}
        region = region.within(Rect(0, 0, size["width"], size["height"]))
        if min(region.width, region.height) < 1:  # text that is cut off outside the window is lost all the same
            return flaw.kind == "clipped" and region.height > 0
        plain = self._screenshot(region)
        if flaw.kind == "unreadable":
            # Text that shows in no colour is behind something, which is another matter.
            blank, loud = (self._restyled(path, _TEXT_IN.format(each), region) for each in ("transparent", "magenta"))
            return _differ(blank, loud) and not _differ(blank, plain)
        if flaw.kind == "clipped" and flaw.other:
            # In a loud colour, since a button's white text would not show on the page around it.
            uncut = f"{_TEXT_IN.format('magenta')}; overflow: visible !important"
            return _differ(plain, self._restyled(flaw.other.path, uncut, region))
        return _differ(plain, self._restyled(path, "; opacity: 0 !important", region), 8)

    def marked(self, path: str, box: Rect, colour: str | None) -> bytes:
        """Take a screenshot of the window, scrolled to an element. With a colour, the element gets a frame."""
        from PIL import Image, ImageDraw

        now = self._revealed(path, box, box)
        picture, png = Image.open(io.BytesIO(self._screenshot(None))).convert("RGB"), io.BytesIO()
        if colour:  # an element that is off the screen is marked at the edge
            left, right = max(0, min(now.left - 4, picture.width - 12)), min(picture.width - 1, max(now.right + 4, 12))
            ImageDraw.Draw(picture).rectangle((left, now.top - 4, right, now.bottom + 4), outline=colour, width=3)
        picture.save(png, "PNG")
        return png.getvalue()

    def _revealed(self, path: str, box: Rect, region: Rect) -> Rect:
        """Scroll to a region of an element, and return its place in the window."""
        left, top, *_ = self._call("reveal", [path, region.top + region.height / 2 - box.top])
        return region.moved(left - box.left, top - box.top)

    def _restyled(self, path: str, css: str, region: Rect) -> bytes:
        earlier = self._call("restyle", [path, f"{css}; transition: none !important"])
        try:
            return self._screenshot(region)
        finally:
            self._call("restyle", [path, earlier])

    def _screenshot(self, region: Rect | None) -> bytes:
        clip: Any = region and {"x": region.left, "y": region.top, "width": region.width, "height": region.height}
        masks = self._tab.masks(for_evidence=True)
        taking = self._tab.page.screenshot(scale="css", clip=clip, mask=masks, animations="disabled", timeout=8000)
        return self._tab.do(taking, _SECONDS)


def _differ(one: bytes, other: bytes, unnoticed: int = _FAINT) -> bool:
    from pytest_agentproof.judge.pictures import difference

    return difference(one, other, unnoticed=unnoticed).pixels > 2
