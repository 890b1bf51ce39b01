"""From what Node and Chromium counted to the lines of a changed script or style sheet that ran.

Both write JSON files into one folder:

    KEY.script   {url, source, map}: the text that ran. From a page also {kind, inline}
    *.counts     [{script: KEY, ranges: [{startOffset, endOffset, count}]}], as the DevTools protocol gives them
    blind        a page could not be watched
"""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

from pytest_agentproof.analysis.strength import sourcemaps
from pytest_agentproof.analysis.strength.source import Part, Source
from pytest_agentproof.git.tree import Tree

_WORD = re.compile(r"""[\w$"'`]+""")
_LEAST_TO_RECOGNISE = 40
_Point: TypeAlias = tuple[int, int]
"""A line from 1, and a column from 0."""
_Ranges: TypeAlias = list[dict[str, int]]


@dataclass(eq=False)
class Script:
    url: str
    source: str
    map: str
    kind: str = "script"
    inline: bool = False
    """Whether the script is written inside a page."""
    _places: dict[Source, list[tuple[int, _Point]] | None] = field(default_factory=dict)
    _is_tracked: bool | None = None

    @cached_property
    def text(self) -> str:
        return _as_counted(self.source)

    @cached_property
    def source_map(self) -> dict[str, Any] | None:
        return sourcemaps.map_of(self.source, self.map)

    @cached_property
    def name(self) -> str:
        return unquote(urlsplit(self.url).path)

    def ran(self, offsets: set[int], counts: Sequence[_Ranges]) -> set[int]:
        found = set()
        for ranges in counts:
            covered = bytearray(len(self.text) + 1)
            # An inner range overrules the one around it.
            for each in sorted(ranges, key=lambda each: (each["startOffset"], -each["endOffset"])):
                start, end = int(each["startOffset"]), min(int(each["endOffset"]), len(covered))
                covered[start:end] = (b"\1" if each["count"] else b"\0") * (end - start)
            found |= {offset for offset in offsets if covered[offset]}
        return found

    def places(self, source: Source) -> list[tuple[int, _Point]] | None:
        """Return offsets in this script, each with its place in the file. None if it was not made from that file."""
        if source not in self._places:
            self._places[source] = self._find(source)
        return self._places[source]

    def _find(self, source: Source) -> list[tuple[int, _Point]] | None:
        content = source.content.decode("utf-8-sig", errors="replace")
        with contextlib.suppress(KeyError, TypeError):  # a map that is none
            if self.source_map and (mapped := sourcemaps.places(self.source_map, source.path, content)):
                rows = [0, *accumulate(len(row) + 1 for row in self.text.split("\n"))]
                found = ((rows[at.row] + at.column, (at.line, at.character)) for at in mapped if at.row < len(rows))
                return [(offset, point) for offset, point in found if self.text[offset : offset + 1] not in " \n;,)}"]
        content = _as_counted(content)
        for form in (content, content.replace("\n", "\r\n")):
            start = self.text.find(form.rstrip())
            if start >= 0 and (len(form) >= _LEAST_TO_RECOGNISE or self._is_named_like(source) or self.text == form):
                return list(_words(form, start, source))
        # Node strips types and leaves all else in its place.
        stripped = self.name.endswith("ts") and not self.source_map and self.name.endswith(f"/{source.path}")
        # A server that names no charset has all past ASCII misread.
        misread = self._is_named_like(source) and _ascii_words(self.source) == _ascii_words(
            source.content.decode("latin-1")
        )
        return list(_words(self.text, 0, source)) if stripped or misread else None

    def _is_named_like(self, source: Source) -> bool:
        return self.name.rpartition("/")[2] == source.path.rpartition("/")[2]

    def is_a_file_of(self, tree: Tree) -> bool:
        if self._is_tracked is None:
            alike = tree.read(tree.named(self.name.rpartition("/")[2])).values() if self.name else ()
            own = "".join(self.source.split())
            self._is_tracked = any("".join(each.decode("utf-8-sig", "replace").split()) in own for each in alike)
        return self._is_tracked


class Counted:
    """What one run left in a folder."""

    def __init__(self, folder: Path, scripts: dict[str, Script] | None = None) -> None:
        """`scripts` has those of earlier runs by their keys, and gets this run's."""
        self.is_blind, scripts = (folder / "blind").exists(), {} if scripts is None else scripts
        scripts |= {name: Script(**facts) for name, facts in _read(folder, "*.script", known=scripts)}
        self._counts = defaultdict[Script, list[_Ranges]](list)
        for counts in (each for _, taken in _read(folder, "*.counts") for each in taken):
            if script := scripts.get(counts["script"]):
                self._counts[script].append(counts["ranges"])

    def lines(self, source: Source) -> set[int] | None:
        """Return the numbers of the lines and parts that ran. None if nothing that ran was made from this file."""
        found = [(script, at) for script in self._of_its_kind(source) if (at := script.places(source)) is not None]
        if not found:
            return None
        points = set[_Point]()
        for script, places in found:
            offsets = script.ran({offset for offset, _ in places}, self._counts[script])
            points |= {point for offset, point in places if offset in offsets}
        missed = {point for _, places in found for _, point in places} - points
        ran = {line for line, _ in points}
        # A part of which the script has no trace cannot be said to have been left out.
        ran |= {each.lines[0] for each in source.parts if _has(each, points, source) or not _has(each, missed, source)}
        # A bundler leaves no trace of a constant that it has put in its place.
        known = {line for line, _ in points | missed}
        inlined = (each.line for each in source.statements if not each.function and known.isdisjoint(each.lines))
        return ran if source.is_style else ran.union(inlined)

    def may_hide(self, source: Source, tree: Tree) -> bool:
        """Whether something ran that was made of who knows what."""
        unmapped = (each for each in self._of_its_kind(source) if not each.source_map and not each.inline)
        return any("/@" not in it.name and any(self._counts[it]) and not it.is_a_file_of(tree) for it in unmapped)

    def _of_its_kind(self, source: Source) -> list[Script]:
        return [each for each in self._counts if each.kind == source.kind]


def _has(part: Part, points: set[_Point], source: Source) -> bool:
    start, end = (
        (row + 1, len(_as_counted(source.line(row + 1).encode()[:column].decode(errors="replace"))))
        for row, column in (part.node.start_point, part.node.end_point)
    )
    return any(start <= point < end for point in points)


def _read(folder: Path, pattern: str, known: Container[str] = ()) -> Iterator[tuple[str, Any]]:
    for file in (file for file in folder.glob(pattern) if file.stem not in known):
        with contextlib.suppress(ValueError):  # its process was killed as it wrote
            yield file.stem, json.loads(file.read_bytes())


def _as_counted(text: str) -> str:
    """Pad the text to V8's offsets, which count in UTF-16, where a character past U+FFFF takes two places."""
    return re.sub("[\U00010000-\U0010ffff]", "__", text)


def _ascii_words(text: str) -> list[list[bytes]]:
    return [line.split() for line in text.encode("ascii", "ignore").splitlines()]


def _words(text: str, start: int, source: Source) -> Iterator[tuple[int, _Point]]:
    for number, line in enumerate(text.split("\n"), 1):
        offsets = range(len(line)) if source.is_style else (word.start() for word in _WORD.finditer(line))
        yield from ((start + offset, (number, offset)) for offset in offsets)
        start += len(line) + 1
