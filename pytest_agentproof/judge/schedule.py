"""What to run next. One run says little: it may depend on luck, on its neighbours, or on this tool's instruments."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from pytest_agentproof.judge.attempts import SIDES, TROUBLE, Run, SideName, Status
from pytest_agentproof.judge.verdicts import FLIPS, Facts, Standing, verdict
from pytest_agentproof.record.steps import Outcome

_INSTRUMENTED_RUNS = 2
_SAMPLES = 5
_OFTEN = 2
"""A flaky test that fails this many of its samples is tried on the base too."""


class Rerun(Enum):
    """Why a check runs again, in the order in which a proof asks. Unless it says `AMONG_ALL`, the check runs alone."""

    PLAIN = "again, without line tracing"
    PLAIN_AMONG_ALL = "all together without line tracing, to see whether order matters"
    INSTRUMENTED = "with line tracing, to see whether it causes the failure"
    CONFIRM = "again, to confirm"
    AMONG_ALL = "all together, to see whether order matters"
    SAMPLE = "to see how often they fail"


class NextStep(NamedTuple):
    rerun: Rerun
    sides: tuple[SideName, ...] = ("after",)


@dataclass
class RunHistory:
    """All that is known of one contract or test. An outcome is a word like `passed`."""

    first: Facts = field(default_factory=Facts)
    """What its first runs say. `facts` adds what the later ones say."""
    before: str = Status.ABSENT
    after: str = Status.ABSENT
    """The outcomes of the check's first runs."""
    is_red: bool = False
    """The check failed with our tracing on, and has to fail without it too."""
    confirmations: int = 0
    """How many more times each side has to agree with its first run, if the check flipped."""
    has_neighbours: bool = True
    """The check first ran among others, which may have left state behind."""
    was_steady: bool = False
    """The check passed on the base and is unchanged, so flakiness may be the patch's fault."""
    later: defaultdict[tuple[Rerun, SideName], list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_flip(self) -> bool:
        return verdict(self.first) in FLIPS

    @property
    def is_flaky(self) -> bool:
        """Whether the check had both failed and passed on the patch before any confirming run."""
        return self.first.after == "unstable"

    @property
    def facts(self) -> Facts:
        if not self.later:
            return self.first
        after = "unstable" if self.sometimes_passes else self._standing("after", self.first.after)
        return replace(self.first, before=self._standing("before", self.first.before), after=after)

    def _standing(self, side: SideName, first: Standing) -> Standing:
        # An error of a check that has neighbours may come from running alone, which is a disagreement like any other.
        if not self.has_neighbours and Outcome.ERROR in self.later[Rerun.CONFIRM, side]:
            return Outcome.ERROR
        return "unstable" if self.is_unstable(side) else first

    def disagreements(self, rerun: Rerun, side: SideName) -> list[bool]:
        first = self.before if side == "before" else self.after
        return [outcome != first for outcome in self.later[rerun, side]]

    @property
    def passes_alone(self) -> bool:
        return Status.PASSED in self.later[Rerun.PLAIN, "after"]

    @property
    def has_recovered(self) -> bool:
        """Whether the check was red, and then passed without tracing among the same other checks."""
        return self.passes_alone and all(each == Status.PASSED for each in self.later[Rerun.PLAIN_AMONG_ALL, "after"])

    @property
    def blames_instruments(self) -> bool:
        return self.has_recovered and Status.PASSED not in self.later[Rerun.INSTRUMENTED, "after"]

    def depends_on_order(self, side: SideName) -> bool:
        """Whether the check always comes out one way alone, and the other way among the other checks."""
        alone = self.disagreements(Rerun.CONFIRM, side)
        return self.has_neighbours and bool(alone) and all(alone) and not any(self.disagreements(Rerun.AMONG_ALL, side))

    def is_unstable(self, side: SideName) -> bool:
        """Whether the check's runs on this side disagree, and the order of checks does not explain that."""
        return any(self.disagreements(Rerun.CONFIRM, side)) and not self.depends_on_order(side)

    @property
    def failed_samples(self) -> int:
        return sum(outcome in TROUBLE for outcome in self.later[Rerun.SAMPLE, "after"])

    @property
    def sometimes_passes(self) -> bool:
        return self.failed_samples < len(self.later[Rerun.SAMPLE, "after"])

    @property
    def was_made_flaky(self) -> bool:
        """Whether the check fails repeatedly on the patch, and never on the base."""
        on_base = self.later[Rerun.SAMPLE, "before"]
        return self.failed_samples >= _OFTEN and all(outcome == Status.PASSED for outcome in on_base)


def red_to_repeat(run: Run) -> list[str]:
    """Return the red checks of a first run that must fail again to count. Hangs are not repeated."""
    if any(each.overdue for each in run.red.values() if each.test.is_command or run.broken):
        return []
    ended = {name: each for name, each in run.red.items() if each.status is not Status.NOT_RUN or each.crashed}
    return [name for name, each in ended.items() if not each.overdue]


def next_step(history: RunHistory) -> NextStep | None:
    """Return the run that this check needs next, or None once its verdict can be given. The first row applies."""
    if not (history.is_red or history.is_flaky or history.is_flip):
        return None

    def count(rerun: Rerun, side: SideName = "after") -> int:
        return len(history.later[rerun, side])

    unconfirmed = _unconfirmed(history)
    ordered = tuple(
        side
        for side in SIDES
        if history.depends_on_order(side) and count(Rerun.AMONG_ALL, side) <= history.confirmations
    )
    is_in_doubt = history.was_steady and (history.is_flaky or any(map(history.is_unstable, SIDES)))
    only_alone = history.passes_alone and history.has_neighbours and not count(Rerun.PLAIN_AMONG_ALL)
    table = (
        (history.is_red and not count(Rerun.PLAIN), NextStep(Rerun.PLAIN)),
        (only_alone, NextStep(Rerun.PLAIN_AMONG_ALL)),
        (history.blames_instruments and count(Rerun.INSTRUMENTED) < _INSTRUMENTED_RUNS, NextStep(Rerun.INSTRUMENTED)),
        (unconfirmed, NextStep(Rerun.CONFIRM, unconfirmed)),
        (ordered, NextStep(Rerun.AMONG_ALL, ordered)),
        (is_in_doubt and count(Rerun.SAMPLE) < _SAMPLES, NextStep(Rerun.SAMPLE)),
        (history.was_made_flaky and count(Rerun.SAMPLE, "before") < _SAMPLES, NextStep(Rerun.SAMPLE, ("before",))),
    )
    return next((step for applies, step in table if applies), None)


def _unconfirmed(history: RunHistory) -> tuple[SideName, ...]:
    """Return the sides that need another confirming run. After a disagreement, one more tells order from chance."""
    rounds = {side: history.disagreements(Rerun.CONFIRM, side) for side in SIDES}
    if not history.is_flip or (not history.has_neighbours and any(map(any, rounds.values()))):
        return ()
    return tuple(side for side, differ in rounds.items() if len(differ) < history.confirmations + any(differ))
