"""Any command as one check, judged by its exit code: a linter, a type checker or a build."""

from collections.abc import Iterable, Iterator

from pytest_agentproof.git.patch import Side
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.judge.tests.code import Code, TestFile
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.copy import Copy


class Unread:
    """A file in a language that is not read here."""

    exists = True

    def tests(self) -> list[str]:
        return []

    def defines(self, function: str) -> bool:
        return False

    def code(self, function: str) -> Code:
        return Code()


class CommandRunner(SuiteRunner):
    """The command cannot be narrowed, so every run is whole. Its test side is the suite's `files`."""

    name = "command"

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        return ()

    def is_test_file(self, path: str) -> bool:
        return False

    def usual_test_side(self, path: str) -> bool:
        return False

    def file(self, side: Side, path: str) -> TestFile:
        return Unread()

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        launch = Launch(copy, checks)
        for _ in launch.events(launch.line(self.suite.run or ""), copy.top / self.suite.folder, {}):
            pass  # no reporter writes any
        yield launch.exit_check(self.command_check)
        yield launch.provenance()


RUNNERS = (CommandRunner,)
