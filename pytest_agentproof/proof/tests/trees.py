"""The four trees on which a suite can run: each side's tests on each side's source."""

import time
from dataclasses import replace
from functools import cached_property

from pytest_agentproof.judge.attempts import Run, SideName
from pytest_agentproof.proof.tests.running import Mix, SuiteLauncher
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import how_it_runs

_LEAST_SECONDS = 10
"""What a run gets once the time limit has passed."""


class Trees:
    """All but the first tree depend on which files are test side, so use them only after `learn_from`."""

    def __init__(self, launcher: SuiteLauncher, paths: tuple[str, ...], deadline: float | None) -> None:
        """`paths` hold the tests to judge."""
        self.launcher, self.patch, self.deadline = launcher, launcher.runner.patch, deadline
        self.selected = Selection(paths, whole=launcher.runner.suite.folder in paths)
        self._of_all: dict[Mix, Run] = {}

    @property
    def runner(self) -> SuiteRunner:
        return self.launcher.runner

    def learn_from(self, after: Run) -> None:
        """Take in the run on the patch: what it loaded, and which changed files it shows to be test side."""
        self.launcher.loaded |= after.loaded
        if expectations := frozenset(self.runner.impact.expectations_in(after)):
            self.launcher.runner = type(self.runner)(replace(self.runner.suite, expectations=expectations), self.patch)

    @cached_property
    def new_tests_on_patch(self) -> Mix:
        return self.launcher.mix(self.patch.after, self.patch.after)

    @cached_property
    def new_tests_on_base(self) -> Mix:
        return self.launcher.mix(self.patch.after, self.patch.before)

    @cached_property
    def old_tests_on_patch(self) -> Mix:
        return self.launcher.mix(self.patch.before, self.patch.after)

    @cached_property
    def old_tests_on_base(self) -> Mix:
        """An old failure must show with the base's own settings, not with those borrowed from the patch."""
        base, own = self.patch.before, self.patch.before.expectations.settings
        is_same = own.node or how_it_runs(own) == how_it_runs(base.settings)
        return self.launcher.mix(base, base if is_same else replace(base, settings=own))

    def run(self, mix: Mix, checks: Selection, why: str) -> Run:
        deadline = self.deadline and max(self.deadline, time.monotonic() + _LEAST_SECONDS)
        return self.launcher.run(mix, checks, why, deadline=deadline)

    def run_on(self, side: SideName, checks: Selection, why: str) -> Run:
        """Run the patch's tests on this side's source."""
        return self.run(self.new_tests_on_base if side == "before" else self.new_tests_on_patch, checks, why)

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
        if was_forked := self.launcher.pool.warm.close():
            self.forget_runs()
        return was_forked
