"""The evidence folder, `.agentproof/runs/`."""

import contextlib
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.files import make_ignored_folder, remove
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.record.report import Report

EVIDENCE = ".agentproof"
KEPT_RUNS = 20
_IN_USE = ".lock"


def evidence_folder(root: Path) -> Path:
    with _writing(root):
        return make_ignored_folder(root / EVIDENCE)


@contextlib.contextmanager
def _writing(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WrongUsage(
            f"The evidence cannot be written to {root / EVIDENCE}: {error.strerror}. {remedy_for(error)}"
        ) from None


@contextlib.contextmanager
def new_run(root: Path) -> Iterator[Path]:
    """Make a run's folder, locked against pruning by other runs. It is removed if the run leaves no report."""
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    folder = evidence_folder(root) / "runs" / name
    with _writing(root):
        folder.mkdir(parents=True)
    try:
        with FileLock(folder / _IN_USE, thread_local=False):
            yield folder
    finally:
        with contextlib.suppress(OSError):
            remove(folder / _IN_USE if (folder / "report.json").exists() else folder)
            remove_runs(root, keep=KEPT_RUNS)


def remove_runs(root: Path, *, keep: int) -> int:
    folders = sorted((root / EVIDENCE / "runs").glob("*/"), key=_age, reverse=True)
    removed = 0
    for folder in folders[keep:]:
        with contextlib.suppress(Timeout, OSError):
            with FileLock(folder / _IN_USE, blocking=False):
                pass
            remove(folder)
            removed += 1
    return removed


def _age(folder: Path) -> int:
    for path in (folder / "report.json", folder):
        with contextlib.suppress(OSError):
            return path.stat().st_mtime_ns
    return 0


def stored_runs(root: Path) -> list[Path]:
    """The folders of the stored runs, newest first."""
    return sorted(
        (report.parent for report in (root / EVIDENCE / "runs").glob("*/report.json")), key=_age, reverse=True
    )


def complete_runs(root: Path, tree: str | None = None) -> Iterator[tuple[Path, Report]]:
    """Yield the runs that were not partial, newest first. With `tree`, only those whose after side is that tree."""
    for folder in stored_runs(root):
        with contextlib.suppress(Unreadable, OSError):
            with (folder / "report.json").open("rb") as file:  # a report can be large, and its trees come early
                if tree and tree.encode() not in file.read(8192):
                    continue
            report = Report.read(folder / "report.json")
            if not report.partial and tree in (None, report.after.tree):
                yield folder, report
