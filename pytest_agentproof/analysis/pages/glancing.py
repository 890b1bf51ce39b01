"""Surveying the page that a contract's first attempt leaves open, which spares loading it again."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_agentproof.analysis.pages.looking import Look, States
from pytest_agentproof.contract.model import Case
from pytest_agentproof.drivers.browser.survey import markup_of
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.record.steps import CheckOutcome, Loaded, Status, StepRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.commands import SideError

_TYPING = ("fill", "type")
_MOST_ELEMENTS = 50_000
"""The most elements to hold in memory for one side. Past that, pages are left to the walks."""


class Glances:
    """What the attempts of one proof have shown."""

    def __init__(self, runner: ContractRunner) -> None:
        self.runner = runner
        self._changed = {change.path for change in runner.patch.changes}
        self._states: dict[SideName, States] = {"before": {}, "after": {}}
        self._received: dict[SideName, set[Loaded]] = {"before": set(), "after": set()}
        self._filled: set[tuple[str, str]] = set()
        self._glances: dict[tuple[Case, SideName], _Glance] = {}

    def onlooker_of(self, case: Case, side: SideName) -> "_Glance | None":
        runner = self.runner
        # A resized page may send a request, which must not change state that a later attempt meets.
        shares_state = runner.options.url or runner.keeps_state_outside
        if not case.contract.uses_page or runner.is_held_out(case) or runner.patch.is_empty or shares_state:
            return None
        self._glances[case, side] = _Glance(self, Look(case, side, states=self._states[side]), {})
        return self._glances[case, side]

    def take(self, case: Case, side: SideName) -> Look:
        glance = self._glances.get((case, side))
        return glance.look if glance else Look(case, side, states=self._states[side])

    def shows_nothing_new(self, case: Case, step: int) -> bool:
        """Whether the step only typed, left the patch's markup as it was, and is not the first to fill that field.

        The first must be looked at, since styles alone can make typed text unreadable.
        """
        markup = glance.markup if (glance := self._glances.get((case, "after"))) else {}
        typing, now = case.contract.steps[step], markup.get(step)
        if typing.action.key not in _TYPING or now is None or now != markup.get(step - 1):
            return False
        field = (now[0], typing.title)
        was_filled = field in self._filled
        self._filled.add(field)
        return was_filled

    def is_worthwhile(self, side: SideName, loaded: Sequence[Loaded]) -> bool:
        """Whether the other side is likely to receive something else. A wrong guess only costs a walk."""
        bodies = {each for each in loaded if each.kind == "body"}
        self._received[side] |= bodies
        bodies -= self._received["before" if side == "after" else "after"]
        if not self.runner.patch.after.settings.config.build:
            bodies = {each for each in bodies if not each.source or each.source in self._changed}
        held = [sight for sights in list(self._states[side].values()) for sight in list(sights.values())]
        return bool(bodies) and sum(len(sight.page.elements) for sight in held) < _MOST_ELEMENTS


@dataclass
class _Glance:
    """The onlooker of one attempt."""

    glances: Glances
    look: Look
    markup: dict[int, tuple[str, str]]
    """The page's address and the hash of its markup, by step, before and after typing."""

    def after_step(self, done: Sequence[StepRecord], scene: Scene) -> None:
        step, steps = len(done) - 1, self.look.case.contract.steps
        is_around_typing = any(each.action.key in _TYPING for each in steps[step : step + 2])
        if self.look.side == "after" and scene.opened_tab and is_around_typing and step < len(steps) - 1:
            with contextlib.suppress(SideError):  # the next step will find the browser dead
                if markup := markup_of(scene.tab):
                    self.markup[step] = (scene.tab.url, markup)

    def at_end(self, done: Sequence[StepRecord], loaded: Sequence[Loaded], scene: Scene) -> None:
        look, last = self.look, done[-1]
        holds = all(check.outcome is CheckOutcome.PASSED for check in last.checks)
        has_page = last.status is Status.COMPLETED and look.case.contract.steps[len(done) - 1].uses_page
        is_filmed = scene.capture.trace or scene.capture.video
        if (
            has_page
            and not is_filmed
            and (holds or look.side == "before")
            and self.glances.is_worthwhile(look.side, loaded)
        ):
            look.look(done, scene, is_last=True)
