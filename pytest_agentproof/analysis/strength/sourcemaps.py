"""Source maps, version 3: from places in a generated script to the lines of the files that it was made of."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

_DIGITS = {digit: n for n, digit in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")}
_INLINE = re.compile(r"[/*]# sourceMappingURL=data:[^,\s]*;base64,([\w+/=]+)")


class Place(NamedTuple):
    """The generated place, and the original one. Only the original line counts from 1."""

    row: int
    column: int
    line: int
    character: int


def map_of(script: str, beside: str) -> dict[str, Any] | None:
    """Return a script's source map. `beside` is the text of the file that the script names as its map, if any."""
    try:
        inline = _INLINE.findall(script)
        found = json.loads(beside or base64.b64decode(inline[-1] if inline else ""))
    except ValueError:
        return None
    return found if isinstance(found, dict) and (found.get("sources") or found.get("sections")) else None


def places(source_map: dict[str, Any], path: str, content: str) -> Iterator[Place] | None:
    """Return the script's places that come from one file, or None if it was not made from that file."""
    if "sections" in source_map:
        inner = [(each["offset"], places(each["map"], path, content)) for each in source_map["sections"]]
        moved = [
            Place(row + at["line"], column + (0 if row else at["column"]), *original)
            for at, found in inner
            for row, column, *original in found or ()
        ]
        return iter(moved) if moved else None
    names, contents = source_map["sources"], dict(enumerate(source_map.get("sourcesContent") or ()))
    wanted = {n for n, name in enumerate(names) if _is_it(name or "", contents.get(n), path, content)}
    return _decoded(source_map.get("mappings", ""), wanted) if wanted else None


def _is_it(name: str, its_content: str | None, path: str, content: str) -> bool:
    if its_content is not None:
        return its_content.lstrip("\ufeff").splitlines() == content.splitlines()
    tail = re.sub(r"^(\w+://[^/]*)?[./]*|\?.*", "", unquote(name).replace("\\", "/"))
    return f"/{path}".endswith(f"/{tail}") or tail.endswith(f"/{path}")


def _decoded(mappings: str, wanted: set[int]) -> Iterator[Place]:
    source = line = character = 0
    for row, segments in enumerate(mappings.split(";")):
        column = 0
        for steps in map(numbers, filter(None, segments.split(","))):
            column += steps[0]
            if len(steps) >= 4:
                source, line, character = source + steps[1], line + steps[2], character + steps[3]
                if source in wanted:
                    yield Place(row, column, line + 1, character)


def numbers(segment: str) -> list[int]:
    """Decode Base64 VLQ: five bits a digit, lowest first, a sixth if more follow, and the sign in the lowest."""
    found, value, shift = [], 0, 0
    for digit in map(_DIGITS.__getitem__, segment):
        value, shift = value | (digit & 31) << shift, shift + 5
        if not digit & 32:
            found.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return found
