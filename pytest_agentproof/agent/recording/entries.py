"""The lines of a recording's journal, in which a request refers to what it repeats from earlier ones.

A new field needs a default; any other change needs a new `FORMAT`.
"""

import hashlib
import marshal
from posixpath import commonprefix
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from pytest_agentproof.agent.recording.wire.bodies import Object
from pytest_agentproof.record.base import Json, Record

FORMAT = 1

ObjectId: TypeAlias = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Source: TypeAlias = Literal["live", "replayed", "supplied"]
Ending: TypeAlias = Literal["whole", "cut_off", "dropped"]


class Pack(Record):
    file: Annotated[str, Field(pattern=r"^[0-9a-f]+\.pack$")]
    submodule: str = ""


class Checkpoint(Record):
    tree: ObjectId
    packs: tuple[Pack, ...] = ()
    """The git objects that neither history nor an earlier checkpoint has."""


class Origin(Record):
    """Where a fork left the recording that it came from."""

    recording: str
    call: int


class Started(Record):
    type: Literal["started"] = "started"
    agentproof_recording: int = FORMAT
    name: str
    time: float
    tool: str = ""
    command: tuple[str, ...] = ()
    """The agent's command. Empty for an agent that was started elsewhere."""
    tops: Annotated[tuple[str, ...], Field(min_length=1)]
    """The checkout's absolute path, then other ways in which the agent may have spelled it."""
    folder: str = ""
    """Where the agent started, from the repository's top."""
    commit: ObjectId
    branch: str = ""
    checkpoint: Checkpoint
    staged: Checkpoint | None = None
    """The index, so that `git status` reads the same in a replay."""
    upstreams: dict[str, str] = {}
    origin: Origin | None = None


class Segment(Record):
    """Values of one field of a request: new ones, or a range of those that an earlier request had there."""

    new: tuple[Json, ...] = ()
    of: int = 0
    """The `id` of the earlier request."""
    start: int = 0
    stop: int = 0


class Asked(Record):
    type: Literal["request"] = "request"
    id: int
    """Counts every request from 1, model calls or not."""
    time: float
    method: str = "POST"
    target: str
    headers: dict[str, str] = {}
    keys: tuple[str, ...] = ()
    """Names of the environment variables whose values the request had as credentials."""
    fields: dict[str, Segment | tuple[Segment, ...]] = {}
    """The JSON body. A list is stored as several segments, and any other value as one."""
    sha256: str = ""
    """The hash of a body that is no JSON object. `fields` is then empty."""
    checkpoint: Checkpoint | None = None
    """The files as they were when a model call was made. Null if git could not read them."""


class Answered(Record):
    type: Literal["reply"] = "reply"
    id: int
    first_byte: float
    time: float
    source: Source = "live"
    stands_for: int = 0
    """In a fork, the call of the original recording that this reply repeats or replaces."""
    status: int
    headers: dict[str, str] = {}
    body: str
    base64: bool = False
    ending: Ending = "whole"
    """`cut_off`: the stream lacks its last event. `dropped`: the connection broke first."""


class Ended(Record):
    type: Literal["ended"] = "ended"
    time: float
    exit_code: int | None = None
    checkpoint: Checkpoint | None = None


class Proved(Record):
    type: Literal["proved"] = "proved"
    result: str
    verdicts: dict[str, str] = {}


Entry: TypeAlias = Started | Asked | Answered | Ended | Proved
KINDS: dict[str, type[Entry]] = {
    "started": Started,
    "request": Asked,
    "reply": Answered,
    "ended": Ended,
    "proved": Proved,
}


Fields: TypeAlias = dict[str, Segment | tuple[Segment, ...]]

_WORTH_A_REFERENCE = 40  # bytes


class RequestHistory:
    """Splits each request into segments: ranges of earlier requests where possible, and new values otherwise."""

    def __init__(self) -> None:
        self._digests: dict[tuple[str, int], list[bytes]] = {}
        self._last_seen: dict[tuple[str, bytes], tuple[int, int]] = {}

    def fold(self, request: int, body: Object) -> Fields:
        fields: Fields = {}
        for field, value in body.items():
            if isinstance(value, list):
                fields[field] = self._segments(request, field, value)
            elif len(marshal.dumps(value, 2)) < _WORTH_A_REFERENCE:
                fields[field] = Segment(new=(value,))
            else:
                (fields[field],) = self._segments(request, field, [value])
        return fields

    def _segments(self, request: int, field: str, values: list[Json]) -> tuple[Segment, ...]:
        # Several times faster than JSON. Version 2 writes equal values alike, and the digests are never stored.
        digests = [hashlib.sha256(marshal.dumps(value, 2)).digest() for value in values]
        segments: list[Segment] = []
        at = 0
        while at < len(values):
            if seen := self._last_seen.get((field, digests[at])):
                earlier, start = seen
                length = len(commonprefix([self._digests[field, earlier][start:], digests[at:]]))
                segments.append(Segment(of=earlier, start=start, stop=start + length))
            else:
                known = (place for place in range(at, len(values)) if (field, digests[place]) in self._last_seen)
                length = next(known, len(values)) - at
                segments.append(Segment(new=tuple(values[at : at + length])))
            at += length
        self._digests[field, request] = digests
        # Backwards, so that a value which occurs twice points at its first place, where the longest run starts.
        self._last_seen |= {(field, digests[place]): (request, place) for place in reversed(range(len(digests)))}
        return tuple(segments)


def unfold(fields: Fields, earlier: dict[int, Object]) -> Object:
    """Rebuild a request's body from its segments. Raises LookupError if one refers to a missing request."""

    def values(field: str, segment: Segment) -> list[Json]:
        if not segment.of:
            return list(segment.new)
        source = earlier[segment.of][field]
        found = (source if isinstance(source, list) else [source])[segment.start : segment.stop]
        if len(found) != segment.stop - segment.start:
            raise LookupError(field)
        return found

    return {
        field: values(field, segments)[0]
        if isinstance(segments, Segment)
        else [v for segment in segments for v in values(field, segment)]
        for field, segments in fields.items()
    }
