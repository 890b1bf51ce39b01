"""Running a JavaScript suite: the project's own command, and then whatever of the suite that command left out."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Status, Test
from pytest_agentproof.paths import within_any
from pytest_agentproof.runners.files import Suite, text_of
from pytest_agentproof.runners.javascript.boundary import by_name, holds_tests
from pytest_agentproof.runners.javascript.commands import Commands
from pytest_agentproof.runners.javascript.files import JavaScriptFiles, packages_in
from pytest_agentproof.runners.javascript.impact import JavaScriptImpact
from pytest_agentproof.runners.javascript.invocation import FolderCommand, Invocation, Wanted
from pytest_agentproof.runners.javascript.journal import FileReport
from pytest_agentproof.runners.javascript.tools import TOOLS
from pytest_agentproof.runners.outcomes import keeping_failures, shortened
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.copy import Copy

_RESTARTS = 5
_SKIP_MARK = re.compile(
    r"\b(it|test|describe|suite|context)\.(?:skip|fixme)\b(?=\s*\(\s*['\"`]|\.)|\bx(it|test|describe)\b"
)


class JavaScriptRunner(SuiteRunner):
    files: JavaScriptFiles
    files_class = JavaScriptFiles
    impact_class = JavaScriptImpact

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.seen_files = defaultdict[str, set[str]](set)
        """The files in which runners have found tests, by the folder that they were started in."""
        self.hung: dict[str, Test] = {}
        """The tests that have hung, by id."""

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        return [folder for folder, name in packages_in(tree, project).suites.items() if name == cls.name]

    @property
    def command(self) -> str:
        return self.files.command

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        return keeping_failures(SuiteRun(self, checks, copy).attempts())


JAVASCRIPT_RUNNERS: list[type[SuiteRunner]] = [
    type(f"{name.title()}Runner", (JavaScriptRunner,), {"name": name}) for name in (*TOOLS, "npm")
]
"""These differ only in name: any command may start any tool. `npm` is for a script that seems to start none."""


class SuiteRun:
    """The checks of one selection, on one copy."""

    def __init__(self, runner: JavaScriptRunner, checks: Selection, copy: Copy) -> None:
        self._runner, self._copy = runner, copy
        self._side = runner.patch.before if checks.version == "before" else runner.patch.after
        self._is_whole = runner.is_whole(checks)
        # An error that belongs to no file is put down to the manifest, and only all tests together can show it.
        has_manifest = runner.files.manifest_path in checks.paths
        is_all = self._is_whole or has_manifest or within_any(runner.suite.folder, checks.paths)
        self._checks = replace(checks, paths=("",)) if is_all else checks
        self._is_all = is_all
        others = (path for path in runner.files.scripts if within_any(path, runner.suite.excluded) and by_name(path))
        excluded = {path for path, text in self._side.tree.read(others).items() if holds_tests(path, text_of(text))}
        known = runner.files.test_files.union(*runner.seen_files.values())
        self._left_out = excluded | {path for path in known if not runner.files.selects(self._checks, path)}
        self._files = {path for path in self._side.tree.files() if path in known} - self._left_out
        self._starts: list[Invocation] = []
        self._done: set[str] = set()
        self._commands = Commands(runner.files, self._side, self._files, () if is_all else checks.paths, self._starts)

    def attempts(self) -> Iterator[Attempt]:
        for path in self._files if self._checks.unskip else ():
            file = self._copy.top / path
            script = file.read_text(encoding="utf-8", errors="surrogateescape")
            file.write_text(_SKIP_MARK.sub(r"\1\2", script), encoding="utf-8", errors="surrogateescape")
        firsts = []
        for command in self._commands:
            count = len(self._starts)
            yield from self._run(command)
            firsts.append(self._starts[count])
            if self._starts[-1].launch.stopped:
                break
        yield from self._unreported()
        if self._is_whole:
            yield self._exit_check(firsts)
        yield from (start.launch.provenance() for start in self._starts)

    def _run(self, command: FolderCommand) -> Iterator[Attempt]:
        """Run a command, and start it again for the files that a crash or a failing step kept from running."""
        for number in range(_RESTARTS):
            start = Invocation(self._runner.files, self._side, command, self._checks, self._copy)
            earlier = set(self._done)
            self._starts.append(start)
            without = [test for name, test in self._runner.hung.items() if name in self._checks.without]
            wanted = Wanted(self._is_whole and not number, self._left_out | earlier, without, self._idle_folders())
            for report in start.reports(wanted):
                yield from self._attempts_in(start, report, wanted)
            for report in start.journal.reports.values():
                yield from self._attempts_in(start, report, wanted)
            was_cut_short = wanted.is_whole and start.launch.done.exit_code != 0 and self._files - self._done
            has_rest = start.journal.gave_up or any(not each.is_complete for each in start.journal.reports.values())
            if start.launch.stopped or not (was_cut_short or (has_rest and self._done != earlier)):
                return

    def _attempts_in(self, start: Invocation, report: FileReport, wanted: Wanted) -> Iterator[Attempt]:
        path, runner = report.file, self._runner
        if path in wanted.left_out or not (self._is_all or within_any(path, self._checks.paths)):
            return
        if report.is_complete:
            self._done.add(path)
        if report.tests and self._is_whole and not self._checks.ignore:
            runner.seen_files[start.folder_of(report.process)].add(path)
        names = {test.id.partition("::")[2] for test in wanted.without}
        for attempt in start.results.attempts_in(report):
            if attempt.status is not Status.SKIPPED or attempt.test.id.partition("::")[2] not in names:
                yield attempt
            elif attempt.test.id not in self._checks.without:  # Jest leaves tests out by their titles alone
                yield replace(attempt, status=Status.NOT_RUN, message="A test of the same name hung.")

    def _idle_folders(self) -> list[str]:
        seen = self._runner.seen_files
        if self._is_all or not set(self._checks.paths) <= set().union(*seen.values()):
            return []
        return [folder for folder, files in seen.items() if files.isdisjoint(self._checks.paths)]

    def _unreported(self) -> Iterator[Attempt]:
        """What is known of the files that should have run and did not."""
        last = self._starts[-1]
        if hang := last.hang():
            self._runner.hung.update({hang.test.id: hang.test} if hang.test.id else {})
            yield hang
        announced = {report.file for start in self._starts for report in start.journal.reports.values()}
        rest = {
            path for path in announced - self._done - self._left_out if self._runner.files.selects(self._checks, path)
        }
        is_broken = any(start.has_broken_runner for start in self._starts)
        failed = next((start for start in self._starts if start.launch.done.exit_code != 0), None)
        if not announced and self._files and (failed or is_broken or self._found_nothing()):
            yield Attempt(Status.ERROR, self._why_none_ran(failed, is_broken), overdue=self._checks.silence.hung)
        elif last.launch.stopped or (is_broken and not self._is_all):
            rest |= self._files - self._done if not self._is_all else set()
        for path in sorted(rest - {hang.test.file if hang and not hang.test.id else ""}):
            if last.launch.stopped:
                yield Attempt(Status.NOT_RUN, "The run ended before all of this file had run.", Test("", path))
            else:
                message = shortened(f"The runner stopped before this file had run.\n{last.reason}".strip())
                yield Attempt(Status.ERROR, message, Test("", path))

    def _found_nothing(self) -> bool:
        """Whether a runner looked for tests in vain, though there are files for it."""
        owners = {self._runner.files.owners.get(path) for path in self._files}
        is_whole = self._is_all and not self._checks.ignore
        return is_whole and any(tool.can_run(owner) for tool in self._commands.tools_seen() for owner in owners)

    def _why_none_ran(self, failed: Invocation | None, is_broken: bool) -> str:
        if failed or is_broken:
            return shortened(f"No test could run. {(failed or self._starts[-1]).reason}".strip())
        example = min(self._files)
        return (
            f"`{self._runner.files.command_on(self._side)}` found no tests, though there are files such as "
            f"{self._runner.patch.shown(example)}. Check the runner's patterns for files."
        )

    def _exit_check(self, firsts: Iterable[Invocation]) -> Attempt:
        """Join the exit codes of all the commands into the suite's one check."""
        checks = [(start, start.launch.exit_check(self._runner.command_check, start.reason)) for start in firsts]
        red = [(start, check) for start, check in checks if check.status in TROUBLE]
        messages = []
        for start, check in red:
            folder = self._runner.patch.inside(start.command.folder) or "."
            heading = "" if start is self._starts[0] else f"cd {shlex.quote(folder)} && {start.command.line}\n"
            messages.append(heading + (start.reason if start.launch.stopped else check.message))
        return replace(red[-1][1], message="\n".join(messages)) if red else checks[0][1]
