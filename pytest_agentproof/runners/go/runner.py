"""Running a Go module's tests."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import MappingProxyType

from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.paths import within
from pytest_agentproof.runners.go.files import GoFiles, GoImpact
from pytest_agentproof.runners.go.session import GoSession
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.wrapping import WrappedRunner
from pytest_agentproof.runtime.copy import Copy


class GoRunner(WrappedRunner):
    name = "go"
    usual_command = "go test ./..."
    files_class = GoFiles
    impact_class = GoImpact
    manifests = ("go.mod", "go.work")
    offline = MappingProxyType({"GOPROXY": "off"})
    session = GoSession
    program = "go"
    watched = r"(-C[=\n].*\n)?test\n"
    not_installed = "Go is not installed. Install it, put `go` on PATH, and run again."

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        folders = [posixpath.dirname(path) for path in tree.named("go.mod") if within(path, project)]
        return [folder for folder in folders if any(path.endswith(".go") for path in tree.files(folder))]

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        return super().run(checks, copy) if self._is_judged else iter(())

    @cached_property
    def _is_judged(self) -> bool:
        """Whether to run this module. One without tests must still build, but a nested one only when it changes."""
        has_tests = any(self.files.test_files_on(*self.patch.sides))
        is_changed = any(self.suite.has(change.path) for change in self.files.changes)
        return has_tests or is_changed or self.suite.named or self.suite.folder == self.patch.project
