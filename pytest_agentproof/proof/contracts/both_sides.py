"""A case's attempts on the two sides: the first, those that confirm a flip, and one for screenshots."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import NamedTuple

from pytest_agentproof.git.patch import SideName
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.attempts import SIDES
from pytest_agentproof.judge.schedule import Rerun, RunHistory
from pytest_agentproof.proof.confirming import Outcomes, Wanted
from pytest_agentproof.record.steps import Outcome, SideRecord, Status, media_of
from pytest_agentproof.runners.contracts.case_run import CaseRun
from pytest_agentproof.runners.contracts.execution import Execution
from pytest_agentproof.runners.contracts.runner import ContractRunner

_HEAD_START_SECONDS = 0.3


class Sides(NamedTuple):
    before: SideRecord
    after: SideRecord


class BothSides:
    def __init__(
        self, case_run: CaseRun, runner: ContractRunner, recalled: tuple[SideRecord | None, SideRecord | None]
    ) -> None:
        """Make the first attempt on each side that is not recalled from an earlier proof."""
        self.case_run = case_run
        self.runner = runner
        self._confirm = runner.patch.policy.confirm
        self.patched = self._first_attempt("after")
        self._early: dict[SideName, Future[SideRecord]] = {}
        self.sides = self._first(*recalled)

    def history(self, *, is_flip: bool) -> RunHistory:
        """The case's runs so far, for the schedule. A reused side may have been confirmed already."""
        before, after = self.sides
        history = RunHistory(before.outcome, after.outcome, confirmations=self._confirm * is_flip, has_neighbours=False)
        for name, side in zip(SIDES, self.sides, strict=True):
            history.later[Rerun.CONFIRM, name] += side.runs[1:]
        return history

    def _first_attempt(self, side: SideName) -> Execution:
        attempt = self.case_run.on(self.runner.side(side), side)
        attempt.onlooker = self.runner.onlooker_of(self.case_run.case, side)
        return attempt

    def _first(self, recalled_before: SideRecord | None, recalled_after: SideRecord | None) -> Sides:
        if recalled_before:
            return Sides(recalled_before, recalled_after or self.patched.run())
        if self.runner.patch.is_empty and not self.runner.options.url:
            once = self.patched.run()
            return Sides(once, once)
        base = self._first_attempt("before")
        if recalled_after:
            return Sides(base.run(), recalled_after)
        case = self.case_run.case
        # Two threads take longer over runs this short than one does, since they fight for the interpreter.
        brief = base.running.is_quick and self.patched.running.is_quick and not case.contract.uses_page
        if not (case.compares_with_base or self.runner.take_turns or brief):
            return self._together(base)
        before = base.run()
        self.case_run.memory.complete = True
        return Sides(before, self.patched.run())

    def _together(self, base: Execution) -> Sides:
        runs = {in_background(each.run): each for each in (base, self.patched)}
        done, running = wait(runs, return_when=FIRST_COMPLETED)
        may_flip = self._confirm and not self.case_run.case.contract.pending
        while may_flip and running and all(run.result().outcome is Outcome.PASSED for run in done):
            # One side passed and the other is waiting out a check, which its confirming run can do at the same time.
            waiting = any(runs[run].is_waiting for run in running)
            if (running := wait(running, _HEAD_START_SECONDS).not_done) and waiting:
                self._early = {name: in_background(partial(self._again, name, first=True)) for name in SIDES}
                break
        return Sides(*(run.result() for run in runs))

    def again(self, _rerun: Rerun, wanted: Wanted) -> Outcomes:
        """Run again to confirm a flip. A contract runs alone and untraced, so no other kind of rerun applies."""
        self.sides = self._both(lambda side, run: self._confirmed(side, run) if side in wanted else run)
        return {side: dict.fromkeys(names, getattr(self.sides, side).runs[-1]) for side, names in wanted.items()}

    def _confirmed(self, name: SideName, earlier: SideRecord) -> SideRecord:
        first = len(earlier.runs) == 1
        later = self._early.pop(name).result() if name in self._early else self._again(name, first=first)
        shown = later if later.outcome is Outcome.ERROR or (first and later.outcome is earlier.outcome) else earlier
        # Of two runs that disagree, the one that went wrong has more to tell.
        shown = later if earlier.outcome is Outcome.PASSED and later.outcome is not Outcome.PASSED else shown
        self._discard(later if shown is earlier else earlier)
        return shown.model_copy(update={"runs": (*earlier.runs, later.outcome), "reused": False})

    def _again(self, name: SideName, *, first: bool) -> SideRecord:
        return self.case_run.on(
            self.runner.side(name), f"{name}-again" if first else "", fresh=True, screenshots=first
        ).run()

    def drop_early_runs(self) -> None:
        """Discard confirming runs that were started early, if there turned out to be no flip to confirm."""
        while self._early:
            self._discard(self._early.popitem()[1].result())

    def with_screenshots(self) -> Sides:
        """Run again for a trace and each step's screenshot. That run does not change the outcome."""
        return self._both(self._with_screenshots)

    def _with_screenshots(self, name: SideName, record: SideRecord) -> SideRecord:
        if len(record.runs) > 1 or record.trace or record.outcome is Outcome.ERROR or self.runner.patch.is_empty:
            return record
        last = [step for step in record.steps if step.status is not Status.NOT_RUN][-1]
        hurried_at = None if record.outcome is Outcome.PASSED else last.id
        again = self.case_run.on(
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
            (self.case_run.folder / name).unlink(missing_ok=True)
