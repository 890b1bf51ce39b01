"""Reading the page once, without waiting. Whoever asks decides whether to ask again."""

import re
from collections.abc import Iterable
from importlib import resources
from typing import Any, NamedTuple

from playwright.async_api import Locator

from pytest_agentproof.contract.locator import Element, describe
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.drivers.browser.locators import find, find_all
from pytest_agentproof.drivers.browser.tab import Tab
from pytest_agentproof.record.steps import Box

_READ = """(elements, properties) => elements.map(element => {
  const text = node => node.nodeType === Node.TEXT_NODE ? node.data
    : ["SCRIPT", "STYLE", "NOSCRIPT", "TEMPLATE"].includes(node.nodeName) ? ""
    : node.nodeName === "BR" ? " "
    : [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes].map(text).join("");
  const {x, y, width, height} = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  return {
    tag: element.cloneNode(false).outerHTML.replace(/><\\/[^>]+>$/, ">").replace(/^(.{80}).+/s, "$1…"),
    text: text(element),
    value: element.matches("select[multiple]") ? [...element.selectedOptions].map(each => each.value)
      : element.matches("input, textarea, select, output") ? element.value : null,
    framed: window !== top,
    attributes: Object.fromEntries([...element.attributes].map(each => [each.name, each.value])),
    css: Object.fromEntries((properties[0] === "*" ? [...style] : properties)
      .filter(name => name.startsWith("--") || name in style)
      .map(name => [name, style.getPropertyValue(name) || style[name] || ""])),
    box: {x, y, width, height},
    shown: element.checkVisibility?.({opacityProperty: true, visibilityProperty: true})
      ?? style.visibility === "visible",
  };
})"""
_VIEWPORT = "({x: 0, y: 0, width: document.documentElement.clientWidth, height: innerHeight})"
_VISIBILITY = resources.files(__package__).joinpath("visibility.js").read_text(encoding="utf-8")
_QUICK_MS = 1000
EVERY_STYLE = "*"


class Unreadable(Exception):
    """The locator does not lead to exactly one element."""


class Absent(Unreadable):
    """No element matches, or none that takes up room."""


class Measured(NamedTuple):
    box: Box
    share: float = 1
    """How much of it a user could see, scrolling as needed."""
    why: str = ""
    """Why the rest of it cannot be seen."""
    moved_out: bool = False
    """None of it shows, but only because of where it is, as with a closed drawer."""


async def aspect_of(
    tab: Tab, element: Element, aspect: str, styles: Iterable[str] = (), *, of_all: bool = False
) -> Any:
    if aspect == "count":
        return await (await find_all(tab.page, element)).count()
    if of_all:
        return [_collapsed(each["text"]) for each in await (await find_all(tab.page, element)).evaluate_all(_READ, [])]
    locator = await find(tab.page, element)
    if aspect == "visible" and not await locator.count():
        return False
    read = await _only(locator, element, list(styles))
    return await _aspect(locator, read, aspect)


async def _aspect(locator: Locator, read: dict[str, Any], aspect: str) -> Any:
    match aspect:
        case "text":
            return _collapsed(read["text"])
        case "value" if read["value"] is None:
            raise Unreadable(f"{read['tag']} is not a form control, so it has no value")
        case "content" if read["value"] is None:
            return _collapsed(read["text"])
        case "value" | "content":
            return (
                list(map(AlwaysText, read["value"])) if isinstance(read["value"], list) else AlwaysText(read["value"])
            )
        case "attributes" | "css":
            return {name: AlwaysText(value) for name, value in read[aspect].items()}
        case "visible":
            return await locator.is_visible()
        case "enabled":
            return await locator.is_enabled(timeout=_QUICK_MS)
        case "checked":
            return await locator.is_checked(timeout=_QUICK_MS)
    return AlwaysText(await locator.aria_snapshot(timeout=_QUICK_MS))


async def _only(locator: Locator, element: Element, properties: list[str]) -> dict[str, Any]:
    found: list[dict[str, Any]] = await locator.evaluate_all(_READ, properties)
    if not found:
        raise Absent(f"no element matches {describe(element)}")
    if len(found) > 1:
        texts = (re.sub("^(.{30}).+", r"\1…", _collapsed(each["text"])) for each in found[:5])
        listed = ", ".join(f"{each['tag']} {text}".strip() for each, text in zip(found, texts, strict=False))
        raise Unreadable(f"{len(found)} elements match {describe(element)}: {listed}. Narrow it with 'within' or 'nth'")
    return found[0]


def _collapsed(text: str) -> AlwaysText:
    return AlwaysText(" ".join(text.replace("\u200b", "").replace("\xad", "").split()))


async def measure(tab: Tab, element: Element) -> Measured:
    if element == Element(selector="viewport"):
        return Measured(Box(**await tab.page.evaluate(_VIEWPORT)))
    locator = await find(tab.page, element)
    read = await _only(locator, element, [])
    # A frame counts from its own corner, and Playwright from the page's.
    measured: Any = (read["framed"] and await locator.bounding_box(timeout=_QUICK_MS)) or read["box"]
    box = Box(**{name: round(pixels, 2) for name, pixels in measured.items()})
    if not read["shown"] or min(box.width, box.height) < 0.5 or max(box.width, box.height) <= 1:
        raise Absent(f"{describe(element)} {'has no size' if read['shown'] else 'is hidden'}")
    seen = await locator.evaluate(_VISIBILITY, timeout=_QUICK_MS)
    frame = await (await locator.element_handle(timeout=_QUICK_MS)).owner_frame() if read["framed"] else None
    while frame and frame.parent_frame and seen["share"]:
        holder = await frame.frame_element()
        if not await holder.is_visible():
            raise Absent(f"{describe(element)} is in a frame that is hidden")
        outer = await holder.evaluate(_VISIBILITY)
        seen = seen if outer["share"] else {**outer, "why": f"is in a frame that {outer['why']}"}
        frame = frame.parent_frame
    return Measured(box, seen["share"], f"{describe(element)} {seen['why']}", seen["movedOut"])


async def screenshot_of(tab: Tab, element: Element, *, still: bool) -> bytes:
    """Take an element's screenshot. `still` finishes animations first, for comparing with a stored one."""
    measured = await measure(tab, element)
    if not measured.share and not measured.moved_out:  # Playwright scrolls to it
        raise Absent(measured.why)
    locator = await find(tab.page, element)
    animations = "disabled" if still else "allow"
    return await locator.screenshot(scale="css", animations=animations, mask=tab.masks(), timeout=4000)  # type: ignore[arg-type]


async def bring_into_view(tab: Tab, box: Box) -> float:
    """Scroll so that a screenshot shows the box, and say by how much."""
    script = """([top, height]) => {
      const from = scrollY;
      if (top < 0 || top + height > innerHeight)
        scrollBy({top: top - Math.max(0, innerHeight - height) / 2, behavior: "instant"});
      return scrollY - from;
    }"""
    return float(await tab.page.evaluate(script, [box.y, box.height]))
