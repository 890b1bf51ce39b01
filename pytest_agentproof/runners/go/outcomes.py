"""Turning what one package's test program printed into attempts."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.runners.compiling import Sources
from pytest_agentproof.runners.go.events import Execution, PackageResult
from pytest_agentproof.runners.go.failures import crash_in, failure_in, steady
from pytest_agentproof.runners.go.file import GoFile
from pytest_agentproof.runners.go.packages import GoPackage
from pytest_agentproof.runners.outcomes import MOST_LINES, MOST_TEXT, end_of, shortened

_MISSING = re.compile(
    r"undefined|no field or method|unknown field|(too many|not enough) arguments|assignment mismatch"
    r"|is not in (std|GOROOT)|no required module provides"
)


@dataclass(frozen=True)
class Outcomes:
    package: GoPackage
    result: PackageResult
    sources: Sources[GoFile]
    test_in: Callable[[str, str], Test]
    readable: Callable[[str], str]

    def test_of(self, execution: Execution) -> Test:
        function = execution.function
        tests = [test for test in self.package.tests if test.function == function.name]
        tests = tests or [self.test_in(self.package.files[0], function.name)]
        test = tests[function.number % len(tests)]
        return replace(test, id=test.id + execution.name.removeprefix(function.name))

    def reported(self) -> Iterator[Execution]:
        """Yield the real tests. A testing library's own tests may print made-up failures, which fail no package."""
        functions = {test.function for test in self.package.tests}
        for each in self.result.executions:
            has_failed = each.function.status is Status.FAILED and self.result.status is not Status.PASSED
            is_made_up = each.function.status is Status.PASSED and each.is_red
            if (each.function.name in functions or has_failed) and not is_made_up:
                yield each

    def ended(self) -> list[Execution]:
        """Return the tests that have an outcome, including those that ended the program."""
        culprits = self.result.culprits
        return [each for each in self.reported() if each.status is not Status.NOT_RUN or each.function in culprits]

    def attempt(self, execution: Execution) -> Attempt:
        test, used, printed = self.test_of(execution), self.package.used, execution.printed
        if not execution.is_red:
            reason = self.failure(printed).message if execution.status is Status.SKIPPED else ""
            return Attempt(execution.status, shortened(reason), test, used=used)
        if not crash_in(printed) and execution.function in self.result.culprits and self._was_running(execution):
            printed += self.result.crash
        failure = self.failure(printed)
        message = failure.message or (steady(failure.output) if test.function.startswith("Example") else "")
        if is_forged := self.result.status is Status.PASSED:
            message = f"The test program exited with 0, but this test did not pass. {message}"
        elif execution.status is Status.NOT_RUN and not crash_in(printed):
            message = f"The test program exited during this test. {message}"
        elif not message:
            message = "A subtest failed." if self.result.last_red_below(execution) else "It failed with no message."
        status = Status.ERROR if is_forged else Status.FAILED
        return _clipped(replace(failure, status=status, message=message, test=test, forged=is_forged, used=used))

    def _was_running(self, execution: Execution) -> bool:
        """Whether the test was running at the crash. A subtest that had failed before it keeps its own message."""
        last = self.result.last_red_below(execution.function)
        return last is None or f"{last.name}/".startswith(f"{execution.name}/")

    def failure(self, printed: str) -> Attempt:
        def line_at(file: str, number: int) -> str:
            path = posixpath.join(self.package.folder, posixpath.basename(file))
            return self.sources.read(path).line(number) if path in self.package.files else ""

        return failure_in(self.readable(printed), line_at)


def obstacle(failure: Attempt, test: Test) -> Attempt:
    """Return the attempt for a test, or a file of tests, that could not begin."""
    return _clipped(replace(failure, status=Status.ERROR, test=test, blocked=bool(_MISSING.search(failure.message))))


def _clipped(red: Attempt) -> Attempt:
    traceback = "\n".join(red.traceback.split("\n")[:MOST_LINES])[:MOST_TEXT].rstrip()
    return replace(red, message=shortened(red.message.strip()), traceback=traceback, output=end_of(red.output))
