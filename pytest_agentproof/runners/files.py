"""The part of a runner that reads: which files are a suite's test side, and what the patch does to them."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_agentproof.files import encoding_of
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.git.repository import SUBMODULE, Change, Entry
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Test
from pytest_agentproof.judge.tests.code import TestFile
from pytest_agentproof.paths import matches, within, within_any
from pytest_agentproof.places import CODE
from pytest_agentproof.runtime.copy import Copy

_TESTS = re.compile(r"(.*?/)??(tests?|benches)(?=/)")
_UNREAD = TestFile(b"")


@dataclass(frozen=True)
class Suite:
    """The tests that one runner finds in one folder. Paths are from the repository's top."""

    runner: str
    folder: str
    excluded: tuple[str, ...] = ()
    """Folders in it that are suites of their own."""
    run: str | tuple[str, ...] | None = None
    results: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """`run`, `results` and `files` are the settings' keys of the same names."""
    named: bool = False
    """The suite is named in the settings, and was not recognised."""
    arguments: tuple[str, ...] = ()
    """The arguments for the runner from the command line."""
    expectations: frozenset[str] = frozenset()
    """Files that a run has shown to be test side."""

    @property
    def command(self) -> str:
        """`run`, as a line for a shell."""
        return self.run if isinstance(self.run, str) else shlex.join(self.run or ())

    def has(self, path: str) -> bool:
        return within(path, self.folder) and not within_any(path, self.excluded)


class SuiteFiles:
    """By default, the test side is what the suite's `files` name, and no test is read.

    A language overrides the methods down to `with_test_part`. The rest follows from those.
    """

    def __init__(self, suite: Suite, patch: Patch) -> None:
        self.suite = suite
        self.patch = patch
        self.sides = patch.sides
        modules = [change.path for change in patch.changes if SUBMODULE in (change.old.mode, change.new.mode)]
        self.changes = [c for c in patch.code_changes if not any(c.path.startswith(f"{m}/") for m in modules)]

    def is_test_file(self, path: str) -> bool:
        return False

    def usual_test_side(self, path: str) -> bool:
        """Whether a file holds tests, or decides as a whole which of them run and what they expect."""
        return False

    def is_code(self, path: str) -> bool:
        """Whether a file is in the suite's language. A link to it from among the tests may only reach the source."""
        return False

    def file(self, side: Side, path: str) -> TestFile:
        """Return a file's tests. It is called for each test, so parse each file once."""
        return _UNREAD

    def test_part(self, path: str, content: bytes) -> str:
        """The text of the part of a source file that is test side, such as the scripts of package.json."""
        return ""

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        """A source file with the test side of another version of it."""
        return content

    def test_in(self, file: str, function: str) -> Test:
        """A test that is known only from the text of its file."""
        return Test(f"{self.patch.shown(file)}::{function}", file, file, function)

    def test_files_on(self, *sides: Side, folder: str = "") -> Iterator[str]:
        """Yield the suite's files of tests on each of these sides. `folder` narrows them to a part of the suite."""
        paths = (path for side in sides for path in side.tree.files(folder or self.suite.folder))
        return filter(self.is_test_file, paths)

    def is_test_side(self, path: str) -> bool:
        named = path in self.suite.expectations or matches(path, self.suite.files, self.suite.folder)
        return named or self.usual_test_side(path)

    def deciding_side(self, change: Change) -> Side:
        """The side that says what kind of file this is. A patch cannot make source of a helper by rewriting it."""
        return self.patch.after if change.status == "added" else self.patch.before

    def in_foreign_tests(self, path: str) -> bool:
        """Whether a file lies in a test/ or tests/ that has no code in this suite's language."""
        found = _TESTS.match(path, len(self.suite.folder))
        return found is not None and not self.is_code(path) and not self._holds_code(path[: found.end()])

    @cached_property
    def _holds_code(self) -> Callable[[str], bool]:
        return cache(lambda folder: any(self.is_code(path) for side in self.sides for path in side.tree.files(folder)))

    @cached_property
    def test_changes(self) -> list[Change]:
        """The changes to files that are test side as a whole."""
        return [change for change in self.changes if self.is_test_side(change.path) or self._is_linked_test(change)]

    def _is_linked_test(self, change: Change) -> bool:
        aliases = self.deciding_side(change).tree.aliases(change.path)
        return any(
            self.is_test_file(alias) or (self.is_test_side(alias) and not self.is_code(alias)) for alias in aliases
        )

    @cached_property
    def partial_changes(self) -> Mapping[str, tuple[str, str]]:
        """The old and new `test_part` of each source file where that differs."""
        paths = list(filter(self.suite.has, self.source_paths))
        old, new = (side.tree.read(paths) for side in self.sides)
        parts = {path: [self.test_part(path, each.get(path, b"")) for each in (old, new)] for path in paths}
        return {path: (was, now) for path, (was, now) in parts.items() if was != now}

    def overlay(self, tests: Side) -> dict[str, Entry | None]:
        """The files that put this side's tests into the other side's tree. None removes one."""
        entries = entries_on(tests, self.test_changes)
        source = self.patch.after if tests.name == "before" else self.patch.before
        for path in self.partial_changes:
            content, other = (side.tree.content(path) or b"" for side in (source, tests))
            if (mixed := self.with_test_part(path, content, other)) != content:
                entries[path] = Entry("100644", self.patch.repository.store(mixed))
        return entries

    def needs_own_build(self, built: Copy) -> bool:
        """Whether other tests cannot simply be put into a built copy, since the build makes something of them."""
        return any(self.is_test_side(path) or self.is_test_side(f"{path}/") for path in built.made)

    @cached_property
    def test_side(self) -> frozenset[str]:
        return frozenset([*(change.path for change in self.test_changes), *self.partial_changes])

    @property
    def source_with_tests(self) -> set[str]:
        """The files of code whose inner tests changed. The report counts them as source, so that they are measured."""
        return {path for path in self.partial_changes if CODE.search(path) and ".config." not in path}

    @cached_property
    def source_changes(self) -> list[Change]:
        whole = set(self.test_changes)
        return [change for change in self.changes if change not in whole]

    @cached_property
    def source_paths(self) -> list[str]:
        return [change.path for change in self.source_changes]

    def reaches_other_files(self, path: str) -> bool:
        """Whether a change to this test-side file can bear on the tests of other files."""
        aliases = (alias for side in self.sides for alias in side.tree.aliases(path))
        return not any(map(self.is_test_file, [path, *aliases]))

    @cached_property
    def support(self) -> dict[str, tuple[str, str]]:
        """The old and new text of the changed test-side files that can bear on the tests of other files."""
        changes = [change for change in self.test_changes if self.reaches_other_files(change.path)]
        return {**self.texts_of(changes), **self.partial_changes}

    def texts_of(self, changes: Collection[Change]) -> dict[str, tuple[str, str]]:
        """The old and new text of some changed files, by path."""
        blobs = self.patch.repository.read(entry.blob for change in changes for entry in (change.old, change.new))
        return {c.path: (text_of(blobs.get(c.old.blob, b"")), text_of(blobs.get(c.new.blob, b""))) for c in changes}

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        """The files and folders whose tests the changes to the test side can affect. In doubt, all."""
        paths = {change.path for change in self.test_changes}
        return (self.suite.folder,) if self.support or not all(map(self.is_test_file, paths)) else tuple(sorted(paths))

    @cached_property
    def test_side_digest(self) -> str:
        """A digest of the changes to the test side, and of nothing else."""
        whole = [(change.path, change.old.blob, change.new.blob) for change in self.test_changes]
        return digest(whole, list(self.partial_changes.values()))

    def with_moved_imports(self, old: str, new: str) -> str:
        """The old text of a test-side file, with the new text's imports for the names that the source has moved."""
        return old


def entries_on(side: Side, changes: Iterable[Change]) -> dict[str, Entry | None]:
    """One side's version of some changed files, as `Repository.tree_with` takes it."""
    entries = {change.path: change.old if side.name == "before" else change.new for change in changes}
    return {path: entry if int(entry.mode) else None for path, entry in entries.items()}


def text_of(content: bytes) -> str:
    text = content.decode(encoding_of(content), errors="replace")
    return f"({len(content)} bytes, {digest(content.hex())[:8]})" if "\0" in text else text
