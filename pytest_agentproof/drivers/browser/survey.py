"""Surveying a whole page, and testing in pixels what a survey suggests. No contract's own attempt does this."""

import io
from importlib import resources
from typing import Any

from PIL import Image, ImageDraw

from pytest_agentproof.drivers.browser.tab import Tab
from pytest_agentproof.judge.pages.elements import Rect
from pytest_agentproof.judge.pages.flaws import Flaw
from pytest_agentproof.judge.pictures import difference

_SCRIPT = resources.files(__package__).joinpath("survey.js").read_text(encoding="utf-8")
_SECONDS = 45
_FAINT = 40
"""Of 255, in any one channel. Text that differs less from its ground cannot be read."""
_TEXT_IN = (
    "; -webkit-text-fill-color: {} !important; text-shadow: none !important; -webkit-text-stroke-width: 0 !important"
)


class Surveyor:
    """For the document that a tab shows now."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._script = tab.do(tab.page.evaluate_handle(_SCRIPT), _SECONDS)

    def _call(self, name: str, argument: object = None) -> Any:
        return self._tab.do(self._script.evaluate(f"(survey, it) => survey.{name}(it)", argument), _SECONDS)

    def resize(self, width: int) -> None:
        size = self._tab.page.viewport_size
        if size and size["width"] != width:
            self._tab.do(self._tab.page.set_viewport_size({"width": width, "height": size["height"]}), _SECONDS)
            self._tab.do(self._tab.settle(), _SECONDS)

    def read(self, quiet_seconds: float) -> str:
        """Return the survey as JSON, once the page has been at rest for that long."""
        self._call("rest", quiet_seconds * 1000)
        return str(self._call("read"))

    def rules(self, *paths: str) -> list[tuple[str, str]]:
        """The selector and the declarations of each rule for these elements and their ancestors, nearest first."""
        return [(selector, declarations) for selector, declarations in self._call("rules", paths)]

    def click(self, path: str) -> None:
        async def clicking() -> None:
            node = await self._script.evaluate_handle("(survey, path) => survey.node(path)", path)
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
        """A screenshot of the window, scrolled to an element. With a colour, the element gets a frame."""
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
    return difference(one, other, unnoticed=unnoticed).pixels > 2
