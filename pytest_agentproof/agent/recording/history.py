"""Storing request bodies so that what each repeats from earlier ones takes no room."""

import hashlib
import marshal
from typing import TypeAlias

from pytest_agentproof.agent.recording.differences import common_length
from pytest_agentproof.agent.recording.entries import Segment
from pytest_agentproof.agent.recording.wire.lenient import Object
from pytest_agentproof.record.base import Json

Fields: TypeAlias = dict[str, Segment | tuple[Segment, ...]]

_WORTH_A_REFERENCE = 40  # bytes


class RequestHistory:
    """Turns each request into runs: ranges of earlier requests where it can, and new values where it must."""

    def __init__(self) -> None:
        self._digests: dict[tuple[str, int], list[bytes]] = {}
        self._last_seen: dict[tuple[str, bytes], tuple[int, int]] = {}

    def fold(self, request: int, body: Object) -> Fields:
        fields: Fields = {}
        for field, value in body.items():
            if isinstance(value, list):
                fields[field] = self._runs(request, field, value)
            elif len(marshal.dumps(value, 2)) < _WORTH_A_REFERENCE:
                fields[field] = Segment(new=(value,))
            else:
                (fields[field],) = self._runs(request, field, [value])
        return fields

    def _runs(self, request: int, field: str, values: list[Json]) -> tuple[Segment, ...]:
        # Several times faster than JSON. Version 2 writes equal values alike, and the digests are never stored.
        digests = [hashlib.sha256(marshal.dumps(value, 2)).digest() for value in values]
        runs: list[Segment] = []
        at = 0
        while at < len(values):
            if seen := self._last_seen.get((field, digests[at])):
                earlier, start = seen
                length = common_length(self._digests[field, earlier][start:], digests[at:])
                runs.append(Segment(of=earlier, start=start, stop=start + length))
            else:
                known = (place for place in range(at, len(values)) if (field, digests[place]) in self._last_seen)
                length = next(known, len(values)) - at
                runs.append(Segment(new=tuple(values[at : at + length])))
            at += length
        self._digests[field, request] = digests
        # Backwards, so that a value which occurs twice points at its first place, where the longest run starts.
        self._last_seen |= {(field, digests[place]): (request, place) for place in reversed(range(len(digests)))}
        return tuple(runs)


def unfold(fields: Fields, earlier: dict[int, Object]) -> Object:
    """The body again. It shares its values with the earlier ones. Raises LookupError for a run that leads nowhere."""

    def values(field: str, run: Segment) -> list[Json]:
        if not run.of:
            return list(run.new)
        source = earlier[run.of][field]
        found = (source if isinstance(source, list) else [source])[run.start : run.stop]
        if len(found) != run.stop - run.start:
            raise LookupError(field)
        return found

    return {
        field: values(field, runs)[0] if isinstance(runs, Segment) else [v for run in runs for v in values(field, run)]
        for field, runs in fields.items()
    }
