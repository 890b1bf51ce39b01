"""From a suite's runs to its verdicts, edits and notes."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_agentproof.excerpt import listed
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import LEFT_OUT
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.edits import edits, file_edits, lost_by_the_source, without_subtests
from pytest_agentproof.judge.tests.notes import on_dependencies, unjudged, weakened
from pytest_agentproof.judge.tests.verdicts import Evidence, Judged, judged, unaffected
from pytest_agentproof.judge.verdicts import FLIPS
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.tests.accepting import accepted_for_good, known_failures, with_the_command
from pytest_agentproof.proof.tests.evidence import gather_evidence
from pytest_agentproof.proof.tests.first_runs import FirstRuns
from pytest_agentproof.proof.tests.renaming import following_a_rename
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.files import text_of


def judge_suite(first: FirstRuns, options: Options) -> Findings:
    """Run a suite on both sides, find its edits, confirm what flipped, and give each test its verdict."""
    comparison, runner = first.compare(), first.runner
    patch, after = runner.patch, first.after_run
    edited, renames = _edits(first, comparison)
    known = Evidence(
        varying=first.repeated.varying,
        reached_new_code={
            name
            for name, each in after.attempts.items()
            if not each.test.is_command and runner.impact.reached_new_code(each)
        },
        dependencies_differ=bool(first.runs.pool.shared_manifests),
        listed=accepted_for_good(patch),
        newly_listed=patch.after.expectations.settings.config.policy.known_failures,
    )
    evidence, depends_on_order = gather_evidence(first, comparison, edited, known)
    # A test that fails only when its run is forked looks the same as one that needs its neighbours.
    if depends_on_order and (first.stop_forking() or len(first.before_run.attempts) < len(after.attempts)):
        comparison = first.compared(first.whole_before())
        edited, renames = _edits(first, comparison)
        known = replace(known, unstable_after=evidence.unstable_after)
        evidence, _ = gather_evidence(first, comparison, edited, known)
    found = {each.record.id: each for each in (*judged(comparison, edited, evidence), *_unaffected(first))}
    order = [*(name for name in found if name not in after.attempts), *after.attempts]
    shown = with_the_command([found[name] for name in order if name in found], first, evidence, options)
    tests = tuple(
        record.model_copy(update={"runner": record.runner or runner.name, "reused": first.reused})
        for record, *_ in shown
    )
    subjects = {edit.subject for edit in edited.values()}
    notes = (
        *weakened(comparison, edited),
        *unjudged(comparison, edited),
        *on_dependencies(tests, dependencies_differ=evidence.dependencies_differ),
        *_left_out(first, comparison),
        *_on_instruments(first),
        *renames,
    )
    # A lint step is no test of behaviour. So a command is measured only if it flipped, or stands for unlisted tests.
    flipped = {record.id for record in tests if record.verdict in FLIPS}
    commands = after.tests.keys() if runner.name != "command" and not (after.ran or runner.lists_tests) else flipped
    return Findings(
        tests=tests,
        edits=(
            *without_subtests(edited.values()),
            *_unrunnable_files(first, comparison),
            *(() if first.unrun else lost_by_the_source(comparison, first.before_run, after, subjects)),
            *known_failures(shown, first, options),
        ),
        notes=notes,
        test_side=runner.files.test_side - runner.files.source_with_tests,
        loaded=frozenset(first.runs.loaded),
        ran={name: (runner, test) for name, test in after.tests.items() if not test.is_command or name in commands},
        unrun=first.unrun,
        runs=(after,),
        partial=bool(first.unrun),
    )


def _edits(first: FirstRuns, comparison: SuiteComparison) -> tuple[dict[ComparedTest, Edit], list[Note]]:
    test_side = first.runner.files.test_side_digest
    edited = edits(comparison, digest(test_side, first.silenced) if first.silenced else test_side)
    free, renames = following_a_rename(first, edited)
    which = f" ({listed([f'{old} → {new}' for old, new in renames.items()])})" if renames else ""
    said = (
        f"These tests only follow a rename or move{which}, and their originals pass with it: "
        f"{listed(sorted(edited[test].subject for test in free))}."
    )
    notes = [Note(kind="renamed", message=said)] if free else []
    return {test: edit for test, edit in edited.items() if test not in free}, notes


def _unaffected(first: FirstRuns) -> Iterator[Judged]:
    for name, attempt in first.unaffected.attempts.items():
        if attempt.status not in LEFT_OUT:
            yield unaffected(attempt, first.before_run.at(attempt.test), is_spared=name not in first.wanted_on_base)


def _on_instruments(first: FirstRuns) -> Iterator[Note]:
    if blamed := sorted(first.repeated.blamed_instruments):
        lost = " Which tests ran the changed lines was not traced." if first.runs.plain else ""
        message = f"{listed(blamed)} failed only while agentproof traced it, so the run without tracing counts.{lost}"
        yield Note(kind="instruments", message=message)


def _unrunnable_files(first: FirstRuns, comparison: SuiteComparison) -> Iterator[Edit]:
    runner, patch = first.runner, first.runner.patch
    if not comparison.runs.nothing_can_run:
        return iter(())
    changed = [c.path for c in runner.files.test_changes if c.status != "added" and c.path not in runner.files.support]
    opaque = [path for path in changed if not runner.files.file(patch.before, path).tests()]
    texts = {path: tuple(text_of(side.tree.content(path) or b"") for side in patch.sides) for path in opaque}
    of_the_base = {path: (old, new) for path, (old, new) in {**texts, **runner.files.support}.items() if old.strip()}
    return file_edits(comparison, of_the_base, runner.files.test_side_digest)


def _left_out(first: FirstRuns, comparison: SuiteComparison) -> Iterator[Note]:
    after = first.after_run
    collected = {file for test in after.tests.values() for file in (test.file, test.defined_in)}
    missed = [path for path in comparison.changed_files if path not in collected and not after.obstacle(path)]
    missed = [path for path in missed if comparison.new_file(path).tests() and path not in first.runs.ignore]
    if missed and not first.unrun:
        names = listed([comparison.shown(path) for path in missed])
        message = f"{first.runner.name}'s configuration leaves out {names}, so the tests there were not run."
        yield Note(kind="uncollected-tests", message=message)
