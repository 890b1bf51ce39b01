"""A file's content as the old or new value of an edit."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from pytest_agentproof.contract.diff import FieldChange
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.meaning import canonical
from pytest_agentproof.contract.source import Span
from pytest_agentproof.runners.contracts.baselines import stored_value

_SHOWN_CHARACTERS = 50_000


@dataclass(frozen=True)
class Contents:
    identity: str
    """A hash of the whole content, even where little of it is shown."""
    shown: Any = field(compare=False)
    picture: bytes | None = field(default=None, compare=False)

    @classmethod
    def of(cls, content: bytes | None) -> Any:
        if content is None:
            return MISSING
        identity = hashlib.sha256(content).hexdigest()
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text or len(text) > _SHOWN_CHARACTERS:
            picture = content if content.startswith(b"\x89PNG") else None
            return cls(identity, f"{len(content):,} bytes, SHA-256 {identity[:12]}", picture)
        return cls(identity, text)

    @classmethod
    def of_snapshot(cls, name: str, content: bytes | None) -> Any:
        """Identify a snapshot by its value, so that reformatting it is no edit."""
        if content is None or name.endswith(".png"):
            return cls.of(content)
        try:
            value = stored_value(name, content)
        except (ValueError, RecursionError):
            return cls.of(content)
        whole = cls.of(canonical(value).encode())
        return cls(whole.identity, value if len(content) <= _SHOWN_CHARACTERS else whole.shown)


def differing(field_name: str, path: str, old: bytes | None, new: bytes | None) -> FieldChange:
    return FieldChange(field_name, Contents.of(old), Contents.of(new), Span(path))
