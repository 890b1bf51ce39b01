"""Reading what the reporters in probes/reporters write down. Each event names the `run` of a runner that it is from.

script FILE                  the test script of this package.json is running
began RUNNER FOLDER
files FILES SHARED           it will run these; one that several projects run is there as often
started FILE
running FILE TITLES          this test is under way, or with no titles, none is
entered FILE TITLE           this test started, and a later one may have too
progress
test FILE PROJECT TITLES STATUS ERROR OUTPUT RETRIES
failed FILE ERROR OUTPUT     outside any one test
whole FILE ERROR OUTPUT      node:test's word on a file as a whole
quit FILE                    it called process.exit()
unloadable FILE ERROR        it kept Playwright from running anything
left FILE                    it is not running now
ended FILE                   all its tests have been reported
finished
exited CODE
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_agentproof.runners.outcomes import without_colours

_IMPORTERS = re.compile(r"(?m)(?:^- |imported from )(.+)$")


@dataclass
class RunnerProcess:
    runner: str
    folder: str
    """The process's absolute working directory."""
    finished: bool = False
    exit_code: int | None = None


@dataclass
class FileReport:
    """What one process reported of one file."""

    file: str
    process: RunnerProcess
    runs: int = 0
    """How many of the runner's projects run the file."""
    endings: int = 0
    tests: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    output: str = ""
    whole: dict[str, Any] | None = None
    has_quit: bool = False
    has_left: bool = False

    @property
    def is_complete(self) -> bool:
        # Node holds a file's results back until the files before it are done, and then tells them all at once.
        is_told = self.process.runner == "node" and self.has_left and bool(self.tests or self.whole)
        return is_told or self.process.finished or bool(self.errors) or self.endings >= max(self.runs, 1)


class ReporterJournal:
    def __init__(self, path_of: Callable[[str | None], str], is_test_file: Callable[[str], bool]) -> None:
        self._path_of = path_of
        self._is_test_file = is_test_file
        self.processes: dict[str, RunnerProcess] = {}
        self.reports: dict[tuple[str, str], FileReport] = {}
        self.running: dict[tuple[str, str], list[str]] = {}
        """The keys of the reports that are under way, oldest first, each with the titles of its present test."""
        self.scripts: set[str] = set()
        """The folders of the packages whose test script ran."""
        self.last_started: dict[str, str] = {}
        """The title of the last test that was seen to start, by file."""
        self.gave_up = False
        """A file that could not be loaded kept the others from running."""

    def add(self, event: dict[str, Any]) -> Iterator[FileReport]:
        """Take in an event, and yield a file's report once it is complete. A later error can still add to it."""
        run = event["run"]
        match event["event"]:
            case "script":
                self.scripts.add(posixpath.dirname(self._path_of(event["file"])))
            case "began":
                self.processes[run] = RunnerProcess(event["runner"], event["folder"])
            case "files":
                for file in event["files"]:
                    self._report(run, file).runs += 1
            case "finished":
                self.processes[run].finished = True
                self.running = {key: titles for key, titles in self.running.items() if key[0] != run}
            case "exited":
                self.processes[run].exit_code = event["code"]
            case "unloadable":  # its place may be in the source, which some test imported
                error = event["error"]
                files = [event.get("file"), *(file for file, _ in frames_of(error)), *_IMPORTERS.findall(error)]
                if file := next((each for each in files if self._is_test_file(self._path_of(each))), None):
                    self._report(run, file).errors.append(error)
                    self.gave_up = True
            case "entered" | "progress":  # a test that a helper defines comes with the helper's file
                self.last_started[self._path_of(event.get("file"))] = event.get("title", "")
            case _:
                yield from self._of_a_file(self._report(run, event.get("file")), event)

    def _report(self, run: str, file: str | None) -> FileReport:
        path = self._path_of(file)
        return self.reports.setdefault((run, path), FileReport(path, self.processes[run]))

    def _of_a_file(self, report: FileReport, event: dict[str, Any]) -> Iterator[FileReport]:
        key = event["run"], report.file
        match event["event"]:
            case "started" | "running":
                self.running[key] = event.get("titles", [])
            case "test":
                report.tests.append(event)
                self.running |= {key: []} if key in self.running else {}
            case "whole":
                report.whole, report.output = event, event.get("output", "")
                self.running.pop(key, None)
            case "quit":
                report.has_quit = True
            case "failed":
                report.errors.append(event["error"])
                report.output = event.get("output", "")
            case "left":
                report.has_left = True
                self.running.pop(key, None)
            case "ended":
                report.endings += 1
                self.running.pop(key, None)
                if report.is_complete:
                    yield report


def message_of(error: str) -> str:
    """An error's message without colours, the stack, and the excerpt that Node prints above an uncaught error."""
    error = without_colours(error)
    if uncaught := re.search(r"(?m)^\s*\^+\s*\n+(?=\w*Error\b)", error):
        error = error[uncaught.end() :]
    lines = re.sub(r"(?m)^\s+at \S.*$", "", re.split(r"\nRequire stack:|\n+Node\.js v\d", error)[0]).splitlines()
    return "\n".join(line.rstrip() for line in lines if line.strip())


def frames_of(error: str) -> list[tuple[str, int]]:
    """The files and lines in an error's stack, innermost first."""
    found = re.findall(
        r"(?m)^\s+at (?:async )?(?:[^(\n]*\()?(?:file://)?(.+?):(\d+):\d+\)?(?: \{)?$", without_colours(error)
    )
    return [(file, int(line)) for file, line in found]
