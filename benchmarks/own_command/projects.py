"""A project that is already set up, and timed commands in it."""

import os
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil
import yaml
from pydantic import BaseModel, ConfigDict

MOST_MEMORY = 6 * 2**30
"""Bytes for each process. A seeded loop may allocate without end."""
_NOT_INHERITED = ("AGENTPROOF_", "PYTEST_", "GITHUB_", "GIT_", "PYTHON", "VIRTUAL_ENV")


@dataclass(frozen=True)
class Run:
    exit_code: int | None
    """None if it exceeded its time limit."""
    cpu: float
    """User and system seconds of all its processes."""
    output: str
    """The end of it."""


class Replacement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    file: str
    old: str
    new: str


class Project(BaseModel):
    """One entry of the projects file. The package's `__main__` describes the keys."""

    model_config = ConfigDict(extra="forbid")

    name: str
    path: Path
    language: Literal["python", "javascript", "go"]
    command: str
    python: str | None = None
    rebuild: str | None = None
    env: dict[str, str] = {}
    faults: int = 24
    source: list[str] = []
    packages: list[str] = []
    compiled: list[str] = []
    data: list[str] = []
    manifests: list[str] = []
    prose: list[str]
    replacements: list[Replacement] = []

    @property
    def interpreter(self) -> str | None:
        return str(self.path / self.python) if self.python else None

    def git(self, *args: str) -> str:
        return subprocess.run(["git", *args], cwd=self.path, capture_output=True, text=True, check=True).stdout

    def files(self, patterns: list[str]) -> list[str]:
        return self.git("ls-files", "--", *patterns).splitlines() if patterns else []

    def read(self, file: str) -> str:
        """As committed, so that the faults do not depend on the state of the checkout."""
        return self.git("show", f"HEAD:./{file}")

    def run(self, line: str, time_limit: float, **variables: str) -> Run:
        """Run a shell line as a developer would, with the project's virtual environment active."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        env |= {name: os.path.expandvars(value) for name, value in self.env.items()} | variables
        if self.interpreter:
            env["PATH"] = f"{Path(self.interpreter).parent}{os.pathsep}{env['PATH']}"
        used = _children_cpu()
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = subprocess.Popen(line, shell=True, cwd=self.path, env=env, preexec_fn=_limit_memory, **streams)
            try:
                exit_code = child.wait(time_limit)
            except subprocess.TimeoutExpired:
                exit_code = None
            finally:
                if child.poll() is None:
                    _end_tree(psutil.Process(child.pid))
            output.seek(0)
            return Run(exit_code, round(_children_cpu() - used, 2), output.read()[-3000:])

    @contextmanager
    def changed(self, file: str, text: str) -> Iterator[None]:
        path = self.path / file
        original = path.read_bytes()
        try:
            _write(path, text.encode())
            yield
        finally:
            _write(path, original)


def load(file: Path) -> list[Project]:
    entries = yaml.safe_load(file.read_text())
    folder = file.resolve().parent
    return [Project(**entry | {"name": name, "path": folder / entry["path"]}) for name, entry in entries.items()]


def _write(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    # Python trusts its bytecode after an edit of the same size within the same second.
    for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
        bytecode.unlink()


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))


def _end_tree(top: psutil.Process) -> None:
    """Ask first, so that a proof can remove its copies."""
    left = [top, *top.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in left:
            with suppress(psutil.NoSuchProcess):
                end(process)
        _, left = psutil.wait_procs(left, timeout=5)
