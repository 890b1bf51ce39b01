"""A request to a model's API and its reply, unpacked."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from pytest_agentproof.agent.recording.entries import Ending, Source
from pytest_agentproof.agent.recording.wire import CHAT, MESSAGES, dialect_at
from pytest_agentproof.agent.recording.wire.bodies import Object, inside, objects
from pytest_agentproof.agent.recording.wire.dialect import Dialect, Turn
from pytest_agentproof.agent.recording.wire.rewriting import Rewriter
from pytest_agentproof.agent.recording.wire.sse import events_from_the_end, events_in, stream_of
from pytest_agentproof.contract.limits import nests_deeper

STREAM = "text/event-stream"
_DEEPEST = 150
"""Bodies are walked by recursion, which deeper JSON would overflow."""


@dataclass(frozen=True)
class ModelRequest:
    method: str
    target: str
    """The path and the query."""
    headers: dict[str, str] = field(default_factory=dict)
    """The headers, by name in lower case."""
    body: Object = field(default_factory=dict)
    sha256: str = ""
    """The hash of a body that is no JSON object. `body` is then empty."""

    @classmethod
    def parse(cls, method: str, target: str, headers: dict[str, str], content: bytes) -> Self:
        if (body := _object_in(content)) is not None:
            return cls(method, target, headers, body)
        if boundary := headers.get("content-type", "").partition("boundary=")[2].strip('"'):
            content = content.replace(boundary.encode(errors="replace"), b"")  # new for each upload
        return cls(method, target, headers, sha256=hashlib.sha256(content).hexdigest())

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @cached_property
    def dialect(self) -> Dialect | None:
        return dialect_at(self.method, self.target)

    @property
    def is_anthropic(self) -> bool:
        marked = any(name.startswith("anthropic-") or name == "x-api-key" for name in self.headers)
        return self.dialect is MESSAGES or (self.dialect is None and (marked or "/v1/messages" in self.path))

    @property
    def tools(self) -> list[Object]:
        """The tools on offer, without the wrapping that Chat Completions gives each."""
        return [inside(tool, "function") or tool for tool in objects(self.body.get("tools"))]

    def rewritten(self, rewriter: Rewriter) -> Self:
        return replace(self, body=rewriter.value(self.body))


@dataclass(frozen=True)
class ModelReply:
    status: int
    headers: dict[str, str]
    content: bytes
    source: Source = "live"
    stands_for: int = 0
    dropped: bool = False
    """The connection broke before the body's end."""

    @classmethod
    def refusal(cls, request: ModelRequest, status: int, code: str, message: str) -> Self:
        """An error in the shape that the request's client expects."""
        error = (MESSAGES if request.is_anthropic else CHAT).error(f"agentproof: {message}", code)
        final = {"x-should-retry": "false"} if status < 500 else {}
        return cls(status, {"content-type": "application/json", **final}, json.dumps(error).encode())

    @classmethod
    def supplied(cls, dialect: Dialect, document: Object, *, streamed: bool) -> Self:
        text = stream_of(dialect.stream(document)) if streamed else json.dumps(document)
        return cls(200, {"content-type": STREAM if streamed else "application/json"}, text.encode(), "supplied")

    @property
    def streamed(self) -> bool:
        kind = self.headers.get("content-type", "")
        return STREAM in kind if kind else self.content.startswith((b"event:", b"data:"))

    @property
    def text(self) -> str:
        # A stream can be cut inside a character.
        return self.content.decode(errors="surrogateescape")

    def ending(self, dialect: Dialect | None) -> Ending:
        if dialect and self.streamed and self.status < 300:
            if any(map(dialect.is_last, events_from_the_end(self.text))):
                return "whole"
            return "dropped" if self.dropped else "cut_off"
        return "dropped" if self.dropped else "whole"

    def document(self, dialect: Dialect) -> Object:
        """The reply as it would be without streaming."""
        if not self.streamed:
            return _object_in(self.content) or {}
        return dialect.assemble([event.data for event in events_in(self.text) if isinstance(event.data, dict)])

    def rewritten(self, rewriter: Rewriter, dialect: Dialect | None) -> Self:
        text = rewriter.stream(self.text, dialect) if self.streamed else rewriter.text(self.text)
        return replace(self, content=text.encode(errors="surrogateescape"))


@dataclass(frozen=True, eq=False)
class Exchange:
    number: int
    """Model calls count from 1, in the order in which they were made. Any other request has 0."""
    request: ModelRequest
    time: float = 0
    tree: str | None = None
    """The files as they were when the request was made."""
    reply: ModelReply | None = None
    """The reply. None for the call that was in flight when the recorder died."""
    ending: Ending = "whole"
    first_byte: float | None = None
    answered: float | None = None

    def __str__(self) -> str:
        return f"call {self.number}" if self.number else f"{self.request.method} {self.request.path}"

    @property
    def succeeded(self) -> bool:
        return self.reply is not None and self.reply.status < 300 and self.ending == "whole"

    @cached_property
    def document(self) -> Object:
        return self.reply.document(self.request.dialect) if self.reply and self.request.dialect else {}

    @cached_property
    def said(self) -> Turn:
        return self.request.dialect.said(self.document) if self.request.dialect else Turn("assistant")


def _object_in(content: bytes) -> Object | None:
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) and not nests_deeper(parsed, _DEEPEST) else None
