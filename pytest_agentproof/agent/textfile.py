"""A user's text file, changed without touching its encoding, line ends, permissions or the links to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_agentproof.files import encoding_of, write_atomically


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str
    """The text with Unix line ends, unless the file mixes them. Empty if the file does not exist."""
    encoding: str
    ending: str

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes() if path.exists() else b""
        encoding = encoding_of(content)
        text = content.decode(encoding, _errors(encoding))
        ending = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        return cls(path, text.replace(ending, "\n"), encoding, ending)

    def write(self, text: str) -> None:
        target = self.path.resolve()
        mode = target.stat().st_mode if target.exists() else None
        write_atomically(target, text.replace("\n", self.ending).encode(self.encoding, _errors(self.encoding)))
        if mode is not None:
            target.chmod(mode)


def _errors(encoding: str) -> str:
    """The error handler for decoding. In UTF-8, bytes of an older encoding pass through unchanged."""
    return "surrogateescape" if encoding.startswith("utf-8") else "strict"
