"""Where one contract runs: a state folder, ports, and the app with its services."""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.settings import Process
from pytest_agentproof.contract.variables import Variables, names_in
from pytest_agentproof.files import remove
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.clock import Clock
from pytest_agentproof.runtime.commands import Line, SideError, tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import Child
from pytest_agentproof.runtime.provenance import NEXT_CONTRACT
from pytest_agentproof.runtime.proxy import Proxy
from pytest_agentproof.runtime.running import Worker
from pytest_agentproof.runtime.service import PortLost, Service
from pytest_agentproof.runtime.stubs import Stubs


@dataclass(frozen=True)
class Needs:
    """What a contract needs of its instance."""

    needs_app: bool
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    """The contract's own variables, as far as `env` and `files` name them."""
    fresh: bool = False
    """The app must be started for this contract alone."""
    alone: bool = False
    """The contract runs commands in the copy, so no other may run beside it."""
    uses_clock: bool = False
    clock_start: float | None = None

    @property
    def start(self) -> tuple[object, ...]:
        return self.needs_app, self.env, self.files, self.values


@dataclass
class Addresses:
    """What a copy's instances have found out about where its processes answer."""

    hosts: dict[str, str] = field(default_factory=dict)
    app_is_secure: bool | None = None

    def origin(self, name: str, spec: Process, port: int) -> str:
        scheme = "smtp" if spec.stub == "smtp" else "https" if name == "app" and self.app_is_secure else "http"
        return f"{scheme}://{self.hosts.get(name, network.HOST)}:{port}"


class ServesHttps(Exception):
    """The app turned out to serve HTTPS. The contract must begin again, with an instance that knows."""


class Instance:
    def __init__(self, copy: Copy, needs: Needs, remote: str | None = None, known: Addresses | None = None) -> None:
        self.copy = copy
        self.needs = needs
        self.remote = remote
        self.log = copy.new_log()
        self.state = self.log.with_name("state")
        self.touched = False
        """Something may have changed the start state."""
        self.spoiled = False
        """The app may be stuck, or have run the wrong code. No reset fixes that."""
        self.leftovers: list[Child] = []
        self.files_at_start: object = None
        """How the state and the copy looked once the instance was ready, if it may be reused."""
        self._workers: list[Worker] = []
        self._log_size = -1
        self._early_lines: set[str] = set()
        self.ports = self._choose_ports()
        self._known = known or Addresses()
        self._urls = self._known_urls()
        self._stubs = Stubs(copy.settings.processes, self.ports, self.log.parent, copy.supervisor.confinement)
        shares_clock = needs.uses_clock and copy.config.app.clock
        self.clock = Clock(needs.clock_start, self.log.with_name("clock") if shares_clock else None)
        self.services = {
            name: Service(
                name,
                spec,
                self.variables.plus({"port": self.ports[name]}),
                copy.root,
                copy.supervisor,
                self._stubs.tls_for,
            )
            for name, spec in copy.settings.processes.items()
        }

    def _choose_ports(self) -> dict[str, int]:
        processes = self.copy.settings.processes
        if not (problem := network.loopback_problem()):
            return {name: spec.port or network.free_port() for name, spec in processes.items()}
        if self.needs.needs_app or len(processes) > 1:
            raise SideError(problem)
        return dict.fromkeys(processes, 0)  # a command or a call can do without

    def _known_urls(self) -> dict[str, str]:
        return {
            name: self._known.origin(name, spec, self.ports[name])
            for name, spec in self.copy.settings.processes.items()
        }

    @property
    def url(self) -> str:
        return self.remote or self._urls["app"]

    @property
    def proxy(self) -> Proxy | None:
        """The instance's proxy. It has one if a stub has `hosts`, or if it is confined."""
        return self._stubs.proxy

    def require_reachable(self, url: str) -> None:
        """Refuse a URL outside the confinement.

        Steps run in this process, but a redirect or saved value can steer them.
        """
        if (proxy := self.proxy) and proxy.refuses(url):
            raise SideError(f"A confined run may not reach {network.origin_of(url)}.")

    @property
    def variables(self) -> Variables:
        values: dict[str, Any] = {f"{name}.port": port for name, port in self.ports.items()}
        values |= {f"{name}.url": url for name, url in self._urls.items()}
        return self.copy.variables.plus(
            values | {"url": self.url, "app.url": self.url, "port": self.ports["app"], "state": str(self.state)}
        )

    def own_env(self, name: str = "app") -> dict[str, str]:
        """Return the variables that the settings and the contract set for a process. Commands get the app's."""
        given = self.variables.plus(self.needs.values).fill(self.needs.env) if name == "app" else {}
        own = self.services[name].own_env | {key: as_text(value) for key, value in given.items()}
        return self._stubs.env | self.clock.env | own

    def _env(self, name: str) -> dict[str, str]:
        return self.copy.environment(self.own_env(name), self.log)

    def prepare(self) -> None:
        """Fill the state by the `prepare` commands, each with the services before it running."""
        self.state.mkdir()
        preparing = [name for name, service in self.services.items() if service.spec.prepare]
        self._start_stubs()
        for name, service in self.services.items() if preparing else ():
            for command in service.spec.prepare:
                self.copy.must_run("prepare", Line.of(command, service.variables), service.cwd, self._env(name))
            if name == preparing[-1]:
                break
            if service.spec.stub is None:
                service.start(self._env(name))

    def open(self, prepared: Path | None) -> None:
        if prepared:
            _copy_state(prepared, self.state)
        self.state.mkdir(exist_ok=True)
        variables = self.variables.plus(self.needs.values)
        for name, content in self.needs.files.items():
            file = Path(os.path.normpath(self.state / variables.text(name)))
            if not file.is_relative_to(self.state):
                raise SideError(f"given.files would write outside the state folder: {file}. Fix its variable.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(variables.text(content).encode())
        if self.remote:
            return
        self._start_stubs()
        if self.needs.needs_app:
            for name, service in self.services.items():
                if service.spec.runs and service.spec.stub is None:
                    service.start(self._env(name))
                    self._learn_address(name, service)
            self.clock.begin()
            self._start_workers()

    def _start_stubs(self) -> None:
        """Start the stubs.

        A contract that needs no app gets them too, since its commands may call a vendor or send mail.
        """
        for service in (service for service in self.services.values() if service.spec.stub is not None):
            service.start({})

    def _learn_address(self, name: str, service: Service) -> None:
        self._known.hosts[name] = service.host
        if name == "app" and service.is_secure:
            self._known.app_is_secure = True
        found = self._known_urls()[name]
        handed_out = {f"{name}.url", "url" if name == "app" else ""} & (
            self.copy.settings.variables | names_in(self.needs.env)
        )
        if found != self._urls[name] and handed_out:
            raise PortLost(
                f"{service.title} answers at {found}, not at {self._urls[name]}. Make it listen on {network.HOST}."
            )
        self._urls[name] = found

    def require_right_scheme(self) -> None:
        """Raise `ServesHttps` if the app does.

        Call this only on a sign of that, since asking puts an error in its log.
        """
        app = self.services["app"]
        if self.remote or not self.needs.needs_app or not app.spec.start:
            return
        if self._known.app_is_secure is None:
            self._known.app_is_secure = network.speaks_tls(app.host, app.port)
        if self._known.app_is_secure and not self.url.startswith("https:"):
            raise ServesHttps

    def _start_workers(self) -> None:
        """Start the workers. What they send at once, for jobs that `prepare` left, stays visible to the contract."""
        if not any(service.spec.workers for service in self.services.values()):
            return
        for service in self.services.values():
            service.forget()
        self._early_lines = self.lines_run()
        for name, service in self.services.items():
            for line in (Line.of(command, service.variables) for command in service.spec.workers):
                title = f"The worker `{line.shown}`"
                self._workers.append(Worker(title, self.copy.supervisor, line, service.cwd, self._env(name)))
        for worker in self._workers:
            worker.await_idle()
        if death := self._dead_worker():
            raise death
        for service in self.services.values():
            service.keep_received()

    def serve(self, needs: Needs) -> None:
        """Take on the next contract, which needs the same start."""
        self.needs = needs
        self.clock = Clock(needs.clock_start, None)

    @property
    def has_app(self) -> bool:
        return bool(self.remote) or self.copy.config.app.runs

    def death(self) -> SideError | None:
        return next(filter(None, (service.death() for service in self.services.values())), None)

    def _dead_worker(self) -> SideError | None:
        return next(filter(None, (worker.death() for worker in self._workers)), None)

    def fault(self) -> str:
        """Return a fault that makes the contract's outcome meaningless, or nothing."""
        has_server = self.needs.needs_app and self.copy.config.app.start is not None
        if self.remote and self.needs.needs_app and self.clock.env:
            return "A running server's clock cannot be set. Leave out its URL, so that the app is started here."
        return str(self._dead_worker() or self.clock.fault(has_server=has_server))

    def is_serving(self) -> bool:
        return not self._dead_worker() and all(service.is_serving() for service in self.services.values())

    def logs(self) -> str:
        whole = {name: service.log() for name, service in self.services.items()}
        whole |= {f"worker: {worker.line.shown}": worker.log() for worker in self._workers}
        logs = {name: log for name, text in whole.items() if (log := tail(text, 60, 8000))}
        return logs["app"] if logs.keys() == {"app"} else "\n".join(f"[{name}]\n{log}" for name, log in logs.items())

    def let_logs_settle(self) -> None:
        """Wait for the logs to stop growing. Some servers send their 500 first, and print the traceback after it."""
        for attempt in range(10):
            seen = self.logs()
            time.sleep(0.1)
            if self.logs() == seen and (attempt >= 2 or "Traceback" in seen):
                return

    def forget(self) -> None:
        """Forget what was printed, received and read until now, so that it does not count for the next contract."""
        for service in self.services.values():
            service.forget()
        for worker in self._workers:
            worker.forget()
        if self.log.stat().st_size != self._log_size:
            with self.log.open("ab", buffering=0) as log:
                log.write(NEXT_CONTRACT)
                self._log_size = log.tell()
            with self.log.with_name(f"{self.log.name}.served").open("ab") as served:
                served.write(b".")

    def lines_run(self) -> set[str]:
        """Return notes of the changed lines that ran for this contract, or outside any, as during the app's start."""
        lines = self.copy.spec.lines
        return self._early_lines | lines.take(self.log.with_name(f"{self.log.name}.lines")) if lines else set()

    def late_imports(self) -> set[bytes]:
        """Return the probes' rows for the modules that were loaded since the contract began."""
        if self.log.stat().st_size == self._log_size:
            return set()
        rows = self.log.read_bytes().rpartition(NEXT_CONTRACT)[2].split(b"\0")
        return {row for row in rows if row.startswith(b"module\t")}

    def stop(self) -> None:
        while self.leftovers:
            self.leftovers.pop().end()
        while self._workers:
            self._workers.pop().child.end()
        in_starting_order = sorted(self.services.values(), key=lambda service: service.spec.stub is None)
        for service in reversed(in_starting_order):
            service.stop()
        self._stubs.close()

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(OSError):
            remove(self.log.parent)


def _copy_state(source: Path, target: Path) -> None:
    def special(folder: str, names: list[str]) -> list[str]:
        modes = {name: Path(folder, name).lstat().st_mode for name in names}
        return [name for name, mode in modes.items() if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)]

    shutil.copytree(source, target, symlinks=True, ignore=special)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # PostgreSQL will not run as root, nor on root's files
        for path in (target, *target.rglob("*")):
            owner = (source / path.relative_to(target)).lstat()
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
