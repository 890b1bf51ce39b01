"""A Maven project's tests, read from the reports of Surefire and Failsafe."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Status, Test
from pytest_agentproof.paths import outermost, within
from pytest_agentproof.runners.junit import JUnitFiles, JUnitRunner
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.outcomes import keeping_failures, shortened
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.copy import Copy

_ROUNDS = 5
_TEST_SIDE = re.compile(r"(^|/)src/(test|it)/")
_TEST_FILE = re.compile(r"(^|/)src/test/(java|kotlin|scala|groovy)/(.*/)?(Test[^/]*|[^/]*(Tests?|TestCase|IT))\.\w+$")
_GO_ON = "-Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0"
_COMPILE_ERROR = re.compile(r"(?m)^\[ERROR\] (\S.*\.java):\[\d+,\d+\] (.*(?:\n(?:\[ERROR\] )?  symbol:.*)?)")
_MISSING = re.compile(r"cannot find symbol|does not exist|cannot be applied to|no suitable")
_CRASH = re.compile(r"The forked VM terminated.*|There was an? (timeout|error) in the fork.*")
_BOILERPLATE = re.compile(r"\[ERROR\]\s*($|To see the full|Re-run Maven|For more inf|\[Help|After correcting|mvn <)")


class MavenFiles(JUnitFiles):
    def is_test_file(self, path: str) -> bool:
        return self.suite.has(path) and bool(_TEST_FILE.search(path))

    def usual_test_side(self, path: str) -> bool:
        return self.suite.has(path) and bool(_TEST_SIDE.search(path) or path in self._changed_tests)

    def reaches_other_files(self, path: str) -> bool:
        return True


class MavenRunner(JUnitRunner):
    name = "maven"
    usual_command = "mvn -B test"
    files_class = MavenFiles
    lists_tests = True

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        folders = outermost(posixpath.dirname(path) for path in tree.named("pom.xml") if within(path, project))
        return [each for each in folders if any(map(_TEST_FILE.search, tree.files(each)))]

    @property
    def results(self) -> Sequence[str]:
        return ("**/surefire-reports/TEST-*.xml", "**/failsafe-reports/TEST-*.xml")

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        return keeping_failures(self._runs(checks, copy))

    def _runs(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        """Run Maven as it is, and after a red test again with orders to go on.

        By itself it stops at the first module with a red test. Told to go on, it also ignores failures that no report
        shows.
        """
        arguments = [*self.suite.arguments, *self._narrowing(checks)]
        go_on = {"MAVEN_OPTS": f"{copy.environment({}, copy.top).get('MAVEN_OPTS', '')} {_GO_ON}".strip()}
        is_patch = copy.tree == self.patch.after.tree.id
        env = {} if is_patch and self.is_whole(checks) else go_on
        for _ in range(_ROUNDS):
            launch, attempts = self.launch(checks, copy, arguments, env)
            is_red = any(attempt.status in TROUBLE and attempt.test.id for attempt in attempts)
            if is_red and not env and launch.done.exit_code:
                yield from attempts
                env = go_on
            elif left_out := self._leave_out(launch, copy):
                yield from left_out
            else:
                break
        yield from attempts
        if self.is_whole(checks):
            yield self._exit_check(launch)
        yield launch.provenance()

    def _narrowing(self, checks: Selection) -> list[str]:
        if not checks.only or self.suite.run or self.suite.arguments or self.is_whole(checks):
            return []
        classes = {re.split(r"\$|::", name)[0] for name in checks.only}
        if not all(re.fullmatch(r"[\w.]+", name) and name.rpartition(".")[2] in self._by_stem for name in classes):
            return []  # a display name is no class
        return [f"-Dtest={','.join(f'{name}*' for name in sorted(classes))}", "-Dsurefire.failIfNoSpecifiedTests=false"]

    def _leave_out(self, launch: Launch, copy: Copy) -> list[Attempt]:
        """On a tree that is neither the base nor the patch, remove the test-side files that do not compile."""
        errors = dict(reversed(_COMPILE_ERROR.findall(launch.output)))
        only_tests = all(path in self._files and self.files.is_test_side(path) for path in errors)
        if not self.is_mixed(copy) or not only_tests:
            return []
        attempts = []
        for path, said in errors.items():
            (copy.top / path).unlink(missing_ok=True)
            message = f"It does not compile: {' '.join(_plain(said).split())}"
            attempts.append(Attempt(Status.ERROR, message, Test("", path), blocked=bool(_MISSING.search(said))))
        return attempts

    def _exit_check(self, launch: Launch) -> Attempt:
        check = launch.exit_check(self.command_check, _reason(launch))
        if check.status is Status.PASSED and (crash := _CRASH.search(launch.output)):
            return replace(check, status=Status.FAILED, message=crash[0], output=launch.output[-20_000:])
        return check

    def without_results(self, launch: Launch) -> list[Attempt]:
        """The attempts of a run with no report.

        If it passed, as when it skips its tests, the count of tests decides.
        """
        said = shortened(f"`{self.command}` ran no test. {_reason(launch)}")
        failure = Attempt(Status.ERROR, said, output=launch.output[-20_000:], blocked=bool(_MISSING.search(said)))
        return [failure] if launch.done.exit_code else []


def _reason(launch: Launch) -> str:
    """Maven's closing error, which names the goal that failed."""
    start = launch.output.rfind("BUILD FAILURE")
    lines = [line for line in launch.output[max(start, 0) :].split("\n") if line.startswith("[ERROR]")]
    return _plain("\n".join(line for line in lines if not _BOILERPLATE.match(line)))


def _plain(text: str) -> str:
    return re.sub(r"\[ERROR\] |:\[\d+,\d+\]| *-> \[Help \d\]", "", text).strip()
