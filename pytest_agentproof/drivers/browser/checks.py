"""Checks of the page, each evaluated once."""

from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from pytest_agentproof.contract import escaping
from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.locator import Element, Locator
from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.contract.scalars import AlwaysText, as_text
from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.drivers.action import ActionFailed
from pytest_agentproof.drivers.browser import elements
from pytest_agentproof.drivers.browser.actions import evaluate
from pytest_agentproof.drivers.observing import Reading
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.judge import layout
from pytest_agentproof.record.steps import Layout

_LOCATOR: TypeAdapter[Element] = TypeAdapter(Locator)
_READ_SECONDS = 2
_LEAST_SHARE_INSIDE = 0.5


def element(written: Any, scene: Scene) -> Element:
    return _LOCATOR.validate_python(scene.variables.fill(written))


def read(check: Check, expected: Any, scene: Scene, earlier: Reading | None) -> Reading:
    """Read what a check looks at. For `changed`, `earlier` is the element's screenshot from before the action."""
    if not check.implicit and not scene.tab.was_driven:  # on a blank page, all that should be absent is
        return Reading(MISSING, holds=False, detail="no page is open; add a 'goto' step before this")
    try:
        if check.subject == "element":
            return _element(check, expected, scene, earlier)
        return Reading(_page_value(check, expected, scene))
    except (elements.Unreadable, ActionFailed) as problem:
        return _unread(problem, scene)


def _unread(problem: Exception, scene: Scene) -> Reading:
    hint = scene.tab.tabs.hint() if isinstance(problem, elements.Absent) else ""
    return Reading(MISSING, holds=False, detail=f"{problem}. {hint}" if hint else str(problem))


def _page_value(check: Check, expected: Any, scene: Scene) -> Any:
    tab = scene.tab
    match check.subject:
        case "js":
            return script_value(check.target, scene)
        case "title":
            return AlwaysText(tab.do(tab.page.title(), _READ_SECONDS))
        case "url":
            tab.do(tab.page.title(), _READ_SECONDS)  # a dead page still remembers its address
            return AlwaysText(_url(as_text(expected), scene))
    return list(getattr(tab.traffic, check.subject))


def _url(expected: str, scene: Scene) -> str:
    """Return the path and query, with the origin or the fragment if the check has one."""
    url, whole = scene.tab.url, scene.tab.page.url
    if url == whole:
        return url
    origin, fragment = scene.url.rstrip("/"), urlsplit(whole).fragment
    return (origin if origin in expected else "") + url + (f"#{fragment}" if fragment and "#" in expected else "")


def script_value(script: Any, scene: Scene) -> Any:
    return scene.tab.do(evaluate(scene.tab.page, escaping.javascript(as_text(script), scene.variables)))


def content(written: Any, scene: Scene) -> Reading:
    """Read an element's text, or a form control's value."""
    try:
        return Reading(scene.tab.do(elements.aspect_of(scene.tab, element(written, scene), "content")))
    except (elements.Unreadable, ActionFailed) as problem:
        return _unread(problem, scene)


def screenshot_before(check: Check, scene: Scene) -> Reading:
    """Take an element's screenshot, or return `MISSING` if it is not there yet. Any other trouble fails the check."""
    try:
        return Reading(scene.tab.do(elements.screenshot_of(scene.tab, element(check.target, scene), still=False)))
    except elements.Absent:
        return Reading(MISSING)
    except (elements.Unreadable, ActionFailed, Undefined) as problem:
        return Reading(MISSING, holds=False, detail=f"no screenshot of it could be taken before the action: {problem}")


def _change(earlier: Reading, now: bytes) -> Reading:
    from pytest_agentproof.judge.pictures import difference

    if earlier.actual is MISSING:
        return Reading(True, detail="it appeared") if earlier.holds is None else earlier
    differing = difference(earlier.actual, now, unnoticed=0)
    return Reading(differing.pixels > 0, detail=differing.words)


def _element(check: Check, expected: Any, scene: Scene, earlier: Reading | None) -> Reading:
    tab, target = scene.tab, element(check.target, scene)
    if check.aspect in ("inside", "clear_of"):
        return _relation(
            check.aspect, *(tab.do(elements.measure(tab, each)) for each in (target, element(check.expected, scene)))
        )
    if check.aspect == "box":
        return _box(tab.do(elements.measure(tab, target)), {*check.keys, *_keys_in(expected)})
    if check.aspect == "screenshot":
        return Reading(tab.do(elements.screenshot_of(tab, target, still=True)))
    if earlier:
        return _change(earlier, tab.do(elements.screenshot_of(tab, target, still=False)))
    of_all = check.aspect == "text" and _is_about_a_list(expected)
    styles = [*map(scene.variables.text, check.keys[:1]), *_keys_in(expected)] if check.aspect == "css" else []
    if check.aspect == "css" and not styles and is_matcher(expected) and "$unchanged" in expected:
        styles = [elements.EVERY_STYLE]
    if check.aspect == "css" and not styles:
        return Reading(MISSING, holds=False, detail="name the properties to check, as in css: {color: …}")
    found = tab.do(elements.aspect_of(tab, target, check.aspect, styles, of_all=of_all), _READ_SECONDS)
    return Reading(found, detail=tab.tabs.hint() if check.aspect in ("visible", "count") and not found else "")


def _relation(aspect: str, subject: elements.Measured, other: elements.Measured) -> Reading:
    """Read `inside` or `clear_of`. Neither holds for a hidden element."""
    if aspect == "inside":
        measured, wrong = layout.inside(subject.box, other.box)
        hidden = subject.why if subject.share < _LEAST_SHARE_INSIDE else ""
    else:
        measured, wrong = layout.clear_of(subject.box, other.box)
        hidden = next((each.why for each in (subject, other) if not each.share), "")
    fine = f"{'inside' if aspect == 'inside' else 'clear'}, 0 px over"
    return Reading(measured.overflow, holds=not (wrong or hidden), detail=wrong or hidden or fine, layout=measured)


def _box(measured: elements.Measured, checked: set[str]) -> Reading:
    box = measured.box
    # A check of its place may well say that it is out of view.
    if not measured.share and not (measured.moved_out and checked - {"width", "height"}):
        return Reading(MISSING, holds=False, detail=measured.why, layout=Layout(box=box))
    edges = {"left": box.x, "top": box.y, "right": round(box.x + box.width, 2), "bottom": round(box.y + box.height, 2)}
    return Reading(box.model_dump() | edges, layout=Layout(box=box))


def _keys_in(expected: Any) -> list[str]:
    if isinstance(expected, list):
        return [key for item in expected for key in _keys_in(item)]
    if is_matcher(expected):
        return _keys_in(list(expected.values()))
    return list(expected) if isinstance(expected, dict) else []


def _is_about_a_list(expected: Any) -> bool:
    if not is_matcher(expected):
        return isinstance(expected, list)
    inner = [expected.get("$not"), expected.get("$exactly"), *expected.get("$any_of", ())]
    return bool(expected.keys() & {"$unordered", "$each"}) or any(map(_is_about_a_list, inner))
