"""Which earlier runs of a suite may be reused: only those of the identical tree. Others say what to try first."""

from typing import Literal, TypeAlias

from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import TROUBLE, Run
from pytest_agentproof.proof.cache import Cache, Cached
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import how_it_runs

Kind: TypeAlias = Literal["after", "before", "confirmed"]
"""A whole run on a patch with its traces, a run on the base, or the base's attempts that agreed when run again."""


class SuiteCache:
    def __init__(self, runner: SuiteRunner, ignore: tuple[str, ...], environment: str | None, *, is_used: bool) -> None:
        """`environment` is a hash of all that a result depends on besides the tree. With None, no result is reused."""
        how = [how_it_runs(side.settings) for side in runner.patch.sides]
        self._runner, self._subject = runner, (repr(runner.suite), ignore)
        self._cache = Cache[Run](runner.patch, environment and digest(environment, how), most=3) if is_used else None

    @property
    def newest(self) -> Cached[Run] | None:
        return self._cache.newest((self._subject, "after")) if self._cache else None

    def keep(self, kind: Kind, tree: str, run: Run) -> None:
        if self._cache and (kind == "after" or not self._runner.patch.changed_dependencies):
            self._cache.keep((self._subject, kind), tree, None if run.broken or self._holds_a_secret(run) else run)

    def _holds_a_secret(self, run: Run) -> bool:
        attempts = (*run.attempts.values(), *run.uncollected.values())
        texts = ((a.test.id, a.test.case, a.message, a.where, a.traceback, a.output, *a.retries) for a in attempts)
        text = "\n".join(text for each in texts for text in each if text)
        return self._runner.patch.mask(text) != text

    def _recall(self, kind: Kind, tree: str) -> Run | None:
        kept = self._cache and self._cache.recall((self._subject, kind), tree)
        return kept.result if kept else None

    def green_run(self, tree: str) -> Run | None:
        """An earlier run of this tree, if it was green.

        A red one is run again, since what it lacked may be there now.
        """
        run = self._recall("after", tree)
        return run if run and not run.red else None

    def base_run(self, kind: Kind, tree: str) -> Run | None:
        """An earlier run on the base, unless the patch changes dependencies, which the base may then run with."""
        return None if self._runner.patch.changed_dependencies else self._recall(kind, tree)

    def likeliest_files(self) -> tuple[str, ...] | None:
        """The files whose tests were red in the last whole run, or used what has changed since.

        None means all files.
        """
        if not (newest := self.newest):
            return None
        origin, earlier, patch = newest.tree, newest.result, self._runner.patch
        location = patch.location
        trees = {"base_tree": origin, "before": location.before.model_copy(update={"tree": origin})}
        try:  # the step from that tree to this one is a patch like any other
            step = Patch(patch.repository, location.model_copy(update=trees), patch.vocabulary)
            runner = type(self._runner)(self._runner.suite, step)
            affected = runner.impact.affected(earlier) if runner.files.source_changes else set()
            scope = runner.files.changed_scope
        except GitFailed:  # its objects are gone
            return None
        if affected is None:
            return None
        tests = (each for each in earlier.attempts.values() if not each.test.is_command and not each.overdue)
        files = {each.test.file for each in tests if each.test.id in affected or each.status in TROUBLE}
        return tuple(sorted({*files, *scope}))
