"""Earlier runs of contracts and tests, kept in the cache folder. If that cannot be used, only speed is lost."""

import contextlib
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Run
from pytest_agentproof.record.steps import media_of


@dataclass(frozen=True)
class CachedRun:
    environment: str | None
    tree: str
    run: Run


class Cache:
    """Holds the latest runs of each subject, which is any value that says what ran and how."""

    def __init__(self, patch: Patch, environment: str | None, evidence: Path | None = None) -> None:
        """`environment` is a hash of all else that a result depends on; with None, no result is reused.

        `evidence` is the folder that holds this proof's screenshots.
        """
        self._patch, self._environment, self._evidence = patch, environment, evidence
        self._known: dict[Path, list[CachedRun]] = {}

    def newest(self, subject: object) -> CachedRun | None:
        """Return the latest run in whatever environment. It is no result, but may say what to try first."""
        return next(iter(self._read(subject)), None)

    def recall(self, subject: object, tree: str | None = None) -> CachedRun | None:
        """Return the latest run in this environment, of one tree or of any."""
        fitting = (each for each in self._read(subject) if each.environment == self._environment)
        return next((each for each in fitting if self._environment and tree in (None, each.tree)), None)

    def keep(self, subject: object, tree: str, run: Run | None, *, most: int = 3) -> None:
        """Store a run of a tree. With None, or a run that must not be stored, forget what was known of that tree."""
        file, others = self._place(subject), [each for each in self._read(subject) if each.tree != tree]
        is_fit = run and not run.broken and not self._holds_a_secret(run)
        self._known[file] = (
            [CachedRun(self._environment, tree, run), *others][:most] if run and is_fit else others[: most - 1]
        )
        with contextlib.suppress(OSError):
            if self._evidence and run and is_fit:
                _copy_media(run, self._evidence, file.with_suffix(""))
            write_atomically(file, pickle.dumps(self._known[file]))

    def restore_media(self, subject: object, run: Run) -> bool:
        """Put a recalled run's screenshots into the evidence, and say whether all were there."""
        with contextlib.suppress(OSError):
            if self._evidence:
                _copy_media(run, self._place(subject).with_suffix(""), self._evidence)
            return True
        return False

    def _place(self, subject: object) -> Path:
        return self._patch.repository.cache / "results" / f"{digest(subject)}.runs"

    def _read(self, subject: object) -> list[CachedRun]:
        if (file := self._place(subject)) not in self._known:
            with contextlib.suppress(Exception):  # such as a file that another release wrote
                self._known[file] = list(pickle.loads(file.read_bytes()))
        return self._known.setdefault(file, [])

    def _holds_a_secret(self, run: Run) -> bool:
        """Whether a test's id or output holds a secret. A contract's steps were masked as they ran."""
        attempts = (each for each in (*run.attempts.values(), *run.uncollected.values()) if not each.record)
        texts = ((a.test.id, a.test.case, a.message, a.where, a.traceback, a.output, *a.retries) for a in attempts)
        text = "\n".join(text for each in texts for text in each if text)
        return self._patch.mask(text) != text


def _copy_media(run: Run, source: Path, target: Path) -> None:
    for name in (name for each in run.attempts.values() if each.record for name in media_of(each.record)):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)
