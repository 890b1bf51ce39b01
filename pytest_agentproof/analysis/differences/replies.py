"""Sending requests to both sides' apps, and comparing what comes back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import cast

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import Way, excerpts, noise_in, parting, steady
from pytest_agentproof.analysis.differences.findings import KEPT, DifferenceLog
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved
from pytest_agentproof.analysis.differences.requests import Request
from pytest_agentproof.analysis.differences.visiting import Unreachable, Visitor, on_both_sides
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.drivers.action import Action, ActionFailed
from pytest_agentproof.drivers.http import ACTIONS
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Difference, Kind

_MOST_INPUTS = 80
_MOST_STARTS = 3
"""The most starts of an app that requests have crashed or hung."""
_MOST_CONFIRMED = 4
_MOST_CHARACTERS = 1_000_000
_ACTIONS = {action.key: action for action in ACTIONS}


@dataclass
class _Exchange:
    request: Request
    before: list[Json] = field(default_factory=list)
    after: list[Json] = field(default_factory=list)

    @property
    def is_valid(self) -> bool:
        return all("status" in reply for reply in (*self.before, *self.after))

    @property
    def parted(self) -> list[Way]:
        return parting(self.before, self.after)

    @property
    def kind(self) -> Kind | None:
        if not self.is_valid:
            return None
        crashes = [{_crashed(reply) for reply in side} for side in (self.before, self.after)]
        if crashes == [{False}, {True}]:
            return "raises"
        if all(_crashed(reply) or reply["status"] >= 400 for reply in (*self.before, *self.after)):
            return None
        if crashes == [{True}, {False}]:
            return "recovers"
        return "value" if crashes == [{False}, {False}] and self.parted else None


def _crashed(reply: Json) -> bool:
    return reply["status"] is None or reply["status"] >= 500


@dataclass(frozen=True)
class Replies:
    visitor: Visitor
    index: int
    """The position of the step in `when`."""
    request: Request
    pinned: Sequence[Request]
    """The requests of the contracts that pass only with the patch, and so ask for a new reply."""
    findings: DifferenceLog

    def compare(self, hints: Hints) -> None:
        near = {each.shown: each for each in (self.request, *islice(self.request.neighbours(hints), 4 * _MOST_INPUTS))}
        exchanges = [_Exchange(request) for request in list(near.values())[:_MOST_INPUTS]]
        subject = self.request.subject
        try:
            self._send(exchanges)
            if any(each.kind == "value" for each in exchanges):
                self._send(exchanges)
            confirmed = self._confirmed(exchanges)
        except Unreachable as reason:
            self.findings.skip(subject, str(reason))
            return
        self.findings.count(subject, sum(each.is_valid for each in exchanges))
        stops = Counter(each.after[0].get("stopped") or each.before[0].get("stopped") for each in exchanges)
        for why in filter(None, stops):
            self.findings.skip(subject, f"{why}, for {stops[why]:,} of {len(exchanges):,} inputs")
        for each in confirmed:
            whole = self.visitor.case.id, each.request.shown, self.findings.code_of[self.visitor.case.id]
            self.findings.add(self._difference(each), whole, is_odd=each.request.is_odd)

    def _send(self, exchanges: Sequence[_Exchange]) -> None:
        """Send the requests in turn to one new app on each side, so that each meets what the earlier ones left."""
        requests = [each.request for each in exchanges]
        sides = on_both_sides(self.visitor.runner, partial(self._replies, requests))
        for exchange, before, after in zip(exchanges, *sides, strict=True):
            exchange.before.append(before)
            exchange.after.append(after)

    def _replies(self, requests: Sequence[Request], side: SideName) -> list[Json]:
        replies: list[Json] = []
        for _ in range(_MOST_STARTS):
            if rest := requests[len(replies) :]:
                replies += self.visitor.up_to(self.index).visit(side, partial(self._in_turn, rest)).result()
        return replies + [{}] * (len(requests) - len(replies))

    def _in_turn(self, requests: Sequence[Request], scene: Scene) -> list[Json]:
        instance, replies = scene.instance, []
        confinement, scene.timeout = instance.copy.supervisor.confinement, instance.copy.config.timeouts.action
        assert confinement
        for request in requests:
            earlier = len(confinement.refused)
            reply = _reply_to(request, scene)
            refused = confinement.refused[earlier:]
            replies.append({"stopped": refused[0].what} if refused else reply)
            if reply.get("body") == "hangs" or (reply.get("status", 0) is None and instance.death()):
                break
        return replies

    def _confirmed(self, exchanges: Sequence[_Exchange]) -> list[_Exchange]:
        """Send each suspect alone to a fresh app, since one difference in the state makes every later reply differ."""
        groups = defaultdict[Kind, defaultdict[object, list[_Exchange]]](lambda: defaultdict(list))
        for each in sorted(exchanges, key=lambda each: (each.request.is_odd, len(each.request.shown))):
            if kind := each.kind:
                groups[kind][each.request in self.pinned, *(each.parted if kind == "value" else ())].append(each)
        confirmed = []
        for kind, alike in groups.items():
            suspects, holding = islice(interleaved(*alike.values()), _MOST_CONFIRMED), 0
            for suspect in suspects:
                alone = _Exchange(suspect.request)
                while holding < KEPT - 1 and (not alone.before or (len(alone.before) < 2 and alone.kind == "value")):
                    self._send([alone])
                if alone.before and alone.kind == kind and (kind != "value" or set(alone.parted) & set(suspect.parted)):
                    holding += 1
                    confirmed.append(alone)
        return confirmed

    def _difference(self, exchange: _Exchange) -> Difference:
        kind, request, mask = cast("Kind", exchange.kind), exchange.request, self.visitor.runner.patch.mask
        old, new = (mask(steady(side)) for side in (exchange.before, exchange.after))
        in_body = [way[1:] for way in exchange.parted if way[0] == "body"]
        if old["status"] != new["status"]:
            before, after = (str(reply["status"] or reply["body"]) for reply in (old, new))
        elif old["type"] != new["type"]:
            before, after = old["type"], new["type"]
        else:
            before, after = excerpts(old["body"], new["body"], in_body)
        wanted = exchange.after if kind == "recovers" else exchange.before
        step = {**request.arguments, "then": _checks(wanted, exchange.parted if old["status"] == new["status"] else [])}
        requirement = f"{request.shown[:200]} {'gets a reply' if kind == 'recovers' else 'gets the reply that it did'}."
        return Difference(
            subject=self.request.subject,
            kind=kind,
            input=request.shown[:500],
            before=before,
            after=after,
            pinned=request in self.pinned,
            contract=pinning.of_case(self.visitor.case, self.visitor.file, requirement, kept=self.index, steps=[step]),
        )


def _reply_to(request: Request, scene: Scene) -> Json:
    fill, kind = scene.variables.fill, _ACTIONS[request.method]
    try:
        arguments = {key: value if key in kind.verbatim else fill(value) for key, value in request.arguments.items()}
        action: Action = kind.model_validate(arguments)
    except (Undefined, ValueError):
        return {}
    try:
        observed = action.perform(scene)
    except ActionFailed as failure:
        return {"status": None, "type": "", "body": "hangs" if "No whole reply" in str(failure) else "no reply"}
    content_type, text = str(observed["headers"].get("content-type", "")), str(observed["body"])[:_MOST_CHARACTERS]
    body = text if (data := as_json(text)) is MISSING else data
    return {"status": observed["status"], "type": content_type.partition(";")[0].strip().lower(), "body": body}


def _checks(replies: Sequence[Json], parted: Sequence[Way]) -> list[Json]:
    reply, noise = replies[0], noise_in(replies)
    checks: list[Json] = [{"status": reply["status"]}]
    for way in parted[:1]:
        if way[0] == "type":
            checks.append({"headers": {"content-type": {"$starts_with": reply["type"]}}})
        elif not isinstance(reply["body"], str):
            checks.append(pinning.path_check(reply["body"], way[1:]))
        elif not noise and len(reply["body"]) <= 2000:
            checks.append({"body": pinning.literal(reply["body"])})
    return checks
