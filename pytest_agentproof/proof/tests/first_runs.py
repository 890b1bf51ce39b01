"""The runs that it takes to compare a suite across the patch, and no more. The patch's side runs first."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import RAN, TROUBLE, UNFINISHED, Run, SideName, Status
from pytest_agentproof.judge.tests import selection
from pytest_agentproof.judge.tests.comparison import Runs, SuiteComparison
from pytest_agentproof.paths import within_any
from pytest_agentproof.proof.tests.gates import Files, silenced_gate
from pytest_agentproof.proof.tests.reruns import Repeated, Reruns, repeat_red
from pytest_agentproof.proof.tests.reuse import SuiteCache
from pytest_agentproof.proof.tests.running import Mix, SuiteRuns
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import how_it_runs

# The share of a time limit that the run on the patch may use. The rest is for the base.
_SHARE_OF_THE_PATCH = 0.6


class FirstRuns:
    """Makes each run when it is first asked for: `after_run` the one on the patch, and `compare` the others.

    `after`, `before`, `original` and `base` are the trees of the four `Runs`. `compare` sets the last three, since
    the run on the patch can show that more files are test side.
    """

    def __init__(
        self, runs: SuiteRuns, paths: tuple[str, ...], cache: SuiteCache, deadline: float | None, *, on_base: bool
    ) -> None:
        """`paths` hold the tests to judge.

        With `on_base`, the base runs all of them, and not only the affected ones.
        """
        self.runs = runs
        self.cache = cache
        self.deadline = deadline
        self._runs_all_on_base = on_base
        self.whole = Selection(paths, whole=runs.runner.suite.folder in paths)
        self.after = runs.mix(self.runner.patch.after, self.runner.patch.after)
        self.reused = False
        """Whether the run on the patch was reused from an earlier proof of the identical tree."""
        self.unrun = 0
        """How many tests the time limit left unknown."""
        self.unaffected = Run()
        """The tests that need no closer look."""
        self.renamed_cases: set[str] = set()
        """The tests that had another id on the base."""
        self.wanted_on_base: set[str] = set()
        """The tests that the patch can affect. The others need no run on the base."""
        self.before_run = Run()
        self.silenced: dict[str, tuple[str, str]] = {}
        """The old and new text of the configuration, where the command fails under the base's."""
        self._whole_runs: dict[Mix, Run] = {}

    @property
    def runner(self) -> SuiteRunner:
        return self.runs.runner

    @cached_property
    def repeated(self) -> Repeated:
        """The run on the patch, with what repeating its red tests has shown."""
        if self.whole.whole and (earlier := self.cache.green_run(self.after.tree)):
            self.reused = True
            self.runs.loaded |= earlier.loaded
            return Repeated(earlier)
        traced = replace(self.whole, trace=True)
        first = self._first(traced)
        found = repeat_red(Reruns(self.run_on, traced, first))
        self.runs.plain = any(name != self.runner.command_check.id for name in found.blamed_instruments)
        if self.whole.whole and not self.unrun:
            self.cache.keep("after", self.after.tree, found.run)
        return found

    @property
    def after_run(self) -> Run:
        return self.repeated.run

    def _first(self, checks: Selection) -> Run:
        now = time.monotonic()
        deadline = self.deadline and now + max(1, (self.deadline - now) * _SHARE_OF_THE_PATCH)
        run = self.runs.run(self.after, checks, "all of them" if checks.whole else "some of them", deadline=deadline)
        if not deadline or time.monotonic() < deadline:
            return run
        ended = {name: each for name, each in run.attempts.items() if each.status is not Status.NOT_RUN}
        self.unrun = max(1, len(run.attempts) - len(ended) - 1)
        loaded = {path: each for path, each in run.uncollected.items() if each.status is not Status.NOT_RUN}
        return Run({name: each for name, each in ended.items() if not each.test.is_command}, loaded)

    def compare(self) -> SuiteComparison:
        after, patch = self.after_run, self.runner.patch
        if expectations := frozenset(self.runner.impact.expectations_in(after)):
            self.runs.runner = type(self.runner)(replace(self.runner.suite, expectations=expectations), patch)
        self.before, self.original = self.runs.mix(patch.after, patch.before), self.runs.mix(patch.before, patch.after)
        self.base = self.runs.mix(patch.before, self._base_alone)
        self.scope = self._scope(after)
        # The base's own packages can change a verdict if nothing else differs, or if it fails with the patch's.
        pool = self.runs.pool
        if pool.shared_manifests and not self._changes_code():
            pool.give_base_its_packages(self.runs.events.announce)
        before = self._before(after)
        if selection.has_surprising_errors(after, before, self.scope) and self.stop_forking():
            before = self._before(after)
        if pool.shared_manifests and before.red:
            pool.give_base_its_packages(self.runs.events.announce)
            if pool.has_own_packages:
                self._whole_runs.clear()
                before = self._before(after)
        return self.compared(before)

    def _changes_code(self) -> bool:
        others = set(self.runner.files.source_paths).difference(self.runner.patch.changed_dependencies)
        return any(map(self.runner.files.is_code, others))

    def _scope(self, after: Run) -> tuple[str, ...]:
        """The files and folders whose originals must run."""
        scope = self.runner.files.changed_scope
        if self.unrun:  # or the tests that the run did not get to would look removed
            return ()
        return self.whole.paths if scope and self.whole.whole and self.runner.impact.leaves_state(after) else scope

    @property
    def _base_alone(self) -> Side:
        """The base with its own settings.

        An old failure must show with those, not with settings borrowed from the patch.
        """
        base = self.runner.patch.before
        own = base.expectations.settings
        return base if own.node or how_it_runs(own) == how_it_runs(base.settings) else replace(base, settings=own)

    def compared(self, before: Run) -> SuiteComparison:
        """Given the patch's tests on both sources, run the base's tests as far as needed, and pair them all."""
        after, self.before_run = self.after_run, before
        originals = self._originals()
        close = selection.needing_a_closer_look(after, before, originals, self.scope)
        kept = replace(after, attempts=close)
        self.unaffected = replace(after, attempts={n: a for n, a in after.attempts.items() if n not in close})
        original = kept.without(self.scope).joined(originals)
        runs = Runs(kept, before, original)
        runs = replace(runs, base=self._base(self._comparison(runs)))
        return self._comparison(replace(runs, original=self._second_look(self._comparison(runs))))

    def run(self, mix: Mix, checks: Selection, why: str) -> Run:
        return self.runs.run(mix, checks, why, deadline=self.deadline and max(self.deadline, time.monotonic() + 10))

    def run_on(self, side: SideName, checks: Selection, why: str) -> Run:
        """Run the patch's tests on this side's source."""
        return self.run(self.before if side == "before" else self.after, checks, why)

    def whole_run(self, mix: Mix, why: str) -> Run:
        """Run the whole selection on a tree, or return the run that this proof has made of it already."""
        if mix not in self._whole_runs:
            self._whole_runs[mix] = self.run(mix, self.whole, why)
        return self._whole_runs[mix]

    def stop_forking(self) -> bool:
        """Start every later run afresh, and return whether an earlier one was forked."""
        if was_forked := self.runs.pool.warm.close():
            self._whole_runs.clear()
        return was_forked

    def whole_before(self, why: str = "since tests may depend on each other") -> Run:
        run, self.renamed_cases = self.whole_run(self.before, f"all of them, {why}").with_ids_of(self.after_run)
        return run

    def _before(self, after: Run) -> Run:
        """Run the patch's tests on the base's source: those that the patch can affect, or in doubt all."""
        settings_differ = how_it_runs(self.before.source.settings) != how_it_runs(self.after.source.settings)
        settings_differ |= bool(self.runner.patch.changed_dependencies)
        if self.before.tree == self.after.tree and not settings_differ:
            return after
        can_narrow = not (settings_differ or self._runs_all_on_base or self.repeated.depends_on_order)
        is_command_red = bool(after.command and after.command.status in TROUBLE)
        affected = self.runner.impact.affected(after) if can_narrow and not is_command_red else None
        known = self.cache.base_run("after", self.before.tree) or self.cache.base_run("before", self.before.tree)
        known = known if known and not known.red.keys() & after.red.keys() else Run()
        if affected is not None or self.unrun:
            run = self._affected_on_base(after, after.attempts.keys() if affected is None else affected, known)
        else:
            self.wanted_on_base, why = set(after.attempts), f"since {self.runner.impact.why_all}"
            run = known.with_ids_of(after)[0] if known.command else self.whole_before(why)
        if not any(each.status in UNFINISHED for each in run.red.values()):
            self.cache.keep("before", self.before.tree, run)
        return run

    def _affected_on_base(self, after: Run, affected: Iterable[str], known: Run) -> Run:
        tests = {name: each for name, each in after.attempts.items() if not each.test.is_command}
        files, wanted = selection.wanted_on_base(after, affected, self.scope)
        self.wanted_on_base = wanted
        missing = {tests[name].test.file for name in wanted - known.attempts.keys()}
        paths = tuple(sorted({*missing, *after.uncollected}))
        if wanted == tests.keys() and missing == files and self.whole.whole and not self.unrun:
            return self.whole_before("since the patch can affect them all")
        checks = Selection(paths, without=frozenset(tests.keys() - wanted))
        fresh = self.run(self.before, checks, "those that the patch can affect")
        run, self.renamed_cases = replace(known, uncollected={}).joined(fresh).with_ids_of(after)
        if not self.unrun and selection.may_be_misread(after, run, self.scope, self.repeated.varying):
            return self.whole_before()
        return run

    @cached_property
    def _changed_originals(self) -> Run:
        why = "to see whether the old expectations hold"
        if self.runner.suite.folder in self.scope and self.whole.whole:
            return self.whole_run(self.original, why)
        added = {change.path for change in self.runner.files.test_changes if change.status == "added"}
        return self.run(self.original, Selection(tuple(path for path in self.scope if path not in added)), why)

    def _originals(self) -> Run:
        """The base's changed tests on the patch, and the command under the base's configuration."""
        run, command = self._changed_originals, self.after_run.command
        if not command:
            return replace(run, attempts={name: each for name, each in run.attempts.items() if each is not run.command})
        if not (self.after_run.ran or self.after_run.red or run.ran):  # the command is the suite's only check
            return run if run.command else self._under_base_configuration(run)
        # Under the base's tests, the command may well miss a coverage floor or a type that the patch's tests meet.
        own = [command] if run.command or within_any(command.test.file, self.scope) else []
        return self._under_base_configuration(run.updated(own))

    def _under_base_configuration(self, originals: Run) -> Run:
        patch, command = self.runner.patch, self.after_run.command

        def run_with(files: Files) -> Run:
            mix = replace(self.original, tree=patch.repository.tree_with(patch.after.tree.id, files))
            return self.whole_run(mix, "under the base's configuration")

        if not (command and command.holds) or not (gate := silenced_gate(self.runner, self.after_run, run_with)):
            return originals
        self.silenced = gate.texts
        return originals.updated([gate.command])

    def _base(self, comparison: SuiteComparison) -> Run:
        """Run the base's tests on the base's source, as far as needed.

        That tells an old failure from a new one, and stands in where one side's tests cannot be imported.
        """
        runs, why = comparison.runs, "to see what was wrong already"
        if self.base == self.before:
            base = runs.before
        else:
            troubled = selection.needing_the_base_alone(comparison)
            files = tuple(sorted({*(test.file for test in troubled), *runs.after.uncollected}))
            is_whole = any(test.is_command for test in troubled) or bool(files and self.repeated.depends_on_order)
            is_whole |= self.base in self._whole_runs
            base = self.whole_run(self.base, why) if is_whole else self.run(self.base, Selection(files), why)
        if not runs.after.errors or runs.after.ran or base.ran or base.errors:
            return base
        # Nothing has run yet, on either side. Can anything?
        anything = Selection((self.runner.suite.folder,), stop_at=RAN)
        return self.run(self.base, anything, "to see whether any can run here").joined(base)

    def _second_look(self, comparison: SuiteComparison) -> Run:
        """Run again the originals that seem to have been made to pass, to rule out a skip mark or flakiness."""
        original, changed = comparison.runs.original, Selection(self.scope)
        skipped, unexplained = selection.made_to_pass(comparison)
        if skipped:
            again = self.run(self.original, replace(changed, only=skipped, unskip=True), "without their skip marks")
            original = original.updated(each for name, each in again.attempts.items() if name in skipped)
        for _ in range(self.runner.patch.policy.confirm if unexplained else 0):
            # Among the same neighbours: alone, a test that fails by what another leaves behind would pass.
            again = self.run(self.original, changed, "again, to rule out flakiness")
            original = original.updated(
                each for name, each in again.attempts.items() if name in unexplained and each.holds
            )
        return original

    def _comparison(self, runs: Runs) -> SuiteComparison:
        runner, patch = self.runner, self.runner.patch
        places = (*self.scope, *runs.after.uncollected, *(self.whole.paths if runs.after.broken else ()))
        of_the_base = runner.files.test_files_on(patch.before) if places else ()
        old_files = [path for path in of_the_base if within_any(path, places) and path not in self.runs.ignore]
        changed = {alias for c in runner.files.test_changes for alias in (c.path, *patch.before.tree.aliases(c.path))}
        patch.before.tree.read({*old_files, *(test.defined_in for test in runs.original.tests.values())})
        patch.after.tree.read({*old_files, *(test.defined_in for test in runs.after.tests.values())})
        return SuiteComparison(
            runs,
            old_file=lambda path: runner.files.file(patch.before, path),
            new_file=lambda path: runner.files.file(patch.after, path),
            test_in=runner.files.test_in,
            old_files=old_files,
            changed_files=sorted(filter(runner.files.is_test_file, changed)),
            support={**self.silenced, **runner.files.support},
            project=patch.project,
        )
