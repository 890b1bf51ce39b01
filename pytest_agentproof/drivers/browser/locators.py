"""From a contract's locator to Playwright's."""

from typing import TYPE_CHECKING, Any, cast

from pytest_agentproof.contract.locator import Element

if TYPE_CHECKING:
    from playwright.async_api import FrameLocator, Locator, Page


async def find(page: "Page", element: Element) -> "Locator":
    """Locate an element. Names match in part and in any case, as in Playwright, but an exact match beats the others."""
    loose = await _locator(page, element, exact=False)
    by_words = any(words is not None for words in (element.name, element.label, element.text, element.placeholder))
    if element.nth is not None:
        return loose.nth(element.nth)
    if by_words and await loose.count() > 1 and await (exact := await _locator(page, element, exact=True)).count() == 1:
        return exact
    return loose


async def find_all(page: "Page", element: Element) -> "Locator":
    loose = await _locator(page, element, exact=False)
    return loose if element.nth is None else loose.nth(element.nth)


async def _inside(page: "Page", element: Element) -> "Locator | FrameLocator":
    holder = await find_all(page, element)
    is_frame = await holder.evaluate_all("found => found.some(each => each.matches('iframe, frame'))")
    return holder.content_frame if is_frame else holder


async def _locator(page: "Page", element: Element, *, exact: bool) -> "Locator":
    scope = await _inside(page, element.within) if element.within else page
    ways = []
    if element.selector is not None:
        ways.append(scope.locator(element.selector))
    if element.role is not None:
        ways.append(scope.get_by_role(cast("Any", element.role), name=element.name, exact=exact))
    if element.label is not None:
        ways.append(scope.get_by_label(element.label, exact=exact))
    if element.placeholder is not None:
        ways.append(scope.get_by_placeholder(element.placeholder, exact=exact))
    if element.testid is not None:
        ways.append(scope.get_by_test_id(element.testid))
    found = ways[0] if ways else scope.get_by_text(element.text or "", exact=exact)
    for way in ways[1:]:
        found = found.and_(way)
    return found.filter(has_text=element.text) if ways and element.text is not None else found
