"""A log on disk as a stream of JSON objects, whether it holds one a line or one document."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import ijson  # type: ignore[import-untyped]

from pytest_agentproof.agent.events import Event, Skipped
from pytest_agentproof.agent.results import json_or_text
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.files import encoding_of, reading

Entry: TypeAlias = dict[str, Any]

LONGEST_LINE = 32_000_000
_LARGEST_IN_MEMORY = 8_000_000  # parsed JSON takes several times its size; larger documents are streamed
_SAMPLE = 200
_PACKED = {b"\x28\xb5\x2f\xfd": "zstd -d", b"\x1f\x8b": "gunzip", b"PK\x03\x04": "unzip"}
# What a reader raises when an entry lacks a key, or has a value of another type than the format promises.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped: Counter[str] = Counter()
        """Lines that the last pass could not read, by reason."""
        with reading(path), path.open("rb") as file:
            start = file.read(4)
        if unpack := next((command for mark, command in _PACKED.items() if start.startswith(mark)), None):
            raise Unreadable(f"{path} is compressed. Unpack it first, with `{unpack}`.")
        self._encoding = encoding_of(start)

    def sample(self) -> Iterator[Entry]:
        """The first entries, enough to tell the format by. Logs often start with bookkeeping."""
        return islice(self.entries(), _SAMPLE)

    def entries(self) -> Iterator[Entry]:
        """Each line's object. A document is one entry, and a list at its top is one for each item.

        Of a document too large to hold, the entry has only the top's keys and plain values: `items` reaches the rest.
        """
        if self._is_json_lines:
            return self._lines()
        found: Iterable[Any]
        if self._fits_in_memory:
            found = self._document if isinstance(self._document, list) else [self._document]
        else:
            found = self._streamed("item") if self._opening.startswith("[") else [self._outline]
        return (entry for entry in found if isinstance(entry, dict))

    def items(self, place: str) -> Iterator[Any]:
        """The values at a place in each entry, such as `steps.item`, where `item` stands for all of a list."""
        if self._is_json_lines or self._fits_in_memory or self._opening.startswith("["):
            return (value for entry in self.entries() for value in _at(entry, place.split(".")))
        return self._streamed(place)

    def mentions(self, word: str) -> bool:
        """Whether the file contains a word. This is much quicker than parsing a large document."""
        with self._open() as file:
            seam = ""
            while chunk := file.read(1_000_000):
                if word in seam + chunk:
                    return True
                seam = chunk[-len(word) :]
        return False

    def _open(self) -> TextIO:
        return self.path.open(encoding=self._encoding, errors="replace")

    @cached_property
    def _opening(self) -> str:
        with self._open() as file:
            return file.read(4096).lstrip()

    @cached_property
    def _fits_in_memory(self) -> bool:
        return self.path.stat().st_size <= _LARGEST_IN_MEMORY

    @cached_property
    def _is_json_lines(self) -> bool:
        """Whether an early line is a whole object. It need not be the first, which `tail` may have cut."""
        if self._fits_in_memory and isinstance(json_or_text(self._text()), dict | list):
            return False
        with self._open() as file:
            for _ in range(_SAMPLE):
                line = file.readline(_LARGEST_IN_MEMORY)
                if line.rstrip() in ("{", "[") or len(line) == _LARGEST_IN_MEMORY:
                    return False
                if line.startswith("{") and isinstance(json_or_text(line), dict):
                    return True
        return False

    def _text(self) -> str:
        with self._open() as file:
            return file.read()

    def _lines(self) -> Iterator[Entry]:
        self.skipped.clear()
        with self._open() as file:
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE and not line.endswith("\n"):
                    while (rest := file.readline(1_000_000)) and not rest.endswith("\n"):
                        pass
                    self.skipped[f"line of over {LONGEST_LINE:,} characters"] += 1
                elif isinstance(entry := json_or_text(line), dict):
                    yield entry
                elif line.strip():
                    self.skipped["line that is not a JSON object" if line.endswith("\n") else "cut-off last line"] += 1

    @cached_property
    def _document(self) -> Any:
        if not self._opening:
            raise Unreadable(f"{self.path} is empty.")
        try:
            return json.loads(self._text(), strict=False)
        except json.JSONDecodeError as error:
            place = f"{self.path}:{error.lineno}:{error.colno}"
            raise Unreadable(f"{place}: this is not JSON, so it is not an agent's log: {error.msg}.") from None
        except (RecursionError, ValueError) as error:
            raise Unreadable(f"{self.path}: this JSON cannot be read: {error}.") from None

    @cached_property
    def _outline(self) -> Entry:
        outline: Entry = {}
        for place, event, value in islice(self._parse(ijson.parse), 100_000):
            if not place and event == "map_key":
                outline[value] = None
            elif place in outline and event in ("string", "number", "boolean"):
                outline[place] = value
        return outline

    def _streamed(self, place: str) -> Iterator[Any]:
        return self._parse(ijson.items, place)

    def _parse(self, parser: Callable[..., Iterator[Any]], *place: str) -> Iterator[Any]:
        with self._open() as file:
            source = _AsUtf8(file)
            try:
                yield from parser(source, *place, use_float=True, multiple_values=True)
            except (ijson.JSONError, UnicodeError) as error:
                cause = str(error).partition("\n")[0].rstrip(".")
                raise Unreadable(f"{self.path}: this is not JSON, before line {source.line:,} ends: {cause}.") from None


class _AsUtf8:
    """ijson takes no other encoding, and no byte order mark."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.line = 1

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        self.line += text.count("\n")
        return text.encode()


def _at(value: Any, place: list[str]) -> Iterator[Any]:
    if not place:
        yield value
    elif place[0] == "item" and isinstance(value, list):
        for item in value:
            yield from _at(item, place[1:])
    elif isinstance(value, dict) and place[0] in value:
        yield from _at(value[place[0]], place[1:])


def tolerantly(read: Callable[[Any], Iterable[Event]], entries: Iterable[Any]) -> Iterator[Event]:
    """The events of each entry. Formats change often, so one of an unexpected shape is counted and passed over."""
    for entry in entries:
        try:
            yield from read(entry)
        except _MISSHAPEN:
            yield Skipped("event of an unexpected shape")
