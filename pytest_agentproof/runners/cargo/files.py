"""The test side of Rust code, much of which lies inside source files, and what a crate's tests use."""

import posixpath
import re
from functools import cache, cached_property

from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.runners.cargo.file import RustFile
from pytest_agentproof.runners.files import Suite, SuiteFiles
from pytest_agentproof.runners.impact import Impact

_TEST_FOLDER = re.compile(r"(^|/)(tests|benches)/")
_SUPPORT = re.compile(r"\.snap$|(^|/)(test_?data|test-data|proptest-regressions)/")
MARKS = ("#[test]", "tokio::test", "rstest", "test_case")


class RustFiles(SuiteFiles):
    """The files of any suite that may hold Rust, whether Cargo or another command runs it."""

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.parsed = cache(RustFile)

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        return (self.suite.folder,) if self.test_side else ()

    def test_part(self, path: str, content: bytes) -> str:
        return self.parsed(content).test_text if path.endswith(".rs") else ""

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        return content and self.parsed(content).with_tests_of(self.parsed(other))

    def is_rust_test_side(self, path: str) -> bool:
        """Whether a file is a module that only tests have, or a page whose examples run as documentation tests."""
        is_old = path in self.patch.before.tree.named(posixpath.basename(path))
        side = self.patch.before if is_old else self.patch.after
        if path.endswith(".md"):
            return posixpath.basename(path) in self._included_pages
        return path.endswith(".rs") and self._is_test_module(side, path.removesuffix(".rs").removesuffix("/mod"))

    def _is_test_module(self, side: Side, module: str) -> bool:
        folder, name = posixpath.split(module)
        parents = [f"{folder}.rs", *(posixpath.join(folder, file) for file in ("mod.rs", "lib.rs", "main.rs"))]
        contents = side.tree.read(parents).values()
        if any(b"test" in content and self.parsed(content).is_test_module(name) for content in contents):
            return True
        return "/" in folder and self._is_test_module(side, folder)

    @cached_property
    def _included_pages(self) -> set[str]:
        trees = (self.patch.before.tree, self.patch.after.tree)
        contents = (
            c for t in trees for c in t.read(t.mentioning(["include_str"], self.suite.folder, ["*.rs"])).values()
        )
        pattern = re.compile(r'doc\s*=\s*include_str!\(\s*"(?:[^"]*/)?([^"/]+)"')
        return {name for content in contents for name in pattern.findall(content.decode(errors="replace"))}


class CargoFiles(RustFiles):
    def file(self, side: Side, path: str) -> RustFile:
        return self.parsed(side.tree.content(path), self.is_test_side(path))

    def is_code(self, path: str) -> bool:
        return path.endswith(".rs")

    def is_test_file(self, path: str) -> bool:
        return path in self._with_tests

    @cached_property
    def _with_tests(self) -> set[str]:
        trees = (self.patch.before.tree, self.patch.after.tree)
        return {p for tree in trees for p in tree.mentioning(MARKS, self.suite.folder, ["*.rs"]) if self.suite.has(p)}

    def usual_test_side(self, path: str) -> bool:
        inside = path.removeprefix(self.suite.folder)
        is_usual = _SUPPORT.search(inside) or (_TEST_FOLDER.search(inside) and not self.in_foreign_tests(path))
        return self.suite.has(path) and (bool(is_usual) or self.is_rust_test_side(path))

    @cached_property
    def support(self) -> dict[str, tuple[str, str]]:
        """Of a source file, keep only the part that its tests share, so that no edit shows another test's change."""
        shared = {path: [self.file(side, path).shared_text for side in self.sides] for path in self.partial_changes}
        whole = {path: texts for path, texts in super().support.items() if path not in shared}
        return whole | {path: (old, new) for path, (old, new) in shared.items() if old != new}

    def reaches_other_files(self, path: str) -> bool:
        """Whether other files can use this one. Each file directly in tests/ is a program of its own."""
        return super().reaches_other_files(path) or posixpath.basename(posixpath.dirname(path)) != "tests"


class CargoImpact(Impact):
    files: CargoFiles

    def reached_new_code(self, attempt: Attempt) -> bool:
        code = self.files.file(self.patch.after, attempt.test.file).code(attempt.test.function)
        return not self._new_names.isdisjoint(re.findall(r"\w+", " ".join([code.body, *code.context])))

    @cached_property
    def _new_names(self) -> set[str]:
        return self._added(lambda _, content: self.files.parsed(content).source_names)

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        """A test that cannot be found in its file, as inside a macro, may have changed along with the source."""
        test = attempt.test
        is_found = self.files.file(self.patch.after, test.file).is_in_test_side(test.function)
        return {test.file} if test.file in self.files.source_paths and not is_found else set()
