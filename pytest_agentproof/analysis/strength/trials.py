"""Running checks, confined, on the patch with one file made different."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from pytest_agentproof.analysis.strength.clock import Clock
from pytest_agentproof.analysis.strength.reach import Passed
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Status
from pytest_agentproof.record.strength import Fate
from pytest_agentproof.runners.checks import Checks, ConfinedRun
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.confinement import why_unavailable
from pytest_agentproof.runtime.confinement.refusal import Refused
from pytest_agentproof.runtime.lines import PLAN_VARIABLE

# Up to this many checks share the flips' process. More are run only if no flip notices.
_FEW = 25
_START_SECONDS = 3
_SLOWER = 5


class MutantResult(NamedTuple):
    fate: Fate
    reason: str = ""
    """Why it is `untried`."""


FateOf: TypeAlias = Callable[[Sequence[str], str, bytes, Callable[[], MutantResult]], MutantResult]
"""Takes a mutant's checks, path and content, and a function that tries it. It may recall the fate instead."""
_KILLED, _SURVIVED = MutantResult("killed"), MutantResult("survived")
_NO_TIME = MutantResult("untried", "The time ran out. `strength: require` takes as long as it needs.")


class _Variant(NamedTuple):
    path: str
    content: bytes


class _Group(NamedTuple):
    """Checks that run together."""

    ids: tuple[str, ...]
    rebuild: bool


class Trials:
    def __init__(self, checks: Checks, passed: Mapping[str, Passed], clock: Clock) -> None:
        self._checks, self._passed, self._clock = checks, passed, clock
        self._patch = checks.pool.patch
        self._longest = 60 + _SLOWER * clock.spent
        self._controls: dict[_Group, ConfinedRun] = {}
        self._seconds: dict[_Group, float] = {}
        self._steady: dict[bool, set[str]] = {False: set(), True: set()}
        """The checks that have passed confined and unmutated, by whether the copy was built again."""
        self._harmless: set[Refused] = set()
        """What was refused to those checks, which passed all the same."""

    def failing(self, ids: Sequence[str], path: str, content: bytes) -> tuple[list[str], str]:
        """The checks that fail with this content, and why that is not known of all the others.

        No clock applies, since a verdict may rest on it.
        """
        if unavailable := why_unavailable():
            return [], unavailable
        group = self._group(ids, path)
        control = self._control(group, self._longest)
        if len(control.passed) < len(ids):
            needing, _ = self.failing(control.passed, path, content) if control.passed else ([], "")
            return needing, control.obstacle
        ran, _ = self._run(group, _Variant(path, content), Selection(timeout=self._longest))
        if flaw := self._flaw(ran):
            return [], f"Without it, the code {flaw}."
        failed = [each.test.id for each in ran.attempts if each.status in (Status.FAILED, Status.ERROR, Status.SKIPPED)]
        return failed, "" if len(ran.passed) == len(ids) else "Without that line, the checks do not finish."

    def fate(self, ids: Sequence[str], path: str, content: bytes) -> MutantResult:
        if unavailable := why_unavailable():
            return MutantResult("untried", unavailable)
        flips = [name for name in ids if self._passed[name].flipped]
        is_quick = len(ids) <= _FEW and all(self._passed[name].is_test for name in ids)
        result = _SURVIVED
        for some in filter(None, [ids] if is_quick else [flips, [name for name in ids if name not in flips]]):
            group, mutant = self._group(some, path), _Variant(path, content)
            trial = self._fate_before_a_control(group, mutant) or self._fate(group, mutant)
            if trial == _KILLED:
                return trial
            result = trial if result == _SURVIVED else result
        return result

    def _group(self, ids: Sequence[str], path: str) -> _Group:
        config = self._patch.after.settings.config
        is_loaded_as_it_is = all(path in self._passed[name].loaded for name in ids)
        return _Group(tuple(ids), rebuild=bool(config.build or config.setup) and not is_loaded_as_it_is)

    def _fate_before_a_control(self, group: _Group, mutant: _Variant) -> MutantResult | None:
        """Try contracts that held on the mutant first. None if that does not settle its fate.

        They may be many. Each has its own start state and timeouts, so only one that fails needs a control.
        """
        steady, checks = self._steady[group.rebuild], [self._passed[name] for name in group.ids]
        are_held_contracts = not any(each.is_test or each.flipped for each in checks)
        if not are_held_contracts or steady.issuperset(group.ids) or self._clock.left <= 0:
            return None
        ran, _ = self._run(group, mutant, Selection(stop_at=TROUBLE, timeout=self._clock.left))
        if self._flaw(ran):
            return None
        if failed := tuple(each.test.id for each in _red(ran) if each.status is not Status.NOT_RUN):
            control = self._control(group._replace(ids=failed), self._longest)
            return _KILLED if control.passed == failed else None
        return _SURVIVED if len(ran.passed) == len(group.ids) else None

    def _fate(self, group: _Group, mutant: _Variant) -> MutantResult:
        if not self._steady[group.rebuild].issuperset(group.ids) and (trial := self._if_unsteady(group, mutant)):
            return trial
        usual = self._seconds.get(group)
        patience = _START_SECONDS + (self._clock.spent / _SLOWER if usual is None else _SLOWER * usual)
        if self._clock.left <= (usual or 0):
            return _NO_TIME
        timeout = min(patience, self._clock.left)
        ran, seconds = self._run(group, mutant, Selection(stop_at=TROUBLE, timeout=timeout))
        if flaw := self._flaw(ran):
            return MutantResult("untried", f"The mutant {flaw}.")
        if not (red := _red(ran)):
            self._seconds[group] = max(usual or 0, seconds)
            return _SURVIVED
        # A flip is known to pass on its own. Any other failure may be for want of its neighbours, or of time.
        if any(each.status is Status.FAILED and self._passed[each.test.id].flipped for each in red):
            return _KILLED
        if timeout < patience and seconds >= timeout:
            return _NO_TIME
        if trial := self._if_unsteady(group, mutant):
            return trial
        was_hurried = seconds >= timeout and timeout < 2 * self._seconds[group]
        return self._fate(group, mutant) if was_hurried else _KILLED

    def _if_unsteady(self, group: _Group, mutant: _Variant) -> MutantResult | None:
        """Return None if all the checks pass without the mutant. Otherwise judge it by those that do."""
        if group not in self._controls and self._clock.left <= 0:
            return _NO_TIME
        control = self._control(group, min(self._longest, self._clock.left + 2))
        if len(control.passed) == len(group.ids):
            return None
        if control.passed and self._fate(group._replace(ids=control.passed), mutant) == _KILLED:
            return _KILLED
        return _NO_TIME if self._clock.left <= 0 and not control.refused else MutantResult("untried", control.obstacle)

    def _control(self, group: _Group, timeout: float) -> ConfinedRun:
        if group not in self._controls:
            ran, seconds = self._run(group, None, Selection(timeout=timeout))
            self._controls[group] = ran
            if len(ran.passed) == len(group.ids):
                self._seconds[group] = seconds
                self._steady[group.rebuild].update(group.ids)
                self._harmless.update(ran.refused)
        return self._controls[group]

    def _flaw(self, ran: ConfinedRun) -> str:
        """Return why a variant's run says nothing about the checks. After a refusal, anything may fail or pass."""
        if refused := next((each for each in ran.refused if each not in self._harmless), None):
            return str(refused)
        if not ran.is_built:
            return "does not build"
        return "leaves no check to run" if all(each.status is Status.ABSENT for each in ran.attempts) else ""

    def _run(self, group: _Group, variant: _Variant | None, how: Selection) -> tuple[ConfinedRun, float]:
        patch, repository = self._patch, self._patch.repository
        tree = patch.after.tree.id
        if variant:
            mode = next(change.new.mode for change in patch.changes if change.path == variant.path)
            tree = repository.tree_with(tree, {variant.path: Entry(mode, repository.store(variant.content))})
        began, how = time.monotonic(), replace(how, env={PLAN_VARIABLE: ""})
        ran = self._checks.run_confined(group.ids, tree, patch.after, how, rebuild=group.rebuild)
        if (
            variant and ran.left_traces
        ):  # the checks must show again that they pass, or the next mutant would seem killed
            self._controls, self._steady = {}, {False: set(), True: set()}
        return ran, time.monotonic() - began


def _red(ran: ConfinedRun) -> list[Attempt]:
    """Return the failed attempts. The checks after a failure are `not_run` for no fault of theirs."""
    failed = [each for each in ran.attempts if each.status in (Status.FAILED, Status.ERROR)]
    return failed or [each for each in ran.attempts if each.status is Status.NOT_RUN][:1]
