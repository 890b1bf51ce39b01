"""Which suites a proof judges, and which part of each."""

import time
from collections.abc import Iterator
from functools import partial

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.events import Channel
from pytest_agentproof.paths import within_any
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.tests.accepting import none_was_run
from pytest_agentproof.proof.tests.first_runs import FirstRuns
from pytest_agentproof.proof.tests.judging import judge_suite
from pytest_agentproof.proof.tests.reuse import SuiteCache
from pytest_agentproof.proof.tests.running import SuiteRuns
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.options import Options, Tests
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.runners import unjudged
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.recognition import suites_of
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import Pool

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
        runs = SuiteRuns(runner, pool, events, workers=options.workers, ignore=ignore)
        # The hash does not cover the packages of a folder's own environment.
        reusable = None if isinstance(runner, PythonRunner) and runner.interpreter else environment
        cache = SuiteCache(runner, runs.ignore, reusable, is_used=bool(environment or options.quick))
        first_runs = partial(FirstRuns, runs, cache=cache, deadline=deadline, on_base=mode != "affected")
        paths = runner.files.changed_scope if mode == "changed" else (runner.suite.folder,)
        likeliest = cache.likeliest_files() if mode == "affected" else None
        if likeliest is not None and options.quick:
            paths = tuple(sorted({*likeliest, *runner.files.changed_scope}))
        elif likeliest and (early := _early_failure(first_runs((*likeliest, *runner.files.changed_scope)), options)):
            return found + early + Findings(notes=(Note(kind="stopped-early", message=_STOPPED),), partial=True)
        found += judge_suite(first_runs(paths), options) if paths else Findings()
    saw_all = not (found.partial or options.quick or mode == "changed" or any(of_other_shards.values()))
    if saw_all and not found.tests and not found.edits:
        found += none_was_run(patch)
    return found + Findings(
        notes=tuple(_notes(pool, runners, mode, found.unrun, quick=options.quick)), partial=options.quick
    )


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


def _early_failure(first: FirstRuns, options: Options) -> Findings | None:
    """Try the tests that the latest changes reach, and return their findings only if one is a confirmed regression."""
    earlier = first.cache.newest
    files = {test.file for test in earlier.result.tests.values() if not test.is_command} if earlier else set()
    if 2 * sum(within_any(file, first.whole.paths) for file in files) > len(files) or not first.after_run.red:
        return None
    found = judge_suite(first, options)
    return found if any(test.verdict is Verdict.REGRESSED for test in found.tests) else None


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
