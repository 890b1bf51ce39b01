"""What looks wrong in one survey, whichever side it is of."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_agentproof.judge.pages.elements import Element, Rect, Survey
from pytest_agentproof.record.pages import Damage

_SLACK = 3
"""Pixels by which fonts and rounding move an edge."""
_LEAST_CONTRAST = 1.3
"""A contrast ratio, as WCAG defines it. Light grey, #ddd, on white has 1.36."""
_SLIDE_HEIGHT = 60
_AXES = {"right": 0, "left": 0, "bottom": 1, "top": 1}


@dataclass(frozen=True)
class Flaw:
    kind: Damage
    element: Element
    words: str
    other: Element | None = None
    """The box that it leaves or is cut by, what lies over it, or what its text overlaps."""
    edge: str = ""
    pixels: int = 0
    region: Rect | None = None
    """The region in which a screenshot must confirm the flaw."""
    may_be_meant: bool = False
    """Pages hide things in this way on purpose, so it counts only for an element that the base showed."""


def flaws(page: Survey, *, after_interaction: bool = False) -> list[Flaw]:
    """Find a page's flaws. After a click or a key, whatever floats over the page is taken for a menu."""
    found: list[Flaw | None] = []
    has_dialog = any(map(_is_open_dialog, page.elements))
    for element in page.elements:
        is_exempt = any(each.is_exempt for each in element.lineage)
        found.append(_off_screen(element, page, is_exempt=is_exempt))
        if element.broken_image:
            found.append(Flaw("error", element, f"broken image: {element.broken_image}"))
        if not is_exempt:
            # An element is named for its first flaw, and what is cut off may be out of a screenshot's reach.
            found += [_clipped(element), _out_of_its_box(element), _unreadable(element, page)]
            found.append(None if has_dialog else _covered(element, page, after_interaction=after_interaction))
    return [flaw for flaw in found if flaw]


def _holders(element: Element) -> Iterator[Element]:
    """Yield the ancestors that can cut or scroll an element.

    A floating one escapes those inside its containing block.
    """
    position = element.position
    for ancestor in element.lineage[1:]:
        if position == "fixed" and ancestor.tag != "iframe":
            continue
        if position != "absolute" or ancestor.position != "static" or ancestor.shift or ancestor.tag == "iframe":
            yield ancestor
            position = ancestor.position


def _is_placed(element: Element, holder: Element | None, pixels: int) -> bool:
    """Whether a style has put it this far out on purpose, as with a drawer or a badge."""
    way = element.lineage[: element.lineage.index(holder)] if holder else element.lineage
    return any(each.is_floating for each in way) or sum(each.shift for each in way) >= pixels / 2


def _off_screen(element: Element, page: Survey, *, is_exempt: bool) -> Flaw | None:
    screen = Rect(0, 0, page.width, 0)
    boxes = [box for box in (element.box, element.text_box if element.overflow[0] == "visible" else None) if box]
    for edge, spare in zip(("left", "right"), page.scrolls, strict=True):
        box = max(boxes, key=lambda box: box.past(screen)[edge])
        pixels = box.past(screen)[edge]
        if pixels <= _SLACK or not box.height or any(each.overflow[0] != "visible" for each in _holders(element)):
            continue
        words = f"{pixels} px past the {edge} edge"
        if pixels <= spare + _SLACK and all(each.position != "fixed" for each in element.lineage):
            return Flaw("overflow", element, words, None, edge, pixels)
        # No scrolling reaches it. That matters for words and controls, since decoration often bleeds off a page.
        lost = element.box if element.is_control else element.text_box
        if lost and not is_exempt and lost.past(screen)[edge] > _SLACK:
            is_gone, is_placed = lost.past(screen)[edge] >= lost.width, _is_placed(element, None, pixels)
            if not (is_gone and is_placed):
                return Flaw("overflow", element, words, None, edge, pixels, may_be_meant=is_gone or is_placed)
    return None


def _out_of_its_box(element: Element) -> Flaw | None:
    has_words = element.text_box is not None and "cut" not in element.overflow and "scroll" not in element.overflow
    if has_words and element.text_box and element.is_drawn and (flaw := _leaves(element, element.text_box, element)):
        return flaw
    ink = element.box if element.is_drawn else element.text_box if has_words else None
    for inner, holder in zip(element.lineage, element.lineage[1:], strict=False):
        if not ink or inner.is_floating or holder.tag in ("html", "body") or set(holder.overflow) != {"visible"}:
            break
        if holder.is_drawn:
            return _leaves(element, ink, holder)
    return None


def _leaves(element: Element, ink: Rect, holder: Element) -> Flaw | None:
    if holder.tag in ("html", "body") or min(holder.box.width, holder.box.height) <= _SLACK:
        return None
    for edge, pixels in ink.past(holder.box).items():
        # A line's box is taller than its letters. An avatar may hang half out of its card.
        slack = max(8, element.font_size * 0.6) if _AXES[edge] else _SLACK
        if pixels > slack + _is_placed(element, holder, pixels) * 0.6 * (ink.width, ink.height)[_AXES[edge]]:
            whose = "its own box" if holder is element else holder.selector
            words = f"{pixels} px past the {edge} edge of {whose}"
            return Flaw("overflow", element, words, holder, edge, pixels, ink.beyond(holder.box, edge))
    return None


def _clipped(element: Element) -> Flaw | None:
    if not element.text or not (text := element.text_box):
        return None
    holders = [element, *_holders(element)]
    for edge, axis in _AXES.items():
        holder = next((each for each in holders if each.overflow[axis] != "visible"), None)
        if holder is None or holder.overflow[axis] == "scroll" or holder.has_ellipsis:
            continue
        pixels = text.past(holder.box)[edge]
        if pixels <= max(_SLACK, element.font_size * (0.5 if axis else 0.3)) or _is_in_a_carousel(element, holder):
            continue
        is_gone, is_placed = pixels >= (text.width, text.height)[axis], _is_placed(element, holder, pixels)
        if not (is_gone and is_placed):
            words = f"{pixels} px cut off at the {edge}" + (f" by {holder.selector}" if holder is not element else "")
            region = text.beyond(holder.box, edge)
            return Flaw("clipped", element, words, holder, edge, pixels, region, is_gone or is_placed)
    return None


def _is_in_a_carousel(element: Element, window: Element) -> bool:
    """Whether the element is on one of several tall slides, in a row much longer than the window onto it."""
    for slide in element.lineage[: element.lineage.index(window)]:
        siblings = slide.parent.children if slide.parent and slide.box.height >= _SLIDE_HEIGHT else []
        row = [each.box for each in siblings if each.tag == slide.tag and each.box.top == slide.box.top]
        if len(row) > 1 and sum(box.width for box in row) > 1.3 * window.box.width:
            return True
    return False


def _is_open_dialog(element: Element) -> bool:
    """Whether this is a dialog with content. A closed one may keep its role on an empty box."""
    return element.is_dialog and any(each.text or each.is_control for each in (element, *element.descendants()))


def _covered(element: Element, page: Survey, *, after_interaction: bool) -> Flaw | None:
    if not (cover := element.covered_by):
        return None
    layers = [each for each in cover.lineage if each not in element.lineage]
    if any(each.is_menu or (after_interaction and each.is_floating) for each in layers):
        return None
    # A dialog with no role: something fixed lies over the page, and offers a way on.
    if any(each.position == "fixed" and each.box.width >= page.width * 0.9 and each.is_drawn for each in layers):
        usable = (each for each in page.elements if each.is_control and not each.covered_by)
        is_backdrop = any(each.box.height > page.width / 3 and each.box.top <= 0 for each in layers)
        if is_backdrop and any(layer.position == "fixed" for each in usable for layer in each.lineage):
            return None
    # Widgets draw their own face over a real field.
    return Flaw("covered", element, f"under {cover.name}", cover, may_be_meant=element.tag in ("input", "select"))


def _unreadable(element: Element, page: Survey) -> Flaw | None:
    if not element.text_box:
        return None
    ground: Sequence[float] | None = page.paper
    for each in reversed(element.lineage):
        is_opaque = each.background[3] == 255
        ground = each.background[:3] if is_opaque else ground and _over(each.background, ground)
        if each.has_picture:
            ground = each.tint and ground and _over(each.tint, ground)
    if ground is None:
        return None
    ink = _over(element.colour, ground, math.prod(each.opacity for each in element.lineage))
    dark, light = sorted(map(_luminance, (ink, ground)))
    if (ratio := (light + 0.05) / (dark + 0.05)) >= _LEAST_CONTRAST:
        return None
    words = f"{_hex(ink)} on {_hex(ground)}, contrast {ratio:.2f}"
    backdrop = _overlapped(element, element.text_box, page)
    return Flaw("unreadable", element, words, backdrop, region=element.text_box, may_be_meant=not element.colour[3])


def _overlapped(element: Element, text: Rect, page: Survey) -> Element | None:
    """Return the last drawn box at the middle of a text, other than its ancestors. It may make the text readable."""
    x, y = text.left + text.width // 2, text.top + text.height // 2
    there = (each for each in reversed(page.elements) if max(Rect(x, y, x, y).past(each.box).values()) < 0)
    return next((each for each in there if each not in element.lineage and each.is_drawn), None)


def _over(rgba: Sequence[int], ground: Sequence[float], opacity: float = 1) -> list[float]:
    share = rgba[3] / 255 * opacity
    return [top * share + below * (1 - share) for top, below in zip(rgba, ground, strict=False)]


def _luminance(rgb: Sequence[float]) -> float:
    linear = (each / 255 / 12.92 if each <= 10 else ((each / 255 + 0.055) / 1.055) ** 2.4 for each in rgb)
    return float(sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear, strict=True)))


def _hex(rgb: Sequence[float]) -> str:
    return f"#{bytes(map(round, rgb)).hex()}"
