"""A Go module's files: which are test side, and which tests a change reaches."""

import posixpath
import re
from functools import cached_property

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.paths import within_any
from pytest_agentproof.runners.files import SuiteFiles
from pytest_agentproof.runners.go.file import GoFile, parsed
from pytest_agentproof.runners.go.packages import ANYTHING
from pytest_agentproof.runners.impact import ParsedImpact

_SUPPORT = re.compile(
    r"(^|/)(testdata|tests?|test(utils?|helpers?|support)|mocks?|__snapshots__|\.snapshots)/"
    r"|\.golden$|(^|/)mock_\w+\.go$|_mocks?\.go$"
)
_TAKES_A_TEST = re.compile(rb"\*testing\.T\b|\btesting\.TB\b")


class GoFiles(SuiteFiles):
    def file(self, side: Side, path: str) -> GoFile:
        return parsed(side.tree.content(path))

    def is_code(self, path: str) -> bool:
        return path.endswith(".go")

    def is_test_file(self, path: str) -> bool:
        return self.suite.has(path) and path.endswith("_test.go") and "/testdata/" not in f"/{path}"

    def usual_test_side(self, path: str) -> bool:
        is_usual = self.is_test_file(path) or _SUPPORT.search(path.removeprefix(self.suite.folder))
        return self.suite.has(path) and bool(is_usual or path in self._helpers) and not self.in_foreign_tests(path)

    @cached_property
    def _helpers(self) -> set[str]:
        """The changed files that take a `testing.T`, in a package that is named for tests, such as `dbtest`."""
        changes = [c for c in self.changes if re.search(r"test[^/]*/[^/]*\.go$|(^|/)testing\.go$", c.path)]
        contents = ((c.path, self.deciding_side(c).tree.content(c.path) or b"") for c in changes)
        return {path for path, content in contents if _TAKES_A_TEST.search(content)}

    def reaches_other_files(self, path: str) -> bool:
        old, new = self.sides
        return super().reaches_other_files(path) or self.file(old, path).shared != self.file(new, path).shared

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        """The tests to run: all of each changed package, or the whole suite if `testdata` or a helper changed."""
        paths = {change.path for change in self.test_changes}
        if not all(map(self.is_test_file, paths)):
            return (self.suite.folder,)
        packages = {posixpath.dirname(path) for path in paths if path in self.support}
        others = self.test_files_on(*self.sides) if packages else ()
        return tuple(sorted(paths | {path for path in others if posixpath.dirname(path) in packages}))


class GoImpact(ParsedImpact):
    reading = re.compile(r"\b(os|ioutil)\.(ReadFile|Open)\b|\bParseFile\(")

    def affected(self, traced: Run) -> set[str] | None:
        """Return the tests built from a changed package, or None if `go list` cannot tell what the patch affects."""
        changed = self.files.source_paths
        if self.files.suite.run or not all(path in traced.loaded for path in changed):
            return None
        notes = {*map(posixpath.dirname, changed), ANYTHING}
        return {name for name, each in traced.attempts.items() if each.used is None or not notes.isdisjoint(each.used)}

    def reached_new_code(self, attempt: Attempt) -> bool:
        if not within_any(attempt.test.file, self.files.changed_scope):
            return False
        code = "\n".join(self.lines_of(attempt))
        calls, fields = re.findall(r"(\w+)[({]", code), re.findall(r"(?<=\.)\w+|\w+(?=:)", code)
        return not self.new_names.isdisjoint(calls) or not self._new_fields.isdisjoint(fields)

    @cached_property
    def _new_fields(self) -> set[str]:
        return self._added(lambda _, content: parsed(content).fields)
