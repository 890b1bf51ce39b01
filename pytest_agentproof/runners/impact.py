"""How the patch affects each test, going by a run on the patch or, where tests are not traced, by their code."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import ClassVar

from pytest_agentproof.judge.attempts import Attempt, Run
from pytest_agentproof.judge.tests.renames import defined_in
from pytest_agentproof.runners.files import SuiteFiles, text_of


class Impact:
    why_all = "the patch may affect any"
    """Why `affected` chose all tests. A long run shows it."""

    def __init__(self, files: SuiteFiles) -> None:
        self.files = files
        self.patch = files.patch

    def affected(self, traced: Run) -> set[str] | None:
        """The tests whose outcome the changes to the source can alter, going by a run on the patch. None means all."""
        return None

    def expectations_in(self, traced: Run) -> set[str]:
        """The changed files that count as source by name, and that a run on the patch shows to be test side."""
        return set()

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        """The changed files of the source that a test's own code read, and that the source itself does not read."""
        return set(attempt.read.intersection(self.files.source_paths))

    def reached_new_code(self, attempt: Attempt) -> bool:
        """Whether a traced attempt on the patch ran a function that the base lacks."""
        return False

    def reached_changed_code(self, attempt: Attempt) -> bool:
        """False only if a traced attempt on the patch is known to have run no function of a changed file."""
        return True

    def _added(self, names_in: Callable[[str, bytes], Iterable[str]]) -> set[str]:
        """The names that the changed code has on the patch and not on the base. `names_in` finds those of a file."""
        paths = list(filter(self.files.is_code, self.files.source_paths))
        contents = (side.tree.read(paths) for side in self.patch.sides)
        was, now = ({name for file in each.items() for name in names_in(*file)} for each in contents)
        return now - was


class ParsedImpact(Impact):
    """For a suite whose tests are not traced as they run, so that what a test uses is read from its code."""

    reading: ClassVar[re.Pattern[str]]
    """A pattern for the calls with which the language reads a file."""

    def lines_of(self, attempt: Attempt) -> list[str]:
        """The patch's version of a test, with all that it uses in its file."""
        code = self.files.file(self.patch.after, attempt.test.defined_in).code(attempt.test.function)
        return [*code.body.split("\n"), *code.cases, *code.context]

    @cached_property
    def new_names(self) -> set[str]:
        return self._added(lambda path, content: defined_in({path: text_of(content)}))

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        named = {posixpath.basename(name) for name in self.files_named(self.lines_of(attempt))}
        read = (path for path in self.files.source_paths if posixpath.basename(path) in named)
        return {path for path in read if self.files.is_code(path) or not self._source_names(path)}

    def files_named(self, lines: list[str]) -> set[str]:
        """The texts in a test's code that may name a file that it reads."""
        code = "\n".join(line for line in lines if not re.match(r"import\b|.* = require\(", line))
        return set(re.findall(r"['\"`]([^'\"`\s]+)['\"`]", code)) if self.reading.search(code) else set()

    def _source_names(self, path: str) -> bool:
        users = self.patch.after.tree.mentioning([posixpath.basename(path)], self.patch.project)
        return any(self.files.is_code(user) and not self.files.is_test_side(user) for user in users)
