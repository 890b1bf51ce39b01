"""From what a JavaScript runner reported of a file to attempts, with ids and messages that are alike in every copy."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.paths import shared_ending, within
from pytest_agentproof.runners.javascript.file import BETWEEN_TITLES, numbered
from pytest_agentproof.runners.javascript.files import JavaScriptFiles
from pytest_agentproof.runners.javascript.journal import FileReport, frames_of, message_of
from pytest_agentproof.runners.outcomes import shortened
from pytest_agentproof.syntax import SCRIPTS

_MISSING = re.compile(
    r"is not a (function|constructor)|does not provide an export|Named export .* not found|Cannot find (module|package)"
    r"|Failed to (resolve import|load url)|has no exported member|TS(2307|2339|2551|2554)|Element type is invalid"
)
_UNEXPECTED_PASS = re.compile(r"Expect test to fail|Failing test passed|Expected to fail, but passed")
_FOREIGN_FRAME = re.compile(r"(?m)\n\s+at .*(node_modules|node:|<anonymous>\)?$|/probes/).*")
_UNSAID = {
    Status.NOT_RUN: "The run ended before this test.",
    Status.SKIPPED: "by a mark, by `.only` on another test, or by a filter",
}


class Results:
    def __init__(self, files: JavaScriptFiles, side: Side, top: Path, readable: Callable[[str], str]) -> None:
        self.files = files
        self.side = side
        self.top = top
        self.readable = readable
        self.path_of = cache(self._find_path)

    def attempts_in(self, report: FileReport) -> Iterator[Attempt]:
        path = report.file
        script, counts, errors = self.files.file(self.side, path), Counter[str](), report.errors
        tests = sorted(report.tests, key=lambda test: test.get("project") or "")
        if report.has_quit and len(tests) < len(script.tests()):
            errors = [*errors, "process.exit() ended it before its tests did."]
        if report.whole and (script.tests() or tests or _MISSING.search(report.whole.get("error") or "")):
            errors = errors or list(filter(None, [report.whole.get("error")]))
        elif report.whole and not errors:  # a plain script of assertions
            status = "failed" if report.whole.get("error") else "passed"
            tests = [{**report.whole, "titles": [posixpath.basename(path)], "status": status}]
        for event in tests:
            project = f" [{event['project']}]" if report.runs > 1 and event.get("project") else ""
            name = BETWEEN_TITLES.join(event["titles"])
            counts[name + project] += 1
            function = script.function_of(event["titles"], number := counts[name + project])
            test = self.files.test_in(path, numbered(name, number) + project)
            yield self._attempt(replace(test, function=function, runner=report.process.runner), event)
        if errors:
            # All of them, so that an old error hides no new one.
            message = shortened("\n".join(sorted(set(map(self.message, errors)))))
            attempt = self._attempt(Test("", path), {"status": "error", "error": errors[0], "output": report.output})
            yield replace(attempt, message=message, blocked=bool(_MISSING.search(errors[0])))

    def _attempt(self, test: Test, event: dict[str, Any]) -> Attempt:
        status, error = Status(event["status"]), event.get("error") or ""
        message = self.message(error)
        # Jest 29 reports a `test.failing` that fails as passed.
        script = self.files.file(self.side, test.file)
        if status is Status.PASSED and ".failing" in str(script.code(test.function).excuses):
            status = Status.XFAILED
        is_failure = status is Status.FAILED
        frames = [(Path(unquote(file)), line) for file, line in frames_of(error) if "node_modules" not in file]
        frames = [(file, line) for file, line in frames if "node:" not in str(file)]
        own = [(file, line) for file, line in frames if (self.top / file).is_relative_to(self.top)]
        arose_in_test = not own or self.files.is_test_side(self.path_of(str(own[0][0])))
        place, where = self._failing_line(test.file, own)
        excerpt = f"{place}\n>   {where}\n" if where else ""
        return Attempt(
            status,
            message or _UNSAID.get(status, ""),
            test,
            where=where,
            traceback=self.readable(excerpt + _FOREIGN_FRAME.sub("", error)),
            output=self.readable(event.get("output") or ""),
            retries=tuple(self.message(each) or "It failed, and was tried again." for each in event.get("retries", ())),
            xpassed=is_failure and bool(_UNEXPECTED_PASS.search(message)),
            blocked=is_failure and bool(_MISSING.search(message.partition("\n")[0])) and arose_in_test,
        )

    def _failing_line(self, path: str, frames: list[tuple[Path, int]]) -> tuple[str, str]:
        """The place and the text of the innermost frame in a test's own file."""
        for file, line in frames:
            if self.path_of(str(file)) == path and (self.top / file).is_file():
                lines = (self.top / file).read_text(encoding="utf-8", errors="replace").split("\n")
                return f"{file}:{line}", shortened("".join(lines[line - 1 : line]).strip())
        return "", ""

    def message(self, error: str) -> str:
        message = self.readable(message_of(error))
        return shortened(re.sub(r"\(0 ?, [\w$]+\.([\w$]+)\)", r"\1", message))  # as a transpiler calls an import

    def _find_path(self, file: str | None) -> str:
        """A reported file's path from the repository's top. A compiled test goes by the file that it was made from."""
        absolute = self.top / (file or "")
        if not file or not absolute.is_relative_to(self.top) or "node_modules" in absolute.relative_to(self.top).parts:
            return self.files.manifest_path
        path = absolute.relative_to(self.top).as_posix()
        if path in self.files.scripts or not path.endswith(SCRIPTS):
            return path
        # Packages often have files of the same name.
        home = self.files.packages(self.side).home_of(path)
        fits = {
            each: _fit(path, each) for each in sorted(self.files.test_files, key=lambda p: (not within(p, home), p))
        }
        return max(fits, key=fits.__getitem__) if any(fits.values()) else path


def _fit(path: str, other: str) -> int:
    """How many of their last parts two paths share, whatever their suffixes."""
    return shared_ending(posixpath.splitext(path)[0], posixpath.splitext(other)[0])
