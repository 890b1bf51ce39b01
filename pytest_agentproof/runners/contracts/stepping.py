"""Running one step: act, then save and check. Whether it ran and whether it held are kept apart."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from pydantic import ValidationError

from pytest_agentproof.contract.checks import READ_LAST, Check
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.matchers import operands
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.settings import Timeouts
from pytest_agentproof.contract.steps import Options, Step
from pytest_agentproof.drivers import lazy_json
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed, Stream
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.drivers.vocabulary import observe
from pytest_agentproof.excerpt import shown
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, Exchange, PageView, Status, StepRecord
from pytest_agentproof.runners.contracts import saving
from pytest_agentproof.runners.contracts.checking import Checker, bounded, place
from pytest_agentproof.runners.contracts.crash_check import crash_checks
from pytest_agentproof.runners.contracts.saving import follow
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.processes import Stopped

_IDLE_AFTER = 0.3
"""Seconds of retrying after which a run counts as waiting, and another may start beside it."""
_KEPT_WHEN_PASSED = 2000
_HUNG_UP = re.compile(r"(?i)reset|disconnected|closed|illegal|EMPTY_RESPONSE|INVALID_HTTP|valid HTTP")


def check_ids(step_id: str, checks: tuple[Check, ...]) -> list[str]:
    numbers = iter(range(1, len(checks) + 1))
    return [f"{step_id}.{check.subject if check.implicit else f'check{next(numbers)}'}" for check in checks]


def not_run(step_id: str, step: Step, case: Case) -> StepRecord:
    return _record_of(step_id, step, status=Status.NOT_RUN, checks=_checks_not_run(step_id, step, case))


def _checks_not_run(step_id: str, step: Step, case: Case) -> tuple[CheckRecord, ...]:
    return tuple(
        CheckRecord(
            id=name,
            subject=check.label,
            outcome=CheckOutcome.NOT_RUN,
            expected=case.expected_by(check),
            implicit=check.implicit,
            at=place(check.at),
        )
        for name, check in zip(check_ids(step_id, step.checks), step.checks, strict=True)
    )


def _record_of(step_id: str, step: Step, **outcome: Any) -> StepRecord:
    scripted = step.action.key == "evaluate" or any(check.subject == "js" for check in step.stated)
    return StepRecord(
        id=step_id, action=step.action.key, title=step.title[:300], at=place(step.at), scripted=scripted, **outcome
    )


@dataclass
class Stepper:
    case: Case
    scene: Scene
    checker: Checker
    timeouts: Timeouts
    waiting: Callable[[], None]
    hurried_at: str | None = None
    """The id of a step that is known to fail, and is not waited for, in a run that is only for its pictures."""

    def __post_init__(self) -> None:
        self.scene.will_open_page = self.case.contract.uses_page
        self.scene.variables.awaited = self.case.contract.saved_secrets

    def run(self, step_id: str, step: Step, *, last: bool) -> StepRecord:
        began, scene = time.monotonic(), self.scene
        action, options = self._filled(step)
        hurried = step_id == self.hurried_at
        scene.timeout = self._usual_timeout(action) if options.timeout is None else options.timeout
        check_timeout = self.timeouts.check if options.timeout is None else options.timeout
        if hurried:
            scene.timeout, check_timeout = min(scene.timeout, 1.5), min(check_timeout, 0.2)
        scene.evidence = None
        try:
            checks = self._attempts(step_id, step, action, options, check_timeout, 0 if hurried else options.eventually)
            outcome: dict[str, Any] = {"status": Status.COMPLETED, "checks": checks}
        except ActionFailed as failure:
            checks = _checks_not_run(step_id, step, self.case)
            outcome = {"status": Status.FAILED, "checks": checks, "error": str(failure)[:4000]}
        record = _record_of(step_id, step, **outcome, seconds=round(time.monotonic() - began, 3))
        return self._with_evidence(record, step, last=last)

    def _usual_timeout(self, action: Action) -> float:
        if action.slow:
            return self.timeouts.command
        stated = "action" in self.timeouts.model_fields_set
        return self.timeouts.action if stated else max(self.timeouts.action, action.least_timeout)

    def _filled(self, step: Step) -> tuple[Action, Options]:
        fill, verbatim = self.scene.variables.fill, step.action.verbatim
        try:
            arguments = {key: value if key in verbatim else fill(value) for key, value in step.arguments.items()}
            options = fill({key: value for key, value in step.options.items() if key != "save"})
            return cast("Action", step.action.model_validate(arguments)), Options.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            raise SideError(
                f"{step.at.file}:{step.at.line}: a variable made '{'.'.join(map(str, first['loc']))}' "
                f"{shown(first['input'])}: {first['msg'].removeprefix('Value error, ')}. Fix its value."
            ) from None

    def _attempts(
        self, step_id: str, step: Step, action: Action, options: Options, check_timeout: float, eventually: float | None
    ) -> tuple[CheckRecord, ...]:
        self._screenshot_what_should_change(step)
        began = time.monotonic()
        while True:
            final = time.monotonic() >= began + (eventually or 0) or bool(self.scene.instance.fault())
            try:
                self.scene.crash = None
                observed = self._repeated(step, action, options.repeat)
                wait = min(check_timeout, 0.5) if eventually else check_timeout
                with lazy_json.checking(observed):
                    checks = self._judge(step_id, step, observed, wait, final=final)
                checks += crash_checks(self.scene.crash, step_id, checks)
                if final or _held(checks):
                    return checks
            except ActionFailed:
                if final:
                    raise
            self._pause(began, 0.05)

    def _repeated(self, step: Step, action: Action, times: int) -> Observed:
        """Act several times. Returns the last observation, or the first that fails an implicit check."""
        for _ in range(times - 1):
            observed = self._act(step, action)
            implicit = (check for check in step.checks if check.implicit and not check.on_page)
            if not _held(tuple(self.checker.evaluate("", check, check.expected, observed) for check in implicit)):
                return observed
        return self._act(step, action)

    def _act(self, step: Step, action: Action) -> Observed:
        """Act once. A hang-up or a 400 may mean that the app serves HTTPS, which is then an error of the settings."""
        try:
            if isinstance(action, Stream):
                return follow(action, step, self.case, self.checker)
            observed = observe(action, self.scene)
        except ActionFailed as failure:
            if _HUNG_UP.search(str(failure)):
                self.scene.instance.require_right_scheme()
            raise
        if observed.get("status") == 400 and "HTTPS" in str(observed.get("body", "HTTPS")):
            self.scene.instance.require_right_scheme()
        return observed

    def _screenshot_what_should_change(self, step: Step) -> None:
        for check in (check for check in step.stated if check.aspect == "changed"):
            from pytest_agentproof.drivers.browser.checks import screenshot_before

            self.checker.pictures_before[check.field] = screenshot_before(check, self.scene)

    def _judge(
        self, step_id: str, step: Step, observed: Observed, check_timeout: float, *, final: bool
    ) -> tuple[CheckRecord, ...]:
        deadline = time.monotonic() + check_timeout
        checks = step.checks
        if self.scene.opened_tab and not step.uses_page:  # the page lives on, and may throw meanwhile
            checks += (Check("page_errors", [], step.at, implicit=True),)
        saves = {name: saving.as_mapping(source) for name, source in step.saves.items()}
        # What comes from the page is saved after the checks have waited for it, unless they use it.
        used = {text for text, _, late in step.texts if late}
        late = [n for n, s in saves.items() if s.keys() & {"element", "js"} and not any(n in text for text in used)]
        saved = [self._save(step_id, step, n, observed, deadline) for n in saves if n not in late]
        records = []
        settled = False
        for name, check in zip(check_ids(step_id, checks), checks, strict=True):
            if check.subject in READ_LAST and not settled:
                self.scene.tab.do(self.scene.tab.settle())
                settled = True
            elif check.on_page and self._holds_at_once(check):
                self.scene.tab.do(self.scene.tab.settle())
            records.append(self._check(name, check, observed, deadline, final=final))
        saved += [self._save(step_id, step, name, observed, deadline) for name in late]
        return (*records, *saved)

    def _holds_at_once(self, check: Check) -> bool:
        """Whether a check holds at the first look whatever the page shows, so that retrying gives the page no time."""
        expected = self.case.expected_by(check)
        stores = check.aspect == "screenshot" or any(operands(expected, "$snapshot"))
        return (
            (check.aspect == "changed" and expected is not True)
            or any(operands(expected, "$unchanged"))
            or (stores and bool(self.checker.baselines.updating))
        )

    def _check(self, name: str, check: Check, observed: Observed, deadline: float, *, final: bool) -> CheckRecord:
        template, baselines = self.case.expected_by(check), self.checker.baselines
        if not self.scene.variables.has([template, check.target]):  # its step failed to save it
            return CheckRecord(id=name, subject=check.label, outcome=CheckOutcome.NOT_RUN, expected=template)
        look = partial(self.checker.evaluate, name, check, template, observed)
        # Errors do not go away, so waiting for none is pointless.
        retries = check.on_page and not (check.subject in READ_LAST and template == [])
        record = self._until_held(look, deadline) if retries else look()
        if final and record.outcome is CheckOutcome.FAILED and self.checker.may_drift(check, template):
            baselines.lenient = True
            drifted, baselines.lenient = look(), False
            if drifted.outcome is CheckOutcome.PASSED:
                return drifted.model_copy(update={"expected": record.expected, "detail": "differs from the base"})
        return record

    def _save(self, step_id: str, step: Step, name: str, observed: Observed, deadline: float) -> CheckRecord:
        source = saving.as_mapping(step.saves[name])

        def look() -> CheckRecord:
            reading = saving.read(source, self.scene, observed)
            missing, why = reading.actual is MISSING, reading.detail or f"{shown(step.saves[name])} is not there"
            if not missing:
                self.scene.variables.values[name] = reading.actual
                if name.startswith("secrets.") and (secret := as_text(reading.actual)).strip():
                    self.checker.baselines.keep_secret(secret)
                    self.scene.saved_secrets.append(secret)
            return CheckRecord(
                id=f"{step_id}.save-{name}",
                subject=f"save {name}",
                outcome=CheckOutcome.FAILED if missing else CheckOutcome.PASSED,
                expected=step.saves[name],
                actual=None if missing else bounded(reading.actual, self.checker.baselines.mask),
                missing=missing,
                detail=f"nothing to save: {why}" if missing else "",
                implicit=True,
                at=place(step.at),
            )

        is_from_page = step.uses_page and source.keys() & {"element", "js", "cookie"}
        return self._until_held(look, deadline) if is_from_page else look()

    def _until_held(self, look: Callable[[], CheckRecord], deadline: float) -> CheckRecord:
        began = time.monotonic()
        while True:
            final = time.monotonic() >= deadline
            record = look()
            if final or record.outcome is CheckOutcome.PASSED or self.scene.instance.death():
                return record
            self._pause(began, min(0.02, max(0, deadline - time.monotonic())))

    def _pause(self, began: float, least: float) -> None:
        waited = time.monotonic() - began
        if waited > _IDLE_AFTER:
            self.waiting()
        if self.scene.instance.copy.supervisor.stopping.wait(max(least, min(0.1, waited / 5))):
            raise Stopped

    def _with_evidence(self, record: StepRecord, step: Step, *, last: bool) -> StepRecord:
        held = record.status is Status.COMPLETED and _held(record.checks)
        evidence, update = self.scene.evidence, {}
        if evidence:
            mask = self.checker.baselines.mask
            texts = [name for name in ("body", "request_body", "stdout", "stderr") if hasattr(evidence, name)]
            cut = {name: _cut(mask(getattr(evidence, name)), _KEPT_WHEN_PASSED if held else 20_000) for name in texts}
            update["http" if isinstance(evidence, Exchange) else "output"] = evidence.model_copy(update=cut)
        record = record.model_copy(update=update)
        if self.scene.opened_tab:
            record = self._with_page(
                record, pictured=step.uses_page and (self.scene.capture.screenshots or not held), last=last or not held
            )
        return record

    def _with_page(self, record: StepRecord, *, pictured: bool, last: bool) -> StepRecord:
        from pytest_agentproof.drivers.browser.elements import bring_into_view

        tab, checks = self.scene.tab, record.checks
        pictured = pictured and not self.scene.capture.nothing
        measured = sorted((c for c in checks if c.layout), key=lambda check: check.outcome is CheckOutcome.PASSED)
        if pictured and last and measured and measured[0].layout:  # no later step can notice the scrolling
            try:
                moved = tab.do(bring_into_view(tab, measured[0].layout.box), 1)
                checks = tuple(_shifted(check, moved) for check in checks)
            except ActionFailed:
                pictured = False
        view: PageView = tab.view(record.id.rpartition(".")[2] if pictured else None, at_rest=last and not measured)
        # Only those that were read: one that came a moment later counts against the next step.
        read, self.checker.errors_read = self.checker.errors_read, {}
        tab.forget_errors(console=read.get("console_errors", 0), thrown=read.get("page_errors"))
        return record.model_copy(update={"page": view, "checks": checks})


def _held(checks: tuple[CheckRecord, ...]) -> bool:
    return all(check.outcome is CheckOutcome.PASSED for check in checks)


def _cut(text: str, length: int) -> str:
    if len(text) > length:
        text = f"{text[: length // 2]}\n… ({len(text):,} characters in all)\n{text[-length // 2 :]}"
    return text.encode(errors="replace").decode()


def _shifted(check: CheckRecord, moved: float) -> CheckRecord:
    if not check.layout or not moved:
        return check
    boxes = {
        name: box.model_copy(update={"y": box.y - moved})
        for name in ("box", "other")
        if (box := getattr(check.layout, name))
    }
    return check.model_copy(update={"layout": check.layout.model_copy(update=boxes)})
