"""What the two sides do with the same inputs."""

from typing import Literal, TypeAlias

from pytest_agentproof.record.base import Record

Kind: TypeAlias = Literal["raises", "still_fails", "value", "recovers"]


class Difference(Record):
    subject: str
    """A function as `module:name`, a request as `GET /path`, or a contract's id."""
    kind: Kind
    input: str
    before: str
    after: str
    detail: str = ""
    """Such as the message of the exception."""
    pinned: bool = False
    """A check that passes only with the patch makes this very call."""
    like_pinned: bool = False
    """It differs in the way that a passing check's own input does, so it is probably meant."""
    odd: bool = False
    """For a function: it is given a type that the check which was varied does not give it."""
    cause: str = ""
    """For a function: equal for differences that seem to have one cause, of which a summary shows the first."""
    digest: str = ""
    contract: str = ""
    """For a request or a page: YAML to save. It expects what the base does, unless the base fails."""
    test: str = ""
    """The same for a function: a Python test."""


class Compared(Record):
    subjects: int = 0
    inputs: int = 0


class Skipped(Record):
    subject: str
    reason: str


class Differences(Record):
    compared: Compared = Compared()
    inputs: dict[str, int] = {}
    """How many were compared, by subject."""
    skipped: tuple[Skipped, ...] = ()
    found: tuple[Difference, ...] = ()
    """The most urgent first."""
