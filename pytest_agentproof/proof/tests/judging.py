"""From what the loop has found of a suite to its records, edits and notes."""

from collections.abc import Iterator

from pytest_agentproof.excerpt import listed
from pytest_agentproof.judge.attempts import LEFT_OUT, Run
from pytest_agentproof.judge.tests.comparison import SuiteComparison
from pytest_agentproof.judge.tests.edits import file_edits, lost_by_the_source, without_subtests
from pytest_agentproof.judge.tests.notes import on_dependencies, unjudged, weakened
from pytest_agentproof.judge.tests.verdicts import Judged, judged, unaffected
from pytest_agentproof.judge.verdicts import FLIPS
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.loop import Settled
from pytest_agentproof.proof.tests.accepting import known_failures, with_the_command
from pytest_agentproof.proof.tests.batch import SuiteBatch
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.suite import SuiteRunner


def findings_of(batch: SuiteBatch, settled: Settled, options: Options) -> Findings:
    runner, after = batch.trees.runner, settled.after
    comparison, edited, renames, _, evidence = batch.compared
    facts = {name: history.facts for name, history in settled.histories.items()}
    found = {each.record.id: each for each in (*judged(comparison, facts, evidence), *_unaffected(batch, settled))}
    order = [*(name for name in found if name not in after.attempts), *after.attempts]
    shown = with_the_command([found[name] for name in order if name in found], batch.trees, settled, options)
    tests = tuple(
        record.model_copy(update={"runner": record.runner or runner.name, "reused": after.reused})
        for record, *_ in shown
    )
    subjects = {edit.subject for edit in edited.values()}
    notes = (
        *weakened(comparison, edited),
        *unjudged(comparison, edited),
        *on_dependencies(tests, dependencies_differ=evidence.dependencies_differ),
        *_left_out(batch, after),
        *_on_instruments(batch),
        *renames,
    )
    # A lint step is no test of behaviour. So a command is measured only if it flipped, or stands for unlisted tests.
    flipped = {record.id for record in tests if record.verdict in FLIPS}
    commands = after.tests.keys() if runner.name != "command" and not (after.ran or runner.lists_tests) else flipped
    return Findings(
        tests=tests,
        edits=(
            *without_subtests(edited.values()),
            *_unrunnable_files(runner, comparison),
            *(() if batch.is_cut_short else lost_by_the_source(comparison, settled.before, after, subjects)),
            *known_failures(shown, batch, after, options),
        ),
        notes=notes,
        test_side=runner.files.test_side - runner.files.source_with_tests,
        loaded=frozenset(batch.trees.launcher.loaded),
        ran={name: (runner, test) for name, test in after.tests.items() if not test.is_command or name in commands},
        unrun=batch.unrun,
        runs=(after,),
        partial=bool(batch.unrun),
    )


def _unaffected(batch: SuiteBatch, settled: Settled) -> Iterator[Judged]:
    """Judge the tests that needed no closer look."""
    for name, attempt in settled.after.attempts.items():
        if name not in batch.compared.comparison.runs.after.attempts and attempt.status not in LEFT_OUT:
            yield unaffected(attempt, settled.before.at(attempt.test), is_spared=name not in batch.on_base.wanted)


def _on_instruments(batch: SuiteBatch) -> Iterator[Note]:
    if blamed := sorted(batch.red_repeats.blamed_instruments):
        lost = " Which tests ran the changed lines was not traced." if batch.trees.launcher.plain else ""
        message = f"{listed(blamed)} failed only while agentproof traced it, so the run without tracing counts.{lost}"
        yield Note(kind="instruments", message=message)


def _unrunnable_files(runner: SuiteRunner, comparison: SuiteComparison) -> Iterator[Edit]:
    patch = runner.patch
    if not comparison.runs.nothing_can_run:
        return iter(())
    changed = [c.path for c in runner.files.test_changes if c.status != "added" and c.path not in runner.files.support]
    opaque = [path for path in changed if not runner.files.file(patch.before, path).tests()]
    texts = {path: tuple(text_of(side.tree.content(path) or b"") for side in patch.sides) for path in opaque}
    of_the_base = {path: (old, new) for path, (old, new) in {**texts, **runner.files.support}.items() if old.strip()}
    return file_edits(comparison, of_the_base, runner.files.test_side_digest)


def _left_out(batch: SuiteBatch, after: Run) -> Iterator[Note]:
    comparison, trees = batch.compared.comparison, batch.trees
    collected = {file for test in after.tests.values() for file in (test.file, test.defined_in)}
    missed = [path for path in comparison.changed_files if path not in collected and not after.obstacle(path)]
    missed = [path for path in missed if comparison.new_file(path).tests() and path not in trees.launcher.ignore]
    if missed and not batch.is_cut_short:
        names = listed([comparison.shown(path) for path in missed])
        message = f"{trees.runner.name}'s configuration leaves out {names}, so the tests there were not run."
        yield Note(kind="uncollected-tests", message=message)
