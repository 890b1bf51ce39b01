"""Replacing text in a body, wherever JSON's escapes and a stream's pieces have put it."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from pytest_agentproof.agent.recording.wire.dialect import Dialect, Piece
from pytest_agentproof.agent.recording.wire.sse import Event, events_in, stream_of
from pytest_agentproof.agent.results import json_or_text
from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.base import Json


@dataclass(frozen=True)
class Rewriter:
    """Applies `change` to all text in a body. A body in which it changes nothing keeps its exact bytes."""

    change: Callable[[str], str]
    spared: tuple[str, ...] = ()
    """Keys whose values are left as they are."""

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.change(key): item if key in self.spared else self.value(item) for key, item in value.items()}
        return value

    def text(self, text: str) -> str:
        """Change a text. JSON, such as a tool call's arguments, is parsed first, so that escapes hide nothing."""
        parsed = json_or_text(text) if text.lstrip().startswith(("{", "[")) else text
        if isinstance(parsed, str):
            return self.change(text)
        changed = self.value(parsed)
        if changed == parsed:
            return text
        in_place = self.change(text)  # keeps the spacing, so that changing it back gives the same bytes
        return in_place if json_or_text(in_place) == changed else json.dumps(changed)

    def stream(self, stream: str, dialect: Dialect | None) -> str:
        """Change a stream. A changed text goes whole into the first of its pieces, and the others become empty."""
        events = events_in(stream)
        edited = [self.value(event.data) for event in events]
        if dialect:
            channels = _channels(dialect, edited)
            for channel, pieces in _channels(dialect, [event.data for event in events]).items():
                texts = [piece.holder[piece.key] for piece in pieces]
                whole = "".join(texts)
                if pieces[0].key not in self.spared and (changed := self.text(whole)) != whole:
                    texts = [changed] + [""] * (len(pieces) - 1)
                for piece, text in zip(channels[channel], texts, strict=True):
                    piece.holder[piece.key] = text
        return stream_of(map(self._event, events, edited))

    def _event(self, event: Event, data: Json) -> Event:
        if event.data is None:
            return event._replace(raw=self.change(event.raw))
        return event if data == event.data else Event.of(event.name, data)


def _channels(dialect: Dialect, events: list[Json]) -> dict[Hashable, list[Piece]]:
    pieces = (piece for data in events if isinstance(data, dict) for piece in dialect.pieces(data))
    return grouped(pieces, lambda piece: piece.channel)
