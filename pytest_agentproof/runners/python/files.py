"""A suite of Python tests, whatever runs it: its helpers, and which files a changed test reaches."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from pytest_agentproof.contract.project import SNAPSHOTS
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.attempts import Test
from pytest_agentproof.paths import joined, matches, within, within_any
from pytest_agentproof.runners.files import Suite, SuiteFiles, text_of
from pytest_agentproof.runners.python.boundary import (
    CONFTEST,
    Boundary,
    asserts_anything,
    checks_things,
    defines_tests,
    enclosing_test_package,
    imported_names,
    imports_file,
    is_shipped,
    module_name,
)
from pytest_agentproof.runners.python.module import Module, is_plain_data
from pytest_agentproof.runners.python.moves import with_moved_imports
from pytest_agentproof.runtime.shipping import MANIFESTS

_SNAPSHOT = re.compile(rf"(?P<folder>(.*/)?){SNAPSHOTS}/(?P<module>[^/.]+)")
_MOST_FILES = 200  # they are named on git's command line


class PythonFiles(SuiteFiles):
    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        parsed = cache(Module)  # most files are the same on both sides
        self._module = cache(lambda side, path: parsed(side.tree.content(path)))
        self._users_if_helper = cache(self._find_users_if_helper)
        self._imported = cache(lambda side, path: imported_names(side.tree.content(path) or b""))

    def file(self, side: Side, path: str) -> Module:
        return self._module(side, path)

    def test_in(self, file: str, function: str) -> Test:
        return Test("::".join([self.patch.shown(file), *function.split(".")]), file, file, function)

    def is_code(self, path: str) -> bool:
        return path.endswith(".py") and posixpath.basename(path) != CONFTEST

    def is_test_side(self, path: str) -> bool:
        return super().is_test_side(path) and path not in self.shipped_in_test_packages

    def _source_among(self, changes: Iterable[Change], boundary: Boundary) -> set[str]:
        """Of these modules that are named like tests, those that hold no test and that the source imports.

        `werkzeug/test.py` is one.
        """
        found = set()
        for change in changes:
            side, name = self.deciding_side(change), module_name(change.path)
            if not defines_tests(side.tree.content(change.path) or b""):
                users = side.tree.read(user for user in self.importers(side, [name])[name] if not boundary.has(user))
                if any(imports_file(user, content, change.path) for user, content in users.items()):
                    found.add(change.path)
        return found

    @cached_property
    def shipped_in_test_packages(self) -> set[str]:
        """Changed modules such as `django/test/client.py`. They are source, unless a run shows them to be helpers."""
        return {
            change.path
            for change in self.changes
            if self.is_code(change.path) and self.suite.has(change.path) and self._may_be_source(change)
            if change.path not in self.suite.expectations
            and not matches(change.path, self.suite.files, self.suite.folder)
        }

    def _may_be_source(self, change: Change) -> bool:
        """Whether a module asserts nothing, and lies in a test-named subpackage that is shipped and holds no tests."""
        path, base = change.path, self.patch.before.tree
        if not (package := enclosing_test_package(path, self.suite.folder)):
            return False
        above = [posixpath.dirname(marker) for marker in base.read(self._markers(package))]
        if posixpath.dirname(package) not in above or not is_shipped(path, self.suite.folder, above, self.metadata):
            return False
        files = [path, *base.files(package)]
        if any(self.is_test_file(file) or posixpath.basename(file) == CONFTEST for file in files):
            return False
        content = self.deciding_side(change).tree.content(path) or b""
        return not (asserts_anything(content) or checks_things(path, content) or is_plain_data(content))

    @cached_property
    def test_changes(self) -> list[Change]:
        by_name = set(super().test_changes)
        rest = [c for c in self.changes if c not in by_name and c.path.endswith(".py") and self.suite.has(c.path)]
        for side in self.sides:  # in one git process each
            paths = [change.path for change in rest if self.deciding_side(change) is side]
            side.tree.read({*paths, *(marker for path in paths for marker in self._markers(path))})
        helpers = {change for change in rest if self.is_helper(change.path, self.deciding_side(change))}
        return [change for change in self.changes if change in by_name or change in helpers]

    def reaches_other_files(self, path: str) -> bool:
        return super().reaches_other_files(path) or self._has_hooks(path)

    def _has_hooks(self, path: str) -> bool:
        """Whether either version of a file defines pytest hooks, which act on the whole session."""
        return any(self.file(side, path).has_hooks for side in self.sides)

    def importers(self, side: Side, names: Collection[str]) -> dict[str, set[str]]:
        """For each name, the modules that import one of that name."""
        paths = side.tree.read(side.tree.mentioning(names, self.suite.folder, ["*.py"])) if names else {}
        return {name: {path for path in paths if name in self._imported(side, path)} for name in names}

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        everything = (self.suite.folder,)
        changed = {self._owner(change.path) for change in self.test_changes}
        if self.partial_changes or not all(path.endswith(".py") for path in changed):
            return everything
        for side in self.sides:
            side.tree.read(changed)
        reached = self._with_users(changed)
        if reached is None or any(map(self._has_hooks, changed)):
            return everything
        paths = {posixpath.dirname(path) if _rules_its_folder(path) else path for path in reached}
        if any(within(self.suite.folder, path) for path in paths):
            return everything
        folders = {path for path in paths if not path.endswith(".py")}
        return tuple(sorted(path for path in paths if not within_any(path, folders - {path})))

    def _owner(self, path: str) -> str:
        """A snapshot stands for the test file that it is named after."""
        owner = f"{found['folder']}{found['module']}.py" if (found := _SNAPSHOT.match(path)) else path
        return owner if any(side.tree.read([owner]) for side in self.sides) else path

    def _with_users(self, changed: set[str]) -> set[str] | None:
        """These modules and all that use them; None where their users cannot be told."""
        reached, fresh = set(changed), changed
        while names := {module_name(path) for path in fresh if not _rules_its_folder(path)}:
            if len(reached) > _MOST_FILES:
                return None
            found = [self.importers(side, names) for side in self.sides]
            users = set()
            for path in fresh:
                importers = {user for each in found for user in each.get(module_name(path), ())} - {path}
                importers |= {alias for side in self.sides for alias in side.tree.aliases(path)}
                # A module that nobody imports is run or read as a file, by any test.
                if not importers and not _rules_its_folder(path) and not self.is_test_file(path):
                    return None
                users |= importers
            fresh = users - reached
            reached |= fresh
        return reached

    def with_moved_imports(self, old: str, new: str) -> str:
        return with_moved_imports(old, new, self.patch, self.source_changes)

    def is_helper(self, path: str, side: Side) -> bool:
        """Whether a module looks like a test helper, and so does every other module, except tests, that imports it."""
        seen, waiting = {path}, [path]
        while waiting:
            users = self._users_if_helper(waiting.pop(), side)
            if users is None:
                return False
            waiting += users - seen
            seen |= users
        return True

    def _find_users_if_helper(self, path: str, side: Side) -> set[str] | None:
        """The modules outside the test side that import a module, or None if it does not look like a helper."""
        packages = [posixpath.dirname(marker) for marker in side.tree.read(self._markers(path))]
        if is_shipped(path, self.suite.folder, packages, self.metadata):
            return None
        if not checks_things(path, side.tree.content(path) or b""):
            return None
        name = module_name(path)
        if users := self.importers(side, [name])[name] - {path}:
            return {user for user in users if not self.is_test_side(user)}
        return set() if self.loads_unasked(name) else None

    def loads_unasked(self, module: str) -> bool:
        """Whether the runner may load a module that nothing imports."""
        return module.startswith("test")

    def _markers(self, path: str) -> Iterator[str]:
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if folder != self.suite.folder and within(folder, self.suite.folder):
                yield f"{folder}/__init__.py"

    @cached_property
    def metadata(self) -> str:
        """The text of the base's packaging files."""
        found = self.patch.before.tree.read(joined(self.suite.folder, name) for name in MANIFESTS)
        return "\n".join(map(text_of, found.values()))


def _rules_its_folder(path: str) -> bool:
    return posixpath.basename(path) in (CONFTEST, "__init__.py")
