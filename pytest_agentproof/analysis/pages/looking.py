"""Surveying the page after a contract's steps, on one side."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from pytest_agentproof.analysis.differences.comparing import unplaced
from pytest_agentproof.analysis.differences.visiting import Visitor, places_of
from pytest_agentproof.contract.model import Case
from pytest_agentproof.drivers.browser.actions import Navigation
from pytest_agentproof.drivers.browser.survey import Surveyor
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.elements import Survey
from pytest_agentproof.judge.pages.flaws import Flaw, flaws
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.steps import CheckOutcome, SideRecord, StepRecord
from pytest_agentproof.runtime.processes import Stopped

WIDTHS = (390, 1280)
_QUIET_WHEN_CONFIRMING = 0.3


class FirstAttempts(NamedTuple):
    """The runs of a case whose pages are to be compared."""

    id: str
    before: SideRecord
    after: SideRecord


class Spot(NamedTuple):
    step: int
    """The step's number, from 0 and counting the steps of `given`."""
    width: int


@dataclass(frozen=True)
class Sight:
    url: str
    page: Survey
    flaws: list[Flaw]
    errors: tuple[str, ...]
    """The errors since the contract began."""
    digest: str
    """The same for two sights of a page that looks the same."""


Wanted: TypeAlias = Callable[[int, int], Collection[int]]
"""The widths at which to look, given a step and the contract's own width there."""
States: TypeAlias = dict[object, dict[int, Sight]]
"""The sights of each distinct state of one side, by width."""


def all_widths(_step: int, own: int) -> list[int]:
    return list(dict.fromkeys((own, *WIDTHS)))


@dataclass
class Look:
    """What is seen of one contract's pages on one side."""

    case: Case
    side: SideName
    wanted: Wanted = all_widths
    inspect: Callable[[Sight, Surveyor], None] | None = None
    """If set, the walk is a confirmation: it starts afresh, waits longer, and calls this at each sight."""
    states: States = field(default_factory=dict)
    sights: dict[Spot, Sight] = field(default_factory=dict)
    tried: set[int] = field(default_factory=set)
    """The steps after which it got to look."""
    failed: set[int] = field(default_factory=set)
    """The steps whose page could not be surveyed."""
    doubtful: set[int] = field(default_factory=set)
    """The steps of which a check failed in a walk, so that the page may not have been ready."""
    problem: str = ""

    def walk(self, visitor: Visitor, *, fresh: bool = False) -> "Look":
        def after_step(done: Sequence[StepRecord], scene: Scene) -> None:
            if any(check.outcome is CheckOutcome.FAILED for check in done[-1].checks):
                self.doubtful.add(len(done) - 1)
            self.look(done, scene, is_last=len(done) == len(visitor.case.contract.steps))

        visited = visitor.visit(self.side, after_step=after_step, fresh=fresh or bool(self.inspect))
        self.problem = self.problem or visited.why_unreached
        return self

    def has_seen(self, step: int) -> bool:
        return step in self.tried - self.failed

    @property
    def why_unseen(self) -> str:
        return self.problem or "it left the app"

    def look(self, done: Sequence[StepRecord], scene: Scene, *, is_last: bool) -> None:
        """Survey the page after the last of these steps. Later steps get the window back at the size they expect."""
        step, size = len(done) - 1, scene.opened_tab and scene.tab.page.viewport_size
        if not size or not (widths := self.wanted(step, size["width"])):
            return
        arrival = self._arrival(done)
        if any(check.subject == "status" and check.outcome is CheckOutcome.FAILED for check in done[arrival].checks):
            self.problem = Masker(scene.secrets)(f"{scene.tab.url} is not there on the {self.side} side")
            return
        self.tried.add(step)
        self.failed.discard(step)
        if not scene.on_app(scene.tab.page.url):
            return
        try:
            surveyor = Surveyor(scene.tab)
            self._survey([Spot(step, width) for width in widths], scene, surveyor, interacted=arrival != step)
            if not is_last:
                surveyor.resize(size["width"])
        except Stopped:
            raise
        except Exception as error:  # a page can break any script that looks at it, and any value that it returns
            self.failed.add(step)
            why = Masker(scene.secrets)(f"{scene.tab.url} could not be surveyed on the {self.side} side: {error}")
            self.problem = why.partition("\n")[0][:300]

    def _arrival(self, done: Sequence[StepRecord]) -> int:
        """Return the step that opened the current page."""
        step, urls = len(done) - 1, [each.page and each.page.url for each in done]
        while (
            step and urls[step - 1] == urls[step] and not issubclass(self.case.contract.steps[step].action, Navigation)
        ):
            step -= 1
        return step

    def _survey(self, spots: list[Spot], scene: Scene, surveyor: Surveyor, *, interacted: bool) -> None:
        known: dict[int, Sight] = {}
        for spot in spots:
            if spot.width not in known:
                surveyor.resize(spot.width)
                quiet = _QUIET_WHEN_CONFIRMING if self.inspect else 0
                sight = sight_of(scene, surveyor.read(quiet), interacted=interacted)
                if self.inspect:
                    self.inspect(sight, surveyor)
                elif spot is spots[0]:  # a state that was seen before needs no resizing
                    known = self.states.setdefault((sight.digest, sight.page.characters, interacted), {})
                known.setdefault(spot.width, sight)
            self.sights[spot] = known[spot.width]


def sight_of(scene: Scene, survey: str, *, interacted: bool = False) -> Sight:
    text = unplaced(f"[{survey}, {json.dumps([scene.tab.url, *scene.tab.traffic.faults])}]", places_of(scene))
    data, (url, *errors) = json.loads(text)
    if secrets := (*scene.secrets, *scene.capture.found_secrets):  # before anything cuts a text short
        mask = Masker(secrets)
        url, errors = mask(url), mask(errors)
        for facts in data["elements"]:
            facts.update({name: mask(facts[name]) for name in ("text", "label") if name in facts})
    page = Survey.of(data)
    return Sight(url, page, flaws(page, after_interaction=interacted), tuple(errors), digest(text))
