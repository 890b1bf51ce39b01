"""A step's screenshots, with the boxes that its layout checks measured."""

from dataclasses import dataclass

from pytest_agentproof.record.steps import Box, CheckOutcome, Layout, StepRecord
from pytest_agentproof.report.html.attachments import Attachments, Picture
from pytest_agentproof.report.pairs import Pair

_EDGES = ("left", "top", "right", "bottom")
_MARGIN = 0.25
"""How far the frame grows, as a share of the viewport, to show a box that leaves it."""


@dataclass(frozen=True)
class Mark:
    box: Box
    kind: str
    """`other`, `passed`, `failed` or `overflow`."""
    label: str = ""


@dataclass(frozen=True)
class Shot:
    side: str
    picture: Picture
    viewport: Box
    marks: tuple[Mark, ...]


def shots(step: Pair[StepRecord], attachments: Attachments) -> list[Shot]:
    """Return a shot for each side that has a picture, or one for both where they would look the same."""
    found = []
    for name, side in zip(step.names, step.sides, strict=True):
        if side and side.page and (picture := attachments.picture(side.page.screenshot)):
            viewport = Box(x=0, y=0, width=side.page.width or picture.width, height=side.page.height or picture.height)
            found.append(Shot(name, picture, viewport, marks(side)))
    if len(found) == 2 and len({(shot.picture.content, shot.marks) for shot in found}) == 1:
        return [Shot("the same on both sides", found[1].picture, found[1].viewport, found[1].marks)]
    return found


def marks(step: StepRecord) -> tuple[Mark, ...]:
    drawn = []
    for check in step.checks:
        if layout := check.layout:
            failed = check.outcome is CheckOutcome.FAILED
            drawn += [Mark(layout.other, "other")] if layout.other else []
            drawn.append(Mark(layout.box, "failed" if failed else "passed"))
            drawn += overflows(layout) if failed else []
    return tuple(drawn)


def overflows(layout: Layout) -> list[Mark]:
    """The strips of the box that lie past its container's edges, or the part that covers its neighbour."""
    box, other, past = layout.box, layout.other, layout.overflow
    if other and past.get("width", 0) > 0 and past.get("height", 0) > 0:
        overlap = Box(x=max(box.x, other.x), y=max(box.y, other.y), width=past["width"], height=past["height"])
        return [Mark(overlap, "overflow", f"{_pixels(overlap.width)} × {_pixels(overlap.height)} px")]
    return [
        Mark(_strip(box, edge, past[edge]), "overflow", f"{_pixels(past[edge])} px")
        for edge in _EDGES
        if past.get(edge, 0) > 0
    ]


def _strip(box: Box, edge: str, pixels: float) -> Box:
    if edge in ("left", "right"):
        width = min(pixels, box.width)
        return Box(x=box.x + (box.width - width) * (edge == "right"), y=box.y, width=width, height=box.height)
    height = min(pixels, box.height)
    return Box(x=box.x, y=box.y + (box.height - height) * (edge == "bottom"), width=box.width, height=height)


def frame(drawn: list[Shot]) -> Box:
    """Return one frame for both sides, so that the slider lays them exactly over each other."""
    width, height = max(shot.viewport.width for shot in drawn), max(shot.viewport.height for shot in drawn)
    boxes = [mark.box for shot in drawn for mark in shot.marks if mark.kind == "overflow"]
    left = max(-width * _MARGIN, min([0, *(box.x - 4 for box in boxes)]))
    top = max(-height * _MARGIN, min([0, *(box.y - 4 for box in boxes)]))
    right = min(width * (1 + _MARGIN), max([width, *(box.x + box.width + 4 for box in boxes)]))
    bottom = min(height * (1 + _MARGIN), max([height, *(box.y + box.height + 4 for box in boxes)]))
    return Box(x=left, y=top, width=right - left, height=bottom - top)


def label_box(mark: Mark, within: Box) -> Box:
    """Where a mark's label goes: just above it, and inside the frame."""
    height = max(24, within.width / 26)
    width = height * (0.42 * len(mark.label) + 0.5)
    x = min(mark.box.x + mark.box.width, within.x + within.width) - width
    y = min(mark.box.y - height - 3, within.y + within.height - height)
    return Box(x=max(within.x, x), y=max(within.y, y), width=width, height=height)


def measures(box: Box) -> str:
    return f"{box.width:.0f} × {box.height:.0f} at ({box.x:.0f}, {box.y:.0f})"


def _pixels(length: float) -> str:
    return f"{round(length, 1):g}"
