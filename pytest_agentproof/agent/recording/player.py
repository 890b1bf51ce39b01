"""Answering an agent from a recording, up to the call at which a fork leaves it.

The journal and the upstream see the recorded checkout's paths throughout. Only the agent sees the copy's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply, ModelRequest
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.matching import Match, Miss, RequestMatcher
from pytest_agentproof.agent.recording.paths import mover
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.wire.bodies import Object
from pytest_agentproof.agent.recording.wire.rewriting import Rewriter


@dataclass(frozen=True)
class Substitute:
    """The reply that a fork gives to a call."""

    call: Exchange
    document: Object


class Player:
    def __init__(
        self,
        recording: Recording,
        tops: Sequence[str],
        copy: str,
        secrets: Secrets,
        *,
        substitute: Substitute | None = None,
        tell: Callable[[str], None],
    ) -> None:
        self.inexact: list[Match] = []
        self.misses: list[str] = []
        self.forked = False
        self._substitute = substitute
        self._secrets = secrets
        self._tell = tell
        self._calls = 0
        self._into_copy = mover(tops, copy)
        self._out_of_copy = mover([copy], recording.started.tops[0])
        replaced = substitute.call if substitute else None
        self._matcher = RequestMatcher(
            exchange for exchange in recording.exchanges if exchange.reply or exchange is replaced
        )

    @property
    def unasked(self) -> list[Exchange]:
        return self._matcher.unused

    def as_recorded(self, request: ModelRequest) -> ModelRequest:
        return request.rewritten(self._out_of_copy)

    def answer(self, request: ModelRequest) -> ModelReply | None:
        """The recorded or substituted reply, or None for a request that a fork sends upstream."""
        self._calls += bool(request.dialect)
        self._secrets.learn_from(request.target, request.headers)
        found = self._matcher.take(
            replace(request.rewritten(self._secrets.hider), target=self._secrets.target(request.target))
        )
        if isinstance(found, Miss):
            return None if self.forked or (self._substitute and not request.dialect) else self._missed(request, found)
        call = found.exchange
        if self._substitute and call.number > self._substitute.call.number:
            return None
        if found.fit and call.number:
            self.inexact.append(found)
        if self._substitute and call is self._substitute.call and request.dialect:
            self.forked = True
            reply = ModelReply.supplied(
                request.dialect, self._substitute.document, streamed=bool(request.body.get("stream"))
            )
            return replace(reply, stands_for=call.number)
        return call.reply and replace(call.reply, source="replayed", stands_for=call.number)

    def _missed(self, request: ModelRequest, miss: Miss) -> ModelReply:
        subject = f"call {self._calls}" if request.dialect else "this request"
        message = f"no recorded reply fits {subject}: {miss.reason}."
        self._tell(f"agentproof: {message}")
        if request.dialect:
            self.misses.append(message)
        return replace(ModelReply.refusal(request, 400, "replay_miss", message), source="replayed")

    def for_upstream(self, request: ModelRequest) -> Object | None:
        """The body to send upstream, or None if it is no JSON and goes unchanged."""
        if request.sha256:
            return None
        body, substitute = request.body, self._substitute
        if not (
            substitute and request.dialect and body.get("previous_response_id", ...) == substitute.document.get("id")
        ):
            return body
        # The provider has never heard of the substitute, so it is told the turn outright.
        dialect, replaced = request.dialect, substitute.call.request.rewritten(Rewriter(self._secrets.reveal)).body
        output = [
            {key: value for key, value in item.items() if key != "id"} for item in dialect.output(substitute.document)
        ]
        history = [*dialect.history(replaced), *output, *dialect.history(body)]
        rest = {key: value for key, value in body.items() if key != "previous_response_id"}
        earlier = {key: value for key, value in replaced.items() if key == "previous_response_id"}
        return rest | earlier | {dialect.history_field: history}

    def for_agent(self, request: ModelRequest, reply: ModelReply) -> ModelReply:
        if reply.source == "replayed":
            reply = reply.rewritten(Rewriter(self._secrets.reveal), request.dialect)
        return reply.rewritten(self._into_copy, request.dialect)
