"""What the hook remembers of one session between its calls."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from pytest_agentproof.files import write_atomically
from pytest_agentproof.proof.run_folders import evidence_folder
from pytest_agentproof.record.base import Record


class Turn(Record):
    tree: str = ""
    """The working tree at the turn's start. Between turns, the tree at the last turn's end."""
    commit: str = ""
    """HEAD when the turn began."""
    is_open: bool = False
    blocks: tuple[str, ...] = ()
    """A digest of the failure for each time that the agent was sent back."""
    reminded: tuple[str, ...] = ()
    """The names of the reminders that the agent was sent back with. Each is given once."""

    @classmethod
    def recall(cls, root: Path, session: str) -> Self:
        with suppress(OSError, ValidationError):
            return cls.model_validate_json(_file(root, session).read_bytes())
        return cls()

    def keep(self, root: Path, session: str) -> None:
        write_atomically(_file(root, session), self.model_dump_json())


def _file(root: Path, session: str) -> Path:
    return evidence_folder(root) / "hooks" / f"{hashlib.sha256(ascii(session).encode()).hexdigest()[:16]}.json"
