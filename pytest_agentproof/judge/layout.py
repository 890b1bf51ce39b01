"""Layout checks, as arithmetic on two boxes."""

from pytest_agentproof.record.steps import Box, Layout

# Browsers place boxes on fractions of a pixel, and nobody sees less than half of one.
_SLACK = 0.5


def inside(box: Box, container: Box) -> tuple[Layout, str]:
    """Measure a box against its container. The text says where it overflows, and is empty if it does not."""
    past = {
        "left": container.x - box.x,
        "top": container.y - box.y,
        "right": box.x + box.width - container.x - container.width,
        "bottom": box.y + box.height - container.y - container.height,
    }
    overflow = {edge: round(pixels, 1) if pixels > _SLACK else 0 for edge, pixels in past.items()}
    wrong = ", ".join(f"{pixels:g} px past {edge}" for edge, pixels in overflow.items() if pixels)
    return Layout(box=box, other=container, overflow=overflow), wrong


def clear_of(box: Box, other: Box) -> tuple[Layout, str]:
    width = min(box.x + box.width, other.x + other.width) - max(box.x, other.x)
    height = min(box.y + box.height, other.y + other.height) - max(box.y, other.y)
    if min(width, height) <= _SLACK:
        return Layout(box=box, other=other, overflow={"width": 0, "height": 0}), ""
    overlap = {"width": round(width, 1), "height": round(height, 1)}
    wrong = f"overlaps by {overlap['width']:g} × {overlap['height']:g} px"
    return Layout(box=box, other=other, overflow=overlap), wrong
