"""What is red or did not run through no fault of the patch, and so waits for a person to accept it."""

from collections.abc import Iterator, Sequence

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.attempts import RAN, TROUBLE, Run, Status, Test
from pytest_agentproof.judge.tests.failures import cure_for, to_approve
from pytest_agentproof.judge.tests.verdicts import Judged, not_run
from pytest_agentproof.judge.verdicts import PROOFS
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.loop import Settled
from pytest_agentproof.proof.tests.batch import SuiteBatch
from pytest_agentproof.proof.tests.running import SuiteLauncher
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import Edit, Verdict
from pytest_agentproof.runners import unjudged
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.runner import Selection

_NO_SUITE = "(tests of no suite)"
_LATER_STEPS = (
    "If the command has steps after the one that fails, they did not run. Accepting this failure leaves them unchecked."
)
_SHARED_PACKAGES = (
    "The patch changes {}, and both sides ran with the same packages, so the patch may be the cause after all. "
    "Give each side its own with `setup` in the settings."
)


def with_the_command(tests: list[Judged], trees: Trees, settled: Settled, options: Options) -> list[Judged]:
    """Keep the command's own check among the tests only where it says something that no test does."""
    command = next((each for each in tests if each.after.test.is_command), None)
    others = [each for each in tests if each is not command]
    if settled.before.wrong_code and not (command and command.after.status in TROUBLE):
        reason = f"On the base: {settled.before.broken}"
        return [*others, not_run(trees.runner.command_check, reason, trees.patch.accepted_failures)]
    if command is None:
        return tests
    if command.after.holds and (reason := _why_none_ran(trees, settled, options)):
        return [*others, not_run(command.after.test, reason, trees.patch.accepted_failures)]
    has_crashed = any(each.record.blocks and (each.after.overdue or each.after.crashed) for each in others)
    is_all_there_is = len(settled.after.attempts) == 1 and not trees.runner.lists_tests
    is_quiet = command.record.verdict in (Verdict.HELD, Verdict.UNPROVEN) and not is_all_there_is
    is_quiet |= command.record.verdict in PROOFS and any(each.record.verdict in PROOFS for each in others)
    return others if has_crashed or is_quiet else tests


def _why_none_ran(trees: Trees, settled: Settled, options: Options) -> str:
    """Why no test ran, if none did. If the base ran some, the ones that the patch leaves out are edits already."""
    after, runner = settled.after, trees.runner
    if _has_run_a_test(after) or after.red or _has_run_a_test(settled.before):
        return ""
    if trees.launcher.ignore:  # another shard may have run a test, which the first shard finds out for all
        if options.shard and options.shard[0] > 1:
            return ""
        unsplit = SuiteLauncher(runner, trees.launcher.pool, trees.launcher.events, workers=1, ignore=())
        anything = Selection(trees.selected.paths, stop_at=RAN)
        after = unsplit.run(trees.new_tests_on_patch, anything, "to see whether any shard runs one")
        if _has_run_a_test(after) or after.red:
            return ""
    unrun = [each for each in (*after.attempts.values(), *after.uncollected.values()) if not each.test.is_command]
    if unrun:
        return f"It ran no test: each was skipped or deselected. {unrun[0].message}".strip()
    files = list(runner.files.test_files_on(runner.patch.after))
    names = listed([runner.patch.shown(path) for path in files])
    return f"It found no test in {names}." if files and runner.lists_tests else ""


def _has_run_a_test(run: Run) -> bool:
    ran = (*RAN, Status.XFAILED)
    return any(each.status in ran and not each.test.is_command for each in run.attempts.values())


def known_failures(tests: Sequence[Judged], batch: SuiteBatch, after: Run, options: Options) -> Iterator[Edit]:
    runner, patch, pool = batch.trees.runner, batch.trees.patch, batch.trees.launcher.pool
    manifests = [change for change in patch.changes if change.path in pool.shared_manifests]
    python = runner.python_in(pool.cached_copy(patch.after)) if isinstance(runner, PythonRunner) else pool.python
    option = "--python" if options.command == "check" else "`python` in the settings"
    for record, failure, _ in (each for each in tests if each.is_known_failure):
        cure = cure_for(failure.message, python, option) if failure.status in TROUBLE else ""
        if failure.test.is_command and failure.status is Status.FAILED:
            cure = f"{cure} {_LATER_STEPS}".strip()
        if manifests:
            cure = f"{cure} {_SHARED_PACKAGES.format(listed(pool.shared_manifests))}".strip()
        varies = (failure.test.id or failure.test.file) in batch.red_repeats.varying
        edit = to_approve(record, failure, varies=varies, cure=cure, also=[each.new.blob for each in manifests])
        yield edit.model_copy(update={"kind": "cannot_run"}) if after.broken else edit


def none_was_run(patch: Patch) -> Findings:
    """A known failure for a project that has test files, of which no suite ran any, unless it has `suites: []`."""
    files = [] if patch.before.expectations.settings.config.suites == () else unjudged.files_of_tests(patch)
    if not files:
        return Findings()
    names = listed([patch.shown(path) for path in files])
    found = not_run(Test(_NO_SUITE, ""), f"No suite ran the tests in {names}.", patch.accepted_failures)
    cure = f"Name their command in {patch.after.expectations.layout.settings}:\n{unjudged.suites_lines(patch)}"
    edit = to_approve(found.record, found.after, varies=True, cure=cure)
    return Findings(tests=(found.record,), edits=(edit,) if found.is_known_failure else ())
