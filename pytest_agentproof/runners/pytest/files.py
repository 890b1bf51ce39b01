"""The test side of a pytest suite: its tests, its doctests, and its part of the configuration."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import Role
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.git.repository import Change, Entry
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.paths import joined, within_any
from pytest_agentproof.pytest_config import Configuration
from pytest_agentproof.runners.files import Suite, entries_on
from pytest_agentproof.runners.python.boundary import (
    UNITTEST_NAMES,
    Boundary,
    holds_source,
    is_shipped,
    named_for_tests,
    under,
)
from pytest_agentproof.runners.python.files import PythonFiles
from pytest_agentproof.runners.python.module import Function, parse

_Owner = ast.Module | ast.ClassDef | Function


class PytestFiles(PythonFiles):
    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.old, self.new = (configuration_of(side.tree, suite.folder) for side in patch.sides)

    def is_test_file(self, path: str) -> bool:
        is_named = self._boundary.is_test_file(path) and path not in self._source_named_like_tests
        return self.suite.has(path) and (is_named or self._is_doctest_file(path))

    def usual_test_side(self, path: str) -> bool:
        is_named = self._boundary.has(path) and path not in self._source_named_like_tests
        return not within_any(path, self.suite.excluded) and (is_named or self.is_test_file(path))

    @cached_property
    def _source_named_like_tests(self) -> set[str]:
        """A module that pytest's own patterns name is a test in any case."""
        by_pytest = replace(self._boundary, patterns=(*self.old.patterns, *self.new.patterns))
        doubtful = (c for c in self.changes if self._boundary.has(c.path) and not by_pytest.has(c.path))
        return self._source_among(doubtful, self._boundary)

    def loads_unasked(self, module: str) -> bool:
        return super().loads_unasked(module) or module in f"{self.old} {self.new}"  # as with `-p`

    def _is_doctest_file(self, path: str) -> bool:
        return any(fnmatchcase(posixpath.basename(path), glob) for glob in self._doctest_globs)

    @cached_property
    def _doctest_globs(self) -> list[str]:
        return re.findall(r"--doctest-glob[= ,'\"\\]+([^\s'\",\\]+)", str(self.old.options.get("addopts", "")))

    @cached_property
    def _boundary(self) -> Boundary:
        """The boundary by both sides' configuration, so that a patch cannot turn a test into source."""
        return self._boundary_by(self.old, self.new)

    def _boundary_by(self, *configurations: Configuration) -> Boundary:
        patterns = [pattern for each in configurations for pattern in each.patterns]
        if "python_files" not in self.old.options:
            patterns += UNITTEST_NAMES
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
            "\n".join(f"{name} = {value}" for name, value in each.options.items()) for each in (self.old, self.new)
        )
        paths = {self.old.path, self.new.path} if self.old != self.new else set()
        shared = (
            c.path for c in self.changes if c.path in paths and posixpath.basename(c.path) in pytest_config.SHARED
        )
        return dict.fromkeys(shared, (was, now))

    @cached_property
    def _changed_doctests(self) -> dict[Change, list[dict[str, str]]]:
        """Modules of the source whose examples differ, with the old and the new ones."""
        if "doctest" not in f"{self.old.options} {self.new.options}":
            return {}
        changes = [c for c in self.source_changes if c.status == "changed" and c.path.endswith(".py")]
        contents = [side.tree.read(c.path for c in changes) for side in self.sides]
        examples = {c: [examples_of(each.get(c.path)) for each in contents] for c in changes if self.suite.has(c.path)}
        return {change: both for change, both in examples.items() if both[0] != both[1]}

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        return (*super().changed_scope, *(change.path for change in self._changed_doctests))

    @cached_property
    def test_side_digest(self) -> str:
        options = [each.options for each in (self.old, self.new) if self.partial_changes]
        whole = [(change.path, change.old.blob, change.new.blob) for change in self.test_changes]
        return digest(whole, options, *self._changed_doctests.values())

    def overlay(self, tests: Side) -> dict[str, Entry | None]:
        is_old, files = tests.name == "before", super().overlay(tests)
        source = self.patch.after if is_old else self.patch.before
        # The contracts' conftest is reviewed with them, but pytest would load it here too.
        files |= entries_on(tests, (c for c in self.patch.changes if self.patch.role(c) is Role.CONFTEST))
        for change in self._claimed() if is_old else ():
            del files[change.path]
        for change, examples in self._changed_doctests.items():
            content = with_examples(source.tree.content(change.path) or b"", examples[0 if is_old else 1])
            files[change.path] = Entry(change.new.mode, self.patch.repository.store(content))
        if (path := (self.old if is_old else self.new).path) in self.partial_changes:
            # The rest of that file, dependencies included, belongs to the source, so pytest gets its own beside it.
            files[beside(path)] = Entry("100644", self.patch.repository.store(tests.tree.content(path) or b""))
        return files

    def _claimed(self) -> list[Change]:
        """Changes to the base's source that only the patch's configuration calls tests, which would hide them."""
        was, now = self._boundary_by(self.old) if self.old != self.new else self._boundary, self._boundary
        doubtful = (c for c in self.test_changes if c.status != "added" and now.has(c.path) and not was.has(c.path))
        return [change for change in doubtful if not self.is_helper(change.path, self.patch.before)]


def configuration_of(tree: Tree, folder: str) -> Configuration:
    return pytest_config.in_force(folder, tree.read(pytest_config.candidates(folder)))


def beside(path: str) -> str:
    return joined(posixpath.dirname(path), f".agentproof.{posixpath.basename(path)}")


def examples_of(content: bytes | None) -> dict[str, str]:
    """The docstrings that have examples, by their owner's name. They are test side although the module is source."""
    docstrings = {name: ast.get_docstring(node, clean=False) or "" for name, node in _owners(parse(content or b""), "")}
    return {name: text for name, text in docstrings.items() if ">>>" in text}


def with_examples(content: bytes, examples: dict[str, str]) -> bytes:
    """The module with these examples in place of its own."""
    module, own = parse(content), examples_of(content)
    for name, node in _owners(module, ""):
        if name in own or name in examples:
            node.body[: ast.get_docstring(node) is not None] = [ast.Expr(ast.Constant(examples.get(name, "")))]
    return ast.unparse(module).encode() if module.body else content


def _owners(node: _Owner, name: str) -> Iterator[tuple[str, _Owner]]:
    yield name, node
    for child in node.body:
        if isinstance(child, ast.ClassDef | Function):
            yield from _owners(child, f"{name}.{child.name}")
