"""Making one attempt at one contract on one copy."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from pydantic import ValidationError

from pytest_agentproof.contract.expectations import Expectations
from pytest_agentproof.contract.given import Start
from pytest_agentproof.contract.jsonpath import BadPath
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.patterns import Undecidable
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import Undefined, Variables, names_in
from pytest_agentproof.drivers.browser.launch import Capture
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.record.steps import CheckOutcome, Loaded, Outcome, SideRecord, Status, StepRecord
from pytest_agentproof.runners.contracts.baselines import RunBaselines
from pytest_agentproof.runners.contracts.checking import Checker
from pytest_agentproof.runners.contracts.identity import unverified
from pytest_agentproof.runners.contracts.running_copy import RunningCopy
from pytest_agentproof.runners.contracts.stepping import Stepper, not_run
from pytest_agentproof.runtime.clock import start_of
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.instance import Instance, Needs
from pytest_agentproof.runtime.instances import Interfered
from pytest_agentproof.runtime.provenance import Loads, build_digest


class Onlooker(Protocol):
    """Sees the page that an attempt has open, and has no say in its outcome."""

    def after_step(self, done: Sequence[StepRecord], scene: Scene) -> None:
        """Called after each step. It must change nothing."""

    def at_end(self, done: Sequence[StepRecord], loaded: Sequence[Loaded], scene: Scene) -> None:
        """Called once the attempt's record is complete, so it may disturb the page."""


class PageLineCounter(Protocol):
    """Takes the counts of the lines that an attempt's page ran, if the attempt passes."""

    @property
    def kinds(self) -> set[str]: ...

    def take(self, folder: Path, *, is_whole: bool) -> None: ...

    def notes(self, record: SideRecord) -> tuple[str, ...]: ...


@dataclass
class Execution:
    case: Case
    expectations: Expectations
    running: RunningCopy
    baselines: RunBaselines
    capture: Capture
    fixtures: Mapping[str, Any] = field(default_factory=dict)
    fresh: bool = False
    hurried_at: str | None = None
    data_folder: Path | None = None
    onlooker: Onlooker | None = None
    counter: PageLineCounter | None = None
    is_urgent: bool = True
    """The attempt goes ahead of others that wait for a slot. This may change while it waits."""
    is_counted: bool = False
    """Set by `run`: the lines of its page are counted."""
    absent: tuple[str, ...] = ()
    """Set by `run`: the ignored files of the checkout that an import looked for."""
    lines: tuple[str, ...] | None = None
    """Set by `run`: notes of the changed lines that ran."""
    waiting_since: float | None = None
    """When the attempt first had to wait for a check, which may well fail."""

    @cached_property
    def steps(self) -> dict[str, Step]:
        contract = self.case.contract
        parts = (("given", contract.start.steps), ("when", contract.when))
        return {f"{self.case.id}.{part}{n}": step for part, steps in parts for n, step in enumerate(steps, 1)}

    def run(self) -> SideRecord:
        for_page = self.case.contract.uses_page and not self._runs_in_copy
        with self.running.turn(), self.running.slot(lambda: self.is_urgent, for_page=for_page) as give_up_slot:

            def waiting() -> None:
                self.waiting_since = self.waiting_since or time.monotonic()
                give_up_slot()

            while True:
                try:
                    return self.baselines.mask(self._attempt(waiting))
                except Interfered:
                    continue

    def _attempt(self, waiting: Callable[[], None]) -> SideRecord:
        done: list[StepRecord] = []
        fields: dict[str, Any] = {}
        try:
            with self.running.instances.lease(self._needs()) as instance:
                fields = self._on(instance, done, waiting)
                instance.copy.require_room()
        except _UNKNOWABLE as problem:
            fields["error"] = _in_words(problem)
        steps = (*done, *(not_run(name, step, self.case) for name, step in list(self.steps.items())[len(done) :]))
        outcome = Outcome.ERROR if fields.get("error") else _outcome(done)
        if outcome is not Outcome.PASSED and done and len(done) <= len(self.case.contract.start.steps):
            fields["error"] = (
                fields.get("error") or f"The start state was not reached: '{done[-1].title}' in 'given' failed."
            )
            outcome = Outcome.ERROR
        return SideRecord(outcome=outcome, runs=(outcome,), steps=steps, **fields)

    def _needs(self) -> Needs:
        contract = self.case.contract
        own = Variables({**self.fixtures, **self.case.variables}, os.environ)
        env, files = (contract.start.values.get(key, {}) for key in ("env", "files"))
        env, files = (own.fill(part) if isinstance(part, str) else part for part in (env, files))
        named = {name.partition(".")[0] for name in names_in([env, files])}
        return Needs(
            needs_app=contract.needs_app,
            env={name: as_text(value) for name, value in env.items()},
            files={name: as_text(value) for name, value in files.items()},
            values={name: value for name, value in own.values.items() if name in named},
            fresh=self.fresh,
            alone=self._runs_in_copy,
            uses_clock="clock" in contract.start.values or any(step.action.key == "advance" for step in contract.steps),
            clock_start=_clock_start(contract.start.values, own),
        )

    @cached_property
    def _runs_in_copy(self) -> bool:
        steps = self.case.contract.steps
        return any(step.action.runs_in_copy or any(c.subject == "file" for c in step.stated) for step in steps)

    def _scene(self, instance: Instance) -> Scene:
        root, layout, contract = instance.copy.root, self.expectations.layout, self.case.contract
        folders = [root / layout.data, root / layout.folder, root / PurePosixPath(contract.at.file).parent, root]
        base = self.running.base
        return Scene(
            instance=instance,
            variables=instance.variables.plus(deepcopy({**self.fixtures, **self.case.variables})),
            given=dict(contract.start.values),
            data_folders=[self.data_folder / "data", self.data_folder, *folders] if self.data_folder else folders,
            browser=self.running.browser,
            capture=self.capture,
            visit_base=(lambda: base().instances.visit()) if base else None,
            needs_touch=any(step.action.key == "tap" for step in contract.steps),
        )

    def _on(self, instance: Instance, done: list[StepRecord], waiting: Callable[[], None]) -> dict[str, Any]:
        scene = self._scene(instance)
        scene.counted = self.counter.kinds if self.counter else ()
        self.is_counted = bool(scene.counted)
        ports = {str(port): f"<{name} port>" for name, port in instance.ports.items()}
        self.baselines.places = {
            str(instance.state): "<state>",
            str(instance.copy.root): "<root>",
            instance.url: "<url>",
            **ports,
        }
        fields: dict[str, Any] = {"error": ""}
        try:
            self._reset(instance, waiting)
            instance.forget()
            self._walk(self.steps, scene, done, waiting)
        except _UNKNOWABLE as problem:
            fields["error"] = _in_words(problem)
        else:
            if (self.onlooker or scene.counted) and scene.opened_tab:
                fields = self._record_fields(scene, done, waiting, "")
                # The counts come first, since an onlooker makes the page run more.
                if self.counter and _outcome(done) is Outcome.PASSED and (ended := scene.opened_tab.finish_counting()):
                    self.counter.take(ended[0], is_whole=ended[1])
                if self.onlooker and not fields["error"]:
                    self.onlooker.at_end(done, fields["loaded"], scene)
        finally:
            if scene.opened_tab:
                fields["trace"], fields["video"] = scene.opened_tab.close()
        return fields if "loaded" in fields else fields | self._record_fields(scene, done, waiting, fields["error"])

    def _record_fields(
        self, scene: Scene, done: list[StepRecord], waiting: Callable[[], None], error: str
    ) -> dict[str, Any]:
        instance = scene.instance
        fields: dict[str, Any] = {}
        if _ended_in_a_server_error(done):
            waiting()
            instance.let_logs_settle()
        self.lines = tuple(instance.lines_run())
        loads = instance.copy.loads(instance.log)
        loaded, wrong = self._loaded(scene, loads, done)
        fields["inherited"], fields["loaded_is_incomplete"] = loads.inherited, loads.incomplete
        # A request that brought the app down did not complete; that is a finding, not an unknown.
        if (death := instance.death()) and _outcome(done) is not Outcome.BLOCKED:
            wrong = wrong or str(death)
        fields["error"] = wrong or instance.fault() or error
        instance.spoiled = bool(fields["error"]) or _outcome(done) is Outcome.BLOCKED
        return fields | {"loaded": loaded, "build": build_digest(loaded), "log": instance.logs()}

    def _walk(self, steps: dict[str, Step], scene: Scene, done: list[StepRecord], waiting: Callable[[], None]) -> None:
        timeouts = self.expectations.settings.config.timeouts
        stepper = Stepper(self.case, scene, Checker(scene, self.baselines), timeouts, waiting, self.hurried_at)
        for name, step in steps.items():
            if step.action.runs_in_copy:
                scene.instance.touched = True
            done.append(stepper.run(name, step, last=len(done) + 1 == len(steps)))
            if self.onlooker and steps is self.steps:
                self.onlooker.after_step(done, scene)
            if _outcome(done[-1:]) is not Outcome.PASSED:
                break

    def _reset(self, instance: Instance, waiting: Callable[[], None]) -> None:
        """Run the `reset` steps. That is needed after a fresh start too, since the state may live outside the app."""
        if not instance.needs.needs_app or not (reset := instance.copy.settings.reset):
            return
        scene = self._scene(instance)
        scene.given, scene.capture = {}, Capture(self.capture.folder, "", nothing=True)
        done: list[StepRecord] = []
        try:
            self._walk({f"reset{n}": step for n, step in enumerate(reset, 1)}, scene, done, waiting)
        finally:
            if scene.opened_tab:
                scene.opened_tab.close()
        if _outcome(done) is not Outcome.PASSED:
            wrong = [
                f"{c.subject} is {c.detail or c.actual}" for c in done[-1].checks if c.outcome is CheckOutcome.FAILED
            ]
            raise SideError(f"The reset step '{done[-1].title}' failed: {done[-1].error or wrong[0]}. Fix app.reset.")

    def _loaded(self, scene: Scene, loads: Loads, done: list[StepRecord]) -> tuple[tuple[Loaded, ...], str]:
        """Return what the attempt loaded, and why that was the wrong code if it was."""
        copy, versions, remote = scene.instance.copy, self.running.versions, scene.instance.remote
        self.absent = loads.absent
        traffic = scene.opened_tab.traffic if scene.opened_tab else None
        pages = [copy.provenance.of_body(body) for body in (list(traffic.bodies) if traffic else ())]
        replies = [copy.provenance.of_body(body) for body in scene.bodies]
        everything = [*pages, *replies, *loads.loaded]
        wrong = loads.wrong_code or versions.borrowed_by(self.running.side, everything, remote=bool(remote))
        if traffic and traffic.foreign_address:
            wrong = wrong or str(scene.foreign_error("The page", traffic.foreign_address))
        if remote and scene.instance.needs.needs_app and done and not wrong:
            wrong = unverified(remote, copy, versions, everything, self.running.patch)
        loaded = dict.fromkeys([*pages, *(reply for reply in replies if reply.source), *loads.loaded])
        return tuple(sorted(loaded, key=lambda item: (item.kind, item.name))), wrong


_UNKNOWABLE = (SideError, Undefined, Undecidable, BadPath, ValidationError, OSError)


def _clock_start(given: Mapping[str, Any], variables: Variables) -> float | None:
    if "clock" not in given:
        return None
    start = Start.model_validate(variables.fill({key: given[key] for key in ("clock", "timezone") if key in given}))
    return start_of(start.clock or "", start.timezone)


def _in_words(problem: Exception) -> str:
    if isinstance(problem, ValidationError):
        first = problem.errors()[0]
        return f"A variable gave '{'.'.join(map(str, first['loc']))}' a value that it cannot take: {first['msg']}."
    return (
        f"The run could not go on: {problem}. {remedy_for(problem)}" if isinstance(problem, OSError) else str(problem)
    )


def _ended_in_a_server_error(steps: list[StepRecord]) -> bool:
    if _outcome(steps) is Outcome.PASSED:
        return False
    statuses = [check.actual for check in steps[-1].checks if check.subject == "status"]
    return any(isinstance(status, int) and status >= 500 for status in statuses)


def _outcome(steps: list[StepRecord]) -> Outcome:
    if any(step.status is Status.FAILED for step in steps):
        return Outcome.BLOCKED
    held = all(check.outcome is CheckOutcome.PASSED for step in steps for check in step.checks)
    return Outcome.PASSED if held else Outcome.FAILED
