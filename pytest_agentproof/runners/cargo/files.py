"""A crate's files: which are test side, and what its tests use."""

import posixpath
import re
from functools import cached_property

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.runners.cargo.boundary import RustFiles
from pytest_agentproof.runners.cargo.file import RustFile
from pytest_agentproof.runners.impact import Impact

_TEST_FOLDER = re.compile(r"(^|/)(tests|benches)/")
_SUPPORT = re.compile(r"\.snap$|(^|/)(test_?data|test-data|proptest-regressions)/")
MARKS = ("#[test]", "tokio::test", "rstest", "test_case")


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
        """Of a source file, only what its tests share, so that one test's edit does not show another's."""
        shared = {path: [self.file(side, path).shared_text for side in self.sides] for path in self.partial_changes}
        whole = {path: texts for path, texts in super().support.items() if path not in shared}
        return whole | {path: (old, new) for path, (old, new) in shared.items() if old != new}

    def reaches_other_files(self, path: str) -> bool:
        """Each file directly in tests/ is a program of its own."""
        return super().reaches_other_files(path) or posixpath.basename(posixpath.dirname(path)) != "tests"


class CargoImpact(Impact):
    files: CargoFiles

    def reached_new_code(self, attempt: Attempt) -> bool:
        code = self.files.file(self.patch.after, attempt.test.file).code(attempt.test.function)
        return not self._new_names.isdisjoint(re.findall(r"\w+", " ".join([code.body, *code.context])))

    @cached_property
    def _new_names(self) -> set[str]:
        paths = [change.path for change in self.files.source_changes if self.files.is_code(change.path)]
        was, now = (
            {name for path in paths for name in self.files.file(side, path).source_names} for side in self.files.sides
        )
        return now - was

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        """A test that cannot be found in its file, as inside a macro, may have changed along with the source."""
        test = attempt.test
        is_changed = any(change.path == test.file for change in self.files.source_changes)
        is_found = self.files.file(self.patch.after, test.file).is_in_test_side(test.function)
        return {test.file} if is_changed and not is_found else set()
