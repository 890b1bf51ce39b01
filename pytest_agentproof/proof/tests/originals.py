"""Running the base's tests, on the patch and on the base, as far as it takes to pair them with the patch's tests."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_agentproof.excerpt import listed
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import RAN, Run
from pytest_agentproof.judge.tests import selection
from pytest_agentproof.judge.tests.comparison import ComparedTest, FourRuns, SuiteComparison
from pytest_agentproof.judge.tests.edits import edits
from pytest_agentproof.paths import within_any
from pytest_agentproof.proof.tests.gates import Files, silenced_gate
from pytest_agentproof.proof.tests.renaming import following_a_rename
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.proof.tests.unchanged_files import UnchangedFiles
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.runner import Selection


@dataclass
class Originals:
    trees: Trees
    after: Run
    scope: tuple[str, ...]
    """The files and folders whose tests are compared with their originals."""
    unchanged_files: UnchangedFiles
    depends_on_order: bool
    recovered: set[str] = field(default_factory=set)
    """The unchanged tests that were red among the base's tests, and passed there when run again."""
    _silenced: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The old and new text of the configuration, where the command fails under the base's."""

    def compare(self, before: Run) -> SuiteComparison:
        """Pair the tests that changed, are red, or came out differently on the base, with all four of their runs."""
        originals = self._on_patch()
        close = replace(self.after, attempts=selection.needing_a_closer_look(self.after, before, originals, self.scope))
        runs = FourRuns(close, before, close.without(self.scope).joined(originals))
        runs = replace(runs, base=self._on_base(self._comparison(runs)))
        return self._comparison(replace(runs, original=self._second_look(self._comparison(runs))))

    def edits(self, comparison: SuiteComparison) -> tuple[dict[ComparedTest, Edit], list[Note]]:
        """Return the edits to tests that need approval, and a note on those that only follow a rename."""
        test_side = self.trees.runner.files.test_side_digest
        edited = edits(comparison, digest(test_side, self._silenced) if self._silenced else test_side)
        free, renames = following_a_rename(self.trees, edited)
        which = f" ({listed([f'{old} → {new}' for old, new in renames.items()])})" if renames else ""
        said = (
            f"These tests only follow a rename or move{which}, and their originals pass with it: "
            f"{listed(sorted(edited[test].subject for test in free))}."
        )
        notes = [Note(kind="renamed", message=said)] if free else []
        return {test: edit for test, edit in edited.items() if test not in free}, notes

    @cached_property
    def _changed_on_patch(self) -> Run:
        trees, why = self.trees, "to see whether the old expectations hold"
        if trees.runner.suite.folder in self.scope and trees.selected.whole:
            return trees.run_all(trees.old_tests_on_patch, why)
        if (of_all := self.unchanged_files.originals) and (self.unchanged_files.dependent or not of_all.broken):
            return of_all.within(self.scope)
        added = {change.path for change in trees.runner.files.test_changes if change.status == "added"}
        changed = Selection(tuple(path for path in self.scope if path not in added))
        return trees.run(trees.old_tests_on_patch, changed, why)

    def _on_patch(self) -> Run:
        """Run the base's changed tests on the patch, and the command under the base's configuration."""
        run, command = self._changed_on_patch, self.after.command
        if not command:
            return replace(run, attempts={name: each for name, each in run.attempts.items() if each is not run.command})
        if not (self.after.ran or self.after.red or run.ran):  # the command is the suite's only check
            return run if run.command else self._under_base_configuration(run)
        # Under the base's tests, the command may well miss a coverage floor or a type that the patch's tests meet.
        own = [command] if run.command or within_any(command.test.file, self.scope) else []
        return self._under_base_configuration(run.updated(own))

    def _under_base_configuration(self, originals: Run) -> Run:
        trees, patch, command = self.trees, self.trees.patch, self.after.command

        def run_with(files: Files) -> Run:
            mix = replace(trees.old_tests_on_patch, tree=patch.repository.tree_with(patch.after.tree.id, files))
            return trees.run_all(mix, "under the base's configuration")

        if not (command and command.holds) or not (gate := silenced_gate(trees.runner, self.after, run_with)):
            return originals
        self._silenced = gate.texts
        return originals.updated([gate.command])

    def _on_base(self, comparison: SuiteComparison) -> Run:
        """Run the base's tests on the base's source, as far as needed.

        That tells an old failure from a new one, and stands in where one side's tests cannot be imported.
        """
        trees, runs = self.trees, comparison.runs
        mix, why = trees.old_tests_on_base, "to see what was wrong already"
        troubled = selection.needing_the_base_alone(comparison)
        files = tuple(sorted({*(test.file for test in troubled), *runs.after.uncollected}))
        is_whole = any(test.is_command for test in troubled) or bool(files and self.depends_on_order)
        base = trees.run_all(mix, why) if is_whole or trees.has_run_all(mix) else trees.run(mix, Selection(files), why)
        if not runs.after.errors or runs.after.ran or base.ran or base.errors:
            return base
        # Nothing has run yet, on either side. Can anything?
        anything = Selection((trees.runner.suite.folder,), stop_at=RAN)
        return trees.run(mix, anything, "to see whether any can run here").joined(base)

    def _second_look(self, comparison: SuiteComparison) -> Run:
        """Run again the originals that seem to have been made to pass, to rule out a skip mark or flakiness."""
        trees, original, changed = self.trees, comparison.runs.original, Selection(self.scope)
        skipped, unexplained = selection.made_to_pass(comparison)
        if skipped:
            unskipped = replace(changed, only=skipped, unskip=True)
            again = trees.run(trees.old_tests_on_patch, unskipped, "without their skip marks")
            original = original.updated(each for name, each in again.attempts.items() if name in skipped)
        # Among the same neighbours: alone, a test that fails by what another leaves behind would pass.
        as_before = Selection(trees.selected.paths) if self.unchanged_files.originals else changed
        for _ in range(trees.patch.policy.confirm if unexplained else 0):
            again = trees.run(trees.old_tests_on_patch, as_before, "again, to rule out flakiness")
            passing = {name: each for name, each in again.attempts.items() if name in unexplained and each.holds}
            original, self.recovered = original.updated(passing.values()), self.recovered | passing.keys()
        return original

    def _comparison(self, runs: FourRuns) -> SuiteComparison:
        trees, runner, patch = self.trees, self.trees.runner, self.trees.patch
        places = (*self.scope, *runs.after.uncollected, *(trees.selected.paths if runs.after.broken else ()))
        of_the_base = runner.files.test_files_on(patch.before) if places else ()
        old_files = [path for path in of_the_base if within_any(path, places) and path not in trees.launcher.ignore]
        changed = {alias for c in runner.files.test_changes for alias in (c.path, *patch.before.tree.aliases(c.path))}
        patch.before.tree.read({*old_files, *(test.defined_in for test in runs.original.tests.values())})
        patch.after.tree.read({*old_files, *(test.defined_in for test in runs.after.tests.values())})
        # Once a changed test is seen to bear on another file, it counts as a helper of that file would.
        reaching = runner.files.texts_of(runner.files.test_changes) if self.unchanged_files.dependent else {}
        return SuiteComparison(
            runs,
            old_file=lambda path: runner.files.file(patch.before, path),
            new_file=lambda path: runner.files.file(patch.after, path),
            test_in=runner.files.test_in,
            old_files=old_files,
            changed_files=sorted(filter(runner.files.is_test_file, changed)),
            support={**self._silenced, **reaching, **runner.files.support},
            project=patch.project,
        )
