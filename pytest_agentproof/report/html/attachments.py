"""The files of a run's folder that the page shows or links to."""

import base64
import struct
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

PICTURE_BUDGET = 12_000_000
"""Bytes of pictures inside the page. Later ones are shown from the run's folder."""
_PNG = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">8s8xII")


@dataclass(frozen=True)
class Picture:
    name: str
    content: bytes
    width: int
    height: int


class Attachments:
    """A stored report may come from anywhere, so it can name nothing outside its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._room = PICTURE_BUDGET
        self._anchors = 0

    def address(self, name: str | None) -> str | None:
        """Return a file's address relative to the page, or None if the file is missing."""
        path = self._path(name)
        return quote(path.relative_to(self._folder).as_posix()) if path else None

    def picture(self, name: str | None) -> Picture | None:
        path = self._path(name)
        try:
            content = path.read_bytes() if path else b""
            signature, width, height = _HEADER.unpack_from(content)
        except (OSError, struct.error):
            return None
        return Picture(name, content, width, height) if name and signature == _PNG and width and height else None

    def embed(self, picture: Picture) -> str | None:
        if len(picture.content) > self._room:
            return self.address(picture.name)
        self._room -= len(picture.content)
        return f"data:image/png;base64,{base64.b64encode(picture.content).decode()}"

    def new_anchor(self) -> str:
        """Return a new id, by which the slider shows a picture again without holding a second copy."""
        self._anchors += 1
        return f"/picture/{self._anchors}"

    def _path(self, name: str | None) -> Path | None:
        try:
            path = (self._folder / name).resolve() if name else None
            return path if path and path.is_relative_to(self._folder) and path.is_file() else None
        except (OSError, ValueError):
            return None
