"""The four trees on which a suite can run: each side's tests on each side's source."""

import time
from dataclasses import replace
from functools import cached_property

from pytest_agentproof.judge.attempts import Run, SideName
from pytest_agentproof.proof.tests.running import Mix, SuiteRuns
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import how_it_runs

_LEAST_SECONDS = 10
"""What a run gets once the time limit has passed."""


class Trees:
    """Each tree is made when it is first needed, since the run on the patch can show that more files are test side."""

    def __init__(self, runs: SuiteRuns, paths: tuple[str, ...], deadline: float | None) -> None:
        """`paths` hold the tests to judge."""
        self.runs, self.patch, self.deadline = runs, runs.runner.patch, deadline
        self.selected = Selection(paths, whole=runs.runner.suite.folder in paths)
        self._of_all: dict[Mix, Run] = {}

    @property
    def runner(self) -> SuiteRunner:
        return self.runs.runner

    @cached_property
    def after(self) -> Mix:
        return self.runs.mix(self.patch.after, self.patch.after)

    @cached_property
    def before(self) -> Mix:
        """The patch's tests on the base's source."""
        return self.runs.mix(self.patch.after, self.patch.before)

    @cached_property
    def original(self) -> Mix:
        """The base's tests on the patched source."""
        return self.runs.mix(self.patch.before, self.patch.after)

    @cached_property
    def base(self) -> Mix:
        """The base alone. An old failure must show with its own settings, not with those borrowed from the patch."""
        base, own = self.patch.before, self.patch.before.expectations.settings
        is_same = own.node or how_it_runs(own) == how_it_runs(base.settings)
        return self.runs.mix(base, base if is_same else replace(base, settings=own))

    def run(self, mix: Mix, checks: Selection, why: str) -> Run:
        deadline = self.deadline and max(self.deadline, time.monotonic() + _LEAST_SECONDS)
        return self.runs.run(mix, checks, why, deadline=deadline)

    def run_on(self, side: SideName, checks: Selection, why: str) -> Run:
        """Run the patch's tests on this side's source."""
        return self.run(self.before if side == "before" else self.after, checks, why)

    def run_all(self, mix: Mix, why: str) -> Run:
        """Run all selected tests on a tree, or return the run that this proof has made of them already."""
        if mix not in self._of_all:
            self._of_all[mix] = self.run(mix, self.selected, why)
        return self._of_all[mix]

    def has_run_all(self, mix: Mix) -> bool:
        return mix in self._of_all

    def forget_runs(self) -> None:
        self._of_all.clear()

    def stop_forking(self) -> bool:
        """Start every later run afresh, and return whether an earlier one was forked."""
        if was_forked := self.runs.pool.warm.close():
            self.forget_runs()
        return was_forked
