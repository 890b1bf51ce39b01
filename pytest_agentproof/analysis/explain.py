"""Which hunks of the patch each flip depends on, found by leaving hunks out and running the checks again."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from pytest_agentproof.git.repository import SUBMODULE, Change, Entry
from pytest_agentproof.judge.verdicts import FLIPS, standing
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.report import ChangedFile, Hunk
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.runners.checks import Checks, ConfinedRun
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.confinement import why_unavailable
from pytest_agentproof.runtime.confinement.refusal import Refused

_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(eq=False)
class _Piece:
    change: Change
    diff: str
    old: slice | None = None
    new: slice | None = None
    """The lines that it replaces and brings; None where the file goes in or out whole."""
    matters_to: list[str] = field(default_factory=list)
    undetermined: list[str] = field(default_factory=list)


def explain(
    checks: Checks,
    judged: Sequence[ContractRecord | OrdinaryTestRecord],
    changes: Sequence[ChangedFile],
    options: Options,
    announce: Callable[[str], None],
) -> tuple[Hunk, ...]:
    flips = [each for each in judged if each.id in checks.known and _flipped(each)]
    regressed = {flip.id for flip in flips if flip.verdict is Verdict.REGRESSED}
    source = {change.path for change in changes if change.role == "implementation"}
    search = _Search(checks, source, regressed, options.explain_budget, announce)
    if search.pieces and flips:
        search.run([flip.id for flip in flips])
    return tuple(
        Hunk(
            file=piece.change.path,
            line=piece.new.start + 1 if piece.new else 1,
            needed_by=tuple(name for name in piece.matters_to if name not in regressed),
            breaks=tuple(name for name in piece.matters_to if name in regressed),
            undetermined=tuple(piece.undetermined),
            reason=search.reason if piece.undetermined else "",
            diff=piece.diff[:20_000],
        )
        for piece in (search.pieces if flips else ())
    )


def _flipped(judged: ContractRecord | OrdinaryTestRecord) -> bool:
    before = standing(judged.before) if isinstance(judged, ContractRecord) else judged.before
    return judged.verdict in FLIPS or (judged.verdict is Verdict.REDEFINED and before in ("failed", "blocked"))


def _pieces(change: Change, diff: str) -> list[_Piece]:
    if change.status != "changed" or change.old.mode != change.new.mode or not diff or change.new.mode == SUBMODULE:
        return [_Piece(change, diff)]
    pieces = []
    for text in re.split(r"(?<=\n)(?=@@ )", diff):
        header = _HEADER.match(text)
        assert header
        pieces.append(_Piece(change, text, _lines(header[1], header[2]), _lines(header[3], header[4])))
    return pieces


def _lines(start: str, count: str | None) -> slice:
    # An empty range names the line before it.
    first, length = int(start) - (count != "0"), int(count or 1)
    return slice(first, first + length)


class _Search:
    """Halves the patch, by file first, and follows only the halves that some check misses."""

    def __init__(
        self,
        checks: Checks,
        source: Collection[str],
        regressed: Collection[str],
        budget: int,
        announce: Callable[[str], None],
    ) -> None:
        self.checks, self.regressed, self.budget, self.announce = checks, regressed, budget, announce
        self.patch = patch = checks.pool.patch
        diffs = patch.repository.diffs(patch.before.tree.id, patch.after.tree.id, context=0)
        changes = [change for change in patch.changes if change.path in diffs and change.path in source]
        self.pieces = [piece for change in changes for piece in _pieces(change, diffs[change.path])]
        self.reason = ""
        """Why some subsets could not be judged."""
        self._harmless: set[Refused] = set()

    def run(self, names: list[str]) -> None:
        """Search for these checks' hunks. Subsets run confined, since nobody wrote them. A single hunk needs no run."""
        fit = names if len(self.pieces) == 1 else self._passing_confined(names)
        for piece in self.pieces:
            piece.undetermined += [name for name in names if name not in fit]
        if fit:
            self.narrow(self.pieces, fit, [])

    def _passing_confined(self, names: list[str]) -> list[str]:
        """Return the checks that also pass when confined, on the code on which they passed: the patch or the base."""
        if reason := why_unavailable():
            self.reason = reason
            return []
        fit = set[str]()
        for is_regressed, left_out in ((False, []), (True, self.pieces)):
            if some := [name for name in names if (name in self.regressed) is is_regressed]:
                control = self._run(left_out, some)
                fit.update(control.passed)
                if len(control.passed) == len(some):
                    self._harmless.update(control.refused)
                else:
                    self.reason = control.obstacle
        return [name for name in names if name in fit]

    def _run(self, left_out: list[_Piece], names: list[str]) -> ConfinedRun:
        tree = self._tree_without(left_out)
        return self.checks.run_confined(names, tree, self.patch.after, Selection(), rebuild=True)

    def narrow(self, group: list[_Piece], missed_by: list[str], unknown_for: list[str]) -> None:
        """Without `group`, the checks in `missed_by` flip back, and those in `unknown_for` cannot run."""
        if len(group) == 1:
            group[0].matters_to += missed_by
            group[0].undetermined += unknown_for
            return
        unexplained = set(missed_by)
        for half in _halves(group):
            found = self._without(half, [*missed_by, *unknown_for])
            missed, unknown = ([name for name, flipped in found.items() if flipped is it] for it in (True, None))
            unexplained -= {*missed, *unknown}
            if missed or unknown:
                self.narrow(half, missed, unknown)
        for piece in group:  # either half would do, so no single hunk can be named
            piece.undetermined += sorted(unexplained)

    def _without(self, left_out: list[_Piece], names: list[str]) -> dict[str, bool | None]:
        """Whether each check flips back; None where that is not known."""
        if self.budget <= 0:
            return dict.fromkeys(names)
        self.budget -= 1
        self.announce(f"trying the patch without {len(left_out)} of its {len(self.pieces)} hunks")
        ran = self._run(left_out, names)
        if refused := next((each for each in ran.refused if each not in self._harmless), None):
            self.reason = f"A subset of the patch {refused}."
            return dict.fromkeys(names)
        outcomes = {attempt.test.id: attempt.outcome for attempt in ran.attempts}
        return {
            name: None if outcome is Outcome.ERROR else (outcome is Outcome.PASSED) == (name in self.regressed)
            for name, outcome in outcomes.items()
        }

    def _tree_without(self, left_out: list[_Piece]) -> str:
        repository = self.patch.repository
        files: dict[str, Entry | None] = {}
        for change in dict.fromkeys(piece.change for piece in left_out):
            pieces = [piece for piece in left_out if piece.change is change]
            if pieces[0].new is None:
                files[change.path] = None if change.status == "added" else change.old
                continue
            contents = repository.read([change.old.blob, change.new.blob])
            old, new = (re.findall(rb"[^\n]*\n|[^\n]+", contents[entry.blob]) for entry in (change.old, change.new))
            for piece in reversed(pieces):
                assert piece.new
                assert piece.old
                new[piece.new] = old[piece.old]
            files[change.path] = Entry(change.new.mode, repository.store(b"".join(new)))
        return repository.tree_with(self.patch.after.tree.id, files)


def _halves(group: list[_Piece]) -> tuple[list[_Piece], list[_Piece]]:
    files = list(dict.fromkeys(piece.change for piece in group))
    middle = [piece.change for piece in group].index(files[len(files) // 2]) or len(group) // 2
    return group[:middle], group[middle:]
