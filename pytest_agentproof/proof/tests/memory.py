"""Earlier runs of a suite. A result is reused only for the identical tree; on another, it says what to try first."""

import contextlib
import pickle
from dataclasses import dataclass, field
from functools import cached_property

from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import TROUBLE, Run
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.pool import how_it_runs

_KEPT = 3


@dataclass
class _Stored:
    """Runs by their tree, the newest last."""

    environment: str | None = None
    after: dict[str, Run] = field(default_factory=dict)
    """Whole runs on the patch, with their traces."""
    before: dict[str, Run] = field(default_factory=dict)
    confirmed: dict[str, Run] = field(default_factory=dict)
    """The attempts on the base's source that came out the same each time that they ran again."""
    newest: tuple[str, Run] | None = None
    """The latest whole run on a patch, in whatever environment."""


class Memory:
    def __init__(self, runner: SuiteRunner, environment: str | None, ignore: tuple[str, ...]) -> None:
        """`environment` is a hash of all that a result depends on besides the tree. With None, no result is reused."""
        self._runner = runner
        self._patch = patch = runner.patch
        how = [how_it_runs(side.settings) for side in (patch.before, patch.after)]
        self._environment = environment and digest(environment, how)
        self._file = patch.repository.cache / "results" / f"tests-{digest(repr(runner.suite), ignore)}"

    @cached_property
    def stored(self) -> _Stored:
        with contextlib.suppress(Exception):  # whatever is wrong with the file, only speed is lost
            found = pickle.loads(self._file.read_bytes())
            is_current = self._environment and found.environment == self._environment
            return found if is_current else _Stored(self._environment, newest=found.newest)
        return _Stored(self._environment)

    def keep(self, runs: dict[str, Run], tree: str, run: Run) -> None:
        """`runs` is one of the dictionaries in `stored`."""
        runs.pop(tree, None)
        if run.broken or self._holds_a_secret(run):
            return
        runs[tree] = run
        for oldest in list(runs)[:-_KEPT]:
            del runs[oldest]
        if runs is self.stored.after:
            self.stored.newest = tree, run

    def save(self) -> None:
        with contextlib.suppress(OSError):
            write_atomically(self._file, pickle.dumps(self.stored))

    def _holds_a_secret(self, run: Run) -> bool:
        attempts = (*run.attempts.values(), *run.uncollected.values())
        texts = ((a.test.id, a.test.case, a.message, a.where, a.traceback, a.output, *a.retries) for a in attempts)
        text = "\n".join(text for each in texts for text in each if text)
        return self._patch.mask(text) != text

    def green_run(self, tree: str) -> Run | None:
        """A red test runs again, since what it lacked may be there by now."""
        run = self.stored.after.get(tree)
        return run if run and not run.red else None

    def likeliest_files(self) -> tuple[str, ...] | None:
        """The files of the tests that were red in the last whole run, or met what has changed since. None is all."""
        if not self.stored.newest:
            return None
        (origin, earlier), patch = self.stored.newest, self._patch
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
