"""Writing new files, and never over one that is there."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pytest_agentproof.errors import WrongUsage


@dataclass
class Draft:
    """The files and advice of `init`. Nothing is written until all is decided, so a refusal changes nothing."""

    files: dict[Path, str] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    def write(self) -> dict[Path, bool]:
        """Write the files, and return whether each was written. An existing file or a dangling link is kept."""
        return {path: not os.path.lexists(path) and _create(path, text) for path, text in self.files.items()}


def _create(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
    except (FileExistsError, NotADirectoryError):
        raise WrongUsage(f"{path} cannot be written, because a file is in the way. Move that file.") from None
    except OSError as error:
        raise WrongUsage(f"{path} cannot be written: {error.strerror}.") from None
    return True
