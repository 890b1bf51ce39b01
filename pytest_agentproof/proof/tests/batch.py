"""The tests of one suite, as the loop runs them."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from pytest_agentproof.judge.attempts import Run, SideName, Status
from pytest_agentproof.judge.schedule import Rerun
from pytest_agentproof.judge.tests.comparison import SuiteComparison
from pytest_agentproof.judge.tests.verdicts import Evidence, facts_of
from pytest_agentproof.judge.verdicts import PROOFS, Facts, verdict
from pytest_agentproof.proof.loop import Histories, Outcomes, Wanted
from pytest_agentproof.proof.reuse import EarlierRuns, Origin
from pytest_agentproof.proof.tests.discounting import discounted, discounted_by_repeats
from pytest_agentproof.proof.tests.evidence import first_evidence, made_flaky
from pytest_agentproof.proof.tests.on_base import OnBase
from pytest_agentproof.proof.tests.originals import Originals
from pytest_agentproof.proof.tests.renaming import Edited, edited_tests
from pytest_agentproof.proof.tests.reruns import Repeated, Reruns
from pytest_agentproof.proof.tests.trees import Trees

# The share of a time limit that the run on the patch may use. The rest is for the base.
_SHARE_OF_THE_PATCH = 0.6


class SuiteBatch:
    """See `Batch` in proof/loop.py for what each method does."""

    has_neighbours = True
    on_base: OnBase
    """Set by `run_on_base`."""
    comparison: SuiteComparison
    edited: Edited
    evidence: Evidence
    """Set by `compare`, as are the two above."""

    def __init__(self, trees: Trees, earlier: EarlierRuns, origin: Origin | None, *, may_narrow: bool) -> None:
        """`origin` is that of a whole run on the patch. With `may_narrow`, the base runs only the affected tests."""
        self.trees, self.earlier = trees, earlier
        self._origin, self._may_narrow = origin, may_narrow
        self.repeated = Repeated()
        self.unrun = 0
        """How many tests the time limit left unknown."""

    def origin(self, side: SideName) -> Origin | None:
        if side == "after":
            return self._origin if self.trees.selected.whole and not self.unrun else None
        # Kept under the patch's ids, a case with other parameters would pass for the same case in the next proof.
        is_own_run = self.trees.before.tree != self.trees.after.tree and not self.on_base.renamed_cases
        return self._origin_on_base("before") if is_own_run else None

    def run_on_patch(self) -> Run:
        trees, now = self.trees, time.monotonic()
        deadline = trees.deadline and now + max(1, (trees.deadline - now) * _SHARE_OF_THE_PATCH)
        why = "all of them" if trees.selected.whole else "some of them"
        run = trees.runs.run(trees.after, replace(trees.selected, trace=True), why, deadline=deadline)
        if deadline and time.monotonic() >= deadline:
            run = self._without_the_unrun(run)
        self._reruns = Reruns(trees, run)
        return run

    def is_instrumented(self) -> bool:
        return True

    def run_again(self, rerun: Rerun, wanted: Wanted) -> Outcomes:
        return {side: self._reruns.run(rerun, side, wanted[side]) for side in sorted(wanted, reverse=True)}

    def run_that_counts(self, red: Histories) -> Run:
        run, self.repeated = self._reruns.settle(red)
        self.trees.runs.plain = bool(self.repeated.blamed_instruments - {self.trees.runner.command_check.id})
        return run

    def run_on_base(self, after: Run) -> Run:
        trees, runner = self.trees, self.trees.runner
        trees.runs.loaded |= after.loaded
        if expectations := frozenset(runner.impact.expectations_in(after)):
            trees.runs.runner = type(runner)(replace(runner.suite, expectations=expectations), trees.patch)
        scope = self._scope(after)
        self._originals = Originals(trees, after, scope, self.repeated.depends_on_order)
        self.on_base = OnBase(
            trees, after, self.repeated, scope, self._earlier_on_base(), self._may_narrow, bool(self.unrun)
        )
        self._before = self.on_base.run()
        return self._before

    def compare(self, before: Run, after: Run) -> Mapping[str, Facts]:
        self._reruns = Reruns(self.trees, after)
        self.comparison = self._originals.compare(before)
        self.edited = edited_tests(self.trees, self.comparison, self._originals.silenced)
        known, tests = first_evidence(self.trees, after, self.repeated), self.comparison.current
        facts = {name: facts_of(test, known, edited=test in self.edited.edits) for name, test in tests.items()}
        self._proofs = [tests[name] for name, each in facts.items() if verdict(each) in PROOFS]
        self.evidence = replace(known, discounted=discounted(self.trees, after, self._proofs))
        return facts | {name: replace(facts[name], discounted=True) for name in self.evidence.discounted}

    def run_all_on_base(self) -> Run | None:
        # A test that fails only when its run is forked looks the same as one that needs its neighbours.
        if self.trees.stop_forking() or len(self._before.attempts) < len(self.on_base.after.attempts):
            return self.on_base.run_all()
        return None

    def finish(self, before: Run, after: Run, histories: Histories) -> tuple[Run, Run]:
        other_cases = self.on_base.renamed_cases & self._reruns.seen_again
        self.evidence = replace(
            self.evidence,
            made_flaky=made_flaky(self.trees, after, self.repeated, histories),
            discounted={**self.evidence.discounted, **discounted_by_repeats(self._proofs, other_cases)},
        )
        return before, after

    def _without_the_unrun(self, run: Run) -> Run:
        ended = {name: each for name, each in run.attempts.items() if each.status is not Status.NOT_RUN}
        self.unrun = max(1, len(run.attempts) - len(ended) - 1)
        loaded = {path: each for path, each in run.uncollected.items() if each.status is not Status.NOT_RUN}
        return Run({name: each for name, each in ended.items() if not each.test.is_command}, loaded)

    def _scope(self, after: Run) -> tuple[str, ...]:
        """The files and folders whose originals must run."""
        runner, selected = self.trees.runner, self.trees.selected
        if self.unrun:  # or the tests that the run did not get to would look removed
            return ()
        scope = runner.files.changed_scope
        return selected.paths if scope and selected.whole and runner.impact.leaves_state(after) else scope

    def _origin_on_base(self, side: SideName) -> Origin | None:
        """`side` is the side that the base's tree was in the proof that ran it."""
        if not self._origin or self.trees.patch.changed_dependencies:  # the base may run with the patch's packages
            return None
        return self._origin._replace(side=side, tree=self.trees.before.tree)

    def _earlier_on_base(self) -> Run:
        origins = filter(None, [self._origin_on_base("after"), self._origin_on_base("before")])
        return reduce(Run.joined, filter(None, map(self.earlier.base_run, origins)), Run())
