"""One fault after another in a project: its own command, then a cold and a warm proof."""

import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.own_command.faults import Fault
from benchmarks.own_command.projects import Project, Run
from benchmarks.own_command.table import MODES, disagreements

PROOF_TIME_LIMIT = 600
FIRST_TIME_LIMIT = 300
"""For the own command on the unchanged project, which may have to fill a compiler's cache."""
# -P keeps the project's folder off the product's import path.
_PROGRAMS = {
    "cold": ["-P", "-m", "pytest_agentproof", "check"],
    "warm": ["-P", str(Path(__file__).with_name("warm.py"))],
}


class NotReady(Exception):
    """The project is not in a state in which a fault would show anything."""


@dataclass(frozen=True)
class Trials:
    project: Project
    strength: str | None
    time_limit: float
    """Seconds for the own command."""

    def run(self, faults: list[Fault]) -> Iterator[dict]:
        """One row of results for each fault."""
        self._require_clean()
        if (first := self._own_command(FIRST_TIME_LIMIT, rebuild=True)).exit_code != 0:
            raise NotReady(f"its own command fails without any fault:\n{first.output}")
        with tempfile.TemporaryDirectory(prefix="own-command-") as caches:
            self._prime(caches)
            for fault in faults:
                self._require_clean()
                yield self._try(fault, caches)

    def _require_clean(self) -> None:
        if status := self.project.git("status", "--porcelain"):
            raise NotReady(f"its checkout has changes:\n{status}")

    def _prime(self, caches: str) -> None:
        """Prove a harmless edit. The cache then lasts through the project's faults, as through a day's work."""
        file = self.project.files(self.project.prose)[0]
        with self.project.changed(file, f"{self.project.read(file)}\nAn earlier edit.\n"):
            self._prove("warm", caches)

    def _try(self, fault: Fault, caches: str) -> dict:
        row = {"project": self.project.name, "language": self.project.language, "strength": self.strength}
        row |= {"id": fault.id, "kind": fault.kind, "role": fault.role, "file": fault.file, "diff": fault.diff}
        with self._seeded(fault):
            row["own"] = asdict(self._own_command(self.time_limit, rebuild=fault.role == "compiled"))
            if row["own"]["exit_code"] is None:
                return row
            row |= {mode: self._prove(mode, caches) for mode in MODES}
            if disagreements(row):  # the project's own tests may be flaky
                row["own_again"] = asdict(self._own_command(self.time_limit, rebuild=fault.role == "compiled"))
        return row

    @contextmanager
    def _seeded(self, fault: Fault) -> Iterator[None]:
        try:
            with self.project.changed(fault.file, fault.new):
                yield
        finally:
            if fault.role == "compiled" and self.project.rebuild:
                self.project.run(self.project.rebuild, FIRST_TIME_LIMIT)

    def _own_command(self, time_limit: float, *, rebuild: bool) -> Run:
        if rebuild and self.project.rebuild:
            built = self.project.run(self.project.rebuild, FIRST_TIME_LIMIT)
            if built.exit_code != 0:
                return built
        return self.project.run(self.project.command, time_limit)

    def _prove(self, mode: str, caches: str) -> dict:
        """Each mode has a cache of its own. A cold proof reuses the project's copies there, but no result."""
        with tempfile.TemporaryDirectory(prefix="own-command-") as folder:
            file = Path(folder, "report.json")
            options = {"json": file, "python": self.project.interpreter, "strength": self.strength}
            words = [
                sys.executable,
                *_PROGRAMS[mode],
                *(f"--{name}={value}" for name, value in options.items() if value),
            ]
            run = self.project.run(shlex.join(words), PROOF_TIME_LIMIT, AGENTPROOF_CACHE_DIR=f"{caches}/{mode}")
            report = json.loads(file.read_bytes()) if file.exists() else {}
        tests = report.get("tests", [])
        blocking = [test["id"] for test in tests if test["blocks"]]
        blocking += [f"{edit['category']} {edit['kind']}: {edit['subject']}" for edit in report.get("edits", [])]
        return asdict(run) | {"result": report.get("result"), "tests": len(tests), "blocking": blocking[:20]}
