"""One part of an instance: the app or a service, with its port."""

import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.contract import escaping
from pytest_agentproof.contract.settings import Answer, Process
from pytest_agentproof.contract.variables import Variables
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.commands import Line, SideError, require_for_side, run_command, tail
from pytest_agentproof.runtime.processes import Child, Stopped, Supervisor
from pytest_agentproof.runtime.running import Running
from pytest_agentproof.runtime.servers import Server, serve_folder, serve_stub

if TYPE_CHECKING:
    from pytest_agentproof.runtime.smtp import MailServer


class PortLost(SideError):
    """Somebody else took the port between our choosing it and the app's binding it, or the address was a guess."""


class NeverReady(SideError):
    pass


class Service:
    def __init__(
        self,
        name: str,
        spec: Process,
        variables: Variables,
        root: Path,
        supervisor: Supervisor,
        tls_for: Callable[[Iterable[str]], ssl.SSLContext],
    ) -> None:
        self.title = "The app" if name == "app" else f"The service '{name}'"
        self.spec = spec
        self.variables = variables
        self.port: int = variables["port"]
        self.host = network.HOST
        self.is_secure = False
        """Whether its `ready` path answered over HTTPS."""
        self.cwd = root / variables.text(spec.cwd)
        self.server: Server | MailServer | None = None
        self._key = "app" if name == "app" else f"services.{name}"
        self._root = root
        self._supervisor = supervisor
        self._tls_for = tls_for
        self._env: Mapping[str, str] = {}
        self._running: Running | None = None
        self._hold: network.HeldPort | None = None
        self._listened = False
        """Whether one of our processes held the port.

        A container's port is not held that way, and cannot be watched.
        """
        self._kept = 0

    @property
    def own_env(self) -> dict[str, str]:
        return {"PORT": str(self.port), **{name: self.variables.text(value) for name, value in self.spec.env.items()}}

    def start(self, env: Mapping[str, str]) -> None:
        self._env = env
        if network.listening_host(self.port):
            raise self._port_taken("something else")
        if self.spec.start is not None:
            line = Line.of(self.spec.start, self.variables)
            stop = Line.of(self.spec.stop, self.variables) if self.spec.stop else None
            self._running = Running(self.title, self._supervisor, line, self.cwd, env, stop)
            self._await_ready(self._running)
            return
        try:
            self.server = self._serve()
        except OSError as error:
            raise self._port_taken(f"something else ({error.strerror})") from None
        if confinement := self._supervisor.confinement:
            confinement.ports.admit(self.port)

    def _content_of(self, file: str) -> bytes:
        try:
            return (self._root / file).read_bytes()
        except OSError as error:
            raise SideError(
                f"{self._key}.stub names the file '{file}', which cannot be read: {error.strerror}."
            ) from None

    def _serve(self) -> "Server | MailServer":
        if self.spec.stub == "smtp":
            require_for_side("apps", "aiosmtpd", "A stub for mail")
            from pytest_agentproof.runtime.smtp import MailServer

            return MailServer(self.port, self._tls_for(self.spec.hosts))
        if self.spec.stub is not None:
            written = {route: a.model_dump(by_alias=True, exclude_unset=True) for route, a in self.spec.stub.items()}
            routes = {route: Answer.model_validate(answer) for route, answer in self.variables.fill(written).items()}
            files = {each.file: self._content_of(each.file) for each in routes.values() if each.file}
            return serve_stub(self.port, routes, files, self._tls_for(self.spec.hosts) if self.spec.hosts else None)
        folder = self.cwd / self.variables.text(self.spec.static or ".")
        if not folder.is_dir():
            raise SideError(
                f"There is no folder '{self.spec.static}' to serve. Ignored folders are not copied: "
                f"add the 'build' command that makes it, or correct {self._key}.static."
            )
        return serve_folder(self.port, folder)

    def _port_taken(self, owner: str) -> SideError:
        problem = PortLost if self.spec.port is None else SideError
        return problem(
            f"{self.title} needs port {self.port}, which is in use by {owner}. "
            "Stop that yourself, or start it with ${{ port }} so that it gets a free one, and in the foreground."
        )

    def _await_ready(self, running: Running) -> None:
        began = time.monotonic()
        while lacking := self._why_not_ready(began + self.spec.timeout):
            if self._supervisor.stopping.is_set():
                raise Stopped
            if (code := running.exit_code) is not None:
                if other := network.other_listener_on(self.port, []):
                    raise self._port_taken(other)
                raise running.failure(f"exited with {code} as it started (`{running.line.shown}`).")
            if time.monotonic() > began + self.spec.timeout:
                what = f"was not ready within {self.spec.timeout:g} s: {lacking}. {self._advice(running.child)}"
                raise NeverReady(running.failure(what))
            time.sleep(min(0.1, 0.004 + (time.monotonic() - began) / 50))
        if other := self._other_listener(running.child):
            raise self._port_taken(other)
        self._listened = bool(self._hold)

    def _advice(self, child: Child) -> str:
        ports, if_slow = network.ports_of(child.family()), f"If it is only slow, raise {self._key}.timeout."
        if self.spec.ready and (self.spec.ready.run or self.port in ports):
            return if_slow
        if ports:
            return f"It listens on {min(ports)} instead. It must listen on ${{{{ port }}}} or $PORT."
        if self._key == "app":
            return (
                f"It must listen on ${{{{ port }}}} or $PORT. "
                f"{if_slow} A process that needs no port goes under app.workers."
            )
        return f"If it needs no port, give it `ready: {{run: COMMAND}}`, or move it to app.workers. {if_slow}"

    def _other_listener(self, child: Child) -> str | None:
        """Name whoever else has the port. An app may close it and open it again, as a reloader does."""
        if self._hold and self._hold.lasts():
            return None
        family = child.family()
        self._hold = network.HeldPort.among(family, self.port)
        return None if self._hold else network.other_listener_on(self.port, family)

    def _why_not_ready(self, deadline: float) -> str:
        """Return why it is not ready yet, or nothing if it is."""
        ready, left = self.spec.ready, max(0.1, deadline - time.monotonic())
        if ready and ready.run:
            line = Line.of(ready.run, self.variables)
            done = run_command(self._supervisor, line, cwd=self.cwd, env=self._env, timeout=min(left, 10))
            if not done.succeeded:
                time.sleep(0.03)
                return f"`{line.shown}` fails: {done.failure or tail(done.stderr or done.stdout, 2)}"
            self.host = network.listening_host(self.port) or self.host
            return ""
        if not (host := network.listening_host(self.port)):
            return f"nothing listens on port {self.port}"
        self.host = host
        return self._unanswered(ready.get, min(left, 10)) if ready and ready.get else ""

    def _unanswered(self, path: str, patience: float) -> str:
        import httpx

        origin = httpx.URL(f"{'https' if self.is_secure else 'http'}://{self.host}:{self.port}")
        address = origin.join(escaping.url(path, self.variables))
        try:
            with httpx.stream("GET", address, timeout=patience, trust_env=False, verify=False) as reply:
                status = reply.status_code
        except httpx.HTTPError as error:
            hung_up = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
            self.is_secure = self.is_secure or (hung_up and network.speaks_tls(self.host, self.port))
            return f"{path} does not answer ({error})"
        self.is_secure = self.is_secure or (status == 400 and network.speaks_tls(self.host, self.port))
        return "" if status < 400 or status in (401, 403) else f"{path} answers {status}"

    def death(self) -> SideError | None:
        """Return an error if it no longer runs, or if another process answers in its place."""
        if (running := self._running) is None:
            return None
        if (code := running.exit_code) is not None:
            return running.failure(f"exited with {code} while the contract ran.")
        if self._listened and (other := self._other_listener(running.child)):
            return running.failure(f"lost port {self.port} to {other}, so the replies may not be the app's. Run again.")
        return None

    def is_serving(self) -> bool:
        return not self.death() and (bool(self._hold) or not self._listened)

    def log(self) -> str:
        return self._running.log() if self._running else ""

    def keep_received(self) -> None:
        """Keep the requests received until now, so that every contract sees them."""
        self._kept = len(self.server.received) if self.server else 0

    def forget(self) -> None:
        """Forget what it printed and received for the previous contract."""
        if self._running:
            self._running.forget()
        if self.server:
            del self.server.received[self._kept :]

    def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running.child.end()
        server, self.server = self.server, None
        if server:
            server.close()
