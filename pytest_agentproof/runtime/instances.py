"""A copy's instances. Each contract gets one in the start state, whatever ran before it or runs beside it."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.instance import Addresses, Instance, Needs, ServesHttps
from pytest_agentproof.runtime.service import NeverReady, PortLost
from pytest_agentproof.runtime.writes import CopyWrites, Stamps, stamps_of_state

_IDLE = 3
_PORT_ATTEMPTS = 3


class Interfered(Exception):
    """The app wrote to a shared copy, or would not start in one.

    The contract begins again, and contracts take turns.
    """


class Instances:
    """Contracts share the copy while nothing writes to it. A run that shared a copy which was written to is void."""

    def __init__(self, copy: Copy, *, remote: str | None = None, reuse: bool = True) -> None:
        self.copy = copy
        self.remote = remote
        self._reuse = reuse and copy.config.app.isolation == "auto"
        self._changed = threading.Condition()
        self._idle: list[Instance] = []
        self._running: dict[object, bool] = {}
        """Each lease, and whether another has overlapped it."""
        self._reserved = False
        self._take_turns = bool(remote)
        self._one_at_a_time = False
        self._used = False
        self._suspect = False
        self._preparing = threading.Lock()
        self._prepared: Path | SideError | None = None
        self._unstartable: list[tuple[object, SideError]] = []
        self._addresses = Addresses()
        self._writes = CopyWrites(copy)
        self._late_imports: set[bytes] = set()

    @contextlib.contextmanager
    def lease(self, needs: Needs) -> Iterator[Instance]:
        self.copy.prepare()
        if needs.uses_clock and self.copy.config.app.clock:
            needs = replace(needs, fresh=True)
        with self._turn(alone=needs.alone) as (alone, ticket):
            instance = self._instance(needs, alone=alone, ticket=ticket)
            finished = False
            try:
                yield instance
                finished = True
            except ServesHttps:
                raise Interfered from None
            finally:
                self._give_back(instance, keep=finished and self._may_keep(needs))
            self._void_if_shared_and_written(ticket)

    def _may_keep(self, needs: Needs) -> bool:
        return self._reuse and needs.needs_app and not (needs.fresh or needs.alone)

    @contextlib.contextmanager
    def visit(self) -> Iterator[Copy]:
        """Lend the copy alone, for a `side: before` command of the other side."""
        self.copy.prepare()
        with self._turn(alone=True):
            self._tidy(starting=True)
            try:
                yield self.copy
            finally:
                self._used = self._suspect = True

    @contextlib.contextmanager
    def _turn(self, *, alone: bool) -> Iterator[tuple[bool, object]]:
        ticket = object()
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved)
            alone = self._reserved = alone or self._take_turns
            self._changed.wait_for(lambda: not (alone and self._running))
            self._running = dict.fromkeys([*self._running, ticket], bool(self._running))
        try:
            yield alone, ticket
        finally:
            with self._changed:
                del self._running[ticket]
                self._reserved = self._reserved and not alone
                self._changed.notify_all()

    def _void_if_shared_and_written(self, ticket: object) -> None:
        if self._running[ticket] and self.copy.was_written_to():
            self._take_turns = self._suspect = True
            raise Interfered

    def _instance(self, needs: Needs, *, alone: bool, ticket: object) -> Instance:
        starting = needs.fresh or not any(instance.needs.start == needs.start for instance in self._idle)
        if alone:
            self._tidy(starting=starting)
        elif self._may_be_written(starting=starting):
            if self.copy.was_written_to():
                self._take_turns = True
                raise Interfered
            self._suspect = False
        prepared = self._prepared_state()
        self._used = True
        if not needs.fresh and (instance := self._take_idle(needs)):
            if instance.is_serving() and self._files(instance) == instance.files_at_start:
                instance.serve(needs)
                return instance
            instance.close()
            self._suspect = True
            raise Interfered  # begin again, with a look at what it left
        if self._one_at_a_time:
            self._close_idle()
        try:
            return self._start(needs, prepared)
        except SideError as error:
            self._void_if_shared_and_written(ticket)
            # Some servers, such as Vite's, exit at once if another one runs in the same folder.
            has_company = self._idle or self._running[ticket]
            if has_company and not self._one_at_a_time and not isinstance(error, NeverReady):
                self._one_at_a_time = self._take_turns = True
                self._unstartable = []
                raise Interfered from None
            raise

    def _may_be_written(self, *, starting: bool) -> bool:
        # A reused app may keep the files that it wrote as it started; a new one must not find them.
        return self._suspect or (starting and self._used)

    def _tidy(self, *, starting: bool) -> None:
        if self._may_be_written(starting=starting) and self.copy.was_written_to():
            self._close_idle()
            if not self.copy.undo_writes():
                self._prepared = None
        self._suspect = False

    def _take_idle(self, needs: Needs) -> Instance | None:
        with self._changed:
            instance = next((instance for instance in self._idle if instance.needs.start == needs.start), None)
            if instance:
                self._idle.remove(instance)
            return instance

    def _start(self, needs: Needs, prepared: Path | None) -> Instance:
        # An app that hangs would cost its whole timeout again for every contract.
        failures = [error for start, error in self._unstartable if start == needs.start]
        if len(failures) >= 2 or any(isinstance(error, NeverReady) for error in failures):
            raise SideError(str(failures[0]))
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            instance = Instance(self.copy, needs, self.remote, self._addresses)
            try:
                instance.open(prepared)
            except BaseException as error:
                instance.close()
                if isinstance(error, PortLost) and attempts_left:
                    continue
                if isinstance(error, SideError) and len(self._running) == 1:
                    self._unstartable.append((needs.start, error))
                raise
            if self._may_keep(needs):
                instance.files_at_start = self._files(instance)
            self._unstartable = [failure for failure in self._unstartable if failure[0] != needs.start]
            return instance
        raise AssertionError

    def _files(self, instance: Instance) -> tuple[Stamps, Stamps]:
        """Return the stamps of the copy and the state, since a GET may write too.

        With a `reset`, the state is left out.
        """
        return self._writes.stamps(), {} if self.copy.settings.reset else stamps_of_state(instance.state)

    def _prepared_state(self) -> Path | None:
        if self.remote or not any(spec.prepare for spec in self.copy.settings.processes.values()):
            return None
        with self._preparing:
            self._prepared = self._prepared or self._prepare()
        if isinstance(self._prepared, SideError):
            raise SideError(str(self._prepared))
        return self._prepared

    def _prepare(self) -> Path | SideError:
        instance = Instance(self.copy, Needs(needs_app=True))
        try:
            if self.copy.holds_prepared_state:  # `prepare` would add to what it wrote for earlier instances
                self.copy.build_again()
            instance.prepare()
        except (SideError, Undefined) as error:
            return SideError(str(error))
        finally:
            instance.stop()
        if wrong := self.copy.loads(instance.log).wrong_code:
            return SideError(f"During prepare: {wrong}")
        self.copy.holds_prepared_state = self.copy.was_written_to()
        self.copy.keep_writes()
        return instance.state

    def _give_back(self, instance: Instance, *, keep: bool) -> None:
        restorable = not instance.spoiled and (not instance.touched or bool(self.copy.settings.reset))
        self._suspect = self._suspect or instance.touched or not keep
        if not (keep and restorable) or self._imported_anew(instance):
            instance.close()
            return
        with self._changed:
            self._idle.append(instance)
            surplus, self._idle = self._idle[:-_IDLE], self._idle[-_IDLE:]
        for old in surplus:
            old.close()

    def _imported_anew(self, instance: Instance) -> bool:
        """Whether the app imported a module that no earlier instance imported late.

        The next contract would then seem to have loaded it too, so the instance is not reused. A module that a second
        instance also imports counts as part of starting, or a framework that imports its views late would start for
        every contract.
        """
        new = instance.late_imports() - self._late_imports
        self._late_imports |= new
        return bool(new)

    def _close_idle(self) -> None:
        with self._changed:
            idle, self._idle = self._idle, []
        for instance in idle:
            instance.close()

    def close(self) -> None:
        self._reuse = False
        self._close_idle()
        self._writes.close()
