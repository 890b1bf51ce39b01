"""Running the patch's tests on the base's source: those that the patch can affect, or in doubt all."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pytest_agentproof.judge.attempts import TROUBLE, Run
from pytest_agentproof.judge.tests import selection
from pytest_agentproof.proof.tests.reruns import RedRepeats
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.pool import how_it_runs


@dataclass
class OnBase:
    trees: Trees
    after: Run
    red_repeats: RedRepeats
    scope: tuple[str, ...]
    """The files and folders whose tests the patch has changed."""
    cached: Run
    """What earlier proofs have run on this tree."""
    may_narrow: bool
    is_short_of_time: bool
    wanted: set[str] = field(default_factory=set)
    """The tests that the patch can affect. The others need no run on the base."""
    renamed_cases: set[str] = field(default_factory=set)
    """The tests that had another id on the base."""

    def run(self) -> Run:
        pool, announce = self.trees.launcher.pool, self.trees.launcher.events.announce
        # The base's own packages can change a verdict if nothing else differs, or if it fails with the patch's.
        if pool.shared_manifests and not self._changes_code():
            pool.give_base_its_packages(announce)
        before = self._run_as_needed()
        if selection.has_surprising_errors(self.after, before, self.scope) and self.trees.stop_forking():
            before = self._run_as_needed()
        if pool.shared_manifests and before.red:
            pool.give_base_its_packages(announce)
            if pool.has_own_packages:
                self.trees.forget_runs()
                before = self._run_as_needed()
        return before

    def run_all(self, why: str = "since tests may depend on each other") -> Run:
        return self._with_the_patchs_ids(self.trees.run_all(self.trees.new_tests_on_base, f"all of them, {why}"))

    def _changes_code(self) -> bool:
        files = self.trees.runner.files
        return any(map(files.is_code, set(files.source_paths).difference(self.trees.patch.changed_dependencies)))

    def _run_as_needed(self) -> Run:
        trees, after, patch = self.trees, self.after, self.trees.patch
        settings_differ = how_it_runs(patch.before.settings) != how_it_runs(patch.after.settings)
        settings_differ |= bool(patch.changed_dependencies)
        if trees.new_tests_on_base.tree == trees.new_tests_on_patch.tree and not settings_differ:
            return after
        is_command_red = bool(after.command and after.command.status in TROUBLE)
        can_narrow = self.may_narrow and not (settings_differ or is_command_red or self.red_repeats.depends_on_order)
        affected = trees.runner.impact.affected(after) if can_narrow else None
        # A test that is red on both sides must be seen to fail in the same way now.
        known = Run() if self.cached.red.keys() & after.red.keys() else self.cached
        if affected is not None or self.is_short_of_time:
            return self._run_affected(after.attempts.keys() if affected is None else affected, known)
        self.wanted = set(after.attempts)
        if known.command:
            return self._with_the_patchs_ids(known)
        return self.run_all(f"since {trees.runner.impact.why_all}")

    def _run_affected(self, affected: Iterable[str], known: Run) -> Run:
        trees, after = self.trees, self.after
        tests = {name: each for name, each in after.attempts.items() if not each.test.is_command}
        files, self.wanted = selection.wanted_on_base(after, affected, self.scope)
        missing = {tests[name].test.file for name in self.wanted - known.attempts.keys()}
        if self.wanted == tests.keys() and missing == files and trees.selected.whole and not self.is_short_of_time:
            return self.run_all("since the patch can affect them all")
        paths = tuple(sorted({*missing, *after.uncollected}))
        checks = Selection(paths, without=frozenset(tests.keys() - self.wanted))
        fresh = trees.run(trees.new_tests_on_base, checks, "those that the patch can affect")
        run = self._with_the_patchs_ids(replace(known.without(missing & files), uncollected={}).joined(fresh))
        if not self.is_short_of_time and selection.may_be_misread(after, run, self.scope, self.red_repeats.varying):
            return self.run_all()
        return run

    def _with_the_patchs_ids(self, run: Run) -> Run:
        run, self.renamed_cases = run.with_ids_of(self.after)
        return run
