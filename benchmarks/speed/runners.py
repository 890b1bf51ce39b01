"""Running and timing one tool. A run that does not give the expected result is an error, never a figure."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, NO_BROWSER, executable
from pytest_agentproof.git.cache import cache_root
from pytest_agentproof.runtime import network

PEERS = cache_root() / "benchmark-peers"
TESTMON = "pytest-testmon==2.2.0"
TAVERN = ("tavern==3.7.1", "pytest<9.1")
PLAYWRIGHT_TEST = "@playwright/test@1.66.1"
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of its largest process."""
    cpu_seconds: float = 0


def with_cpu_time(run: Callable[[], Cost]) -> Cost:
    """Of all that it starts. An app or a browser's helper can outlive its parent, and only Linux hands those to us."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    began, cost = os.times(), run()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    ended = os.times()
    spent = ended.children_user + ended.children_system - began.children_user - began.children_system
    return replace(cost, cpu_seconds=spent)


def _environment(**more: str) -> dict[str, str]:
    # Every tool keeps its bytecode, as on a developer's machine.
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONDONTWRITEBYTECODE", "CI")}
    browser = {"AGENTPROOF_BROWSER": executable() or sys.exit(NO_BROWSER), "BROWSER_ARGS": " ".join(LAUNCH_ARGS)}
    return env | browser | more


def timed(command: Sequence[str | Path], cwd: Path, expected: str, **env: str) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, env=_environment(**env), stdout=output, stderr=subprocess.STDOUT)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        if expected not in (text := output.read()):
            sys.exit(f"{' '.join(map(str, command))} did not say '{expected}':\n{text[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def pytest_command(*options: str) -> list[str | Path]:
    return [Path(sys.executable).with_name("pytest"), *options]


def agentproof(*words: str) -> list[str | Path]:
    return [Path(sys.executable).with_name("agentproof"), *words]


def prove(root: Path, expected: str, *options: str, cold: bool) -> Cost:
    return with_cache(pytest_command("--agent-proof", "--proof-strength=off", *options), root, expected, cold=cold)


def check(root: Path, expected: str, *options: str) -> Cost:
    return with_cache(agentproof("check", *options), root, expected, cold=True)


def with_cache(command: Sequence[str | Path], root: Path, expected: str, *, cold: bool = False) -> Cost:
    """Run a proof with a cache folder of its project's own."""
    cache = root.with_name(f"{root.name}-cache")
    if cold:
        shutil.rmtree(cache, ignore_errors=True)
    return timed(command, root, expected, AGENTPROOF_CACHE_DIR=str(cache))


def against_server(server: Sequence[str], command: Sequence[str | Path], cwd: Path, expected: str, **env: str) -> Cost:
    """A peer's time includes starting the app, as ours does."""
    began = time.perf_counter()
    with _serving(server, cwd) as url:
        cost = timed(command, cwd, expected, APP_URL=url, **env)
    return Cost(time.perf_counter() - began, cost.megabytes)


def together(*costs: Cost) -> Cost:
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


@contextlib.contextmanager
def _serving(arguments: Sequence[str], cwd: Path) -> Iterator[str]:
    port = network.free_port()
    command = [sys.executable, *(word.format(port=port) for word in arguments)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=cwd, env=_environment(), stdout=quiet, stderr=quiet) as server:
        try:
            while not network.listening_host(port) and server.poll() is None:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def tavern(peers: Path) -> Path:
    """In an environment of its own, since it needs an older pytest."""
    if not (pytest := peers / "tavern/bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", peers / "tavern"], check=True)
        subprocess.run([peers / "tavern/bin/pip", "install", "--quiet", *TAVERN], check=True)
    return pytest


def testmon(peers: Path) -> Path:
    """Return a folder for PYTHONPATH, so that it runs with the same pytest and plugins as this tool does."""
    if not (folder := peers / "testmon").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder, TESTMON], check=True)
    return folder


def playwright_test(peers: Path) -> Path:
    if not (program := peers / "node_modules/.bin/playwright").exists():
        subprocess.run(
            ["npm", "install", "--silent", "--no-package-lock", "--prefix", peers, PLAYWRIGHT_TEST], check=True
        )
    return program
