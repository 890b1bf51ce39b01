"""What a runner reports: one attempt for each contract or test, and a run that gathers them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Literal, Self, TypeAlias

from pytest_agentproof.paths import within, within_any
from pytest_agentproof.record.steps import Outcome, SideRecord

SideName: TypeAlias = Literal["before", "after"]
SIDES: tuple[SideName, ...] = ("before", "after")


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    DESELECTED = "deselected"
    NOT_RUN = "not_run"
    """Collected, but the run ended before the test did."""
    ABSENT = "absent"


RAN = frozenset({Status.PASSED, Status.FAILED})
EXCUSED = frozenset({Status.SKIPPED, Status.XFAILED})
LEFT_OUT = frozenset({Status.DESELECTED, Status.ABSENT})
UNFINISHED = frozenset({Status.ERROR, Status.NOT_RUN})
TROUBLE = frozenset({Status.FAILED, Status.ERROR, Status.NOT_RUN})


@dataclass(frozen=True)
class Test:
    """A collected test, or a contract's case. With no id, it stands for all in a file or folder."""

    __test__ = False

    id: str
    file: str
    """From the repository's top, as is `defined_in`."""
    defined_in: str = ""
    function: str = ""
    """The name of the test's function in `defined_in`."""
    case: str = ""
    """Its parameters, or the examples of a doctest."""
    is_command: bool = False
    """This check is the suite's own command. It fails on an exit code that no test explains."""
    runner: str = ""
    """The runner that ran the test, where one command starts several."""

    @cached_property
    def family(self) -> str:
        """The id that all cases of a parametrized test share."""
        path, separator, name = self.id.partition("::")
        return path + separator + (name.partition("[")[0] if self.case else name)


@dataclass(frozen=True)
class Attempt:
    """One execution of a contract or test on one copy, or the reason why there was none."""

    status: Status
    message: str = ""
    test: Test = Test("", "")
    """By default the whole suite. An `error` of the suite voids every result of the run but the command's."""
    where: str = ""
    """The text of the test's own line that failed. With the message, it tells one way of failing from another."""
    traceback: str = ""
    """The failure as its runner shows it, with paths from the repository's top."""
    output: str = ""
    """What the test printed and logged, if it failed."""
    retries: tuple[str, ...] = ()
    """The errors of the earlier tries, where the runner tried it again."""
    wrong_code: bool = False
    """The whole suite is an `error`, because it ran code that is not its side's."""
    xpassed: bool = False
    """The test was expected to fail, and passed."""
    forged: bool = False
    """The test is an `error`, because the runner's report claims a pass that did not happen."""
    blocked: bool = False
    """The test failed on a missing module, name or parameter, before it reached the project's code."""
    overdue: bool = False
    """The test hung and was stopped. Its status is `not_run`."""
    crashed: bool = False
    """The process ended during the test. Its status is `not_run`."""
    used: frozenset[str] | None = None
    """The functions and files that the test used, in the runner's own terms. None if it was not traced."""
    read: frozenset[str] = frozenset()
    """The project's files that the test's own code read."""
    loaded: frozenset[str] = frozenset()
    """The project's files that its processes loaded."""
    confirming_outcomes: tuple[str, ...] = field(default=(), compare=False)
    """What was `observed` in the runs that confirmed this attempt."""
    record: SideRecord | None = field(default=None, compare=False)
    """A contract's steps, as the report shows them."""
    page_lines: tuple[str, ...] = ()
    """Notes of the changed lines that a contract's page ran."""

    @property
    def observed(self) -> str:
        """The word that a confirming run has to match. A pass that needed a retry began with a failure."""
        if self.record:
            return self.record.outcome
        return Status.FAILED if self.retries else self.status

    @property
    def holds(self) -> bool:
        """Whether the test's assertions are true, even if it is marked as expected to fail."""
        return self.status is Status.PASSED or self.xpassed

    @property
    def outcome(self) -> Outcome:
        if self.status is Status.FAILED:
            return Outcome.BLOCKED if self.blocked else Outcome.FAILED
        return Outcome.PASSED if self.status is Status.PASSED else Outcome.ERROR


@dataclass(frozen=True)
class Run:
    attempts: Mapping[str, Attempt] = field(default_factory=dict)
    uncollected: Mapping[str, Attempt] = field(default_factory=dict)
    """Files and folders that were skipped whole, or could not be imported."""
    broken: str = ""
    """Why nothing is known of any test."""
    wrong_code: bool = False
    shared: frozenset[str] = frozenset()
    """The functions and files that were used outside any one test, and so affect all."""
    loaded: frozenset[str] = frozenset()
    reused: bool = False
    """The run comes from an earlier proof."""

    @classmethod
    def of(cls, reported: Iterable[Attempt]) -> Self:
        """Gather attempts into a run. A later attempt at a test replaces an earlier one."""
        attempts, uncollected, shared, loaded = {}, {}, set[str](), set[str]()
        void = None
        for attempt in reported:
            loaded |= attempt.loaded
            if attempt.test.id:
                attempts[attempt.test.id] = attempt
            elif attempt.test.file:
                uncollected[attempt.test.file] = attempt
            elif attempt.status is Status.ERROR:
                void = void or attempt
            else:
                shared |= attempt.used or set()
        if void:
            commands = {name: each for name, each in attempts.items() if each.test.is_command and not void.wrong_code}
            return cls(commands, broken=void.message, wrong_code=void.wrong_code)
        return cls(attempts, uncollected, shared=frozenset(shared), loaded=frozenset(loaded))

    @cached_property
    def tests(self) -> dict[str, Test]:
        return {name: attempt.test for name, attempt in self.attempts.items()}

    def at(self, test: Test) -> Attempt:
        return self.attempts.get(test.id) or self.obstacle(test.file) or Attempt(Status.ABSENT)

    def obstacle(self, file: str) -> Attempt | None:
        """What kept a file's tests from being collected."""
        if self.broken:
            return Attempt(Status.ERROR, self.broken)
        return next((attempt for path, attempt in self.uncollected.items() if within(file, path)), None)

    @cached_property
    def ran(self) -> bool:
        """Whether any test got as far as its own code."""
        return any(attempt.status in RAN and not attempt.test.is_command for attempt in self.attempts.values())

    @cached_property
    def command(self) -> Attempt | None:
        """The check of the suite's own command, which only a whole run has."""
        return next((each for each in reversed(list(self.attempts.values())) if each.test.is_command), None)

    @cached_property
    def red(self) -> dict[str, Attempt]:
        """The red tests by id, and the files that did not load by path."""
        return {name: each for name, each in {**self.uncollected, **self.attempts}.items() if each.status in TROUBLE}

    @cached_property
    def errors(self) -> set[str]:
        attempts = (*self.attempts.values(), *self.uncollected.values())
        return {attempt.message for attempt in attempts if attempt.status is Status.ERROR} | ({self.broken} - {""})

    def updated(self, attempts: Iterable[Attempt]) -> Self:
        return replace(self, attempts={**self.attempts, **{attempt.test.id: attempt for attempt in attempts}})

    def without(self, paths: Iterable[str]) -> Self:
        """This run without its results for some files and folders."""
        paths = set(paths)
        gone = {file for file in {test.file for test in self.tests.values()} if within_any(file, paths)}
        attempts = {name: attempt for name, attempt in self.attempts.items() if attempt.test.file not in gone}
        uncollected = {path: attempt for path, attempt in self.uncollected.items() if not within_any(path, paths)}
        return replace(self, attempts=attempts, uncollected=uncollected)

    def within(self, paths: Collection[str]) -> Self:
        """This run with only its results for the tests of some files and folders."""
        tests = {name: each for name, each in self.attempts.items() if not each.test.is_command}
        kept = {file for file in {each.test.file for each in tests.values()} if within_any(file, paths)}
        attempts = {name: attempt for name, attempt in tests.items() if attempt.test.file in kept}
        uncollected = {path: attempt for path, attempt in self.uncollected.items() if within_any(path, paths)}
        return replace(self, attempts=attempts, uncollected=uncollected)

    def joined(self, later: "Run") -> "Run":
        if later.broken or self.broken:
            commands = {each.test.id: each for each in (self.command, later.command) if each}
            return Run(commands, broken=later.broken or self.broken, wrong_code=later.wrong_code or self.wrong_code)
        return Run(
            {**self.attempts, **later.attempts},
            {**self.uncollected, **later.uncollected},
            shared=self.shared | later.shared,
            loaded=self.loaded | later.loaded,
        )

    def continued(self, rest: "Run") -> Self:
        """This run, completed by a later one for the tests and files that it did not reach."""
        if rest.broken:
            return self
        unreached = {path for path, each in self.uncollected.items() if each.status is Status.NOT_RUN}
        waiting = {name for name, each in self.attempts.items() if each.status is Status.NOT_RUN}
        waiting -= {name for name in waiting if self.attempts[name].overdue or self.attempts[name].crashed}
        news = (each for name, each in rest.attempts.items() if name in waiting or name not in self.attempts)
        uncollected = {path: each for path, each in self.uncollected.items() if path not in unreached}
        uncollected |= {path: each for path, each in rest.uncollected.items() if path in unreached}
        return replace(self.updated(news), uncollected=uncollected, loaded=self.loaded | rest.loaded)

    def with_ids_of(self, other: "Run") -> tuple[Self, set[str]]:
        """Rename the cases that differ from the other run's only in their ids. Returns the run and those new ids.

        A parameter such as a uuid or the time gives a case a new id in every run.
        """
        ours, theirs = self._cases_not_in(other), other._cases_not_in(self)
        alike = (family for family in ours if len(ours[family]) == len(theirs[family]))
        names = {own: name for family in alike for own, name in zip(ours[family], theirs[family], strict=True)}
        attempts = {
            names.get(name, name): replace(attempt, test=other.tests[names[name]]) if name in names else attempt
            for name, attempt in self.attempts.items()
        }
        return replace(self, attempts=attempts), set(names.values())

    def _cases_not_in(self, other: "Run") -> defaultdict[str, list[str]]:
        families = defaultdict[str, list[str]](list)
        for test in (test for name, test in self.tests.items() if name not in other.tests and not test.is_command):
            # Without parameters, it is known by the code that made it. Its title may hold the time, or a random number.
            template = re.sub(r"[^\s:/]*\d[^\s/]*", "", test.function or test.id.rpartition("::")[2])
            families[test.family if test.case else f"{test.file}::{template}"].append(test.id)
        return families
