"""Any command that writes JUnit XML, in the dialects of the usual tools."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, Status, Test
from pytest_agentproof.paths import joined, matches
from pytest_agentproof.places import LIKE_A_TEST
from pytest_agentproof.runners import inline
from pytest_agentproof.runners.cargo.files import RustFiles
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.impact import Impact
from pytest_agentproof.runners.languages import declares_tests
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.outcomes import MOST_TEXT, end_of, shortened
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy

_STATUS = {"failure": Status.FAILED, "error": Status.ERROR, "skipped": Status.SKIPPED}
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_PASSED = re.compile(r"(?i)|run|ran|completed|pass(ed)?|success(ful)?|succeeded|ok|flaky")
_FAILED = re.compile(r"(?i)fail(ed|ure)?|error(ed)?|broken|timeout|timedout")
_BEFORE_THE_TEST = re.compile(r"(?i)set-?up|before|NoClassDef|compil|collect")
_MAY_HAVE_STOPPED = (
    "A test is red, so the command may have stopped there, and tests or steps that it did not reach are not judged. "
    "Have it run all tests and exit with 0 when only tests fail, as `--no-fail-fast || test $? = 100` does for nextest."
)


def _outcome_of(case: ElementTree.Element) -> Attempt:
    """What a `testcase` says of how it came out, with its texts as they were written."""
    attempt = Attempt(
        _by_attributes(case),
        output="\n".join(each.text.strip() for each in case if each.tag in ("system-out", "system-err") and each.text),
        retries=tuple(_message(each) or each.tag for each in case if each.tag in _EARLIER_TRIES),
    )
    if (outcome := next((each for kind in _STATUS for each in case if each.tag == kind), None)) is None:
        return attempt
    status, message = _STATUS[outcome.tag], _message(outcome)
    # Most tools call any exception but a failed assertion an error, also one from the code under test.
    if status is Status.ERROR and not _BEFORE_THE_TEST.search(message):
        status = Status.FAILED
    return replace(attempt, status=status, message=message, traceback=(outcome.text or "").strip())


def _message(element: ElementTree.Element) -> str:
    text = (element.text or "").strip() or element.findtext("stackTrace", "")
    without_frames = re.sub(r"(?ms)^\s+at \S.*", "", text)
    return (element.get("message") or without_frames).strip() or element.get("type", "")


def _by_attributes(case: ElementTree.Element) -> Status:
    """A case's status by its attributes, as CTest and GoogleTest write it. An unknown word is no pass."""
    words = (case.get("status", ""), case.get("result", ""))
    if any(map(_FAILED.fullmatch, words)):
        return Status.FAILED
    return Status.PASSED if all(map(_PASSED.fullmatch, words)) else Status.SKIPPED


class JUnitFiles(RustFiles):
    def usual_test_side(self, path: str) -> bool:
        if not self.suite.has(path):
            return False
        is_usual = LIKE_A_TEST.search(path.removeprefix(self.suite.folder)) or path in self._changed_tests
        return bool(is_usual) or self.is_rust_test_side(path)

    @cached_property
    def _changed_tests(self) -> set[str]:
        """The changed files that hold tests by their content, whatever they are called."""
        paths = [change.path for change in self.changes]
        contents = self.patch.after.tree.read(paths) | self.patch.before.tree.read(paths)
        return {path for path, content in contents.items() if declares_tests(path, content)}

    def test_part(self, path: str, content: bytes) -> str:
        return super().test_part(path, content) if path.endswith(".rs") else inline.tests_in(path, content)

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        is_rust = path.endswith(".rs")
        return super().with_test_part(path, content, other) if is_rust else inline.with_tests_of(content, other)

    def is_code(self, path: str) -> bool:
        return any(change.path == path for change in self.changes)


class JUnitImpact(Impact):
    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        """The changed source file that the results place the test in, if no test can be found in it."""
        path = attempt.test.file
        is_changed = path in self.files.source_paths
        is_unread = is_changed and not self.files.test_part(path, self.patch.after.tree.content(path) or b"")
        return {path} if is_unread else set()


class JUnitRunner(SuiteRunner):
    """The command cannot be narrowed, so every run is whole, and any file of the test side affects all tests."""

    name = "junit"
    files_class = JUnitFiles
    impact_class = JUnitImpact
    _patch_may_have_stopped = False

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        launch, attempts = self.launch(checks, copy, self.suite.arguments, {})
        yield from attempts
        if self.is_whole(checks):
            yield self._command_attempt(launch, attempts, copy)
        yield launch.provenance()

    def _command_attempt(self, launch: Launch, attempts: Sequence[Attempt], copy: Copy) -> Attempt:
        """The command's own check. After a red test it may have stopped early, which fails the check on the patch.

        The base reports that only to show that the patch is not to blame.
        """
        if not launch.done.exit_code or not any(attempt.status in TROUBLE and attempt.test.id for attempt in attempts):
            return launch.exit_check(self.command_check)
        self._patch_may_have_stopped |= copy.tree == self.patch.after.tree.id
        if self._patch_may_have_stopped:
            return launch.exit_check(self.command_check, _MAY_HAVE_STOPPED)
        return Attempt(Status.PASSED, test=self.command_check)

    def launch(
        self, checks: Selection, copy: Copy, arguments: Sequence[str], env: Mapping[str, str]
    ) -> tuple[Launch, list[Attempt]]:
        """Run the command once, and read its results."""
        launch, cwd, run = Launch(copy, checks), copy.top / self.suite.folder, self.suite.run or self.command
        for stale in self._results(cwd):  # the patch may have committed some
            stale.unlink()
        line = launch.line(run)
        if arguments:
            own = line.command
            more = f"{own.rstrip()} {shlex.join(arguments)}" if isinstance(own, str) else [*own, *arguments]
            line = replace(line, command=more)
        launch.run(line, cwd, env)
        files = self._results(cwd)
        if launch.stopped:
            said = f"`{self.command}` did not run to its end. {launch.stopped}"
            return launch, [Attempt(Status.ERROR, said, overdue=checks.silence.hung)]
        try:
            cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
        except ElementTree.ParseError as error:
            return launch, [Attempt(Status.ERROR, f"{', '.join(self.results)} is not JUnit XML: {error}")]
        return launch, list(self._attempts(cases, launch, copy)) if files else self.without_results(launch)

    @property
    def results(self) -> Sequence[str]:
        return self.suite.results

    def without_results(self, launch: Launch) -> list[Attempt]:
        said = f"`{self.command}` exited with {launch.done.exit_code} and wrote no {', '.join(self.results)}."
        return [Attempt(Status.ERROR, f"{said} {tail(launch.output, 5, 500)}".strip(), output=tail(launch.output, 200))]

    def _results(self, cwd: Path) -> list[Path]:
        """The result files. A pattern may also match other files, such as pom.xml."""
        files = {file for pattern in self.results for file in cwd.glob(pattern) if file.is_file()}
        return sorted(file for file in files if "<testsuite" in text_of(file.read_bytes()))

    def _attempts(self, cases: Sequence[ElementTree.Element], launch: Launch, copy: Copy) -> Iterator[Attempt]:
        counts = Counter[str]()
        for case in cases:
            name = "::".join(filter(None, [case.get("classname"), case.get("name")])) or "(no name)"
            counts[name] += 1
            test = Test(name if counts[name] == 1 else f"{name} ({counts[name]})", self._file_of(case, launch))
            outcome = _outcome_of(case)
            is_red = outcome.status in TROUBLE
            yield Attempt(
                outcome.status,
                shortened(_steady(launch.readable(outcome.message))),
                test,
                where=_failing_line(outcome.traceback, copy.top / test.file) if is_red else "",
                traceback=launch.readable(outcome.traceback)[:MOST_TEXT],
                output=end_of(launch.readable(outcome.output)) if is_red else "",
                retries=tuple(shortened(launch.readable(each)) for each in outcome.retries),
            )

    def _file_of(self, case: ElementTree.Element, launch: Launch) -> str:
        """The file that the case names, or the one that is named like its class, or else the suite's folder."""
        file, classname = launch.readable(case.get("file", "")), case.get("classname", "")
        named = (joined(folder, file) for folder in (self.suite.folder, "") if file)
        words = reversed(re.split(r"[./\\$:]", classname))
        alike = (self._like_class(classname, self._by_stem[word]) for word in words if word in self._by_stem)
        return next((path for path in named if path in self._files), None) or next(alike, self.suite.folder)

    @staticmethod
    def _like_class(classname: str, paths: Sequence[str]) -> str:
        return next((path for path in paths if classname.partition("$")[0].replace(".", "/") in path), paths[0])

    @cached_property
    def _files(self) -> set[str]:
        return {path for side in self.patch.sides for path in side.tree.files(self.suite.folder)}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for path in sorted(self._files):
            is_named = matches(path, self.suite.files, self.suite.folder)
            if is_named or LIKE_A_TEST.search(path.removeprefix(self.suite.folder)):
                by_stem.setdefault(posixpath.basename(path).partition(".")[0], []).append(path)
        return by_stem


def _steady(message: str) -> str:
    """Strip the line numbers, thread numbers and identity hashes that differ between runs and sides."""
    return re.sub(r"(?<=') \(\d+\)(?= panicked)|(?<=[a-z]):\d+:\d+|(?<=[A-Za-z])@[0-9a-f]{6,8}\b", "", message)


def _failing_line(traceback: str, file: Path) -> str:
    found = re.search(rf"\b{re.escape(file.name)}:(?:line )?(\d+)", traceback)
    lines = text_of(file.read_bytes()).split("\n") if found and file.is_file() else []
    return "".join(lines[int(found[1]) - 1 : int(found[1])]).strip() if found else ""
