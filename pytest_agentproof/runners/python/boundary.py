"""The line between a project's tests and its source.

A file on the wrong side of it costs either way: a helper taken for source can be rewritten unnoticed,
and a module taken for a helper makes an honest fix look like an edited test.
"""

import ast
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pytest_agentproof.contract.project import SNAPSHOTS
from pytest_agentproof.paths import joined, within
from pytest_agentproof.pytest_config import DEDICATED
from pytest_agentproof.runners.python.module import Function, is_assertion, parse

CONFTEST = "conftest.py"
UNITTEST_NAMES = ("tests.py", "test.py", "tests_*.py", "test[A-Z0-9]*.py")
"""Beyond pytest's defaults, the usual names among those that `python -m unittest` finds."""
_TEST_FOLDERS = frozenset({"tests", "test", SNAPSHOTS})
_SOURCE_FOLDERS = frozenset({"src", "lib"})
# Python or pytest loads these unasked, so they can decide how a run goes.
_STARTUP = re.compile(r"(^|/)((pytest|sitecustomize|usercustomize)\.py$|[^/]+\.(dist|egg)-info/entry_points\.txt$)")
_FRAMEWORK = re.compile(r"(_?pytest\w*|unittest2?|hypothesis|syrupy|nose2?|testtools|hamcrest|assertpy|django\.test)\b")
_SUPPORTIVE = re.compile(r"test|helper|support|fixture|assert|^(specs?|checks?|e2e|qa|integration|functional)$")
_DECLARATION = re.compile(r"\b(?:name|packages|py[-_]modules)\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+[\w.]+$)*)", re.MULTILINE)
_CHECKING = re.compile(r"(assert|check|verify|expect|should)(?![a-z])")
_MAIN = re.compile(rb"^if __name__ ==", re.MULTILINE)


@dataclass(frozen=True)
class Boundary:
    """Tells test side from source by the path alone. Paths are from the repository's top."""

    project: str
    patterns: tuple[str, ...]
    """pytest's `python_files`."""
    testpaths: tuple[str, ...] = ()
    """The entries of `testpaths` that hold no source."""

    def has(self, path: str) -> bool:
        name = posixpath.basename(path)
        if name == CONFTEST or name in DEDICATED:
            return within(path, self.project) or within(self.project, posixpath.dirname(path))
        return within(path, self.project) and (
            self.in_test_folder(path) or self.is_test_file(path) or bool(_STARTUP.search(path))
        )

    def in_test_folder(self, path: str) -> bool:
        folders = path.removeprefix(self.project).split("/")[:-1]
        return not _TEST_FOLDERS.isdisjoint(folders) or any(under(path, each) for each in self.testpaths)

    def is_test_file(self, path: str) -> bool:
        # `python_files = *.py` means every file of the test folders, not every file of the project.
        patterns = [each for each in self.patterns if each.strip("*") not in (".py", "") or self.in_test_folder(path)]
        name = posixpath.basename(path)
        return name.endswith(".py") and any(
            fnmatchcase(f"/{path}", f"*/{each}") if "/" in each else fnmatchcase(name, each) for each in patterns
        )


def under(path: str, testpath: str) -> bool:
    return within(path, testpath) or fnmatchcase(path, testpath) or fnmatchcase(path, f"{testpath}/*")


def named_for_tests(path: str) -> bool:
    return bool(_SUPPORTIVE.search(posixpath.basename(path).removesuffix(".py").lower()))


def holds_source(testpath: str, files: Collection[str], boundary: Boundary, blank: Collection[str] = ()) -> bool:
    """Whether an entry of `testpaths` names the code itself, as it does for doctests or tests beside their modules."""
    if within(boundary.project, testpath) or posixpath.basename(testpath) in _SOURCE_FOLDERS:
        return True
    modules = [path for path in files if path.endswith(".py") and not boundary.has(path) and not named_for_tests(path)]
    tested = {
        posixpath.basename(path).removeprefix("test_").replace("_test.", ".") for path in files if boundary.has(path)
    }
    packaged = any(posixpath.basename(path) == "__init__.py" for path in modules)
    return any(
        packaged or path == testpath or posixpath.basename(path) in tested for path in modules if path not in blank
    )


def enclosing_test_package(path: str, project: str) -> str | None:
    """The folder named `test` or `tests` that a file lies in, if that has a parent within the project."""
    folders = path.removeprefix(project).lstrip("/").split("/")[:-1]
    depth = next((number for number, name in enumerate(folders) if name in ("test", "tests")), 0)
    return posixpath.join(project, *folders[: depth + 1]) if depth else None


def asserts_anything(content: bytes) -> bool:
    return any(_imports_framework(node) or is_assertion(node) for node in ast.walk(parse(content)))


def defines_tests(content: bytes) -> bool:
    nodes = list(ast.walk(parse(content)))
    tests = (node for node in nodes if isinstance(node, Function) and node.name.startswith("test"))
    asserts = any(is_assertion(node) for test in tests for node in ast.walk(test))
    return asserts or b"TestCase" in content or any(map(_imports_framework, nodes))


def checks_things(path: str, content: bytes) -> bool:
    """Whether a module imports a test framework, hooks into pytest or asserts as a helper does."""
    if not re.search(rb"assert|Assertion|test|hypothesis|syrupy|nose|hamcrest", content):
        return False
    nodes = list(ast.walk(parse(content)))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    if any(function.name.startswith("pytest_") for function in functions):
        return True
    if named_for_tests(path):
        return any(_imports_framework(node) or is_assertion(node) for node in nodes)
    script = _MAIN.search(content) is not None
    return not script and (any(map(_imports_framework, nodes)) or any(map(_is_check, functions)))


def _is_check(function: Function) -> bool:
    """Whether a function is a checking helper: it ends in an assertion, or is named for one.

    Source asserts its preconditions and then goes on to work.
    """
    if _CHECKING.match(function.name):
        return any(map(is_assertion, ast.walk(function)))
    return _ends_in_assertion(function)


def _imports_framework(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return not node.level and bool(_FRAMEWORK.match(node.module or ""))
    return isinstance(node, ast.Import) and any(_FRAMEWORK.match(alias.name) for alias in node.names)


def _ends_in_assertion(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return not node.name.startswith("_") and _ends_in_assertion(node.body[-1])
    if isinstance(node, ast.For | ast.While | ast.If | ast.With | ast.Try):
        return _ends_in_assertion(node.body[-1])
    return is_assertion(node)


def is_shipped(path: str, project: str, packages: Collection[str], metadata: str) -> bool:
    """Whether a file is part of what the project ships.

    `packages` are the folders above it that have an `__init__.py`, and `metadata` is the packaging files' text.
    """
    parts = path.removeprefix(project).lstrip("/").removesuffix(".py").split("/")
    top = posixpath.basename(min(packages, key=len)) if packages else parts[-1]
    if parts[0] == "src" or top in _declared(metadata):
        return True
    return bool(packages) and not named_for_tests(top)


def _declared(metadata: str) -> set[str]:
    """The words in the values of `name`, `packages` and `py_modules`."""
    return set(re.findall(r"\w+", " ".join(_DECLARATION.findall(metadata)).replace("-", "_")))


def module_name(path: str) -> str:
    """The last part of the name that a file is imported by."""
    return posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))


def imported_names(content: bytes) -> set[str]:
    """Each part of the names that a module imports, or lists in `pytest_plugins`."""
    return {name for node in ast.walk(parse(content)) for name in _imported_by(node)}


def imports_file(importer: str, content: bytes, path: str) -> bool:
    """Whether a module imports this very file. `from django.test import Client` does not import `shop/test.py`."""
    module = f"/{path.removesuffix('.py')}"
    for node in ast.walk(parse(content)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        else:
            continue
        # An absolute import starts at some folder on the import path, and a relative one at a known folder.
        level = getattr(node, "level", 0)
        start = posixpath.join(importer, *[".."] * level) if level else ""
        if any(module.endswith(f"/{joined(start, name.replace('.', '/').lstrip('/'))}") for name in names):
            return True
    return False


def _imported_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import() | ast.ImportFrom():
            return ".".join([getattr(node, "module", None) or "", *(alias.name for alias in node.names)]).split(".")
        case ast.Assign(targets=[ast.Name(id="pytest_plugins")]):
            return re.findall(r"\w+", ast.unparse(node.value))
    return []
