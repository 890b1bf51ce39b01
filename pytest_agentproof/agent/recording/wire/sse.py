"""Server-sent events, read so that those which nobody changes keep their bytes."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from pytest_agentproof.agent.results import json_or_text
from pytest_agentproof.record.base import Json

_LINE_END = re.compile(r"\r\n|\n|\r")
_AFTER_BLANK_LINE = re.compile(r"(?<=\n\n)|(?<=\r\r)|(?<=\r\n\r\n)")


class Event(NamedTuple):
    name: str
    data: Json
    """Parsed if it is JSON. None for a comment, or for an event that was cut off."""
    raw: str

    @classmethod
    def of(cls, name: str, data: Json) -> Self:
        text = data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
        head = f"event: {name}\n" if name else ""
        return cls(name, data, head + "".join(f"data: {line}\n" for line in text.split("\n")) + "\n")

    @classmethod
    def parse(cls, raw: str) -> Self:
        fields = [line.partition(":")[::2] for line in _LINE_END.split(raw)]
        data = [value.removeprefix(" ") for field, value in fields if field == "data"]
        name = next((value.strip() for field, value in fields if field == "event"), "")
        return cls(name, json_or_text("\n".join(data)) if data and raw.endswith(("\n", "\r")) else None, raw)


def events_in(stream: str) -> list[Event]:
    return [Event.parse(raw) for raw in _AFTER_BLANK_LINE.split(stream) if raw]


def events_from_the_end(stream: str) -> Iterator[Event]:
    return (Event.parse(raw) for raw in reversed(_AFTER_BLANK_LINE.split(stream)) if raw)


def stream_of(events: Iterable[Event]) -> str:
    return "".join(event.raw for event in events)
