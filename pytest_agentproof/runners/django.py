"""A suite that Django's test runner runs: a site's `manage.py test`, or a reusable app's own command."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.paths import joined, within
from pytest_agentproof.pytest_config import DEFAULT_PATTERNS
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.python.boundary import CONFTEST, UNITTEST_NAMES, Boundary
from pytest_agentproof.runners.python.files import PythonFiles
from pytest_agentproof.runners.python.runner import PythonRunner, django_settings, tasks_text
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.copy import Copy

_MANAGE, _SCRIPT = ["manage.py", "test"], ["runtests.py"]
_PYTEST = re.compile(r"(?<![\w.-])py\.?test\b")
_USUAL_PATTERNS = ("test*.py",)
_TEST_RUNNER = re.compile(r"(?m)^TEST_RUNNER\s*=\s*(\([^)]*\)|.*)\n?")


class DjangoFiles(PythonFiles):
    @cached_property
    def _boundary(self) -> Boundary:
        named = re.findall(r"(?:--pattern|-p)[= ](\S+)", self.suite.command)
        return Boundary(self.suite.folder, tuple(pattern.strip("'\"") for pattern in named) or _USUAL_PATTERNS)

    def is_test_file(self, path: str) -> bool:
        is_settings = self._names_settings(path) and not self._has_tests(path)
        return self._boundary.is_test_file(path) and self.usual_test_side(path) and not is_settings

    def _names_settings(self, path: str) -> bool:
        return "settings" in path.removeprefix(self.suite.folder)

    def _has_tests(self, path: str) -> bool:
        return any(self.file(side, path).tests() for side in self.patch.sides)

    def usual_test_side(self, path: str) -> bool:
        return self.suite.has(path) and self._boundary.has(path) and path not in self._source_named_like_tests

    @cached_property
    def _source_named_like_tests(self) -> set[str]:
        """`settings/test.py` is for the tests, even where the other settings import it."""
        by_unittest, by_pytest = (replace(self._boundary, patterns=each) for each in (UNITTEST_NAMES, DEFAULT_PATTERNS))
        doubtful = (c for c in self.changes if by_unittest.has(c.path) and not by_pytest.has(c.path))
        return self._source_among((c for c in doubtful if not self._names_settings(c.path)), self._boundary)

    def loads_unasked(self, module: str) -> bool:
        return super().loads_unasked(module) or "runner" in module

    @cached_property
    def partial_changes(self) -> dict[str, tuple[str, str]]:
        """`TEST_RUNNER` in the settings decides which tests run."""
        paths = [c.path for c in self.source_changes if c.status == "changed" and re.search(r"settings.*\.py$", c.path)]
        lines = {path: [_runner_in(side.tree.content(path) or b"") for side in self.sides] for path in paths}
        return {path: (old, new) for path, (old, new) in lines.items() if old != new}

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        return f"{_TEST_RUNNER.sub('', text_of(content))}\n{_runner_in(other)}".encode()


class DjangoRunner(PythonRunner):
    name = "django"
    files_class = DjangoFiles

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """Folders with a way to start Django's test runner, unless they are set up for pytest."""
        folders = {project, *(posixpath.dirname(path) for path in tree.named("manage.py") if within(path, project))}
        started = (folder for folder in sorted(folders) if _start_in(tree, folder))
        is_test_file = Boundary(project, _USUAL_PATTERNS).is_test_file
        return [f for f in started if any(map(is_test_file, tree.files(f))) and not _uses_pytest(tree, f)]

    @cached_property
    def _start(self) -> list[str]:
        found = (_start_in(side.tree, self.suite.folder) for side in self.patch.sides)
        return next(filter(None, found), _MANAGE)

    @property
    def command(self) -> str:
        return self.suite.command or shlex.join(["python", *self._start])

    def _labels(self, version: str) -> list[str]:
        """The folders to name when a bare `manage.py test` finds nothing, because apps/ or the like is no package."""
        old, new = (self._starts_of_discovery(side.tree) for side in self.patch.sides)
        if self.suite.run or self._start == _SCRIPT or "." in (old or new):
            return []
        return old if version == "before" else new

    def _starts_of_discovery(self, tree: Tree) -> list[str]:
        """For each file of tests, the nearest folder above it that is no package, from the suite's folder."""
        files, starts = set(tree.files(self.suite.folder)), set()
        for folder in {posixpath.dirname(path) for path in files if self.files.is_test_file(path)}:
            while folder != self.suite.folder and f"{folder}/__init__.py" in files:
                folder = posixpath.dirname(folder)
            starts.add(posixpath.relpath(folder or ".", self.suite.folder or "."))
        return sorted(starts)

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        usual = [self.python_in(copy), *self._start, *self._labels(checks.version)]
        return self._run_watched(checks, copy, usual, {"arguments": self.suite.arguments})


def _start_in(tree: Tree, folder: str) -> list[str]:
    """Return the arguments with which Python starts Django's test runner in a folder, if it has a way."""
    scripts = tree.read(joined(folder, name) for name in ("manage.py", "runtests.py"))
    djangos = {posixpath.basename(path) for path, content in scripts.items() if b"django" in content.lower()}
    if "manage.py" in djangos:
        return _MANAGE
    if _PYTEST.search(tasks_text(tree, folder)):
        return []
    if "runtests.py" in djangos:
        return _SCRIPT
    settings = django_settings(tree, folder)
    return ["-m", "django", "test", f"--settings={settings}"] if settings else []


def _uses_pytest(tree: Tree, folder: str) -> bool:
    configuration = pytest_config.in_force(folder, tree.read(pytest_config.candidates(folder)))
    if configuration.options or posixpath.basename(configuration.path) in pytest_config.DEDICATED:
        return True
    # The contracts' own conftest says nothing about the project's tests.
    has_conftest = any(
        within(p, folder) and not f"/{p}".endswith(f"/{Layout().conftest}") for p in tree.named(CONFTEST)
    )
    return has_conftest or bool(tree.mentioning(["import pytest", "from pytest"], folder, _USUAL_PATTERNS))


def _runner_in(settings: bytes) -> str:
    return "".join(found[0].strip() for found in _TEST_RUNNER.finditer(text_of(settings)))
