"""Confirming damage: both sides start afresh at its width, and must show it again, in pixels or by a hit test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from pytest_agentproof.analysis.differences.visiting import Visitor, on_both_sides
from pytest_agentproof.analysis.pages.looking import Look, Sight, Spot
from pytest_agentproof.analysis.pages.sources import Rules, Sources
from pytest_agentproof.drivers.browser.survey import Surveyor
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.damage import gist, new_flaws
from pytest_agentproof.judge.pages.elements import Element
from pytest_agentproof.judge.pages.flaws import Flaw
from pytest_agentproof.judge.pages.pairing import Pairs, pair
from pytest_agentproof.record.pages import PageFinding

_SOUND = {"overflow": "inside", "clipped": "whole", "covered": "clear", "unreadable": "readable", "error": "loads"}
_MARKS = {"before": "#1a7f37", "after": "#e5001a"}


@dataclass(frozen=True)
class Suspect:
    """Damage that one look at each side suggests: a flaw, or else an error."""

    flaw: Flaw | None = None
    pairs: Pairs = field(default_factory=dict)
    error: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """A key that is the same at every width, and on every page that has the element."""
        return (self.flaw.kind, gist(self.flaw.element.name)) if self.flaw else ("", gist(self.error))

    def __str__(self) -> str:
        return f"{self.flaw.element.name}: {self.flaw.words}" if self.flaw else self.error


def suspects(before: Sight, after: Sight, old_errors: Sequence[str]) -> list[Suspect]:
    pairs = pair(before.page, after.page)
    flaws = [it for it in new_flaws(before.flaws, after.flaws, pairs) if before.page.is_whole or it.element in pairs]
    # The request for a broken image is no second finding.
    images = [each.broken_image.partition("?")[0] for each in after.page.elements if each.broken_image]
    known = set(map(gist, old_errors))
    errors = [each for each in after.errors if gist(each) not in known and not any(f" {it} " in each for it in images)]
    return [*(Suspect(flaw, pairs) for flaw in flaws), *(Suspect(error=each) for each in errors)]


class _Evidence(NamedTuple):
    rules: Rules
    picture: bytes


@dataclass
class Confirmation:
    """Confirms one contract's suspects at one width."""

    visitor: Visitor
    suspected: Mapping[Spot, Sequence[Suspect]]
    sources: Sources
    first_before: Mapping[Spot, Sight]
    """The first sights of the base, which stand in where it cannot be seen again."""
    unreached: dict[Spot, Look] = field(default_factory=dict)
    """Afterwards: where the patch's page could not be seen again, with the last try."""
    _evidence: dict[tuple[SideName, Spot, object], _Evidence] = field(default_factory=dict)

    def confirmed(self, size: tuple[int, int]) -> Iterator[tuple[Suspect, PageFinding]]:
        """Load the pages at this size, since a script may lay one out only as it loads. Resize only if that fails."""
        waiting = set(self.suspected)
        sized, patient = self.visitor.given(viewport=f"{size[0]}x{size[1]}"), replace(self.visitor, is_patient=True)
        for visitor in (sized, patient):
            if not waiting:
                return
            before, after = on_both_sides(visitor.runner, partial(self._walk, visitor, waiting))
            for spot in sorted(waiting & after.sights.keys()):
                if spot in before.sights or visitor is patient:
                    waiting.remove(spot)
                    yield from self._seen_again(
                        spot, before.sights.get(spot, self.first_before[spot]), after.sights[spot]
                    )
            self.unreached = dict.fromkeys(sorted(waiting), after)

    def _walk(self, visitor: Visitor, spots: set[Spot], side: SideName) -> Look:
        def wanted(step: int, _own: int) -> list[int]:
            return [spot.width for spot in spots if spot.step == step]

        return Look(visitor.case, side, wanted, partial(self._inspect, side)).walk(visitor.through(max(spots).step))

    def _inspect(self, side: SideName, spot: Spot, sight: Sight, surveyor: Surveyor) -> None:
        again = {(flaw.kind, flaw.element.path): flaw for flaw in reversed(sight.flaws)}
        for suspect in self.suspected[spot]:
            if not (flaw := suspect.flaw):
                continue
            if side == "after" and not ((now := again.get((flaw.kind, flaw.element.path))) and surveyor.shows(now)):
                continue
            # On the base, a new element's nearest old ancestor stands in for it.
            own: Sequence[Element] = flaw.element.lineage
            other: Sequence[Element] = [flaw.other] if flaw.other else []
            if side == "before":
                own, other = ([suspect.pairs[it] for it in some if it in suspect.pairs] for some in (own, other))
            shown = next(sight.page.by_path[each.path] for each in own if each.path in sight.page.by_path)
            colour = _MARKS[side] if side == "after" or flaw.element in suspect.pairs else None
            nearest_first = [*other, shown] if flaw.kind == "covered" else [shown, *other]
            rules = surveyor.rules(*(each.path for each in nearest_first))
            picture = surveyor.marked(shown.path, shown.box if colour else flaw.element.box, colour)
            self._evidence[side, spot, suspect.key] = _Evidence(rules, picture)

    def _seen_again(self, spot: Spot, before: Sight, after: Sight) -> Iterator[tuple[Suspect, PageFinding]]:
        again = suspects(before, after, before.errors)
        place = {"contract": self.visitor.case.id, "url": after.url, "width": spot.width, "damage": True}
        for suspect in self.suspected[spot]:
            if not (flaw := suspect.flaw):
                if any(each.key == suspect.key for each in again):
                    facts = {"element": "the page", "kind": "error", "before": "no such error", "after": suspect.error}
                    yield suspect, PageFinding.model_validate({**place, **facts, "digest": digest("page", suspect.key)})
                continue
            same = (each.flaw for each in again if each.flaw and each.flaw.element.path == flaw.element.path)
            now = next((each for each in same if each.kind == flaw.kind), None)
            if now and ("after", spot, suspect.key) in self._evidence:
                yield suspect, PageFinding.model_validate(place | self._facts(spot, suspect, flaw, now))

    def _facts(self, spot: Spot, suspect: Suspect, first: Flaw, flaw: Flaw) -> dict[str, object]:
        # An approval must fit the next run too, so its digest has only what both loads agree on.
        steady = [
            now for then, now in ((first.element.name, flaw.element.name), (first.words, flaw.words)) if then == now
        ]
        named = digest("page", flaw.kind, flaw.element.selector, spot.width, steady)
        images, rules = {}, dict[str, Rules](before=[])
        for side in ("before", "after"):
            if evidence := self._evidence.get((side, spot, suspect.key)):
                images[side], rules[side] = f"pages/{named}-{side}.png", evidence.rules
                (self.visitor.runner.folder / "pages").mkdir(exist_ok=True)
                (self.visitor.runner.folder / images[side]).write_bytes(evidence.picture)
        rule, at = self.sources.cause(rules["before"], rules["after"], of_colour=flaw.kind == "unreadable")
        is_old = first.element in suspect.pairs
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
