"""One start of a test command, with a preload that makes each runner in it report to us."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.runners.javascript.file import BETWEEN_TITLES
from pytest_agentproof.runners.javascript.files import JavaScriptFiles
from pytest_agentproof.runners.javascript.journal import FileReport, ReporterJournal, RunnerProcess
from pytest_agentproof.runners.javascript.results import Results
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.outcomes import end_of
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS, Point
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import PROBES

# Nothing is downloaded, and no task runner replays a run that it remembers.
_VARIABLES = {
    "npm_config_yes": "false",
    "npm_config_update_notifier": "false",
    "pnpm_config_verify_deps_before_run": "false",
    "COREPACK_ENABLE_NETWORK": "0",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "NX_NO_CLOUD": "true",
    "AGENTPROOF_IN_RUNNER": "",
    "AGENTPROOF_ALL_TESTS": "",
}
_PNPM_VARIABLES = {"npm_config_manage_package_manager_versions": "false", "npm_config_verify_deps_before_run": "false"}
# Package managers repeat each script, and say which one failed.
_ECHOES = re.compile(r"(?m)^(\[\S+\] )?(> [^\d\s].*|\$ .*|npm (error|ERR!|warn) .*|info Visit .*|Done in .*|)\n")
_NOT_FOUND = re.compile(
    r"([\w.@/-]+): (?:command )?not found(?!:)|'(\S+)' is not recognized|[Cc]ommand not found: (\S+)"
)


@dataclass(frozen=True)
class FolderCommand:
    folder: str
    line: str | tuple[str, ...]


@dataclass(frozen=True)
class Wanted:
    """What the runners are asked for. Paths are from the repository's top."""

    is_whole: bool
    """Whether the command's exit code counts. If not, no step of it can fail."""
    left_out: Collection[str]
    without: Collection[Test]
    idle: Collection[str]
    """Folders in which a runner has nothing to do."""


class Invocation:
    def __init__(
        self, files: JavaScriptFiles, side: Side, command: FolderCommand, checks: Selection, copy: Copy
    ) -> None:
        self._files, self._side, self._checks, self._copy = files, side, checks, copy
        self._top = copy.top.resolve()
        self.command = command
        self.launch = Launch(copy, checks)
        self.results = Results(files, side, self._top, self.launch.readable)
        self.journal = ReporterJournal(self.results.path_of, files.is_test_file)

    def reports(self, wanted: Wanted) -> Iterator[FileReport]:
        """Run the command, and yield each file's report as it is done."""
        line = self.launch.line(self.command.line)
        env = self._environment(self._install_reporters(wanted, line.shown))
        for event in self.launch.events(line, self._top / self.command.folder, env):
            yield from self.journal.add(event)
            self._checks.silence.reached(self._point())
        if not self.launch.stopped:
            for key in self.journal.running:
                report = self.journal.reports[key]
                report.errors.append(f"While this file ran, {self._how_it_ended(report.process)}.")
                report.output = tail(self.launch.output, 50)

    def _install_reporters(self, wanted: Wanted, command: str) -> str:
        """Copy the reporters and their request into the run's folder, and return the preload's path."""
        # Copied, since this package may be installed in the checkout, from which a side must load nothing.
        # Outside a node_modules, Vite would want to transform them.
        reporters, top = self.launch.folder / "node_modules" / "reporters", self._top
        shutil.copytree(PROBES / "reporters", reporters)
        without = [(test.file, test.id.partition("::")[2].split(BETWEEN_TITLES)) for test in wanted.without]
        request = {
            "top": str(top),
            "journal": str(self.launch.journal),
            "command": command,
            "arguments": self._files.suite.arguments,
            "isWhole": wanted.is_whole,
            "isPartial": not wanted.is_whole or bool(wanted.left_out or without),
            "leftOut": [str(top / path) for path in wanted.left_out],
            "without": [{"file": str(top / file), "titles": titles} for file, titles in without],
            "namesTests": not self._checks.plain,
            "idle": [str(top / folder) for folder in wanted.idle],
            "nodeTests": [str(top / path) for path, owner in self._files.owners.items() if owner == "node"],
        }
        (reporters / "request.json").write_text(json.dumps(request))
        return str(reporters / "preload.cjs")

    def _environment(self, preload: str) -> dict[str, str]:
        inherited, cwd = self._copy.environment({}, self._top), self._top / self.command.folder
        # As in a script, for a command that is none. The first folder has the shims.
        programs = [
            str(each / "node_modules" / ".bin") for each in (cwd, *cwd.parents) if each.is_relative_to(self._top)
        ]
        shims, *others = inherited["PATH"].split(os.pathsep)
        return {
            **_VARIABLES,
            **(_PNPM_VARIABLES if self._manager == "pnpm" else {}),
            "PATH": os.pathsep.join([shims, *programs, *others]),
            "NODE_OPTIONS": f"{inherited['NODE_OPTIONS']} --require {json.dumps(preload, ensure_ascii=False)}",
            # A script may set NODE_OPTIONS anew. The side's own probe is then put back, and loads this.
            "AGENTPROOF_REPORTERS": preload,
        }

    @property
    def _manager(self) -> str:
        return self._files.packages(self._side).manager(self.command.folder)

    def _point(self) -> Point:
        for key, titles in self.journal.running.items():
            if self.journal.reports[key].process.exit_code is None:
                path = key[1]
                test = self._files.test_in(path, BETWEEN_TITLES.join(titles)).id if titles else ""
                return Point(test or self._files.patch.shown(path), path, test)
        for process in self.journal.processes.values():
            if process.exit_code is None:
                return Point(f"{process.runner} to exit" if process.finished else process.runner)
        return OUTSIDE_TESTS

    def folder_of(self, process: RunnerProcess) -> str:
        return posixpath.dirname(self.results.path_of(f"{process.folder}/package.json"))

    @property
    def has_broken_runner(self) -> bool:
        """Whether a runner stopped before it had found its files, and so has said nothing of them."""
        processes, reports = self.journal.processes.values(), self.journal.reports.values()
        stopped = (each for each in processes if not each.finished and each.exit_code != 0)
        return any(all(report.process is not each for report in reports) for each in stopped)

    def hang(self) -> Attempt | None:
        """The test or file at which the run hung."""
        silence = self._checks.silence
        if not silence.hung or not silence.point.file:
            return None
        if not silence.point.test:
            title = self.journal.last_started.get(silence.point.file, "")
            output = title and f"The last test that was seen to start: {title}"
            return Attempt(Status.ERROR, silence.message, Test("", silence.point.file), output=output, overdue=True)
        titles = next(titles for (_, path), titles in self.journal.running.items() if path == silence.point.file)
        test = self._files.test_in(silence.point.file, BETWEEN_TITLES.join(titles))
        function = self._files.file(self._side, test.file).function_of(titles, 1)
        return Attempt(Status.NOT_RUN, silence.message, replace(test, function=function), overdue=True)

    def _how_it_ended(self, process: RunnerProcess) -> str:
        how = "was killed" if process.exit_code is None else f"ended with exit code {process.exit_code}"
        return f"{process.runner} {how}"

    @property
    def reason(self) -> str:
        """Why the command failed: the cure if it is known, and otherwise what it printed."""
        missing = _NOT_FOUND.search(f"{self.launch.stopped}\n{self.launch.output}")
        if missing and self.launch.done.exit_code != 0:
            program = next(filter(None, missing.groups()))
            if program in ("node", "npm"):
                return "Node.js is not installed. Install it, and run again."
            if program in ("pnpm", "yarn", "bun"):
                return f"{program} is not installed. Install it, and run again."
            if self.launch.done.exit_code in (None, 127, 9009):
                place = f" in {inside}/" if (inside := self._files.patch.inside(self.command.folder)) else ""
                return f"{program} is not installed. Run `{self._manager} install`{place}, and run again."
        return self.launch.stopped or end_of(_ECHOES.sub("", f"{self.launch.output}\n"))
