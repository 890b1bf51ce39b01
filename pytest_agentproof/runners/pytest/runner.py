"""A pytest suite: where it is, and how it is run."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import cached_property

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import Role
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.pytest_config import Configuration
from pytest_agentproof.runners.pytest.files import PytestFiles, beside, configuration_of
from pytest_agentproof.runners.python.boundary import CONFTEST
from pytest_agentproof.runners.python.runner import PythonRunner, django_settings
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.copy import Copy

_LOOKS_LIKE_A_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test|tests?/(.*/)?(?!conftest)[^/]*)\.py$")


class PytestRunner(PythonRunner):
    name = "pytest"
    files: PytestFiles
    files_class = PytestFiles
    usual_command = "pytest"

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """The project, and each folder in it that configures pytest, or is a distribution where none above does."""
        own = configuration_of(tree, project)
        files = tree.read(path for path in tree.named(*pytest_config.FILES) if within(path, project))
        rules_all = own.options and own.path not in pytest_config.among_the_tests(project)
        marks = {path for path, content in files.items() if pytest_config.section(path, content) is not None}
        if not rules_all:
            marks |= {path for path in files if path.endswith(".toml")}
            marks |= {path for path in tree.named("setup.py") if within(path, project)}
        marks -= {path for home in {project, *map(posixpath.dirname, marks)} for path in _part_of(home, tree, marks)}
        inner = set(map(posixpath.dirname, marks)) - {project}
        tests = [path for path in tree.files(project) if "test" in path and _LOOKS_LIKE_A_TEST.search(path)]
        inner = {f for f in inner if any(within(path, f) for path in tests) or _names_tests(configuration_of(tree, f))}
        outer = _names_tests(own) or any(not within_any(path, inner) for path in tests)
        return [*([project] if outer else []), *inner]

    @cached_property
    def _discovers_like_unittest(self) -> bool:
        """Whether the base has tests that `python -m unittest` finds and pytest's defaults do not."""
        if any("python_files" in each.options for each in (self.files.old, self.files.new)):
            return False
        for side in self.patch.sides:
            if cases := side.tree.mentioning(["TestCase", "IsolatedAsyncioTestCase"], self.suite.folder, ["test*.py"]):
                return any(not posixpath.basename(path).startswith("test_") for path in cases)
        return False

    @cached_property
    def _uses_hypothesis(self) -> bool:
        """Whether to seed Hypothesis. Doing so imports it, which takes as long as starting pytest does."""
        return bool(self.patch.after.tree.mentioning(["hypothesis", "schemathesis"], self.patch.project, ["*.py"]))

    @cached_property
    def _is_for_unittest(self) -> bool:
        """Whether the project's own command would be `python -m unittest`, which heeds `load_tests`."""
        tree, folder = self.patch.before.tree, self.suite.folder
        has_hook = not (self.suite.run or self.files.old.options) and tree.mentioning(["load_tests"], folder, ["*.py"])
        return bool(has_hook) and not tree.mentioning(["import pytest", "from pytest"], folder, ["*.py"])

    @cached_property
    def _mentions_pytest(self) -> bool:
        return bool(self.patch.before.tree.mentioning(["pytest"], self.suite.folder))

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Django's settings, where only a task file such as tox.ini names them."""
        name = "DJANGO_SETTINGS_MODULE"
        is_named = self.suite.run or name in {*os.environ, *self.files.old.options, *self.files.new.options}
        settings = "" if is_named else django_settings(self.patch.before.tree, self.suite.folder)
        by_conftest = settings and self.patch.before.tree.mentioning([name, "configure"], self.suite.folder, [CONFTEST])
        return {name: settings} if settings and not by_conftest else {}

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        contracts = self.patch.after.expectations.paths(Role.CONTRACT)
        request = {
            "options": shlex.join([*self._options(checks, copy), *self.suite.arguments]),
            # This tool's own plugin would collect these, where `testpaths` names their folder.
            "ignore": [joined(self.patch.project, path) for path in contracts],
            "hypothesis": self._uses_hypothesis,
            "load_tests": self._is_for_unittest,
            # Only a changed file can have put hooks into the run.
            "watch": any(p.endswith(".py") or posixpath.basename(p) in pytest_config.FILES for p in self.files.support),
        }
        return self._run_watched(checks, copy, [self.python_in(copy), "-m", "pytest"], request, self._variables)

    def _options(self, checks: Selection, copy: Copy) -> Iterator[str]:
        path = (self.files.old if checks.version == "before" else self.files.new).path
        is_among_tests = path in pytest_config.among_the_tests(self.suite.folder)
        root = copy.top / (posixpath.dirname(path) if path else self.suite.folder)
        file = copy.top / beside(path) if path and self.is_mixed(copy) else None
        if is_among_tests and not self.suite.run:
            file = copy.top / path  # pytest finds it only when given that folder, which would leave out other tests
        if not path and not self.suite.run:
            # pytest would look above the copy, and might find somebody else's configuration.
            (empty := copy.folder.path / "pytest.ini").touch()
            # On its way there it reads pyproject.toml, which can fail a project that uses pytest, and no other.
            file = None if self._mentions_pytest else empty
        if file and file.is_file():
            yield from ("-c", str(file))
        if (file and file.is_file()) or not (path or self.suite.run):
            yield from (f"--rootdir={root}", f"--confcutdir={root.parent if is_among_tests else root}")
        if self._discovers_like_unittest:
            yield from ("-o", f"python_files=test*.py {' '.join(pytest_config.DEFAULT_PATTERNS)}")


def _part_of(project: str, tree: Tree, marks: set[str]) -> Iterator[str]:
    """Yield the configuration in a project's folder of tests, if the project's own run reaches that folder.

    It marks no project of its own: such tests are started from the folder above, whose modules and data they need.
    """
    for path in marks.intersection(pytest_config.among_the_tests(project)):
        own = configuration_of(tree, project)
        if own.path == path or not own.testpaths or within_any(path, own.testpaths):
            yield path


def _names_tests(configuration: Configuration) -> bool:
    options = configuration.options
    return "testpaths" in options or "python_files" in options or "doctest" in str(options)
