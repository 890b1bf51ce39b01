"""Contracts on any copy: the browser, the running instances of each copy, and whose turn it is."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from pytest_agentproof.contract.expectations import Expectations
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.drivers.browser.launch import BrowserOptions
from pytest_agentproof.git.cache import common_folder
from pytest_agentproof.git.expectations import HELD_OUT, held_out_expectations
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.paths import joined
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.runners.contracts.execution import Onlooker
from pytest_agentproof.runners.contracts.prepared_case import PreparedCase
from pytest_agentproof.runners.contracts.running_copy import RunningCopy
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.confinement.refusal import KEEPS_STATE, Refused
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.instances import Instances
from pytest_agentproof.runtime.pool import Pool
from pytest_agentproof.runtime.processes import Stopped
from pytest_agentproof.runtime.provenance import Versions

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser

_STATUSES = {Outcome.PASSED: Status.PASSED, Outcome.ERROR: Status.ERROR}
_ONE_BY_ONE = 4
"""Contracts of a further run. Each time that many have run, one more page at once is worth starting another app."""
_MOST_AHEAD = os.cpu_count() or 2


class ContractRunner:
    def __init__(self, pool: Pool, options: Options, folder: Path) -> None:
        self.pool = pool
        self.patch = patch = pool.patch
        self.options = options
        self.folder = folder
        """The folder for screenshots and traces."""
        self.browser_options = BrowserOptions()
        self.fixtures: dict[str, Mapping[str, Any]] = {}
        """The values that pytest supplied, by the name of a case."""
        self.onlooker_of: Callable[[Case, SideName], Onlooker | None] = lambda _case, _side: None
        """For a case's first attempt on a side."""
        self.versions = Versions(patch.repository, patch.code_changes)
        own = patch.after.expectations
        self.held_out = held_out_expectations(options.holdout, patch.vocabulary, own) if options.holdout else None
        self.cases: dict[str, Case] = dict(own.cases)
        for name, case in self.held_out.cases.items() if self.held_out else ():
            self.cases[f"{HELD_OUT}/{name}" if name in self.cases else name] = case
        both = [patch.before.settings, patch.after.settings]
        self._ports = sorted({spec.port for each in both for spec in each.processes.values() if spec.port})
        self.keeps_state_outside = any(map(_keeps_state_outside, both))
        self._exclusive = bool(self._ports) or self.keeps_state_outside
        self.take_turns = options.serial or self._exclusive
        self._lock = threading.RLock()
        self._running: dict[Copy | SideName, RunningCopy] = {}
        self._browser: SharedBrowser | None = None
        self._owns_browser = True
        self._closed = False

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        if self.keeps_state_outside and (confinement := copy.supervisor.confinement):
            confinement.note(Refused(KEEPS_STATE))  # `sql` steps would change it from our own process
            yield Attempt(Status.ERROR, f"A confined run cannot use an app that {KEEPS_STATE}.")
            return
        running, deadline = self._start(copy, copy.spec.side), time.monotonic() + checks.timeout
        names = [name for name in self.cases if checks.only is None or name in checks.only]
        started: dict[str, Future[SideRecord]] = {}
        stride = _ONE_BY_ONE if any(spec.start for spec in copy.settings.processes.values()) else 1
        with copy.with_variables(checks.env):
            try:
                for number, name in enumerate(names):
                    may_overlap = self.cases[name].contract.uses_page and not self.take_turns
                    ahead = min(number // stride, _MOST_AHEAD) if may_overlap else 0
                    for each in names[number : number + 1 + ahead] if time.monotonic() <= deadline else ():
                        if each not in started:
                            prepared = self.prepare(self.cases[each], self.fixtures.get(each, {}))
                            started[each] = in_background(partial(self.attempt, prepared, running))
                    if name not in started:
                        yield Attempt(Status.NOT_RUN, "The time ran out.", self.test_of(name))
                        continue
                    yield (attempt := as_attempt(self.test_of(name), started[name].result()))
                    if attempt.status in checks.stop_at:
                        break
                wait(started.values())  # the copy may be changed next
            finally:
                running.instances.close()
                self.stop_instances()

    def attempt(self, prepared: PreparedCase, running: RunningCopy, label: str = "") -> SideRecord:
        """Run a case on one copy, outside a comparison of the sides. `label` names its screenshots."""
        if prepared.case.compares_with_base:
            prepared.on(running if running.side == "before" else self.side("before")).run()
            prepared.memory.complete = True
        return prepared.on(running, label).run()

    def test_of(self, name: str) -> Test:
        return Test(name, joined(self.patch.project, self.cases[name].contract.at.file))

    def is_held_out(self, case: Case) -> bool:
        return self.patch.after.expectations.cases.get(case.id) is not case

    def prepare(self, case: Case, fixtures: Mapping[str, Any], earlier: Expectations | None = None) -> PreparedCase:
        """Prepare a case's runs. `earlier` has the expectations that the case comes from, if not the patch's."""
        made = PreparedCase(
            case, earlier or self.patch.after.expectations, fixtures, self.patch.mask, self.folder, self.browser_options
        )
        if earlier is None and self.held_out and self.is_held_out(case):
            return replace(made, expectations=self.held_out, held_out_in=self.options.holdout)
        return made

    def side(self, name: SideName) -> RunningCopy:
        with self._lock:
            if name not in self._running:
                side = self.patch.before if name == "before" else self.patch.after
                self._running[name] = self.running(self.pool.cached_copy(side))
            return self._running[name]

    def running(self, copy: Copy) -> RunningCopy:
        """A copy with its running instances, which are kept for later contracts."""
        with self._lock:
            if self._closed:
                raise Stopped
            if copy not in self._running:
                url = self.options.url if copy.spec.side == "after" else None
                self._running[copy] = self._start(copy, copy.spec.side, url)
            return self._running[copy]

    def _start(self, copy: Copy, side: SideName, url: str | None = None) -> RunningCopy:
        instances = Instances(copy, remote=url, reuse=not self._ports)
        base = None if side == "before" else lambda: self.side("before")
        return RunningCopy(instances, side, self.patch, self.versions, self.browser, self._turn, base)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Take a turn at a fixed port or a shared database. The lock holds across workers and other runs too."""
        with contextlib.ExitStack() as held:
            names = [f"port-{port}" for port in self._ports] or [self.patch.repository.cache.name]
            for name in names if self._exclusive else ():
                held.enter_context(FileLock(common_folder() / f"{name}.lock"))
            yield

    def borrow(self, browser: "SharedBrowser") -> None:
        """Use a browser that outlasts this proof, and that its owner closes."""
        self._browser, self._owns_browser = browser, False

    def browser(self) -> "SharedBrowser":
        from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser

        with self._lock:
            if self._closed:
                raise Stopped
            self._browser = self._browser or SharedBrowser(self.browser_options)
            return self._browser

    @property
    def browser_version(self) -> str:
        return self._browser.version if self._browser else ""

    def stop_instances(self) -> None:
        """Stop the running apps, which frees the copies for other checks."""
        with self._lock:
            running, self._running = set(self._running.values()), {}
        for closing in [in_background(each.instances.close) for each in running]:
            closing.result()

    def close(self) -> None:
        with self._lock:
            self._closed, browser, self._browser = True, self._browser, None
        stopping = in_background(self.stop_instances)
        if browser and self._owns_browser:
            browser.close()
        stopping.result()


def as_attempt(test: Test, record: SideRecord) -> Attempt:
    loaded = frozenset(item.source for item in (*record.loaded, *record.inherited) if item.source)
    status, blocked = _STATUSES.get(record.outcome, Status.FAILED), record.outcome is Outcome.BLOCKED
    return Attempt(
        status, record.error, test, blocked=blocked, loaded=loaded, confirming_outcomes=record.runs[1:], record=record
    )


def _keeps_state_outside(settings: Settings) -> bool:
    """Whether the app has a database or a reset, but neither a state folder nor a service to hold its data."""
    own = "state" in settings.variables or any(spec.start for spec in settings.config.services.values())
    return not own and (bool(settings.reset) or "://" in (settings.config.database or "").removeprefix("sqlite://"))
