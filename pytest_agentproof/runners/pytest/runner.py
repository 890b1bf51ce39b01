"""A pytest suite: where it is, which files are its test side, and how it is run."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import Role
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.git.repository import Change, Entry
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Attempt
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.pytest_config import Configuration
from pytest_agentproof.runners.pytest.doctests import examples_of, with_examples
from pytest_agentproof.runners.python.boundary import Boundary, holds_source, is_shipped, named_for_tests, under
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.python.running import run_watched
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import Suite
from pytest_agentproof.runtime.copy import Copy

# Beyond pytest's defaults, the usual names among those that `python -m unittest` finds.
_UNITTEST_NAMES = ("tests.py", "test.py", "tests_*.py", "test[A-Z0-9]*.py")
_LOOKS_LIKE_A_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test|tests?/(.*/)?(?!conftest)[^/]*)\.py$")


class PytestRunner(PythonRunner):
    name = "pytest"
    usual_command = "pytest"

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self._old, self._new = (_configuration(side.tree, suite.folder) for side in (patch.before, patch.after))

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """The project, and each folder in it that configures pytest, or is a distribution where none above does."""
        own = _configuration(tree, project)
        files = tree.read(path for path in tree.named(*pytest_config.FILES, "setup.py") if within(path, project))
        inner = {
            posixpath.dirname(path)
            for path, content in files.items()
            if pytest_config.section(path, content) is not None or (not own.options and path.endswith((".toml", ".py")))
        } - {project}
        tests = [path for path in tree.files(project) if "test" in path and _LOOKS_LIKE_A_TEST.search(path)]
        inner = {f for f in inner if any(within(path, f) for path in tests) or _names_tests(_configuration(tree, f))}
        outer = _names_tests(own) or any(not within_any(path, inner) for path in tests)
        return [*([project] if outer else []), *inner]

    def is_test_file(self, path: str) -> bool:
        return self.suite.has(path) and (self._boundary.is_test_file(path) or self._is_doctest_file(path))

    def usual_test_side(self, path: str) -> bool:
        return not within_any(path, self.suite.excluded) and (self._boundary.has(path) or self.is_test_file(path))

    def loads_unasked(self, module: str) -> bool:
        return super().loads_unasked(module) or module in f"{self._old} {self._new}"  # as with `-p`

    def _is_doctest_file(self, path: str) -> bool:
        return any(fnmatchcase(posixpath.basename(path), glob) for glob in self._doctest_globs)

    @cached_property
    def _doctest_globs(self) -> list[str]:
        return re.findall(r"--doctest-glob[= ,'\"\\]+([^\s'\",\\]+)", str(self._old.options.get("addopts", "")))

    @cached_property
    def _boundary(self) -> Boundary:
        """By both sides' configuration, so that a patch cannot turn a test into source."""
        return self._boundary_by(self._old, self._new)

    def _boundary_by(self, *configurations: Configuration) -> Boundary:
        patterns = [pattern for each in configurations for pattern in each.patterns]
        if "python_files" not in self._old.options:
            patterns += _UNITTEST_NAMES
        by_name = Boundary(self.suite.folder, tuple(dict.fromkeys(patterns)))
        undecided = [change.path for change in self.changes if not by_name.has(change.path)]
        named = {path for each in configurations for path in each.testpaths}
        touched = {path for path in named if any(under(file, path) for file in undecided)}
        return replace(by_name, testpaths=tuple(path for path in touched if not self._holds_source(path, by_name)))

    def _holds_source(self, testpath: str, by_name: Boundary) -> bool:
        if holds_source(testpath, (), by_name):
            return True
        if named_for_tests(testpath) and not is_shipped(testpath, self.suite.folder, (), self.metadata):
            return False
        old, new = self.patch.before.tree, self.patch.after.tree
        folder = re.sub(r"/?[^/]*[*?\[].*", "", testpath)  # up to the first wildcard
        files = [path for path in old.files(folder) or new.files(folder) if under(path, testpath)]
        markers = old.read(path for path in files if path.endswith("/__init__.py"))
        return holds_source(testpath, files, by_name, blank={path for path in markers if not markers[path].strip()})

    @cached_property
    def partial_changes(self) -> dict[str, tuple[str, str]]:
        was, now = (
            "\n".join(f"{name} = {value}" for name, value in each.options.items()) for each in (self._old, self._new)
        )
        paths = {self._old.path, self._new.path} if self._old != self._new else set()
        shared = (
            c.path for c in self.changes if c.path in paths and posixpath.basename(c.path) in pytest_config.SHARED
        )
        return dict.fromkeys(shared, (was, now))

    @cached_property
    def _changed_doctests(self) -> dict[Change, list[dict[str, str]]]:
        """Modules of the source whose examples differ, with the old and the new ones."""
        if "doctest" not in f"{self._old.options} {self._new.options}":
            return {}
        changes = [c for c in self.source_changes if c.status == "changed" and c.path.endswith(".py")]
        contents = [side.tree.read(c.path for c in changes) for side in (self.patch.before, self.patch.after)]
        examples = {c: [examples_of(each.get(c.path)) for each in contents] for c in changes if self.suite.has(c.path)}
        return {change: both for change, both in examples.items() if both[0] != both[1]}

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        return (*super().changed_scope, *(change.path for change in self._changed_doctests))

    @cached_property
    def test_side_digest(self) -> str:
        options = [each.options for each in (self._old, self._new) if self.partial_changes]
        whole = [(change.path, change.old.blob, change.new.blob) for change in self.test_changes]
        return digest(whole, options, *self._changed_doctests.values())

    def overlay(self, tests: Side) -> dict[str, Entry | None]:
        is_old, files = tests.name == "before", super().overlay(tests)
        source = self.patch.after if is_old else self.patch.before
        # The contracts' conftest is reviewed with them, but pytest would load it here too.
        for change in (change for change in self.patch.changes if self.patch.role(change) is Role.CONFTEST):
            entry = change.old if is_old else change.new
            files[change.path] = entry if int(entry.mode) else None
        for change in self._claimed() if is_old else ():
            del files[change.path]
        for change, examples in self._changed_doctests.items():
            content = with_examples(source.tree.content(change.path) or b"", examples[0 if is_old else 1])
            files[change.path] = Entry(change.new.mode, self.patch.repository.store(content))
        if (path := (self._old if is_old else self._new).path) in self.partial_changes:
            # The rest of that file, dependencies included, belongs to the source, so pytest gets its own beside it.
            files[_beside(path)] = Entry("100644", self.patch.repository.store(tests.tree.content(path) or b""))
        return files

    def _claimed(self) -> list[Change]:
        """Changes to the base's source that only the patch's configuration calls tests, which would hide them."""
        was, now = self._boundary_by(self._old) if self._old != self._new else self._boundary, self._boundary
        doubtful = (c for c in self.test_changes if c.status != "added" and now.has(c.path) and not was.has(c.path))
        return [change for change in doubtful if not self.is_helper(change.path, self.patch.before)]

    @cached_property
    def _discovers_like_unittest(self) -> bool:
        """Whether the base has tests that `python -m unittest` finds and pytest's defaults do not."""
        if any("python_files" in each.options for each in (self._old, self._new)):
            return False
        for side in (self.patch.before, self.patch.after):
            if cases := side.tree.mentioning(["TestCase", "IsolatedAsyncioTestCase"], self.suite.folder, ["test*.py"]):
                return any(not posixpath.basename(path).startswith("test_") for path in cases)
        return False

    @cached_property
    def _uses_hypothesis(self) -> bool:
        """Giving it a seed imports it, which takes as long as starting pytest does."""
        return bool(self.patch.after.tree.mentioning(["hypothesis", "schemathesis"], self.patch.project, ["*.py"]))

    @cached_property
    def _is_for_unittest(self) -> bool:
        """Whether the project's own command would be `python -m unittest`, which heeds `load_tests`."""
        tree, folder = self.patch.before.tree, self.suite.folder
        has_hook = not (self.suite.run or self._old.options) and tree.mentioning(["load_tests"], folder, ["*.py"])
        return bool(has_hook) and not tree.mentioning(["import pytest", "from pytest"], folder, ["*.py"])

    @cached_property
    def _mentions_pytest(self) -> bool:
        return bool(self.patch.before.tree.mentioning(["pytest"], self.suite.folder))

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        contracts = self.patch.after.expectations.paths(Role.CONTRACT)
        request = {
            "options": shlex.join([*self._options(checks, copy), *self.suite.arguments]),
            # This tool's own plugin would collect these, where `testpaths` names their folder.
            "ignore": [joined(self.patch.project, path) for path in contracts],
            "hypothesis": self._uses_hypothesis,
            "load_tests": self._is_for_unittest,
            # Only a changed file can have put hooks into the run.
            "watch": any(p.endswith(".py") or posixpath.basename(p) in pytest_config.FILES for p in self.support),
        }
        return run_watched(self, checks, copy, [self.python_in(copy), "-m", "pytest"], request)

    def _options(self, checks: Selection, copy: Copy) -> Iterator[str]:
        path = (self._old if checks.version == "before" else self._new).path
        root = copy.top / (posixpath.dirname(path) if path else self.suite.folder)
        is_mixed = copy.tree not in (self.patch.before.tree.id, self.patch.after.tree.id)
        file = copy.top / _beside(path) if path and is_mixed else None
        if not path and not self.suite.run:
            # pytest would look above the copy, and might find somebody else's configuration.
            (empty := copy.folder.path / "pytest.ini").touch()
            # On its way there it reads pyproject.toml, which can fail a project that uses pytest, and no other.
            file = None if self._mentions_pytest else empty
        if file and file.is_file():
            yield from ("-c", str(file))
        if (file and file.is_file()) or not (path or self.suite.run):
            yield from (f"--rootdir={root}", f"--confcutdir={root}")
        if self._discovers_like_unittest:
            yield from ("-o", f"python_files=test*.py {' '.join(pytest_config.DEFAULT_PATTERNS)}")


def _configuration(tree: Tree, folder: str) -> Configuration:
    return pytest_config.in_force(folder, tree.read(pytest_config.candidates(folder)))


def _names_tests(configuration: Configuration) -> bool:
    options = configuration.options
    return "testpaths" in options or "python_files" in options or "doctest" in str(options)


def _beside(path: str) -> str:
    return joined(posixpath.dirname(path), f".agentproof.{posixpath.basename(path)}")
