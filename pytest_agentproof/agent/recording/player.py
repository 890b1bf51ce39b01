"""Answering an agent from a recording, up to the call at which a fork leaves it, and comparing the two runs.

The journal and the upstream see the recorded checkout's paths throughout. Only the agent sees the copy's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply, ModelRequest
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.lineage import actors
from pytest_agentproof.agent.recording.matching import Match, Miss, RequestMatcher
from pytest_agentproof.agent.recording.paths import mover
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.wire.dialect import Object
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


@dataclass(frozen=True)
class Divergence:
    recorded: str
    now: str
    """The tree of this run, where the recording has the tree `recorded`."""
    seen_at: Exchange | None
    """The recorded call at which they were compared. None for the end of the run."""
    after: list[Exchange]
    """The recorded calls whose actions ran just before."""


@dataclass(frozen=True)
class Rerun:
    original: Recording
    recording: Recording
    inexact: tuple[Match, ...]
    misses: tuple[str, ...]
    unasked: tuple[Exchange, ...]
    forked: bool
    touched: tuple[str, ...]
    """Files of the user's checkout that changed meanwhile."""

    @property
    def same_tree(self) -> bool:
        return self.original.whole and self.recording.whole and self.original.last_tree == self.recording.last_tree

    @property
    def reproduced(self) -> bool:
        """Whether the agent left the same files and made the last call. It might stop early and still leave them."""
        answered = [call for call in self.original.calls if call.reply]
        return self.same_tree and not any(call in self.unasked for call in answered[-1:])

    def divergence(self) -> Divergence | None:
        """The first call at which the files were not as recorded."""
        calls = self.original.calls
        for call in self.recording.calls:
            if call.reply and call.reply.stands_for:
                recorded = calls[call.reply.stands_for - 1]
                if recorded.tree and call.tree and recorded.tree != call.tree:
                    return Divergence(
                        recorded.tree, call.tree, recorded, actors(calls, recorded.number - 1, recorded.number)
                    )
        if self.same_tree or self.forked or not (self.original.whole and self.recording.whole):
            return None
        # An agent that stopped early is held against the files at the first call that it did not make.
        reached = max((call.reply.stands_for for call in self.recording.calls if call.reply), default=0)
        upcoming = next((call for call in calls[reached:] if call.tree), None)
        until = upcoming.number if upcoming else len(calls) + 1
        tree = (upcoming.tree if upcoming else None) or self.original.last_tree
        if tree == self.recording.last_tree:
            return None
        return Divergence(tree, self.recording.last_tree, upcoming, actors(calls, until - 1, until))
