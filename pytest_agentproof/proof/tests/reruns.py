"""Running some of a suite's tests again, as the schedule asks, and what that shows of the run on the patch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, SideName, Status, Test
from pytest_agentproof.judge.schedule import Rerun, RunHistory
from pytest_agentproof.judge.tests.failures import failure_signature, steady_part
from pytest_agentproof.proof.confirming import Outcomes, Wanted, confirm
from pytest_agentproof.runners.runner import Selection

_AMONG_ALL = (Rerun.PLAIN_AMONG_ALL, Rerun.AMONG_ALL)
_PLAIN = (Rerun.PLAIN, Rerun.PLAIN_AMONG_ALL)


@dataclass
class Reruns:
    run: Callable[[SideName, Selection, str], Run]
    whole: Selection
    """What the first run was asked for."""
    first: Run
    """The first run on the patch."""
    runs: dict[Rerun, Run] = field(default_factory=dict)
    """The latest run on the patch of each kind, with the first run's ids."""
    seen_again: set[str] = field(default_factory=set)
    """The ids that some later run on the patch had too, and that therefore hold no random part."""

    def __call__(self, rerun: Rerun, wanted: Wanted) -> Outcomes:
        return {side: self._outcomes(rerun, side, wanted[side]) for side in sorted(wanted, reverse=True)}

    def _outcomes(self, rerun: Rerun, side: SideName, names: Sequence[str]) -> dict[str, str]:
        tests = {name: self.first.tests.get(name) or Test("", name) for name in names}
        checks = self.whole if rerun in _AMONG_ALL else selecting(list(tests.values()), self.whole)
        checks = replace(checks, plain=True, trace=False) if rerun in _PLAIN else checks
        found = self.run(side, checks, rerun.value)
        run = found.with_ids_of(self.first)[0]
        if side == "after":
            self.runs[rerun] = run
            self.seen_again |= set() if rerun in _AMONG_ALL else found.attempts.keys()
        # A file that did not load has recovered once nothing stops it.
        passed = Attempt(Status.PASSED)
        return {name: outcome_of(run.at(t) if t.id else run.obstacle(t.file) or passed) for name, t in tests.items()}


def outcome_of(attempt: Attempt) -> Status:
    """The status that counts for confirmation. A pass that needed a retry began with a failure."""
    return Status.FAILED if attempt.retries else attempt.status


def selecting(tests: Sequence[Test], whole: Selection) -> Selection:
    """Select only these tests and files. The command's own check can be repeated only by a whole run."""
    if any(test.is_command for test in tests):
        return whole
    only = frozenset(test.id for test in tests) if all(test.id for test in tests) else None
    return replace(whole, paths=tuple({test.file: 0 for test in tests}), only=only, whole=False)


@dataclass(frozen=True)
class Repeated:
    run: Run
    """The run on the patch that counts."""
    flaky: set[str] = field(default_factory=set)
    """The tests that were red at first, and then green."""
    varying: set[str] = field(default_factory=set)
    """The tests that were red each time, with differing messages."""
    depends_on_order: bool = False
    """Some test is red among its neighbours, and green alone."""
    blamed_instruments: set[str] = field(default_factory=set)
    """The tests that were red only with our tracing on."""
    went_green: bool = False
    """In a later run of all tests, nothing was red but what is red each time."""


def repeat_red(reruns: Reruns) -> Repeated:
    """Run red tests again without our tracing, since they count only if they fail then too. Hangs are not repeated."""
    first = reruns.first
    unreached = {name for name, each in first.red.items() if each.status is Status.NOT_RUN and not each.crashed}
    red = {name: each for name, each in first.red.items() if not each.overdue and name not in unreached}
    if not red or any(each.overdue for each in first.red.values() if each.test.is_command or first.broken):
        return Repeated(first)
    runs_whole = any(each.test.is_command for each in red.values())
    histories = {name: RunHistory(is_red=True, has_neighbours=not runs_whole) for name in red}
    confirm(histories, reruns)

    again = reruns.runs[Rerun.PLAIN]
    later = {name: again.at(each.test) for name, each in red.items()}
    varying = {
        name
        for name, each in later.items()
        if each.status in TROUBLE and failure_signature(each) != failure_signature(red[name])
    }
    if first.command and first.command.status is Status.FAILED and again.command and not again.command.holds:
        first = first.updated([steady_part(first.command, again.command)])
    ordered = any(each.passes_alone and not each.has_recovered for each in histories.values())
    found = Repeated(first, varying=varying, depends_on_order=ordered)
    recovered = {name: red[name] for name, each in histories.items() if each.has_recovered}
    blamed = {name for name, each in histories.items() if each.blames_instruments}
    return _settled(found, reruns.runs.get(Rerun.PLAIN_AMONG_ALL, again), recovered, blamed) if recovered else found


def _settled(found: Repeated, plain: Run, recovered: Mapping[str, Attempt], blamed: set[str]) -> Repeated:
    first = found.run
    flaky = [each for name, each in recovered.items() if name not in blamed]
    # A file that did not load has no tests to name, so the command stands for it.
    tests = (each.test if each.test.id else plain.command.test if plain.command else None for each in flaky)
    named = [replace(each, test=test, status=Status.FAILED) for each, test in zip(flaky, tests, strict=True) if test]
    only_the_command = all(recovered[name].test.is_command for name in blamed)
    if only_the_command and not first.broken and all(each.test.id for each in recovered.values()):
        run = first.updated(plain.attempts[name] for name in blamed)  # the traces still hold
    else:
        run = plain
    return replace(
        found,
        run=run.updated(named),
        flaky={each.test.id for each in named},
        blamed_instruments=blamed,
        went_green=plain.red.keys() <= first.red.keys(),
    )
