"""The tests of one suite, as the loop runs them."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pytest_agentproof.judge.attempts import Run, Status
from pytest_agentproof.judge.schedule import Rerun
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.verdicts import Evidence, facts_of
from pytest_agentproof.judge.verdicts import PROOFS, Facts, verdict
from pytest_agentproof.proof.loop import Histories, Outcomes, Wanted
from pytest_agentproof.proof.reuse import EarlierRuns, Origin
from pytest_agentproof.proof.tests.discounting import discounted, discounted_by_repeats
from pytest_agentproof.proof.tests.evidence import first_evidence, made_flaky
from pytest_agentproof.proof.tests.on_base import OnBase
from pytest_agentproof.proof.tests.originals import Originals
from pytest_agentproof.proof.tests.reruns import RedRepeats, Reruns
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.proof.tests.unchanged_files import try_unchanged_files
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.verdicts import Edit

# The share of a time limit that the run on the patch may use. The rest is for the base.
_SHARE_OF_THE_PATCH = 0.6


class Compared(NamedTuple):
    """What comparing a suite across the patch has found, besides each test's facts."""

    comparison: SuiteComparison
    edits: dict[ComparedTest, Edit]
    notes: list[Note]
    proofs: list[ComparedTest]
    """The tests whose first runs would prove a fix or an addition."""
    evidence: Evidence


class SuiteBatch:
    """See `Batch` in proof/loop.py for what each method does."""

    has_neighbours = True
    _reruns: Reruns
    """Repeats tests of the run on the patch. Set by `first_run`, and by `compare` for the run that counts."""
    on_base: OnBase
    _originals: Originals
    """Both are set by `base_run`."""
    compared: Compared
    """Set by `compare`, and added to by `finish`."""

    def __init__(self, trees: Trees, earlier: EarlierRuns, origin: Origin | None, *, may_narrow: bool) -> None:
        """`origin` is that of a whole run on the patch. With `may_narrow`, the base runs only the affected tests."""
        self.trees, self.earlier = trees, earlier
        self._origin, self._may_narrow = origin, may_narrow
        self.red_repeats = RedRepeats()
        self.unrun = 0
        """How many tests the time limit left unknown."""
        self.is_cut_short = False
        """The time limit ended the run on the patch."""

    def origin_on_patch(self) -> Origin | None:
        return self._origin if self.trees.selected.whole and not self.is_cut_short else None

    def first_run(self) -> Run:
        trees, now = self.trees, time.monotonic()
        deadline = trees.deadline and now + max(1, (trees.deadline - now) * _SHARE_OF_THE_PATCH)
        why = "all of them" if trees.selected.whole else "some of them"
        run = trees.launcher.run(trees.new_tests_on_patch, replace(trees.selected, trace=True), why, deadline=deadline)
        if deadline and time.monotonic() >= deadline:
            run, self.is_cut_short = self._without_the_unrun(run), True
        self._reruns = Reruns(trees, run)
        return run

    def is_instrumented(self) -> bool:
        return True

    def run_again(self, rerun: Rerun, wanted: Wanted) -> Outcomes:
        return {side: self._reruns.run(rerun, side, wanted[side]) for side in sorted(wanted, reverse=True)}

    def settle_red(self, red: Histories) -> Run:
        run, self.red_repeats = self._reruns.settle(red)
        self.trees.launcher.plain = bool(self.red_repeats.blamed_instruments - {self.trees.runner.command_check.id})
        return run

    def base_run(self, after: Run) -> Run:
        trees = self.trees
        trees.learn_from(after)
        # In a run that was cut short no test counts as changed, since those that it did not get to would look removed.
        changed = () if self.is_cut_short else trees.runner.files.changed_scope
        unchanged = try_unchanged_files(trees, after, changed)  # first, since the base must run the dependent ones
        self.unrun += unchanged.unrun
        scope = (*changed, *unchanged.dependent)
        self._originals = Originals(trees, after, scope, unchanged, self.red_repeats.depends_on_order)
        cached = (self._base_origin and self.earlier.base_run(self._base_origin)) or Run()
        self.on_base = OnBase(trees, after, self.red_repeats, scope, cached, self._may_narrow, self.is_cut_short)
        return self.on_base.run()

    def compare(self, before: Run, after: Run) -> Mapping[str, Facts]:
        self._reruns = Reruns(self.trees, after)
        comparison = self._originals.compare(before)
        edits, notes = self._originals.edits(comparison)
        evidence = first_evidence(self.trees, after, self.red_repeats)
        facts = {name: facts_of(test, evidence, edited=test in edits) for name, test in comparison.current.items()}
        proofs = [comparison.current[name] for name, each in facts.items() if verdict(each) in PROOFS]
        reasons = discounted(self.trees, after, proofs, self.seen_red)
        self.compared = Compared(comparison, edits, notes, proofs, replace(evidence, discounted=reasons))
        return facts | {name: replace(facts[name], discounted=True) for name in reasons}

    def whole_base_run(self, before: Run) -> Run | None:
        # A test that fails only when its run is forked looks the same as one that needs its neighbours.
        if self.trees.stop_forking() or len(before.attempts) < len(self.on_base.after.attempts):
            return self.on_base.run_all()
        return None

    def finish(self, before: Run, after: Run, histories: Histories) -> tuple[Run, Run]:
        # A case with another id on the base is the same case only if a repeat shows that its id changes in every run.
        unrepeated = {name for name, each in histories.items() if each.is_flip and not each.outcomes(Rerun.CONFIRM)}
        other_cases = self.on_base.renamed_cases & (self._reruns.seen_again | unrepeated)
        evidence, reasons = self.compared.evidence, discounted_by_repeats(self.compared.proofs, other_cases)
        for history in (histories[name] for name in reasons):
            history.first_facts = replace(history.first_facts, discounted=True)
        blamed = made_flaky(self.trees, after, self.red_repeats, histories)
        evidence = replace(evidence, made_flaky=blamed, discounted={**evidence.discounted, **reasons})
        self.compared = self.compared._replace(evidence=evidence)
        return before, after

    def origin_on_base(self) -> Origin | None:
        is_the_patchs_run = self.trees.new_tests_on_base.tree == self.trees.new_tests_on_patch.tree
        # Kept under the patch's ids, a case with other parameters would pass for the same case in the next proof.
        return None if is_the_patchs_run or self.on_base.renamed_cases else self._base_origin

    @property
    def seen_red(self) -> frozenset[str]:
        """The unchanged tests that are not red in the run on the patch, but were among the base's tests."""
        return self._originals.unchanged_files.seen_red | self._originals.recovered

    def _without_the_unrun(self, run: Run) -> Run:
        ended = {name: each for name, each in run.attempts.items() if each.status is not Status.NOT_RUN}
        self.unrun = max(1, len(run.attempts) - len(ended) - 1)
        loaded = {path: each for path, each in run.uncollected.items() if each.status is not Status.NOT_RUN}
        return Run({name: each for name, each in ended.items() if not each.test.is_command}, loaded)

    @property
    def _base_origin(self) -> Origin | None:
        if not self._origin or self.trees.patch.changed_dependencies:  # the base may run with the patch's packages
            return None
        return self._origin._replace(side="before", tree=self.trees.new_tests_on_base.tree)
