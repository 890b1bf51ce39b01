"""The base's tests beside the patch's: what was written, and how each ran."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pytest_agentproof.judge.attempts import LEFT_OUT, RAN, Attempt, Run, Status, Test
from pytest_agentproof.judge.tests.code import Code, TestFile
from pytest_agentproof.judge.tests.pairing import Pair, VersionOfTest, paired


@dataclass(frozen=True)
class FourRuns:
    """Each side's tests on each side's source."""

    after: Run
    """The patch's tests on the patched source."""
    before: Run
    """The patch's tests on the base's source."""
    original: Run
    """The base's tests on the patched source."""
    base: Run = field(default_factory=Run)
    """The base's tests on the base's source. It covers only the files where the others leave a doubt."""

    def cannot_run_here(self, after: Attempt, base: Attempt) -> bool:
        """Whether an error is the machine's, such as a missing package or database, and so the base's too."""
        return after.status is Status.ERROR and base.status not in RAN and after.message in self.base.errors

    @property
    def nothing_can_run(self) -> bool:
        return bool(self.base.errors) and not self.base.ran and not self.after.ran


@dataclass(frozen=True, eq=False)
class ComparedTest:
    """A test's old and new version, and how it came out in each of the four `FourRuns`."""

    pair: Pair
    original: Attempt
    before: Attempt
    after: Attempt
    base: Attempt


@dataclass(frozen=True)
class SuiteComparison:
    """Pairs the base's tests with the patch's, and holds each pair's runs. Paths are from the repository's top."""

    runs: FourRuns
    old_file: Callable[[str], TestFile]
    new_file: Callable[[str], TestFile]
    test_in: Callable[[str, str], Test]
    """The test that a function in a file would be."""
    old_files: Sequence[str] = ()
    """The base's test files that the runs were to cover."""
    changed_files: Sequence[str] = ()
    """The test files that the patch changes, adds or removes."""
    support: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The old and new text of each changed test-side file that can affect the tests of other files."""
    project: str = ""

    @cached_property
    def tests(self) -> list[ComparedTest]:
        old = (_version(test, self.old_file) for test in self._old_tests())
        new = (_version(test, self.new_file) for test in self.runs.after.tests.values())
        return [self._compared(pair) for pair in paired(old, new)]

    @cached_property
    def current(self) -> dict[str, ComparedTest]:
        """The tests that the patch's run has, by id."""
        return {t.after.test.id: t for t in self.tests if t.pair.new and t.after.status not in LEFT_OUT}

    def shown(self, file: str) -> str:
        return file.removeprefix(f"{self.project}/") if self.project else file

    def could_not_run(self, test: ComparedTest) -> bool:
        """Whether the test's original could not run, because of the machine or of the base's configuration."""
        is_stopped = test.after.status is Status.ERROR and not test.after.forged and self.runs.nothing_can_run
        return test.original.status in LEFT_OUT or is_stopped or self.runs.cannot_run_here(test.after, test.base)

    def _old_tests(self) -> Iterator[Test]:
        original = self.runs.original
        yield from original.tests.values()
        collected = {file for test in original.tests.values() for file in (test.file, test.defined_in)}
        for file in self.old_files:
            if original.obstacle(file) or (file in self.changed_files and file not in collected):
                yield from [test for test in self.runs.base.tests.values() if test.file == file] or self._written(file)

    def _written(self, file: str) -> list[Test]:
        """The tests of a file that neither source can collect, going by its text and by the patch's run."""
        old = self.old_file(file)
        kept = [test for test in self.runs.after.tests.values() if test.file == file and old.defines(test.function)]
        gone = [name for name in old.tests() if name not in {test.function for test in kept}]
        return [*kept, *(self.test_in(file, name) for name in gone)]

    def _compared(self, pair: Pair) -> ComparedTest:
        runs, absent = self.runs, Attempt(Status.ABSENT)
        if pair.new:
            before, after = runs.before.at(pair.new.test), runs.after.at(pair.new.test)
        else:
            assert pair.old
            before, after = absent, self._vanished(pair.old.test)
        if not pair.old:
            return ComparedTest(pair, absent, before, after, absent)
        return ComparedTest(pair, runs.original.at(pair.old.test), before, after, runs.base.at(pair.old.test))

    def _vanished(self, test: Test) -> Attempt:
        """What became of a test that the patch's run did not collect."""
        if test.is_command:
            return Attempt(Status.ABSENT)
        file = self.new_file(test.file)
        if obstacle := self.runs.after.obstacle(test.file) if file.exists or self.runs.after.broken else None:
            return obstacle
        # `--ignore` and `collect_ignore` deselect too, only earlier.
        ignored = file.defines(test.function) and (test.defined_in, test.function) not in self._collected
        return Attempt(Status.DESELECTED if ignored else Status.ABSENT)

    @cached_property
    def _collected(self) -> set[tuple[str, str]]:
        return {(test.defined_in, test.function) for test in self.runs.after.tests.values()}

    def as_written(self, old: VersionOfTest) -> Pair:
        """Pair a test that could not be collected with its likeliest successor in the text of the patch's files."""
        test, file = old.test, self.new_file(old.test.defined_in)
        same_name = [(test.defined_in, test.function)] if file.defines(test.function) else []
        others = [(path, name) for path in self.changed_files for name in self.new_file(path).tests()]
        pairs = [
            Pair(old, VersionOfTest(Test(test.id, path, path, name, test.case), self.new_file(path).code(name)))
            for path, name in [*same_name, *others]
        ]
        return next((pair for pair in pairs if pair.same_code), pairs[0] if same_name else Pair(old, None))


def _version(test: Test, file: Callable[[str], TestFile]) -> VersionOfTest:
    return VersionOfTest(test, Code() if test.is_command else file(test.defined_in).code(test.function))
