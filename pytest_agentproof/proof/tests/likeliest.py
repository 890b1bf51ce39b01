"""Which test files to try first, going by the last whole run."""

from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.attempts import TROUBLE, Run
from pytest_agentproof.paths import within_any
from pytest_agentproof.proof.cache import Cached
from pytest_agentproof.runners.suite import SuiteRunner


def likeliest_files(runner: SuiteRunner, last: Cached[Run]) -> tuple[str, ...] | None:
    """Return the files whose tests were red in that run, or used what has changed since. None means all files."""
    patch, location = runner.patch, runner.patch.location
    trees = {"base_tree": last.tree, "before": location.before.model_copy(update={"tree": last.tree})}
    try:  # the step from that tree to this one is a patch like any other
        since = type(runner)(runner.suite, Patch(patch.repository, location.model_copy(update=trees), patch.vocabulary))
        affected = since.impact.affected(last.result) if since.files.source_changes else set()
        scope = since.files.changed_scope
    except GitFailed:  # its objects are gone
        return None
    if affected is None:
        return None
    tests = (each for each in last.result.attempts.values() if not each.test.is_command and not each.overdue)
    files = {each.test.file for each in tests if each.test.id in affected or each.status in TROUBLE}
    return tuple(sorted({*files, *scope}))


def are_few(files: tuple[str, ...], last: Run) -> bool:
    """Whether these are at most half of the test files, so that trying them first can save time."""
    known = {test.file for test in last.tests.values() if not test.is_command}
    return 2 * sum(within_any(file, files) for file in known) <= len(known)
