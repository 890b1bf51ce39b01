"""Confirming damage: both sides start afresh at its width, and must show it again, in pixels or by a hit test."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_agentproof.analysis.differences.visiting import Unreachable, Visitor
from pytest_agentproof.analysis.pages.looking import Look, Sight, Spot
from pytest_agentproof.analysis.pages.sources import Rules, Sources
from pytest_agentproof.drivers.browser.survey import Surveyor
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.damage import causes, gist, new_flaws
from pytest_agentproof.judge.pages.elements import Element
from pytest_agentproof.judge.pages.flaws import Flaw
from pytest_agentproof.judge.pages.pairing import Pairs, pair
from pytest_agentproof.record.pages import PageFinding

_SOUND = {"overflow": "inside", "clipped": "whole", "covered": "clear", "unreadable": "readable", "error": "loads"}
_MARKS = {"before": "#1a7f37", "after": "#e5001a"}
_MOST_NAMED = 12
"""The most flaws to name for one state at one width."""
_MOST_FALSE_ALARMS = 3
"""After this many, further flaws that look the same are not tested in pixels."""


class Suspects(NamedTuple):
    """Damage that one look at each side suggests."""

    flaws: list[Flaw]
    errors: list[str]
    pairs: Pairs


def suspects(before: Sight, after: Sight, old_errors: Sequence[str]) -> Suspects:
    pairs = pair(before.page, after.page)
    comparable = set(after.page.as_far_as(before.page, pairs))
    flaws = [it for it in new_flaws(before.flaws, after.flaws, pairs) if it.element in comparable]
    # The request for a broken image is no second finding.
    images = [each.broken_image.partition("?")[0] for each in after.page.elements if each.broken_image]
    known = set(map(gist, old_errors))
    errors = [each for each in after.errors if gist(each) not in known and not any(f" {it} " in each for it in images)]
    return Suspects(flaws, errors, pairs)


@dataclass
class Settled:
    """What one proof's confirmations have shown so far, since contracts share pages and pages share elements."""

    named: set[object] = field(default_factory=set)
    dismissed: set[object] = field(default_factory=set)


class _Evidence(NamedTuple):
    rules: Rules
    picture: bytes


@dataclass
class Confirmation:
    """Confirms the suspects of one state at one width."""

    visitor: Visitor
    spot: Spot
    height: int
    suspected: Suspects
    settled: Settled
    sources: Sources
    _evidence: dict[Flaw, dict[SideName, _Evidence]] = field(default_factory=dict)
    """For each flaw that a user could see on the patch."""

    def confirmed(self, first_before: Sight) -> Iterator[PageFinding]:
        """Raise `Unreachable` if the patch's page cannot be seen again. For the base, its first sight stands in."""
        named, dismissed = self.settled.named, self.settled.dismissed
        flaws = {_key(it): it for it in causes(self._open_flaws(), self.suspected.pairs) if _key(it) not in named}
        errors = {gist(it): it for it in self.suspected.errors if gist(it) not in named}
        errors = {key: it for key, it in errors.items() if self._error_place(key) not in dismissed}
        if not flaws and not errors:
            return
        look = self._look_again("after", self._inspect_patch)
        if not (after := look.sights.get(self.spot)):
            named.update(flaws, errors)
            suspect = [*(f"{it.element.name}: {it.words}" for it in flaws.values()), *errors.values()][0]
            raise Unreachable(f"seemed damaged ({suspect}), and could not be checked: {look.why_unseen}")
        dismissed.update(map(self._error_place, errors))
        if self._evidence or errors.keys() & map(gist, after.errors):
            before = self._look_again("before", self._inspect_base).sights.get(self.spot, first_before)
            yield from self._seen_again(suspects(before, after, before.errors), errors, after.url)

    def _open_flaws(self) -> list[Flaw]:
        return [flaw for flaw in self.suspected.flaws if _place(flaw) not in self.settled.dismissed]

    def _error_place(self, key: str) -> object:
        return self.visitor.case.id, self.spot.width, key

    def _look_again(self, side: SideName, inspect: Callable[[Sight, Surveyor], None]) -> Look:
        """Load the page at this width, since a script may lay it out only as it loads. Resize only if that fails."""
        step, width = self.spot
        # In haste, a slow page would show its spinner, and its damage would be taken for noise.
        patient = replace(self.visitor.through(step), is_patient=True)
        for visitor in (patient.given(viewport=f"{width}x{self.height}"), patient):
            look = Look(visitor.case, side, lambda number, _: [width] * (number == step), inspect).walk(visitor)
            if look.sights:
                break
        return look

    def _inspect_patch(self, sight: Sight, surveyor: Surveyor) -> None:
        again, false_alarms = _by_path(sight.flaws), Counter[object]()

        def shows(flaw: Flaw) -> bool:
            if _key(flaw) in self.settled.named:
                return True
            now = again.get((flaw.kind, flaw.element.path))
            looks = (flaw.kind, flaw.words, flaw.other, flaw.element.tag, *flaw.element.classes)
            if now and false_alarms[looks] < _MOST_FALSE_ALARMS and surveyor.shows(now):
                return True
            false_alarms[looks] += 1
            self.settled.dismissed.add(_place(flaw))
            return False

        self._evidence, met = {}, set(self.settled.named)
        for flaw in causes(self._open_flaws(), self.suspected.pairs, shows):
            if _key(flaw) not in met:
                met.add(_key(flaw))
                self._evidence[flaw] = {"after": self._evidence_of(flaw, "after", sight, surveyor)}
            if len(self._evidence) == _MOST_NAMED:
                break

    def _inspect_base(self, sight: Sight, surveyor: Surveyor) -> None:
        had = _by_path(sight.flaws)
        for flaw in list(self._evidence):
            old = self.suspected.pairs.get(flaw.element)
            if old and (same := had.get((flaw.kind, old.path))) and surveyor.shows(same):
                self.settled.dismissed.add(_place(flaw))
                del self._evidence[flaw]
            else:
                self._evidence[flaw]["before"] = self._evidence_of(flaw, "before", sight, surveyor)

    def _evidence_of(self, flaw: Flaw, side: SideName, sight: Sight, surveyor: Surveyor) -> _Evidence:
        pairs = self.suspected.pairs
        own: Sequence[Element] = flaw.element.lineage
        other: Sequence[Element] = [flaw.other] if flaw.other else []
        if side == "before":  # a new element's nearest old ancestor stands in for it
            own, other = ([pairs[it] for it in some if it in pairs] for some in (own, other))
        shown = next(sight.page.by_path[each.path] for each in own if each.path in sight.page.by_path)
        colour = _MARKS[side] if side == "after" or flaw.element in pairs else None
        nearest_first = [*other, shown] if flaw.kind == "covered" else [shown, *other]
        rules = surveyor.rules(*(each.path for each in nearest_first))
        return _Evidence(rules, surveyor.marked(shown.path, shown.box if colour else flaw.element.box, colour))

    def _seen_again(self, again: Suspects, errors: dict[str, str], url: str) -> Iterator[PageFinding]:
        place = {"contract": self.visitor.case.id, "url": url, "width": self.spot.width, "damage": True}
        flaws = _by_path(again.flaws)
        for flaw in self._evidence:
            if now := flaws.get((flaw.kind, flaw.element.path)):
                self.settled.named.add(_key(flaw))
                yield PageFinding.model_validate(place | self._facts(flaw, now))
        for key in [key for key in errors if key in map(gist, again.errors)][:_MOST_NAMED]:
            self.settled.named.add(key)
            facts = {"element": "the page", "kind": "error", "before": "no such error", "after": errors[key]}
            yield PageFinding.model_validate(place | facts | {"digest": digest("page", ("", key))})

    def _facts(self, first: Flaw, flaw: Flaw) -> dict[str, object]:
        # An approval must fit the next run too, so its digest has only what both loads agree on.
        steady = [
            now for then, now in ((first.element.name, flaw.element.name), (first.words, flaw.words)) if then == now
        ]
        named = digest("page", flaw.kind, flaw.element.selector, self.spot.width, steady)
        images, rules = {}, dict[str, Rules](before=[])
        for side, evidence in sorted(self._evidence[first].items(), reverse=True):
            images[side], rules[side] = f"pages/{named}-{side}.png", evidence.rules
            (self.visitor.runner.folder / "pages").mkdir(exist_ok=True)
            (self.visitor.runner.folder / images[side]).write_bytes(evidence.picture)
        rule, at = self.sources.cause(rules["before"], rules["after"], of_colour=flaw.kind == "unreadable")
        is_old = first.element in self.suspected.pairs
        return {
            "element": flaw.element.name,
            "kind": flaw.kind,
            "before": _SOUND[flaw.kind] if is_old else "absent",
            "after": flaw.words,
            "digest": named,
            "images": images,
            # Every rule of a new element is new to it, so only a changed line singles one out.
            **({"rule": rule, "at": at} if flaw.kind != "error" and (at or is_old) else {}),
        }


def _key(flaw: Flaw) -> object:
    """Return a key that is the same at every width, and on every page that has the element."""
    return flaw.kind, gist(flaw.element.name)


def _place(flaw: Flaw) -> object:
    """Return a key that is the same only where a screenshot would show the same."""
    return flaw.kind, flaw.words, flaw.element.name, flaw.element.box, flaw.other and flaw.other.path


def _by_path(flaws: Sequence[Flaw]) -> dict[tuple[str, str], Flaw]:
    return {(flaw.kind, flaw.element.path): flaw for flaw in reversed(flaws)}
