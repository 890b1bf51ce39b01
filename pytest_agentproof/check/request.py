"""What a caller asks of a proof, and what it gets."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_agentproof.check.warm import Warm
from pytest_agentproof.contract.model import Case
from pytest_agentproof.git.location import Location
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.record.base import Json, Note
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.report import Report


@dataclass(frozen=True)
class ProofRequest:
    start: Path
    """The folder in which the proof was started."""
    options: Options
    diagnosis: Json = None
    """The diagnosis of an agent's log, which goes into the report."""
    notes: tuple[Note, ...] = ()
    located: tuple[Repository, Location] | None = None
    """The two trees, where the caller has found them already."""
    paths: tuple[Path, ...] = ()
    """Run only the contracts in these files and folders."""
    order: Callable[[Case], Any] | None = None
    """A key that sorts the contracts whose verdicts are wanted soonest to the front."""
    warm: Warm | None = None
    is_sealed: bool = True
    """Whether a pytest that is started for fixtures must load nothing of the patch.

    If not, it runs as the project's own.
    """


@dataclass(frozen=True)
class Checked:
    exit_code: int
    output: str = ""
    """Why there is no report."""
    report: Report | None = None
    folder: Path | None = None
