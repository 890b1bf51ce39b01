"""Which passing checks ran each changed line.

Lines of Python are flagged during the proof's own runs, and those of a page are counted then. A check that nobody
watched is run again, and only while a line that it may reach has not been seen to run: one that was reused, that went
from page to page, or that runs Node or Go, which counting would slow.
"""

import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.analysis.strength.clock import Clock
from pytest_agentproof.analysis.strength.go_cover import covered_lines
from pytest_agentproof.analysis.strength.source import Source, Statement
from pytest_agentproof.analysis.strength.v8 import Counted
from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.go.packages import ANYTHING
from pytest_agentproof.runners.python.journal import PROCESS
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.lines import COMPLETE, COVERAGE_VARIABLE, SEEN, UNWATCHED
from pytest_agentproof.syntax import SCRIPTS

_NO_TIME = "The time for measuring ran out. `strength: require` takes as long as it needs."
_UNSTEADY = "A check that may run this file failed when it was repeated to measure its lines."
_NO_MAP = "Built code ran, and it has no source map. Have the build write source maps."
_NO_STYLE_MAP = "It may be part of a style sheet that has no source map. Some bundlers write none for CSS."
_PAGE_UNWATCHED = "The browser could not tell all that ran in one of the pages, such as a pop-up."
_TRACED = "It ran as a script or through a loader of its own, under another tool's trace function."
_ONLY_IMPORTS = "It holds only imports and types, of which a build may leave nothing."
_IN_A_PROGRAM = "A check may start it as a program, and Go's lines are seen only in `go test` itself."
_NOT_SEEN = "A check loaded it, but not in Node or Chromium, where lines can be seen."


@dataclass(frozen=True)
class Passed:
    """A contract or test that passed on the patch."""

    id: str
    flipped: bool
    loaded: frozenset[str]
    """The files that it loaded. For a test, those that its whole run did."""
    used: frozenset[str] | None
    """Notes of what it ran, or None if there are none."""
    shared: frozenset[str] = frozenset()
    """Notes of what ran for all the tests of its run."""
    watched: bool = False
    """Its notes have all the changed lines of Python that it ran."""
    uses_page: bool = False
    is_test: bool = False


class Reach:
    def __init__(
        self, checks: Checks, sources: Sequence[Source], passed: Sequence[Passed], loaded: frozenset[str]
    ) -> None:
        self._checks, self._sources = checks, sources
        self._patch, self._watched = checks.pool.patch, checks.pool.lines
        self.passed = {each.id: each for each in sorted(passed, key=lambda each: (not each.flipped, each.uses_page))}
        self.unmeasured: dict[str, str] = {}
        """The files in which a line may have run unseen, each with the reason."""
        self._ran_by: dict[tuple[str, int], list[frozenset[str]]] = defaultdict(list)
        self._rerun: set[str] = set()
        self._loaded = loaded
        sharing = defaultdict[frozenset[str], list[str]](list)
        for each in passed:
            self._credit(self._watched.lines_in(each.used or ()), [each.id])
            sharing[each.shared].append(each.id)
        for notes, ids in sharing.items():
            self._credit(self._watched.lines_in(notes), ids)
        self._seen = {path for path, line in self._ran_by if line == SEEN}
        self._complete = {(path, *ids) for (path, line), by in self._ran_by.items() if line == COMPLETE for ids in by}

    def _credit(self, lines: Iterable[tuple[str, int]], ids: Sequence[str]) -> None:
        group = frozenset(ids)
        for line in lines:
            self._ran_by[line].append(group)

    def ran(self, source: Source, statement: Statement) -> bool:
        return any(self._ran_by.get((source.path, line)) for line in statement.lines)

    def checks_of(self, source: Source, statement: Statement) -> list[str]:
        """Return the checks that ran a statement, or may have. Flips come first, and pages, which are slow, last."""
        ran = set[str]().union(*(ids for n in statement.lines for ids in self._ran_by.get((source.path, n), ())))
        # A constant is set once, for whoever comes first.
        shares = not statement.function and not source.is_style
        return [
            name
            for name, each in self.passed.items()
            if name in ran or (shares and source.path in each.loaded) or self._may_run_unseen(each, source, statement)
        ]

    def _may_run_unseen(self, check: Passed, source: Source, statement: Statement) -> bool:
        if check.id in self._rerun or (source.path, check.id) in self._complete:
            return False
        trace = check.used if check.is_test else None
        if source.is_python:
            if any(check.id in ids for ids in self._ran_by.get((source.path, UNWATCHED), ())):
                return True
            function = f"{source.path}::{statement.function}"
            may_reach = trace is None or not statement.function or function in check.shared
            may_reach = may_reach or not {PROCESS, function}.isdisjoint(trace or ())
            return not check.watched and source.path in check.loaded and may_reach
        if source.is_go:
            return check.is_test and posixpath.dirname(source.path) in (check.used or ())
        if source.is_style:
            return check.uses_page and (source.path in check.loaded or self._may_be_built(source))
        if trace is not None and PROCESS not in trace and PROCESS not in check.shared:
            return False
        return source.path in check.loaded or self._may_be_built(source)

    def _may_be_built(self, source: Source) -> bool:
        return bool(self._patch.after.settings.config.build) or source.path not in self._loaded

    def complete(self, clock: Clock) -> None:
        for flipped in (True, False):
            missing = [(s, each) for s in self._sources for each in (*s.statements, *s.parts) if not self.ran(s, each)]
            # Statements of one function have the same answer.
            missing = list({(source, each.function): (source, each) for source, each in missing}.values())
            wanted = {
                name: paths
                for name, check in self.passed.items()
                if check.flipped is flipped
                and (paths := {s.path for s, each in missing if self._may_run_unseen(check, s, each)})
            }
            if wanted:
                self._run_again(wanted, clock)
        may_start_go = any(not each.is_test or ANYTHING in (each.used or ()) for each in self.passed.values())
        for source in self._sources:
            if source.is_go and may_start_go:
                self.unmeasured.setdefault(source.path, _IN_A_PROGRAM)
            elif source.path.endswith((".css", *SCRIPTS)) and source.path in self._loaded - self._seen:
                self.unmeasured.setdefault(source.path, _NOT_SEEN)

    def _run_again(self, wanted: Mapping[str, set[str]], clock: Clock) -> None:
        after, passed = self._patch.after, list[str]()
        with tempfile.TemporaryDirectory(prefix="agentproof-lines-") as name:
            how = Selection(env={COVERAGE_VARIABLE: name}, timeout=clock.left)
            if clock.left > 0:
                attempts = self._checks.run(wanted, after.tree.id, after, how, rebuild=False)
                passed = [each.test.id for each in attempts if each.status is Status.PASSED]
            self._rerun.update(passed)
            for paths in (paths for check, paths in wanted.items() if check not in self._rerun):
                self.unmeasured |= dict.fromkeys(paths, _UNSTEADY if clock.left > 0 else _NO_TIME)
            if passed:
                lines = self._watched.lines_in(self._watched.take(Path(name, "lines")))
                self.unmeasured |= {path: _TRACED for path, line in lines if line == UNWATCHED}
                self._credit(lines, passed)
                self._credit_scripts(Counted(Path(name)), passed)
                for source in (each for each in self._sources if each.is_go):
                    users = [check for check in passed if source.path in wanted[check]]
                    self._credit(((source.path, line) for line in covered_lines(Path(name), source) if users), users)

    def _credit_scripts(self, counted: Counted, ids: Sequence[str]) -> None:
        for source in (each for each in self._sources if not each.is_python and not each.is_go):
            if (lines := counted.lines(source)) is not None:
                self._seen.add(source.path)
                self._credit(((source.path, line) for line in lines), ids)
            if source.path not in self._seen and source.only_imports:
                self.unmeasured.setdefault(source.path, _ONLY_IMPORTS)
            elif counted.is_blind:
                self.unmeasured.setdefault(source.path, _PAGE_UNWATCHED)
            elif source.path not in self._seen and counted.may_hide(source, self._patch.after.tree):
                self.unmeasured.setdefault(source.path, _NO_STYLE_MAP if source.is_style else _NO_MAP)
