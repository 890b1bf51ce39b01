"""Running a contract's steps on a fresh app only to get somewhere, and looking around there."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeAlias, TypeVar

from pytest_agentproof.analysis.differences.comparing import without_places
from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.expectations import Expectations
from pytest_agentproof.contract.matchers import operands
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.steps import CheckOutcome, SideRecord, Status, StepRecord
from pytest_agentproof.runners.contracts.checking import place
from pytest_agentproof.runners.contracts.execution import Execution
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import confined
from pytest_agentproof.runtime.instance import Needs

T = TypeVar("T")
SIDES: tuple[SideName, SideName] = ("before", "after")
AfterStep: TypeAlias = Callable[[Sequence[StepRecord], Scene], None]
_CHECK_SECONDS = 1.5
"""Checks only give the page time here, and many are expected to fail."""


class Unreachable(Exception):
    """A side did not get as far. The message is the reason to skip."""


@dataclass
class _Visit(Execution):
    look: Callable[[Scene], Json] = lambda _: None
    after_step: AfterStep | None = None
    seen: list[Json] = field(default_factory=list)
    needs_app: bool = False
    """Start the app even if none of the remaining steps needs it."""

    def _needs(self) -> Needs:
        return replace(super()._needs(), needs_app=self.needs_app)

    def _walk(self, steps: dict[str, Step], scene: Scene, done: list[StepRecord], waiting: Callable[[], None]) -> None:
        """Run the steps past a failed check too, since the base fails those that the patch fixes."""
        if steps is not self.steps:
            super()._walk(steps, scene, done, waiting)
            return
        self.seen = []
        for name, step in steps.items():
            super()._walk({name: step}, scene, done, waiting)
            if done[-1].status is Status.FAILED:
                return
            if self.after_step:
                self.after_step(done, scene)
        self.seen = [without_places(self.look(scene), places_of(scene))]


def places_of(scene: Scene) -> dict[str, str]:
    """Return a name for each port and path that belongs to one side."""
    instance = scene.instance
    places = {f":{port}": f":<{name} port>" for name, port in instance.ports.items()}
    return places | {str(instance.state): "<state>", str(instance.copy.top): "<root>"}


@dataclass(frozen=True)
class Visited:
    side: SideName
    record: SideRecord
    seen: Sequence[Json]
    """What was seen after the last step. Empty if an action did not complete."""

    @property
    def why_unreached(self) -> str:
        why = self.record.error or next((f"'{s.title}' fails" for s in self.record.steps if s.error), "")
        return "" if self.seen else f"cannot be reached on the {self.side} side: {why.partition(chr(10))[0][:200]}"

    def result(self) -> Json:
        if not self.seen:
            raise Unreachable(self.why_unreached)
        return self.seen[0]


@dataclass(frozen=True)
class Visitor:
    runner: ContractRunner
    case: Case
    is_patient: bool = False
    """It waits for each check as long as the contract does."""

    def up_to(self, index: int) -> "Visitor":
        """Return a visitor that stops before this step of `when`."""
        return self._with(when=self.case.contract.when[:index])

    def through(self, index: int) -> "Visitor":
        """Return a visitor that stops after this step. The steps of `given` are counted too."""
        start, kept = self.case.contract.start, index + 1
        when = self.case.contract.when[: max(0, kept - len(start.steps))]
        return self._with(start=replace(start, steps=start.steps[:kept]), when=when)

    def without_checks_failed_in(self, record: SideRecord) -> "Visitor":
        """Return a visitor without the checks that failed in this record, since waiting for them is no use."""
        places = [check.at for step in record.steps for check in step.checks if check.outcome is CheckOutcome.FAILED]

        def without(steps: Sequence[Step]) -> tuple[Step, ...]:
            return tuple(replace(it, stated=tuple(c for c in it.stated if place(c.at) not in places)) for it in steps)

        start = self.case.contract.start
        return self._with(start=replace(start, steps=without(start.steps)), when=without(self.case.contract.when))

    def given(self, **values: Any) -> "Visitor":
        start = self.case.contract.start
        return self._with(start=replace(start, values={**start.values, **values}))

    def _with(self, **changes: Any) -> "Visitor":
        return replace(self, case=replace(self.case, contract=replace(self.case.contract, **changes)))

    @property
    def file(self) -> bytes:
        return self.runner.patch.after.expectations.files[self.case.contract.at.file]

    def visit(
        self,
        side: SideName,
        look: Callable[[Scene], Json] = lambda _: None,
        *,
        after_step: AfterStep | None = None,
        fresh: bool = True,
    ) -> Visited:
        contract, runner, whole = self.case.contract, self.runner, self.runner.cases[self.case.id]
        start = replace(contract.start, steps=self._steps(contract.start.steps))
        prepared = runner.prepare(whole, runner.fixtures.get(whole.id, {}))
        prepared.case = self._with(start=start, when=self._steps(contract.when)).case
        if not self.is_patient:
            prepared.expectations = _less_patient(prepared.expectations)
        usual = prepared.on(runner.side(side), fresh=fresh)
        given = {each.name: getattr(usual, each.name) for each in fields(usual) if each.init}
        visit = _Visit(**given, look=look, after_step=after_step, needs_app=whole.contract.needs_app)
        return Visited(side, visit.run(), visit.seen)

    def both(self, look: Callable[[Scene], Json] = lambda _: None) -> tuple[Visited, Visited]:
        before, after = on_both_sides(self.runner, lambda side: self.visit(side, look))
        return before, after

    def _steps(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        return tuple(replace(step, stated=tuple(filter(self._stands_alone, step.stated))) for step in steps)

    def _stands_alone(self, check: Check) -> bool:
        """Whether a check needs neither a stored result nor the base's."""
        expected = self.case.expected_by(check)
        return check.aspect != "screenshot" and not [
            *operands(expected, "$snapshot"),
            *operands(expected, "$unchanged"),
        ]


def _less_patient(expectations: Expectations) -> Expectations:
    config = expectations.settings.config
    timeouts = config.timeouts.model_copy(update={"check": min(config.timeouts.check, _CHECK_SECONDS)})
    settings = replace(expectations.settings, config=config.model_copy(update={"timeouts": timeouts}))
    return replace(expectations, settings=settings)


def on_both_sides(runner: ContractRunner, work: Callable[[SideName], T]) -> list[T]:
    if runner.take_turns:
        return [work(side) for side in SIDES]
    before = in_background(lambda: work("before"))
    try:
        after = work("after")
    finally:
        earlier = before.result()
    return [earlier, after]


@contextlib.contextmanager
def both_sides_confined(runner: ContractRunner) -> Iterator[None]:
    """Confine both sides. Instances are stopped before and after, since a process stays as confined as it started."""
    runner.stop_instances()
    before, after = (runner.side(side).copy for side in SIDES)
    for copy in (before, after):
        with contextlib.suppress(SideError):  # each visit will report it
            copy.prepare()
    with confined(before), confined(after):
        try:
            yield
        finally:
            runner.stop_instances()
