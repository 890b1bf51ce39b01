"""What to run next. One run says little: it may depend on luck, on its neighbours, or on this tool's instruments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from pytest_agentproof.judge.attempts import SIDES, TROUBLE, Run, SideName, Status
from pytest_agentproof.judge.verdicts import FLIPS, Facts, Standing, standing_of, verdict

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
    """What the first runs of one contract or test say, and how its repeats came out, in words like `passed`."""

    first_facts: Facts = field(default_factory=Facts)
    first_before: str = Status.ABSENT
    first_after: str = Status.ABSENT
    """The outcomes that confirming runs have to match."""
    needs_plain_run: bool = False
    """The check failed with our tracing on, and has to fail without it too. Nothing else is known of it yet."""
    confirmations: int = 0
    """How many more times each side has to agree with its first run, if the check flipped."""
    has_neighbours: bool = True
    """The check first ran among others, which may have left state behind."""
    was_steady: bool = False
    """The check passed on the base and is unchanged, so flakiness may be the patch's fault."""
    _repeats: dict[tuple[Rerun, SideName], list[str]] = field(default_factory=dict)

    def add(self, rerun: Rerun, side: SideName, outcomes: Iterable[str]) -> None:
        for outcome in outcomes:
            self._repeats.setdefault((rerun, side), []).append(outcome)

    def outcomes(self, rerun: Rerun, side: SideName = "after") -> Sequence[str]:
        return self._repeats.get((rerun, side), ())

    @property
    def was_repeated(self) -> bool:
        return bool(self._repeats)

    @property
    def is_flip(self) -> bool:
        return verdict(self.first_facts) in FLIPS

    @property
    def is_flaky(self) -> bool:
        """Whether the check had both failed and passed on the patch before any confirming run."""
        return self.first_facts.after == "unstable"

    @property
    def facts(self) -> Facts:
        """The first facts, corrected by the repeats. The verdict is given on these."""
        first = self.first_facts
        if not self.was_repeated:
            return first
        after = "unstable" if self.sometimes_passes else self._standing("after", first.after)
        return replace(first, before=self._standing("before", first.before), after=after)

    def _standing(self, side: SideName, first: Standing) -> Standing:
        if self.has_neighbours:  # a repeat runs without them, which may explain a disagreement, or even an error
            return "unstable" if self.is_unstable(side) else first
        return standing_of(first, self.outcomes(Rerun.CONFIRM, side))

    def disagreements(self, rerun: Rerun, side: SideName) -> list[bool]:
        first = self.first_before if side == "before" else self.first_after
        return [outcome != first for outcome in self.outcomes(rerun, side)]

    @property
    def passes_alone(self) -> bool:
        return Status.PASSED in self.outcomes(Rerun.PLAIN)

    @property
    def has_recovered(self) -> bool:
        """Whether the check was red, and then passed without tracing among the same other checks."""
        return self.passes_alone and all(each == Status.PASSED for each in self.outcomes(Rerun.PLAIN_AMONG_ALL))

    @property
    def blames_instruments(self) -> bool:
        return self.has_recovered and Status.PASSED not in self.outcomes(Rerun.INSTRUMENTED)

    def depends_on_order(self, side: SideName) -> bool:
        """Whether the check always comes out one way alone, and the other way among the other checks."""
        alone = self.disagreements(Rerun.CONFIRM, side)
        return self.has_neighbours and bool(alone) and all(alone) and not any(self.disagreements(Rerun.AMONG_ALL, side))

    def is_unstable(self, side: SideName) -> bool:
        """Whether the check's runs on this side disagree, and the order of checks does not explain that."""
        return any(self.disagreements(Rerun.CONFIRM, side)) and not self.depends_on_order(side)

    @property
    def failed_samples(self) -> int:
        return sum(outcome in TROUBLE for outcome in self.outcomes(Rerun.SAMPLE))

    @property
    def sometimes_passes(self) -> bool:
        return self.failed_samples < len(self.outcomes(Rerun.SAMPLE))

    @property
    def was_made_flaky(self) -> bool:
        """Whether the check fails repeatedly on the patch, and never on the base."""
        on_base = self.outcomes(Rerun.SAMPLE, "before")
        return self.failed_samples >= _OFTEN and all(outcome == Status.PASSED for outcome in on_base)


def red_to_repeat(run: Run) -> list[str]:
    """Return the red checks of a first run that must fail again to count. Hangs are not repeated."""
    if any(each.overdue for each in run.red.values() if each.test.is_command or run.broken):
        return []
    ended = {name: each for name, each in run.red.items() if each.status is not Status.NOT_RUN or each.crashed}
    return [name for name, each in ended.items() if not each.overdue]


def next_step(history: RunHistory) -> NextStep | None:
    """Return the run that this check needs next, or None once its verdict can be given. The first row applies."""
    if not (history.needs_plain_run or history.is_flaky or history.is_flip):
        return None

    def count(rerun: Rerun, side: SideName = "after") -> int:
        return len(history.outcomes(rerun, side))

    unconfirmed = _unconfirmed(history)
    ordered = tuple(
        side
        for side in SIDES
        if history.depends_on_order(side) and count(Rerun.AMONG_ALL, side) <= history.confirmations
    )
    is_in_doubt = history.was_steady and (history.is_flaky or any(map(history.is_unstable, SIDES)))
    only_alone = history.passes_alone and history.has_neighbours and not count(Rerun.PLAIN_AMONG_ALL)
    table = (
        (history.needs_plain_run and not count(Rerun.PLAIN), NextStep(Rerun.PLAIN)),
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
