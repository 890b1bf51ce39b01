"""Comparing two screenshots."""

import io
from typing import NamedTuple

from PIL import Image, ImageChops, UnidentifiedImageError

# A channel may be off by this much, of 255, since antialiasing differs between machines.
_UNNOTICED = 16


class PixelDifference(NamedTuple):
    pixels: int
    words: str
    picture: bytes | None = None
    """The actual picture, faded, with the differing pixels in red."""


def difference(expected: bytes, actual: bytes, *, unnoticed: int = _UNNOTICED) -> PixelDifference:
    try:
        old, new = (Image.open(io.BytesIO(png)).convert("RGB") for png in (expected, actual))
    except (UnidentifiedImageError, OSError):
        return PixelDifference(2**31, "the stored screenshot is not a readable PNG")
    size = (max(old.width, new.width), max(old.height, new.height))
    shared = (0, 0, min(old.width, new.width), min(old.height, new.height))
    red, green, blue = ImageChops.difference(old.crop(shared), new.crop(shared)).split()
    mask = Image.new("L", size, 255)
    mask.paste(ImageChops.lighter(ImageChops.lighter(red, green), blue).point(lambda step: 255 * (step > unnoticed)))
    pixels = mask.histogram()[255]
    if not pixels:
        return PixelDifference(0, "0 pixels differ")
    picture = Image.new("RGB", size, "white")
    picture.paste(Image.blend(new, Image.new("RGB", new.size, "white"), 0.75))
    picture.paste("red", mask=mask)
    png = io.BytesIO()
    picture.save(png, "PNG")
    resized = f"; it is {new.width}×{new.height}, not {old.width}×{old.height}" if old.size != new.size else ""
    return PixelDifference(pixels, f"{pixels} pixels differ{resized}", png.getvalue())
