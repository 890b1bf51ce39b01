"""Running some of a suite's tests again, as the schedule asks, and what that shows of the run on the patch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, SideName, Status, Test
from pytest_agentproof.judge.schedule import Rerun
from pytest_agentproof.judge.tests.failures import failure_signature, steady_part
from pytest_agentproof.proof.loop import Histories
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.runners.runner import Selection

_AMONG_ALL = (Rerun.PLAIN_AMONG_ALL, Rerun.AMONG_ALL)
_PLAIN = (Rerun.PLAIN, Rerun.PLAIN_AMONG_ALL)


@dataclass(frozen=True)
class RedRepeats:
    """What repeating the red tests of the run on the patch has shown."""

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


@dataclass
class Reruns:
    trees: Trees
    first: Run
    """The run on the patch whose tests are repeated."""
    seen_again: set[str] = field(default_factory=set)
    """The ids that some later run on the patch had too, and that therefore hold no random part."""
    _latest: dict[Rerun, Run] = field(default_factory=dict)
    """The latest run on the patch of each kind, with the first run's ids."""

    def run(self, rerun: Rerun, side: SideName, names: Sequence[str]) -> dict[str, str]:
        """Run these tests and files again, and return the outcome of each."""
        tests, selected = {name: self.first.tests.get(name) or Test("", name) for name in names}, self.trees.selected
        checks = selected if rerun in _AMONG_ALL else selecting(list(tests.values()), selected)
        checks = replace(checks, plain=rerun in _PLAIN, trace=rerun is Rerun.INSTRUMENTED)
        found = self.trees.run_on(side, checks, rerun.value)
        run = found.with_ids_of(self.first)[0]
        if side == "after":
            self._latest[rerun] = run
            self.seen_again |= set() if rerun in _AMONG_ALL else found.attempts.keys()
        # A file that did not load has recovered once nothing stops it.
        passed = Attempt(Status.PASSED)
        return {name: (run.at(t) if t.id else run.obstacle(t.file) or passed).observed for name, t in tests.items()}

    def settle(self, red: Histories) -> tuple[Run, RedRepeats]:
        """Return the run on the patch that counts, now that its red tests have been repeated."""
        first, again = self.first, self._latest[Rerun.PLAIN]
        attempts = {name: (first.red[name], again.at(first.red[name].test)) for name in red}
        varying = {
            name
            for name, (was, now) in attempts.items()
            if now.status in TROUBLE and failure_signature(now) != failure_signature(was)
        }
        ordered = any(each.passes_alone and not each.has_recovered for each in red.values())
        found = RedRepeats(varying=varying, depends_on_order=ordered)
        recovered = {name: first.red[name] for name, each in red.items() if each.has_recovered}
        if first.command and first.command.status is Status.FAILED and again.command and not again.command.holds:
            first = first.updated([steady_part(first.command, again.command)])
        if not recovered:
            return first, found
        plain = self._latest.get(Rerun.PLAIN_AMONG_ALL, again)
        blamed = {name for name, each in red.items() if each.blames_instruments}
        run, flaky = _with_recovered(first, plain, recovered, blamed)
        went_green = plain.red.keys() <= first.red.keys()
        return run, replace(found, flaky=flaky, blamed_instruments=blamed, went_green=went_green)


def selecting(tests: Sequence[Test], whole: Selection) -> Selection:
    """Select only these tests and files. The command's own check can be repeated only by a whole run."""
    if any(test.is_command for test in tests):
        return whole
    only = frozenset(test.id for test in tests) if all(test.id for test in tests) else None
    return replace(whole, paths=tuple({test.file: 0 for test in tests}), only=only, whole=False)


def _with_recovered(first: Run, plain: Run, recovered: Mapping[str, Attempt], blamed: set[str]) -> tuple[Run, set[str]]:
    """Return the run that counts and its flaky tests. Those stay red, while the `blamed` ones pass."""
    flaky = [each for name, each in recovered.items() if name not in blamed]
    # A file that did not load has no tests to name, so the command stands for it.
    tests = (each.test if each.test.id else plain.command.test if plain.command else None for each in flaky)
    named = [replace(each, test=test, status=Status.FAILED) for each, test in zip(flaky, tests, strict=True) if test]
    only_the_command = all(recovered[name].test.is_command for name in blamed)
    if only_the_command and not first.broken and all(each.test.id for each in recovered.values()):
        run = first.updated(plain.attempts[name] for name in blamed)  # the traces still hold
    else:
        run = plain
    return run.updated(named), {each.test.id for each in named}
