"""Which commands run a suite: the project's own, and then those for the packages and tools that it left out."""

import re
from collections.abc import Collection, Iterator, Sequence

from pytest_agentproof.git.patch import Side
from pytest_agentproof.paths import within
from pytest_agentproof.places import is_aside
from pytest_agentproof.runners.javascript.files import JavaScriptFiles
from pytest_agentproof.runners.javascript.invocation import FolderCommand, Invocation
from pytest_agentproof.runners.javascript.tools import PLAYWRIGHT, TOOLS, Tool, tools_named_in

_RUNS_PACKAGES = re.compile(r"(?<!\S)(-[rwF]|--(recursive|filter|prefix)|(--)?workspaces?|turbo|lerna|nx|cd)\b")


class Commands:
    """Yields a suite's commands. Each is chosen by what the earlier ones were seen to run, so nothing runs twice."""

    def __init__(
        self, files: JavaScriptFiles, side: Side, wanted: set[str], named: Collection[str], starts: Sequence[Invocation]
    ) -> None:
        """`wanted` has the files to run, and `named` the paths asked for, if not all. The caller adds to `starts`."""
        self._files, self._side, self._packages = files, side, files.packages(side)
        self._wanted, self._named, self._starts = wanted, named, starts

    def __iter__(self) -> Iterator[FolderCommand]:
        files, suite = self._files, self._files.suite
        yield FolderCommand(suite.folder, suite.run or files.command_on(self._side))
        if suite.run or self._was_silenced():
            return
        own, *inner = files.folders(self._side)
        ran_tests = bool(self.tools_seen()) or any(map(self._has_run, inner))
        yield from self._for_other_tools(own)
        for folder in () if suite.named else inner:
            is_due = files.is_touched(folder) or not (ran_tests or is_aside(folder.removeprefix(own)))
            if any(within(path, folder) for path in self._named) if self._named else is_due:
                if self._packages.manifest(folder).has_test_script and not self._has_run(folder):
                    yield FolderCommand(folder, self._packages.command(folder, "test"))
                yield from self._for_other_tools(folder)

    def tools_seen(self, folder: str = "") -> set[Tool]:
        """The tools that were started in a folder, or that ran files in it."""
        found = set()
        for start in self._starts:
            found |= {p.runner for p in start.journal.processes.values() if within(start.folder_of(p), folder)}
            found |= {each.process.runner for each in start.journal.reports.values() if within(each.file, folder)}
        return {TOOLS[name] for name in found}

    def _has_run(self, folder: str) -> bool:
        return bool(self.tools_seen(folder)) or any(folder in start.journal.scripts for start in self._starts)

    def _was_silenced(self) -> bool:
        """Whether the patch's script no longer starts tests. Running them anyway would hide that."""
        folder, base = self._files.suite.folder, self._files.packages(self._files.patch.before)
        old, own = (packages.manifest(folder).text_of("test") for packages in (base, self._packages))
        return old != own and not self.tools_seen() and bool(tools_named_in(old) or _RUNS_PACKAGES.search(old))

    def _for_other_tools(self, folder: str) -> Iterator[FolderCommand]:
        for tool in self._packages.tools(folder):
            command = FolderCommand(folder, self._packages.command_for(folder, tool))
            if self._is_due(tool, folder) and all(start.command != command for start in self._starts):
                yield command

    def _is_due(self, tool: Tool, folder: str) -> bool:
        """A tool that the test script does not start runs if no other did, or if its tests changed."""
        files, seen = self._files, self.tools_seen(folder)
        script = self._packages.manifest(folder).script_for(tool)
        own = {
            path
            for path, owner in files.owners.items()
            if within(path, folder) and tool.can_run(owner) and not any(each.can_run(owner) for each in seen)
        }
        if not script:  # the test script may have run them in a way of its own
            own -= {each.source for start in self._starts for each in start.launch.done.loaded}
        if script == "test" or tool not in files.tools or own.isdisjoint(self._wanted):
            return False
        return not own.isdisjoint([*files.test_side, *self._named]) or (not seen and tool != PLAYWRIGHT)
