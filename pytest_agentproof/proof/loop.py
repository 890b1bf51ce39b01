"""The loop that every contract and test goes through, from its first run to the facts for its verdict."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, TypeAlias

from pytest_agentproof.judge.attempts import SIDES, Run, SideName
from pytest_agentproof.judge.schedule import Rerun, RunHistory, next_step, red_to_repeat
from pytest_agentproof.judge.verdicts import Facts
from pytest_agentproof.proof.reuse import EarlierRuns, Origin

Histories: TypeAlias = Mapping[str, RunHistory]
"""By the id of a check."""
Wanted: TypeAlias = Mapping[SideName, Sequence[str]]
"""The ids of the checks to run on each side."""
Outcomes: TypeAlias = Mapping[SideName, Mapping[str, str]]


class Batch(Protocol):
    """Checks that run together: one case of a contract, or the tests of one suite.

    The methods are in the order in which `run_batch` first calls them, and each may rely on those before it.
    """

    earlier: EarlierRuns
    has_neighbours: bool
    """The checks share a process, so one may depend on what another has left behind."""

    def origin_on_patch(self) -> Origin | None:
        """Return what the run on the patch depends on, or None if it is neither reused nor stored."""

    def first_run(self) -> Run:
        """Run the checks on the patch. A batch may make its run on the base at the same time."""

    def is_instrumented(self) -> bool:
        """Whether the first run was traced, or had its lines counted."""

    def run_again(self, rerun: Rerun, wanted: Wanted) -> Outcomes: ...

    def settle_red(self, red: Histories) -> Run:
        """Return the run on the patch that counts, given how its red checks came out again."""

    def base_run(self, after: Run) -> Run:
        """Return the base's results for the checks that the patch can affect. Only those not yet known are run."""

    def compare(self, before: Run, after: Run) -> Mapping[str, Facts]:
        """Run the checks' earlier versions on the patch, and return the facts of each check that is in any doubt."""

    def whole_base_run(self, before: Run) -> Run | None:
        """Run all checks on the base in a fresh process, or return None if `before` is such a run."""

    def finish(self, before: Run, after: Run, histories: Histories) -> tuple[Run, Run]:
        """Gather what the report still needs, and return the two runs as it will show them."""

    def origin_on_base(self) -> Origin | None:
        """Return what the run on the base depends on, or None if it must not be stored."""


class Settled(NamedTuple):
    """A batch's runs on both sides, once no check needs another."""

    before: Run
    after: Run
    histories: Histories


def run_batch(
    batch: Batch, confirmations: int, after: Run | None = None, on_flip: Callable[[Facts], None] = lambda _: None
) -> Settled:
    """Run a batch on both sides until nothing about it is in doubt.

    `after` is the result of `run_on_patch`, if the caller has it already. `on_flip` hears of each unconfirmed flip.
    """
    after = after or run_on_patch(batch)
    before = batch.base_run(after)
    histories = _histories(batch, before, after, confirmations)
    for history in (each for each in histories.values() if each.is_flip):
        on_flip(history.first_facts)
    repeat(histories, batch.run_again)

    # If the order of checks matters, a flip may only come from those that the base left out. So start over with all.
    if _depends_on_order(histories) and (whole := batch.whole_base_run(before)):
        flaky = {name for name, each in histories.items() if each.facts.after == "unstable"}
        before, histories = whole, _histories(batch, whole, after, confirmations, flaky)
        repeat(histories, batch.run_again)

    before, after = batch.finish(before, after, histories)
    for origin, run in ((batch.origin_on_base(), before), (batch.origin_on_patch(), after)):
        if origin:
            batch.earlier.store_or_forget(origin, run, histories)
    return Settled(before, after, histories)


def run_on_patch(batch: Batch) -> Run:
    """Reuse a green run, or make a new one. A red check counts only if it fails without our instruments too."""
    if (origin := batch.origin_on_patch()) and (earlier := batch.earlier.green_run(origin)):
        return earlier
    run = batch.first_run()
    if batch.is_instrumented() and (names := red_to_repeat(run)):
        # The command's own check is repeated only by a whole run, in which every check has its neighbours anyway.
        has_neighbours = batch.has_neighbours and not any(run.red[name].test.is_command for name in names)
        red = {name: RunHistory(needs_plain_run=True, has_neighbours=has_neighbours) for name in names}
        repeat(red, batch.run_again)
        run = batch.settle_red(red)
    if origin := batch.origin_on_patch():  # now, since the proof may be stopped before its end
        batch.earlier.store_or_forget(origin, run, {})
    return run


def repeat(histories: Histories, run: Callable[[Rerun, Wanted], Outcomes]) -> None:
    """Make the runs that `next_step` asks for, and add them to the histories. Checks may share a run."""
    unsettled: Collection[str] = histories.keys()
    while steps := {name: step for name in unsettled if (step := next_step(histories[name]))}:
        rerun = min((step.rerun for step in steps.values()), key=list(Rerun).index)
        wanted: dict[SideName, list[str]] = {}
        for name, step in steps.items():
            for side in step.sides if step.rerun is rerun else ():
                wanted.setdefault(side, []).append(name)
        outcomes = run(rerun, wanted)
        for side, names in wanted.items():
            for name in names:
                histories[name].add(rerun, side, [outcomes[side][name]])
        unsettled = steps.keys()


def _histories(batch: Batch, before: Run, after: Run, confirmations: int, flaky: Collection[str] = ()) -> Histories:
    histories = {}
    for name, facts in sorted(batch.compare(before, after).items()):
        now = after.attempts[name]
        was = before.at(now.test)
        histories[name] = history = RunHistory(
            replace(facts, after="unstable") if name in flaky else facts,
            was.observed,
            now.observed,
            # A red command has run twice already, and each further round would run all the tests.
            confirmations=0 if now.test.is_command and not now.holds else confirmations,
            has_neighbours=batch.has_neighbours,
            was_steady=facts.untouched and was.holds and not was.retries,
        )
        history.add(Rerun.CONFIRM, "before", was.confirming_outcomes)
        history.add(Rerun.CONFIRM, "after", now.confirming_outcomes)
    return histories


def _depends_on_order(histories: Histories) -> bool:
    return any(each.depends_on_order(side) for each in histories.values() if each.was_repeated for side in SIDES)
