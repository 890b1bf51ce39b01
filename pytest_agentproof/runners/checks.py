"""Running any of a proof's contracts and tests on any tree. This is all that an analysis needs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pytest_agentproof.git.patch import Side
from pytest_agentproof.judge.attempts import Attempt, Run, Status, Test
from pytest_agentproof.runners.runner import Runner, Selection
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import confined
from pytest_agentproof.runtime.confinement.refusal import Refused
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.pool import Pool


@dataclass
class ConfinedRun:
    attempts: list[Attempt] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    is_built: bool = True
    left_traces: bool = False
    """The run wrote where the copy is not cleaned, such as in a borrowed folder. Later runs may fail for that."""

    @property
    def passed(self) -> tuple[str, ...]:
        return tuple(each.test.id for each in self.attempts if each.status is Status.PASSED)

    @property
    def obstacle(self) -> str:
        """Why checks that pass unconfined did not pass in this run."""
        if self.refused:  # the last is likeliest to have ended a check
            return f"The checks fail under confinement, because their code {self.refused[-1]}."
        return f"The {'checks do not pass' if self.is_built else 'project does not build'} under confinement."


@dataclass(frozen=True)
class Checks:
    pool: Pool
    known: Mapping[str, tuple[Runner, Test]]
    """By id: the patch's version of each contract and test that the proof ran."""
    _set_up: set[str] = field(default_factory=set)
    """The sides whose `setup` has run in a second copy."""

    def run(
        self, ids: Collection[str], tree: str, side: Side, how: Selection | None = None, *, rebuild: bool = True
    ) -> Iterator[Attempt]:
        """Yield an attempt for each id, in a copy of `tree` that is built as `side` is. See `Pool.copy_of`.

        This does not confine the code, so use it only for code that somebody wrote.
        """
        return self._run(ids, how or Selection(), partial(self.pool.copy_of, tree, side, rebuild=rebuild))

    def run_confined(
        self,
        ids: Collection[str],
        tree: str,
        side: Side,
        how: Selection,
        *,
        rebuild: bool,
        writable: Sequence[Path] = (),
    ) -> ConfinedRun:
        """As `run`, for code that nobody wrote. Ask `confinement.why_unavailable` first.

        With `rebuild`, even the side's own tree is built again, so that it can serve as a control. `writable` has
        folders for the probes' answers.
        """
        result = ConfinedRun()
        result.attempts += self._run(
            ids, how, partial(self._confined_copy, tree, side, result, writable, rebuild=rebuild)
        )
        return result

    @contextmanager
    def _confined_copy(
        self, tree: str, side: Side, result: ConfinedRun, writable: Sequence[Path], *, rebuild: bool
    ) -> Iterator[Copy]:
        own, config = self.pool.cached_copy(side), side.settings.config
        result.is_built = False
        is_own = not (rebuild and (config.build or config.setup)) and own.switch_to(tree)
        if not is_own and config.setup and side.name not in self._set_up:
            # Setup downloads, so it runs unconfined, on the side's own code. The next copy keeps what it installed.
            self._set_up.add(side.name)
            with self.pool.new_copy(side, own.spec.tree, "other") as copy:
                copy.prepare()
        with (
            nullcontext(own) if is_own else self.pool.new_copy(side, tree, "other") as copy,
            confined(copy, writable) as confinement,
        ):
            try:
                copy.prepare()
                result.is_built = True
                yield copy
            finally:
                result.refused += confinement.refused
        if is_own:
            own.switch_to(own.spec.tree)
        result.left_traces = any(path not in copy.inventory.stamps for path in confinement.left_changed(copy.top))

    def _run(
        self, ids: Collection[str], how: Selection, new_copy: Callable[[], AbstractContextManager[Copy]]
    ) -> Iterator[Attempt]:
        groups: dict[Runner, list[Test]] = {}
        for runner, test in map(self.known.__getitem__, ids):
            groups.setdefault(runner, []).append(test)
        for runner, tests in groups.items():
            checks = replace(how, paths=tuple({test.file: 0 for test in tests}), only=frozenset(t.id for t in tests))
            try:
                with new_copy() as copy:
                    run = Run.of(runner.run(checks, copy))
            except SideError as error:
                run = Run(broken=str(error))
            run, _ = run.with_ids_of(Run.of(Attempt(Status.NOT_RUN, test=test) for test in tests))
            attempts = [replace(run.at(test), test=test) for test in tests]
            yield from attempts
            if any(attempt.status in how.stop_at for attempt in attempts):
                return
