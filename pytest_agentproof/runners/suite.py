"""What a runner of ordinary tests is. `RUNNERS` in recognition.py lists them all."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt, Test
from pytest_agentproof.runners.files import Suite, SuiteFiles
from pytest_agentproof.runners.impact import Impact
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.copy import Copy


class SuiteRunner(ABC):
    """Runs a suite's command. Only `name` and `run` are required."""

    name: ClassVar[str]
    usual_command: ClassVar[str] = ""
    lists_tests: ClassVar[bool] = False
    """The runner always reports its tests, so a run that reports none has run none."""
    files_class: ClassVar[type[SuiteFiles]] = SuiteFiles
    """Tells the suite's test side from its source, and reads its tests."""
    impact_class: ClassVar[type[Impact]] = Impact
    """Tells which tests the patch can affect."""

    def __init__(self, suite: Suite, patch: Patch) -> None:
        self.suite = suite
        self.patch = patch
        self.files = self.files_class(suite, patch)
        self.impact = self.impact_class(self.files)

    @abstractmethod
    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]: ...

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """The folders in a project that hold a suite for this runner."""
        return ()

    @property
    def command(self) -> str:
        """The project's own test command, as people would type it in the suite's folder."""
        return self.suite.command or self.usual_command

    @cached_property
    def command_check(self) -> Test:
        folder = self.patch.inside(self.suite.folder)
        name = f"cd {shlex.quote(folder)} && {self.command}" if folder else self.command
        return Test(name, self.suite.folder, is_command=True)

    def is_whole(self, checks: Selection) -> bool:
        """Whether to run the whole command, and to report its check. Nothing less can repeat that check."""
        return checks.whole or self.command_check.id in (checks.only or ())

    def is_mixed(self, copy: Copy) -> bool:
        """Whether the copy is neither the base nor the patch. Only those two have to compile as they stand."""
        return copy.tree not in (self.patch.before.tree.id, self.patch.after.tree.id)
