"""What the runners of Python tests share."""

from functools import cached_property

from pytest_agentproof.runners.impact import Impact
from pytest_agentproof.runners.python.impact import PythonImpact
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.interpreters import Interpreter, inner_interpreter


class PythonRunner(SuiteRunner):
    lists_tests = True

    @cached_property
    def interpreter(self) -> Interpreter | None:
        """The Python of the suite's own folder, where it has one."""
        return inner_interpreter(self.patch, self.suite.folder)

    @cached_property
    def impact(self) -> Impact:
        return PythonImpact(self.files)

    def python_in(self, copy: Copy) -> str:
        return self.interpreter.path if self.interpreter and not copy.config.python else copy.python
