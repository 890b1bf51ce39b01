"""The types for a conversation that all model APIs share, and `Dialect`, which each API implements."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from pytest_agentproof.agent.recording.wire.bodies import Object, objects, words
from pytest_agentproof.agent.recording.wire.sse import Event
from pytest_agentproof.record.base import Json


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: str = ""
    """For a tool's result, the id of the call."""
    failed: bool | None = None
    """The API's own error flag on a result."""

    @property
    def anchor(self) -> tuple[str, ...]:
        """A key that identifies this reply when a client sends it back in a later request."""
        return tuple(f"{call.name} {call.id}" for call in self.calls) or (self.text.strip(),)


class Piece(NamedTuple):
    """Part of a streamed text, at `holder[key]`. The pieces of one channel join up."""

    channel: Hashable
    holder: Object
    key: str


class Dialect(ABC):
    title: str
    path: str
    history_field: str
    system_field: str | None = None

    @abstractmethod
    def turns_of(self, item: Object) -> Iterator[Turn]:
        """The turns in one item of a request's history."""

    @abstractmethod
    def output(self, reply: Object) -> list[Object]:
        """What a reply adds to the history."""

    @abstractmethod
    def is_reply(self, document: Object) -> bool: ...

    @abstractmethod
    def is_last(self, event: Event) -> bool:
        """Whether this event shows that the stream is whole."""

    @abstractmethod
    def pieces(self, data: Object) -> Iterator[Piece]: ...

    @abstractmethod
    def assemble(self, events: list[Object]) -> Object:
        """The reply that these events would be without streaming, as far as they go."""

    @abstractmethod
    def compose(self, turn: Turn, model: str, name: str) -> Object:
        """Build a reply with the turn's text and tool calls. `name` goes into its ids."""

    @abstractmethod
    def stream(self, reply: Object) -> Iterator[Event]: ...

    def error(self, message: str, code: str) -> Object:
        return {"error": {"type": "invalid_request_error", "code": code, "param": None, "message": message}}

    def history(self, request: Object) -> list[Object]:
        history = request.get(self.history_field)
        return [{"role": "user", "content": history}] if isinstance(history, str) else objects(history)

    def turns(self, request: Object) -> list[Turn]:
        system = words(request.get(self.system_field)) if self.system_field else ""
        return ([Turn("system", system)] if system else []) + self._turns(self.history(request))

    def latest(self, request: Object) -> tuple[Turn | None, list[Turn]]:
        """The reply that a request continues from, and the turns after it. The history before them is not read."""
        backwards = (turn for item in reversed(self.history(request)) for turn in reversed([*self.turns_of(item)]))
        news: list[Turn] = []
        for turn in backwards:
            if turn.role == "assistant":
                said = [turn, *takewhile(lambda earlier: earlier.role == "assistant", backwards)]
                return _joined(reversed(said))[0], news[::-1]
            news.append(turn)
        return None, news[::-1]

    def said(self, reply: Object) -> Turn:
        return next((turn for turn in self._turns(self.output(reply)) if turn.role == "assistant"), Turn("assistant"))

    def _turns(self, items: list[Object]) -> list[Turn]:
        return _joined(turn for item in items for turn in self.turns_of(item))


def _joined(turns: Iterable[Turn]) -> list[Turn]:
    """Join neighbouring assistant turns, since an API may store one reply as several items."""
    joined: list[Turn] = []
    for turn in turns:
        if joined and turn.role == joined[-1].role == "assistant":
            text = "\n".join(filter(None, [joined[-1].text, turn.text]))
            joined[-1] = replace(turn, text=text, calls=joined[-1].calls + turn.calls)
        else:
            joined.append(turn)
    return joined


def spoken(role: Json, text: str, calls: Iterable[ToolCall] = ()) -> Turn:
    if role == "assistant":
        return Turn("assistant", text, tuple(calls))
    return Turn("system" if role in ("system", "developer") else "user", text)
