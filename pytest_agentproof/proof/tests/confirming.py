"""Running flips again, since one run of a test says little: it may depend on luck, or on its neighbours."""

from collections.abc import Sequence

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, Status, Test
from pytest_agentproof.proof.tests.first_runs import FirstRuns
from pytest_agentproof.proof.tests.running import Mix
from pytest_agentproof.runners.runner import Selection

# For a test that fails only sometimes: how often it runs on each side, to tell whose fault that is.
_FLAKY_RUNS = 5


class Confirmation:
    def __init__(self, first: FirstRuns, tests: Sequence[Test], rounds: int) -> None:
        self._first = first
        self._tests = tests
        self._rounds = rounds
        self.depends_on_order = False
        """Some test comes out one way whenever it is alone, and the other way among its neighbours."""
        self.has_steady_id: set[str] = set()

    def unstable(self, mix: Mix, first: Run) -> set[str]:
        """The tests whose runs disagree for no reason but luck."""
        on_base = mix is self._first.before
        tests = self._first.unconfirmed_on_base(self._tests) if on_base else self._tests

        def differing(again: Run) -> set[str]:
            return {test.id for test in tests if _standing(again.at(test)) is not _standing(first.at(test))}

        rounds = [differing(self._alone(mix, tests)) for _ in range(self._rounds)]
        if not any(rounds):
            self._first.keep_confirmed_on_base(tests if on_base and rounds else ())
            return set()
        rounds.append(differing(self._alone(mix, tests)))
        ordered = set.intersection(*rounds)
        for _ in range(len(rounds)):
            if ordered:
                again = self._first.run(mix, self._first.whole, "to tell order from luck")
                ordered -= differing(again.named_like(first)[0])
        self.depends_on_order |= bool(ordered)
        return set.union(*rounds) - ordered

    def sample(self, tests: Sequence[Test]) -> tuple[set[str], set[str]]:
        """Of tests whose runs disagree: those that sometimes pass on the patch, and those that it made flaky."""
        first = self._first
        runs = [self._alone(first.after, tests) for _ in range(_FLAKY_RUNS)]
        failures = {test: sum(_standing(run.at(test)) in TROUBLE for run in runs) for test in tests}
        suspects = [test for test in tests if failures[test] >= 2]
        for _ in range(_FLAKY_RUNS):
            run = self._alone(first.before, suspects)
            suspects = [test for test in suspects if _standing(run.at(test)) is Status.PASSED]
        return {test.id for test in tests if failures[test] < _FLAKY_RUNS}, {test.id for test in suspects}

    def made_the_suite_flaky(self, flaky: set[str]) -> bool:
        """Whether some test is red in each run on the patch, and none on the base.

        A leaked file or a late error fails whichever test is running, so no one test fails twice.
        """
        first = self._first
        steady = first.after_run.red.keys() - flaky

        def is_red(mix: Mix) -> bool:
            return bool(first.run(mix, first.whole, "to see whether they can all pass").red.keys() - steady)

        return all(is_red(first.after) for _ in range(2)) and not any(is_red(first.before) for _ in range(2))

    def _alone(self, mix: Mix, tests: Sequence[Test]) -> Run:
        if not tests:
            return Run()
        checks = Selection(tuple({test.file: 0 for test in tests}), only=frozenset(test.id for test in tests))
        is_whole = any(test.is_command for test in tests)
        run = self._first.run(mix, self._first.whole if is_whole else checks, "again, to confirm")
        if mix is self._first.after:
            self.has_steady_id |= run.attempts.keys()
        return run.named_like(self._first.after_run)[0]


def _standing(attempt: Attempt) -> Status:
    """A pass that needed a retry began with a failure."""
    return Status.FAILED if attempt.retries else attempt.status
