"""Running one side's tests on one side's source: in which copy, and for how long."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from pytest_agentproof.events import Channel, Progressed
from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, Status
from pytest_agentproof.runners.runner import LONGEST_RUN, Selection
from pytest_agentproof.runners.silence import Point, Silence
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.pool import Pool

_RESTARTS = 3
_WHOSE = {"before": "the base's", "after": "the patch's"}


@dataclass(frozen=True)
class Mix:
    """A tree that has one side's tests and one side's source."""

    tree: str
    tests: Side
    source: Side


class SuiteLauncher:
    def __init__(
        self, runner: SuiteRunner, pool: Pool, events: Channel, *, workers: int, ignore: Iterable[str]
    ) -> None:
        self.runner = runner
        self.pool = pool
        self.events = events
        self.workers = workers
        self.ignore = tuple(ignore)
        """Files that other shards run."""
        self.plain = False
        """Our tracing has turned a test red, so no later run is traced."""
        self.loaded: set[str] = set()
        self._limit = pool.patch.after.settings.config.timeouts.test
        self._quickly = max(self._limit / 10, min(1, self._limit / 2))
        self._quick_points: set[Point] = set()
        """The points that some run, on either side, got past quickly. Silence at one of them is a hang."""
        self._has_hung = False
        self._is_slow = False
        """Some step is slow on both sides, so the base is not asked about the others."""

    def mix(self, tests: Side, source: Side) -> Mix:
        files = self.runner.files.overlay(tests) if tests.name != source.name else {}
        tree = self.pool.patch.repository.tree_with(source.tree.id, files) if files else source.tree.id
        return Mix(tree, tests, source)

    def run(self, mix: Mix, checks: Selection, why: str, *, deadline: float | None = None) -> Run:
        """Run tests on a tree. After a test that hangs or kills the runner, the rest run in a new process."""
        if not checks.paths:
            return Run()
        longest = max(LONGEST_RUN, 60 * self._limit)
        deadline = deadline or time.monotonic() + longest
        plain = checks.plain or self.plain
        checks = replace(checks, version=mix.tests.name, ignore=self.ignore, plain=plain)
        checks = replace(checks, trace=checks.trace and not plain, workers=1 if plain else self.workers)
        title = f"{self.runner.name}: {_WHOSE[mix.tests.name]} tests on {_WHOSE[mix.source.name]} source, {why}"
        run = self._until_it_hangs(mix, checks, title, deadline)
        for _ in range(0 if checks.stop_at else _RESTARTS):
            rest = _unreached(run, checks)
            if rest is None or time.monotonic() >= deadline:
                break
            later = self._until_it_hangs(mix, rest, title, deadline)
            run = run.continued(later)
        self.loaded |= run.loaded if mix.source.name == "after" else set()
        return run.without(self.ignore) if self.ignore else run

    def _until_it_hangs(self, mix: Mix, checks: Selection, title: str, deadline: float) -> Run:
        """Run tests, and ask the base whether a silent step is a hang or only slow.

        The sides take turns, since they may share a database.
        """
        may_ask = mix.source.name == "after" and not self._is_slow
        silence = Silence(partial(self._limit_at, may_ask=may_ask))
        run = self._in_a_copy(mix, replace(checks, silence=silence), title, deadline)
        point = silence.point
        if silence.hung and may_ask and point not in self._quick_points:
            self.events.announce(
                f"{self.runner.name}: no progress while waiting for {point.what}. Trying that on the base."
            )
            if not self._base_gets_past(point, mix, checks, deadline):
                self._is_slow = True
                self.events.announce(
                    f"{self.runner.name}: the base does not get past it quickly either. Starting again, to wait up to "
                    f"{10 * self._limit:g} s. If it is only slow, raise timeouts.test."
                )
                return self._until_it_hangs(mix, checks, title, deadline)
        self._has_hung |= silence.hung
        return run

    def _limit_at(self, point: Point, *, may_ask: bool) -> float:
        """How long silence may last at a point.

        One endless loop usually hangs several tests, so later ones get less.
        """
        if may_ask or point in self._quick_points:
            return max(self._limit / 3, 2 * self._quickly) if self._has_hung and point.test else self._limit
        return 10 * self._limit

    def _base_gets_past(self, point: Point, mix: Mix, checks: Selection, deadline: float) -> bool:
        silence = Silence(lambda each: self._quickly if each == point else self._limit)
        checks = replace(checks, silence=silence, trace=False)
        if point.file:
            only = frozenset([point.test]) if point.test else None
            checks = replace(checks, paths=(point.file,), only=only, whole=False, without=frozenset())
        title = f"{self.runner.name}: the base, to see whether this step is only slow"
        run = self._in_a_copy(self.mix(mix.tests, self.pool.patch.before), checks, title, deadline)
        # A test that fails at once on the base has not come to the step that takes long.
        failed = run.broken or run.obstacle(point.file) or (point.test and not _holds(run, point.test))
        if failed or (silence.hung and silence.point == point) or point not in silence.longest:
            return False
        self._quick_points.add(point)
        return True

    def _in_a_copy(self, mix: Mix, checks: Selection, title: str, deadline: float) -> Run:
        tally = _Tally()
        checks = replace(checks, timeout=max(deadline - time.monotonic(), 1))
        try:
            with self.events.progress(partial(tally.progress, title, checks.silence, self._limit)):
                built = self.pool.cached_copy(mix.source)
                built.prepare()
                rebuild = mix.tree != mix.source.tree.id and self.runner.files.needs_own_build(built)
                with self.pool.copy_of(mix.tree, mix.source, rebuild=rebuild) as copy:
                    self._refuse_rewritten_tests(copy)
                    for attempt in self.runner.run(checks, copy):
                        tally.add(attempt)
        except SideError as error:
            tally.attempts = [Attempt(Status.ERROR, str(error))]
        run = Run.of(tally.attempts)
        self._note_quick_points(run, checks)
        command = self.runner.command_check
        if run.broken and not (run.command and run.command.status in TROUBLE):
            return run.updated([Attempt(Status.ERROR, run.broken, command)])
        return run

    def _note_quick_points(self, run: Run, checks: Selection) -> None:
        silence = checks.silence
        quick = {point for point, seconds in silence.longest.items() if seconds <= self._quickly}
        # A test that failed, or a run that ended early, may not have come to the step that takes long.
        went_through = checks.whole and run.ran and not silence.hung
        self._quick_points |= {point for point in quick if (_holds(run, point.test) if point.test else went_through)}

    def _refuse_rewritten_tests(self, copy: Copy) -> None:
        """Refuse first settings whose commands rewrite a test file.

        They need no approval, so that would hide an edit.
        """
        patch = self.pool.patch
        made = () if patch.before.expectations.settings.node else filter(self.runner.files.is_test_side, copy.made)
        for path in patch.before.tree.read(made):
            raise SideError(
                f"The patch's settings rewrite {path} before the tests run. "
                "Commit the version that the tests should use."
            )


def _holds(run: Run, name: str) -> bool:
    return name in run.attempts and run.attempts[name].holds


def _unreached(run: Run, checks: Selection) -> Selection | None:
    """Select the tests that a crash or a hang kept from running, without the test that was running then."""
    unrun = [each for each in run.attempts.values() if each.status is Status.NOT_RUN and not each.test.is_command]
    files = [path for path, each in run.uncollected.items() if each.status is Status.NOT_RUN]
    culprits = [each for each in unrun if each.overdue or each.crashed]
    waiting = [each for each in unrun if each not in culprits][0 if culprits or files else 1 :]
    if not waiting and not files:
        return None
    paths = tuple(dict.fromkeys([*(each.test.file for each in waiting), *files]))
    done = checks.without.union(run.attempts).difference(each.test.id for each in waiting)
    only = checks.only and frozenset(name for name in checks.only if name not in done)
    return replace(checks, paths=paths, only=only or None, without=done, whole=False)


class _Tally:
    """A run's attempts as they come, counted for the progress bar."""

    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        self.counts = Counter[Status]()
        self._latest: dict[str, Status] = {}

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        if (name := attempt.test.id) and not attempt.test.is_command and attempt.status is not Status.DESELECTED:
            if name in self._latest:
                self.counts[self._latest[name]] -= 1
            self._latest[name] = attempt.status
            self.counts[attempt.status] += 1

    def progress(self, title: str, silence: Silence, limit: float) -> Progressed:
        counts = self.counts.copy()  # the run goes on in another thread
        failed, waiting, total = counts[Status.FAILED] + counts[Status.ERROR], counts[Status.NOT_RUN], counts.total()
        now = f"now {silence.point.test}" if silence.point.test else "" if counts else "starting"
        if silence.seconds >= limit:
            now = f"silent for {silence.seconds:.0f} s while waiting for {silence.point.what}"
        detail = ", ".join(filter(None, [f"{failed:,} failed" if failed else "", now]))
        return Progressed(title=title, done=total - waiting, total=total if waiting else None, detail=detail)
