"""Any command as one check, judged by its exit code: a linter, a type checker or a build."""

from collections.abc import Iterator

from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.copy import Copy


class CommandRunner(SuiteRunner):
    """The command cannot be narrowed, so every run is whole. Its test side is the suite's `files`."""

    name = "command"

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        launch = Launch(copy, checks)
        launch.run(launch.line(self.suite.run or ""), copy.top / self.suite.folder, {})
        yield launch.exit_check(self.command_check)
        yield launch.provenance()
