"""Which suites a proof judges, and which part of each."""

import time
from collections.abc import Iterator

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.events import Channel
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.proof import loop
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.reuse import EarlierRuns, Origin
from pytest_agentproof.proof.tests.accepting import none_was_run
from pytest_agentproof.proof.tests.batch import SuiteBatch
from pytest_agentproof.proof.tests.judging import findings_of
from pytest_agentproof.proof.tests.likeliest import are_few, likeliest_files
from pytest_agentproof.proof.tests.running import SuiteLauncher
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.options import Options, Tests
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.runners import unjudged
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.recognition import suites_of
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import Pool, how_it_runs

_NOT_RUN = (
    "Only the tests that the patch adds or changes were run. To run the others too, set `policy.tests` to `affected`."
)
_STOPPED = "The run stopped at a confirmed failure, so most tests were not run."
_QUICK = "A quick run has only the tests that the latest changes reach. Make a full run before you merge."
_SHARED = "The base could not be given its own packages, so it ran with the patch's. {}"
_NO_TIME = "The time for this run ran out with {:,} or more tests still to run. `agentproof check` has no time limit."


def judge_tests(pool: Pool, options: Options, mode: Tests, environment: str | None, events: Channel) -> Findings:
    """Judge every suite. `environment` hashes all that results depend on besides the trees; None disables reuse."""
    patch, found = pool.patch, Findings()
    if mode == "off":
        return found
    deadline = options.time_limit and time.monotonic() + options.time_limit
    runners = suites_of(patch, options.arguments)
    _require_one_runner(runners, options)
    of_other_shards = {runner: _of_other_shards(runner, options.shard) for runner in runners}
    for runner, ignore in of_other_shards.items():
        launcher = SuiteLauncher(runner, pool, events, workers=options.workers, ignore=ignore)
        of_suite, stopped_early = _judge_suite(launcher, options, mode, environment, deadline)
        found += of_suite
        if stopped_early:
            return found + Findings(notes=(Note(kind="stopped-early", message=_STOPPED),), partial=True)
    saw_all = not (found.partial or options.quick or mode == "changed" or any(of_other_shards.values()))
    if saw_all and not found.tests and not found.edits:
        found += none_was_run(patch)
    return found + Findings(
        notes=tuple(_notes(pool, runners, mode, found.unrun, quick=options.quick)), partial=options.quick
    )


def _judge_suite(
    launcher: SuiteLauncher, options: Options, mode: Tests, environment: str | None, deadline: float | None
) -> tuple[Findings, bool]:
    """Return a suite's findings, and whether they end at a regression among the tests that were tried first."""
    runner, patch = launcher.runner, launcher.pool.patch
    earlier = EarlierRuns(patch, _environment_of(runner, environment))
    subject, is_kept = (repr(runner.suite), launcher.ignore), environment or options.quick
    origin = Origin(subject, "after", patch.after.tree.id, is_same_on_both_sides=True) if is_kept else None

    def batch_of(paths: tuple[str, ...]) -> SuiteBatch:
        return SuiteBatch(Trees(launcher, paths, deadline), earlier, origin, may_narrow=mode == "affected")

    changed = runner.files.changed_scope
    paths = changed if mode == "changed" else (runner.suite.folder,)
    last = earlier.newest(origin) if origin and mode == "affected" else None
    if last and (likeliest := likeliest_files(runner, last)) is not None:
        first = tuple(sorted({*likeliest, *changed}))
        if options.quick:
            paths = first
        elif likeliest and are_few(first, last.result) and (early := _regressions(batch_of(first), options)):
            return early, True
    if not paths:
        return Findings(), False
    batch = batch_of(paths)
    settled = loop.run_batch(batch, patch.policy.confirm)
    if origin and settled.after.reused and batch.seen_red:  # what the reused run relied on may be gone
        earlier.forget(origin)
        batch = batch_of(paths)
        settled = loop.run_batch(batch, patch.policy.confirm)
    return findings_of(batch, settled, options), False


def _regressions(batch: SuiteBatch, options: Options) -> Findings | None:
    """Return a batch's findings only if one is a confirmed regression."""
    after = loop.run_on_patch(batch)
    if not after.red:
        return None
    found = findings_of(batch, loop.run_batch(batch, batch.trees.patch.policy.confirm, after), options)
    return found if any(test.verdict is Verdict.REGRESSED for test in found.tests) else None


def _environment_of(runner: SuiteRunner, environment: str | None) -> str | None:
    # The hash does not cover the packages of a folder's own environment.
    if not environment or (isinstance(runner, PythonRunner) and runner.interpreter):
        return None
    return digest(environment, [how_it_runs(side.settings) for side in runner.patch.sides])


def _notes(pool: Pool, runners: list[SuiteRunner], mode: Tests, unrun: int, *, quick: bool) -> Iterator[Note]:
    """Yield a note for each way in which the suites' runs show less than a whole run would."""
    if quick:
        yield Note(kind="quick", message=_QUICK)
    if mode == "changed" and any(runner.suite.folder not in runner.files.changed_scope for runner in runners):
        yield Note(kind="tests-not-run", message=_NOT_RUN)
    yield from unjudged.notes_on(pool.patch, runners)
    if pool.why_shared:
        yield Note(kind="dependencies-differ", message=_SHARED.format(pool.why_shared))
    if unrun:
        yield Note(kind="time-limit", message=_NO_TIME.format(unrun))


def _require_one_runner(runners: list[SuiteRunner], options: Options) -> None:
    names = sorted({runner.name for runner in runners} - {"command"})
    if options.arguments and len(names) != 1:
        has = f"several runners ({', '.join(names)})" if names else "no test runner"
        raise WrongUsage(f"The arguments after -- are for one runner, and this project has {has}. Use `suites`.")


def _of_other_shards(runner: SuiteRunner, shard: tuple[int, int] | None) -> list[str]:
    """The test files that other shards run.

    Changed files stay in the first shard, so that it can follow moved tests.
    """
    if shard is None:
        return []
    number, count = shard
    changed = sorted(path for path in runner.files.test_side if runner.files.is_test_file(path))
    untouched = [path for path in runner.files.test_files_on(runner.patch.after) if path not in changed]
    others = [path for position, path in enumerate(untouched, bool(changed)) if position % count != number - 1]
    return others if number == 1 else [*others, *changed]
