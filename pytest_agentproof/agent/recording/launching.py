"""Pointing an agent at the proxy, and running it in the user's terminal."""

import shutil
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.agent.recording.upstream import ANTHROPIC_VARIABLES, OPENAI_VARIABLES
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.excerpt import shown
from pytest_agentproof.runtime.processes import MARK, Child, Supervisor

PROXY_VARIABLE = "AGENTPROOF_PROXY"
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class BaseUrls:
    anthropic_base_url: str

    @property
    def openai_base_url(self) -> str:
        return f"{self.anthropic_base_url}/v1"

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The variables that send every model client in this environment through the proxy."""
        added = {PROXY_VARIABLE: self.anthropic_base_url}
        for names, url in ((ANTHROPIC_VARIABLES, self.anthropic_base_url), (OPENAI_VARIABLES, self.openai_base_url)):
            added |= {name: url for name in names if name == names[0] or name in environment}
        if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
            direct = environment.get("no_proxy") or environment.get("NO_PROXY")
            if direct != "*":
                added |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"{direct},127.0.0.1" if direct else "127.0.0.1")
        return added


def run_agent(
    argv: Sequence[str], cwd: Path, environment: Mapping[str, str], supervisor: Supervisor | None = None
) -> int:
    """Run the agent in the user's terminal, and wait for it however it is stopped, so that the recording is ended.

    With a supervisor, the processes that the agent leaves behind are ended too.
    """
    mark = uuid.uuid4().hex
    if supervisor:
        environment = {**environment, MARK: f"{environment.get(MARK, '')} {mark}".strip()}
    # Windows finds `claude.cmd` only by its whole name.
    program = argv[0] if Path(argv[0]).name != argv[0] else shutil.which(argv[0], path=environment.get("PATH"))
    try:
        agent = subprocess.Popen([program or argv[0], *argv[1:]], cwd=cwd, env=environment)
    except OSError as error:
        raise WrongUsage(
            f"{shown(argv[0])} cannot be run: {error.strerror}. Give the agent's command after --."
        ) from None

    def pass_on(number: int) -> None:
        if number != signal.SIGINT:  # the terminal sends Ctrl-C to the agent itself
            agent.terminate()

    with on_stop(pass_on):
        agent.wait()
        if supervisor:
            Child(agent, mark, supervisor).end()
    return agent.returncode


@contextmanager
def on_stop(react: Callable[[int], None]) -> Iterator[None]:
    stops = STOPS if threading.current_thread() is threading.main_thread() else []
    earlier = {stop: signal.signal(stop, lambda number, _: react(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)
