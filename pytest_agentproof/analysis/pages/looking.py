"""Walking through a contract's steps on one side, and surveying the page along the way."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_agentproof.analysis.differences.comparing import unplaced
from pytest_agentproof.analysis.differences.visiting import Visitor, places_of
from pytest_agentproof.drivers.browser.actions import Navigation
from pytest_agentproof.drivers.browser.survey import Surveyor
from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.elements import Survey
from pytest_agentproof.judge.pages.flaws import Flaw, flaws
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.steps import CheckOutcome, StepRecord

WIDTHS = (390, 1280)
_QUIET_SECONDS, _QUIET_WHEN_CONFIRMING = 0.0, 0.3


class Spot(NamedTuple):
    step: int
    """From 0, with the steps of `given`."""
    width: int


@dataclass(frozen=True)
class Sight:
    url: str
    page: Survey
    flaws: list[Flaw]
    errors: tuple[str, ...]
    """Since the contract began."""
    digest: str
    """The same for two sights of a page that looks the same."""


@dataclass
class Look:
    """One walk on one side."""

    visitor: Visitor
    side: SideName
    wanted: Callable[[int, int], Collection[int]]
    """The widths at which to look, given a step and the contract's own width there."""
    inspect: Callable[[Spot, Sight, Surveyor], None] | None = None
    """Makes it a confirmation: from a fresh start, with more patience, and with this called at each sight."""
    sights: dict[Spot, Sight] = field(default_factory=dict)
    problem: str = ""
    _url: str = ""
    _is_error_page: bool = False
    _latest: dict[int, Sight] = field(default_factory=dict)

    def walk(self) -> "Look":
        visited = self.visitor.visit(self.side, after_step=self._look, fresh=bool(self.inspect))
        self.problem = self.problem or visited.why_unreached
        return self

    def _look(self, step: int, record: StepRecord, scene: Scene) -> None:
        if not scene.opened_tab or not (size := scene.tab.page.viewport_size):
            return
        is_navigation = issubclass(self.visitor.case.contract.steps[step].action, Navigation)
        interacted, self._url = not is_navigation and scene.tab.url == self._url, scene.tab.url
        if not interacted:  # a page that the base lacks has nothing to be compared with
            self._is_error_page = any(c.subject == "status" and c.outcome is CheckOutcome.FAILED for c in record.checks)
        if self._is_error_page:
            self.problem = f"{self._url} is not there on the {self.side} side"
        elif scene.on_app(scene.tab.page.url) and (widths := self.wanted(step, size["width"])):
            try:
                self._survey([Spot(step, width) for width in widths], scene, interacted=interacted)
            except ActionFailed as failure:  # as when the page moves on by itself
                self.problem = f"{self._url} could not be inspected: {failure}"

    def _survey(self, spots: list[Spot], scene: Scene, *, interacted: bool) -> None:
        with _surveyor(scene) as surveyor:
            is_unchanged = False
            for spot in spots:
                # A step that changed nothing at the first width, such as typing, spares the resizing.
                if is_unchanged and spot.width in self._latest:
                    self.sights[spot] = self._latest[spot.width]
                    continue
                surveyor.resize(spot.width)
                quiet = _QUIET_WHEN_CONFIRMING if self.inspect else _QUIET_SECONDS
                sight = self.sights[spot] = sight_of(scene, surveyor.read(quiet), interacted=interacted)
                earlier = self._latest.get(spot.width)
                is_unchanged = spot is spots[0] and earlier is not None and earlier.digest == sight.digest
                self._latest[spot.width] = sight
                if self.inspect:
                    self.inspect(spot, sight, surveyor)


@contextlib.contextmanager
def _surveyor(scene: Scene) -> Iterator[Surveyor]:
    """The later steps get the window back at the size that they expect."""
    size, surveyor = scene.tab.page.viewport_size, Surveyor(scene.tab)
    yield surveyor
    surveyor.resize(size["width"] if size else 0)


def sight_of(scene: Scene, survey: str, *, interacted: bool = False) -> Sight:
    text = unplaced(f"[{survey}, {json.dumps([scene.tab.url, *scene.tab.traffic.faults])}]", places_of(scene))
    data, (url, *errors) = json.loads(text)
    if secrets := (*scene.secrets, *scene.capture.found_secrets):  # before anything cuts a text short
        mask = Masker(secrets)
        url, errors = mask(url), mask(errors)
        for facts in data["elements"]:
            facts.update({name: mask(facts[name]) for name in ("text", "label") if facts[name]})
    page = Survey.of(data)
    return Sight(url, page, flaws(page, after_interaction=interacted), tuple(errors), digest(text))
