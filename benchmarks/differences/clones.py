"""Clones of real libraries, and the commands that run in one."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from pytest_agentproof.record.report import Report

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_bytes())
_PR_SET_CHILD_SUBREAPER = 36
_LIMIT_SECONDS = 200
_SEARCH_BEGINS = "comparing the sides"


class Cost(NamedTuple):
    cpu: float
    clock: float

    @classmethod
    def so_far(cls) -> "Cost":
        """Of all child processes, those that still run too."""
        cpu = sum(os.times()[2:4])
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                cpu += sum(child.cpu_times()[:4])
        return cls(cpu, time.monotonic())

    def since(self) -> "Cost":
        now = Cost.so_far()
        return Cost(now.cpu - self.cpu, now.clock - self.clock)

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s of CPU, {self.clock:.2f} s on the clock"


def git(clone: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=clone, capture_output=True, text=True, errors="replace").stdout


def as_patch(clone: Path, commit: str) -> None:
    """Leave the commit's changes uncommitted. The files that it needs are committed, so that the copies have them."""
    git(clone, "checkout", "--quiet", "--force", "--detach", f"{commit}~")
    git(clone, "clean", "-fdxq")
    for path, text in CASES["set_up"].get(clone.name, {}).get("built", {}).items():
        (clone / path).write_text(text)
        git(clone, "add", "--force", path)
        git(clone, "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Build")
    git(clone, "cherry-pick", "--no-commit", commit)


def start(clone: Path, command: str, *options: str) -> subprocess.Popen[str]:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a process that outlives the command counts too
    env = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": os.pathsep.join([str(clone / "src"), str(clone)]),
        "PYTEST_ADDOPTS": CASES["set_up"].get(clone.name, {}).get("options", ""),
    }
    sides = ["--base=HEAD", f"--python={clone.parent / 'env/bin/python'}"]
    line = [sys.executable, "-I", "-m", "pytest_agentproof", command, *sides, *options]
    return subprocess.Popen(line, cwd=clone, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def check(clone: Path) -> tuple[Report | None, Cost]:
    """Return the report, and the cost of all that followed the tests."""
    with tempfile.TemporaryDirectory() as folder:
        file, began = Path(folder, "report.json"), None
        with start(clone, "check", "--strength=off", "--differences=report", f"--json={file}") as process:
            (limit := threading.Timer(_LIMIT_SECONDS, process.terminate)).start()
            for line in process.stdout or ():
                began = began or (Cost.so_far() if _SEARCH_BEGINS in line else None)
            limit.cancel()
        report = Report.model_validate(json.loads(file.read_bytes())) if file.exists() else None
        return report, began.since() if began else Cost(0, 0)
