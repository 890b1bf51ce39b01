"""What all evidence types share."""

from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

Json: TypeAlias = Any


class Record(BaseModel):
    """Base of all stored data. Unknown keys are ignored and new keys have defaults, so stored reports keep opening."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


class Place(Record):
    """A position in one of the user's files. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1
    width: int = 1
    """How many characters to underline."""
    text: str = ""
    """The source line."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Note(Record):
    """Something to know that is no verdict."""

    kind: str
    message: str
    at: Place | None = None


def first_problem(error: ValidationError) -> str:
    """Say where data first departs from its model, and how."""
    first = error.errors()[0]
    return f"at {'.'.join(map(str, first['loc'])) or 'the top'}, {first['msg']}"
