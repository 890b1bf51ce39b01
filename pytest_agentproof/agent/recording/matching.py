"""Finding the recorded reply to a request: exactly, else by the conversation's structure, else not at all.

Tools really run in a replay, so their results may differ. The model, the parameters, the tools on offer, what the
user asked and what the model answered may not: the recorded reply would then be an answer to another question.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import groupby, zip_longest

from pytest_agentproof.agent.recording.differences import JsonDifference, differences
from pytest_agentproof.agent.recording.exchange import Exchange, ModelRequest
from pytest_agentproof.agent.recording.wire.bodies import Object, string
from pytest_agentproof.agent.recording.wire.dialect import Turn
from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.base import Json

_INCIDENTAL_FIELDS = frozenset(
    {"metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier", "stream_options"}
)
_INCIDENTAL_KEYS = frozenset({"cache_control", "internal_chat_message_metadata_passthrough"})
_BILLING = "x-anthropic-billing-header:"
_INJECTED = re.compile(r"<(system-reminder|environment_context|env|system_information)>.*?</\1>", re.DOTALL)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_NOISES = {
    "date": r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.+Z-]*)?",
    "spelled date": rf"\b(?:[MTWFS][a-z]+,? )?(?:\d\d? {_MONTH}|{_MONTH} +\d\d?,?)(?: [\d:]{{8}} \w+)? 20\d\d\b",
    "time": r"\b\d\d?:\d\d:\d\d(?:\.\d+)?|\b1\d{9}(?:\d{3}|\.\d+)?\b",
    "timing": r"\b(?i:in|took|time:?|elapsed:?) \d+(?:\.\d+ ?(?:s|secs?|seconds)|[\d.]* ?ms)\b",
    "uuid": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    "address or digest": r"\b0x[0-9a-f]{8,}\b|\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,64}\b",
    "temporary folder": r"(?:/tmp|/var/folders/[\w-]+/[\w-]+/T|\\Temp)[/\\](?:tmp[\w.-]+|pytest-of-\w+[/\\]pytest-\d+)",
    "port or process": r"(?<=localhost:)\d+|(?<=127\.0\.0\.1:)\d+|\b(?i:pid)[ :=]+\d+",
}
_NOISE = re.compile("|".join(_NOISES.values()))
# Agents without tool calling have the model write its command, and send the output back as the user.
_WRITTEN_COMMAND = re.compile(r"```|</\w+>|^\s*\{|^Action\b", re.MULTILINE)
_SAME_PROMPT = 0.8


class Fit(IntEnum):
    EXACT = 0
    NOISE = 1
    """Only times, ids and temporary paths differ."""
    STRUCTURE = 2


@dataclass(frozen=True)
class Match:
    exchange: Exchange
    fit: Fit
    difference: JsonDifference | None = None
    """The last difference between the requests. Earlier ones were reported with earlier calls."""


@dataclass(frozen=True)
class Miss:
    reason: str


class RequestMatcher:
    """Each recorded model call answers once, so identical requests get their replies in the recorded order."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self._buckets = grouped(exchanges, lambda exchange: _bucket_of(exchange.request))
        self._used: set[Exchange] = set()

    @property
    def unused(self) -> list[Exchange]:
        calls = (exchange for bucket in self._buckets.values() for exchange in bucket if exchange.number)
        return sorted((call for call in calls if call not in self._used), key=lambda call: call.number)

    def take(self, request: ModelRequest) -> Match | Miss:
        asked, bucket = _ComparableRequest(request), self._buckets.get(_bucket_of(request), [])
        fresh = [exchange for exchange in bucket if exchange not in self._used]
        if match := _best(asked, fresh):
            self._used.add(match.exchange)
            return match
        if again := _best(asked, [exchange for exchange in reversed(bucket) if exchange in self._used]):
            spent = again.exchange.number
            return Miss(f"it repeats call {spent}, whose reply has been given already") if spent else again
        return self._miss(asked, fresh)

    def _miss(self, asked: "_ComparableRequest", fresh: list[Exchange]) -> Miss:
        request = asked.request
        others = [call for call in self.unused if call.request.path == request.path]
        candidates = [_ComparableRequest(exchange.request, exchange) for exchange in fresh or others[:8]]
        if not candidates:
            left = "no call left for" if request.dialect else "no"
            return Miss(f"the recording has {left} {request.method} {request.path}")
        nearest = max(candidates, key=asked.likeness)
        return Miss(f"the nearest is {nearest.exchange}, but {next(nearest.conflicts(asked))}")


def _bucket_of(request: ModelRequest) -> Hashable:
    """A cheap key that matching requests share, so that a request is compared with few others."""
    return request.method, request.path, len(request.dialect.history(request.body)) if request.dialect else 0


def _best(asked: "_ComparableRequest", exchanges: list[Exchange]) -> Match | None:
    fitting = []
    for recorded in (_ComparableRequest(exchange.request, exchange) for exchange in exchanges):
        if recorded.exchange and next(recorded.conflicts(asked), None) is None:
            found = list(differences(recorded.body, asked.body))
            if not found:
                return Match(recorded.exchange, Fit.EXACT)
            real = [one for one in found if _without_noise(one.recorded) != _without_noise(one.now)]
            match = Match(recorded.exchange, Fit.STRUCTURE if real else Fit.NOISE, (real or found)[-1])
            fitting.append((match, recorded))
    best = min((match.fit for match, _ in fitting), default=None)
    fitting = [(match, recorded) for match, recorded in fitting if match.fit == best]
    if best == Fit.STRUCTURE and len(fitting) > 1:
        return max(fitting, key=lambda pair: asked.likeness(pair[1]))[0]
    return fitting[0][0] if fitting else None


@dataclass(frozen=True)
class _ComparableRequest:
    request: ModelRequest
    exchange: Exchange | None = None

    @cached_property
    def body(self) -> Object:
        return {
            key: _without_incidentals(value)
            for key, value in self.request.body.items()
            if key not in _INCIDENTAL_FIELDS
        }

    @cached_property
    def turns(self) -> list[Turn]:
        """The conversation without the client's injected turns, and with the results of parallel tools sorted."""
        turns = self.request.dialect.turns(self.body) if self.request.dialect else []
        kept = [turn for turn in turns if turn.role != "user" or own_words(turn.text)]
        return [turn for _, run in groupby(kept, lambda t: t.role) for turn in sorted(run, key=lambda t: t.answers)]

    @cached_property
    def parameters(self) -> Object:
        """The request apart from its conversation. Tools count only by name, since their descriptions hold dates."""
        facts = {"query": sorted(self.request.target.partition("?")[2].split("&")), "content": self.request.sha256}
        if not (dialect := self.request.dialect):
            counts_tokens = self.request.path.endswith(("/count_tokens", "/input_tokens"))
            return self.body | facts | {k: len(v) for k, v in self.body.items() if counts_tokens and k == "messages"}
        rest = {k: v for k, v in self.body.items() if k not in (dialect.history_field, dialect.system_field)}
        return (
            rest
            | facts
            | {"tools": sorted(string(tool, "name") or string(tool, "type") for tool in self.request.tools)}
        )

    def conflicts(self, asked: "_ComparableRequest") -> Iterator[JsonDifference]:
        """Differences that rule this recorded request out."""
        yield from differences(self.parameters, asked.parameters)
        observes = False
        for number, (old, new) in enumerate(zip_longest(self.turns, asked.turns), 1):
            if old is None or new is None or old.role != new.role:
                yield JsonDifference(f"turn {number}", *(turn and f"{turn.role}: {turn.text}" for turn in (old, new)))
                return
            if conflict := _conflict(old, new, observes=observes):
                yield JsonDifference(f"turn {number} ({old.role})", *conflict)
            observes = (
                old.role == "assistant" and not self.parameters["tools"] and bool(_WRITTEN_COMMAND.search(old.text))
            )
        if (old_bucket := _bucket_of(self.request)) != (new_bucket := _bucket_of(asked.request)):
            yield next(differences(self.body, asked.body), JsonDifference("the request", old_bucket, new_bucket))

    def likeness(self, other: "_ComparableRequest") -> float:
        texts = (" ".join(" ".join([turn.text, *turn.anchor]) for turn in side.turns) for side in (self, other))
        return _shared_words(*texts) + (self.parameters == other.parameters)


def _conflict(old: Turn, new: Turn, *, observes: bool) -> tuple[Json, Json] | None:
    if old.role == "tool":
        return None if old.answers == new.answers else (f"result of {old.answers}", f"result of {new.answers}")
    if old.role == "assistant":
        return None if old.anchor == new.anchor else (", ".join(old.anchor), ", ".join(new.anchor))
    if observes or old.text == new.text or _without_noise(old.text) == _without_noise(new.text):
        return None
    # A system prompt describes the machine and the day, in more ways than can be listed.
    if old.role == "system" and _shared_words(_without_noise(old.text), _without_noise(new.text)) >= _SAME_PROMPT:
        return None
    return _without_noise(old.text), _without_noise(new.text)


def _without_incidentals(value: Json) -> Json:
    """Drop the parts of a body that change nothing for the model, such as caching hints."""
    if isinstance(value, dict):
        return {key: _without_incidentals(item) for key, item in value.items() if key not in _INCIDENTAL_KEYS}
    if not isinstance(value, list):
        return value
    items = [
        _without_incidentals(item)
        for item in value
        if not (isinstance(item, dict) and string(item, "text").startswith(_BILLING))
    ]
    only = items[0] if len(items) == 1 and isinstance(items[0], dict) else {}
    return only["text"] if only.keys() == {"type", "text"} else items


def own_words(text: str) -> str:
    """Strip the blocks that a client injects into a message, such as the date and the machine's state."""
    return _INJECTED.sub("", text).strip()


def _without_noise(value: Json) -> Json:
    return _NOISE.sub("…", own_words(value)) if isinstance(value, str) else value


def _shared_words(one: str, other: str) -> float:
    ones, others = Counter(one.split()), Counter(other.split())
    return (ones & others).total() / max(ones.total(), others.total(), 1)
