"""Actions with the mouse or a finger."""

import asyncio
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from pytest_agentproof.contract.locator import Locator
from pytest_agentproof.contract.shapes import Number, Wrong
from pytest_agentproof.drivers.action import ActionFailed
from pytest_agentproof.drivers.browser.page_action import PageAction, present
from pytest_agentproof.drivers.scene import Scene

if TYPE_CHECKING:
    from playwright import async_api as playwright


_STEPS = 10


class Pointing(PageAction):
    """An action on one element, whose key is also the name of Playwright's method."""

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await getattr(await present(page, getattr(self, self.key)), self.key)()


class Click(PageAction):
    """Click an element."""

    key = "click"
    example = "{click: {role: button, name: Save}}"
    mistaken_for = ("click_on", "submit", "push", "right_click", "rightclick", "contextmenu")

    click: Locator
    button: Literal["left", "right", "middle"] = "left"
    """right opens a context menu."""

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await (await present(page, self.click)).click(button=self.button)


class DoubleClick(Pointing):
    """Double-click an element."""

    key = "dblclick"
    example = "{dblclick: .row}"
    mistaken_for = ("double_click", "doubleclick", "double-click")

    dblclick: Locator


class Tap(Pointing):
    """Touch an element."""

    key = "tap"
    example = "{tap: .menu}"
    mistaken_for = ("touch",)

    tap: Locator


class Hover(Pointing):
    """Move the mouse over an element."""

    key = "hover"
    example = "{hover: .menu}"
    mistaken_for = ("mouseover", "mouse_over", "move")

    hover: Locator


class Check(Pointing):
    """Tick a checkbox, or choose a radio button."""

    key = "check"
    example = "{check: {label: Gift wrap}}"
    mistaken_for = ("tick",)

    check: Locator


class Uncheck(Pointing):
    """Clear a checkbox."""

    key = "uncheck"
    example = "{uncheck: {label: Gift wrap}}"
    mistaken_for = ("untick",)

    uncheck: Locator


class Scroll(PageAction):
    """Turn the mouse wheel."""

    key = "scroll"
    example = "{scroll: 300, on: canvas}"
    mistaken_for = ("wheel", "mousewheel", "mouse_wheel", "zoom", "scroll_by")

    scroll: Number
    """Pixels. A negative number scrolls up."""
    on: Locator | None = None
    """The element under the mouse. By default, the middle of the viewport."""

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        if self.on:
            await (await present(page, self.on)).hover()
        elif size := page.viewport_size:
            await page.mouse.move(size["width"] / 2, size["height"] / 2)
        await page.mouse.wheel(0, self.scroll)
        await asyncio.sleep(0.05)  # the wheel event is not waited for


class Drag(PageAction):
    """Drag an element with the mouse. On a touch device, swipe."""

    key = "drag"
    example = '{drag: .card, to: "#done"}'
    mistaken_for = ("drag_to", "drag_and_drop", "drop", "pan", "swipe")

    drag: Locator
    to: Locator | None = None
    """The element to drop it on."""
    by: tuple[Number, Number] | None = None
    """Instead of to: [x, y] in pixels."""

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.to is None) == (self.by is None):
            raise Wrong("a drag needs exactly one destination", "give to: LOCATOR, or by: [x, y]")
        return self

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        source = await present(page, self.drag)
        target = await present(page, self.to) if self.to else None
        if scene.tab.can_swipe:
            await source.tap(trial=True)
            start = await _centre(source)
            across, down = self.by or (0, 0)
            await _swipe(page, start, await _centre(target) if target else (start[0] + across, start[1] + down))
            return
        await source.hover()
        x, y = await _centre(source)
        await page.mouse.down()
        if target:
            await target.scroll_into_view_if_needed()
        across, down = self.by or (0, 0)
        # In steps, since many libraries wait for the pointer to travel.
        await page.mouse.move(*(await _centre(target) if target else (x + across, y + down)), steps=_STEPS)
        await page.mouse.up()


async def _swipe(page: "playwright.Page", start: tuple[float, float], end: tuple[float, float]) -> None:
    """Playwright can only tap, so these events go through Chromium's own protocol."""
    chromium = await page.context.new_cdp_session(page)
    for step in range(_STEPS + 1):
        x, y = (a + (b - a) * step / _STEPS for a, b in zip(start, end, strict=True))
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        await chromium.send("Input.dispatchTouchEvent", event)
    await chromium.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    await chromium.detach()


async def _centre(locator: "playwright.Locator") -> tuple[float, float]:
    box = await locator.bounding_box()
    if box is None:
        raise ActionFailed("The element is not visible.")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


ACTIONS = (Click, DoubleClick, Tap, Hover, Check, Uncheck, Scroll, Drag)
