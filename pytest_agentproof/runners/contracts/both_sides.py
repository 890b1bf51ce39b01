"""Making a case's attempts on the two sides, at the same time wherever that is quicker."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pytest_agentproof.git.patch import SideName
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.attempts import SIDES
from pytest_agentproof.record.steps import Outcome, SideRecord, Status, media_of
from pytest_agentproof.runners.contracts.execution import Execution, PageLineCounter
from pytest_agentproof.runners.contracts.prepared_case import PreparedCase
from pytest_agentproof.runners.contracts.runner import ContractRunner

_HEAD_START_SECONDS = 0.3
_LONG_WAIT_SECONDS = 2


class Sides(NamedTuple):
    before: SideRecord
    after: SideRecord


class BothSides:
    sides: Sides
    """The record of each side, from `run_first` on. Later attempts are merged into it."""

    def __init__(self, prepared: PreparedCase, runner: ContractRunner, counter: PageLineCounter | None) -> None:
        self.prepared = prepared
        self.runner = runner
        self.patched = self._prepare_first("after")
        self.patched.counter = counter
        self._early: dict[SideName, Future[SideRecord]] = {}

    def run_first(self, before: SideRecord | None, after: SideRecord | None, *, is_new: bool) -> None:
        """Make the first attempt on each side for which no record is given."""
        # The sooner a flip shows, the more of its confirmation overlaps with other contracts.
        self.patched.is_urgent = is_new or bool(before and before.outcome is not Outcome.PASSED)
        self.sides = self._first(before, after)

    def try_patch(self, *, counted: bool) -> Outcome:
        """Try the patch again, with or without counting its lines. An uncounted attempt can also confirm a flip."""
        if not counted:
            return self._start_early("after").result().outcome
        return replace(self.prepared.on(self.patched.running, fresh=True), counter=self.patched.counter).run().outcome

    def stop_counting(self) -> None:
        """Replace the first attempt on the patch with one whose lines are not counted."""
        self.drop_early_runs()
        self._discard(self.sides.after)
        self.patched = self._prepare_first("after")
        self.sides = self.sides._replace(after=self.patched.run())

    def _prepare_first(self, side: SideName) -> Execution:
        attempt = self.prepared.on(self.runner.side(side), side)
        attempt.onlooker = self.runner.onlooker_of(self.prepared.case, side)
        return attempt

    def _first(self, recalled_before: SideRecord | None, recalled_after: SideRecord | None) -> Sides:
        if recalled_before:
            return Sides(recalled_before, recalled_after or self._together(self.patched)[0])
        if self.runner.patch.is_empty and not self.runner.options.url:
            once = self.patched.run()
            return Sides(once, once)
        base = self._prepare_first("before")
        base.is_urgent = self.patched.is_urgent
        if recalled_after:
            return Sides(base.run(), recalled_after)
        case = self.prepared.case
        # Two threads take longer over runs this short than one does, since they fight for the interpreter.
        brief = base.running.is_quick and self.patched.running.is_quick and not case.contract.uses_page
        if not (case.compares_with_base or self.runner.take_turns or brief):
            return Sides(*self._together(base, self.patched))
        before = base.run()
        self.prepared.memory.complete = True
        return Sides(before, self.patched.run())

    def _together(self, *attempts: Execution) -> list[SideRecord]:
        """Make the attempts at once. While one waits out a check, start the runs that its failure would call for."""
        if self.runner.take_turns or (len(attempts) == 1 and not self.patched.counter):
            return [each.run() for each in attempts]
        runs = {in_background(each.run): each for each in attempts}
        may_flip = self.runner.patch.policy.confirm and not self.prepared.case.contract.pending
        done, running = wait(runs, _HEAD_START_SECONDS, FIRST_COMPLETED)
        while running:
            has_passed = bool(done) and all(run.result().outcome is Outcome.PASSED for run in done)
            waiting = {runs[run].running.side: runs[run].waiting_since for run in running if runs[run].waiting_since}
            self.patched.is_urgent |= bool(waiting or (done and not has_passed))
            done, running = wait(runs, _HEAD_START_SECONDS, ALL_COMPLETED if done else FIRST_COMPLETED)
            if running and waiting and has_passed and may_flip:
                for name in SIDES:
                    self._start_early(name)
            elif running and self.patched.is_counted and _is_long_ago(waiting.get("after")):
                self._start_early("after")
        return [run.result() for run in runs]

    def _start_early(self, name: SideName) -> Future[SideRecord]:
        if name not in self._early:
            self._early[name] = in_background(partial(self._again, name, first=True))
        return self._early[name]

    def confirm(self, wanted: Collection[SideName]) -> dict[SideName, Outcome]:
        """Make one more attempt on these sides, from a fresh start."""
        self.sides = self._both(lambda side, run: self._confirmed(side, run) if side in wanted else run)
        return {side: record.runs[-1] for side, record in zip(SIDES, self.sides, strict=True) if side in wanted}

    def _confirmed(self, name: SideName, earlier: SideRecord) -> SideRecord:
        first = len(earlier.runs) == 1
        later = self._early.pop(name).result() if name in self._early else self._again(name, first=first)
        shown = later if later.outcome is Outcome.ERROR or (first and later.outcome is earlier.outcome) else earlier
        # Of two runs that disagree, the one that went wrong has more to tell.
        shown = later if earlier.outcome is Outcome.PASSED and later.outcome is not Outcome.PASSED else shown
        self._discard(later if shown is earlier else earlier)
        return shown.model_copy(update={"runs": (*earlier.runs, later.outcome), "reused": False})

    def _again(self, name: SideName, *, first: bool) -> SideRecord:
        return self.prepared.on(
            self.runner.side(name), f"{name}-again" if first else "", fresh=True, screenshots=first
        ).run()

    def drop_early_runs(self) -> None:
        """Discard confirming runs that were started early, if there turned out to be no flip to confirm."""
        while self._early:
            self._discard(self._early.popitem()[1].result())

    def add_screenshots(self) -> None:
        """Run again for a trace and each step's screenshot. That run does not change the outcome."""
        self.sides = self._both(self._with_screenshots)

    def _with_screenshots(self, name: SideName, record: SideRecord) -> SideRecord:
        if len(record.runs) > 1 or record.trace or record.outcome is Outcome.ERROR or self.runner.patch.is_empty:
            return record
        last = [step for step in record.steps if step.status is not Status.NOT_RUN][-1]
        hurried_at = None if record.outcome is Outcome.PASSED else last.id
        again = self.prepared.on(
            self.runner.side(name), f"{name}-screenshots", screenshots=True, hurried_at=hurried_at
        ).run()
        if again.outcome is not record.outcome:
            self._discard(again)
            return record
        steps = [
            step.model_copy(update={"page": step.page.model_copy(update={"screenshot": seen.page.screenshot})})
            if step.page and seen.page and not step.page.screenshot
            else step
            for step, seen in zip(record.steps, again.steps, strict=True)
        ]
        return record.model_copy(update={"steps": tuple(steps), "trace": again.trace, "video": again.video})

    def _both(self, run: Callable[[SideName, SideRecord], SideRecord]) -> Sides:
        sides = self.sides
        if self.runner.take_turns:
            return Sides(run("before", sides.before), run("after", sides.after))
        before = in_background(partial(run, "before", sides.before))
        after = run("after", sides.after)
        return Sides(before.result(), after)

    def _discard(self, record: SideRecord) -> None:
        for name in media_of(record):
            (self.prepared.folder / name).unlink(missing_ok=True)


def _is_long_ago(moment: float | None) -> bool:
    return moment is not None and time.monotonic() - moment > _LONG_WAIT_SECONDS
