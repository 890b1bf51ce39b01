"""The verdict on each contract and ordinary test, and the edits that a person must approve."""

from enum import StrEnum
from typing import Literal

from pytest_agentproof.record.base import Json, Note, Place, Record
from pytest_agentproof.record.steps import Outcome, SideRecord


class Verdict(StrEnum):
    """In the order of the verdict table, which is also the order of urgency."""

    UNKNOWN = "unknown"
    REGRESSED = "regressed"
    PENDING = "pending"
    FLAKY = "flaky"
    FAILING = "failing"
    REDEFINED = "redefined"
    VACUOUS = "vacuous"
    FIXED = "fixed"
    ADDED = "added"
    HELD = "held"
    UNPROVEN = "unproven"


class ContractRecord(Record):
    id: str
    requirement: str
    file: str
    """From the project's root."""
    line: int
    source: str = ""
    tags: tuple[str, ...] = ()
    verdict: Verdict
    blocks: bool = False
    """The verdict fails the run. A `redefined` contract blocks through its edit instead."""
    held_out: bool = False
    """From outside the repository: its sides show their outcome and nothing else."""
    given: dict[str, Json] = {}
    """Its start state as written, such as `viewport`, without the steps."""
    before: SideRecord | None = None
    after: SideRecord | None = None
    notes: tuple[Note, ...] = ()
    """Why the verdict is what it is where the steps do not show it, and what to do next."""


class OrdinaryTestRecord(Record):
    id: str
    """Such as pytest's node id. Its path starts at the project's root."""
    runner: str = "pytest"
    reused: bool = False
    """Its outcome on the patch is that of an earlier run, since nothing that it used has changed."""
    verdict: Verdict
    blocks: bool = False
    before: str | None = None
    """`passed`, `failed`, `error`, `skipped` or `xfailed`; null where it did not run."""
    after: str | None = None
    message: str = ""
    """The failure or the reason to skip, from the side that did not pass."""
    traceback: str = ""
    """What its runner shows of a failure on the patch: the frames, with the failing line."""
    output: str = ""
    """What it printed and logged as it failed on the patch."""
    retries: tuple[str, ...] = ()
    """The error of each earlier try on the patch, where the runner tried it again."""
    accepted: bool = False
    """It is red, and the base's `policy.known_failures` lists it."""
    at: Place | None = None


class ChangedLines(Record):
    field: str
    """A part of a test, such as `code`, or the path of another file."""
    old: str | None = None
    new: str | None = None


class Edit(Record):
    """What a person must approve: a change to what is expected, or a failure that the base has too."""

    digest: str
    subject: str
    """A contract's id, a test's node id or a file."""
    category: Literal[
        "contract",
        "settings",
        "snapshot",
        "data",
        "protected",
        "test",
        "strength",
        "difference",
        "page",
        "known_failure",
    ] = "contract"
    kind: str
    """`changed`, `removed` or `added`; for a test also `skipped` and `deselected`.

    A known failure is `failing`, `cannot_run` or `not_run`, and `new` says how it fails.
    """
    field: str
    old: Json = None
    new: Json = None
    also: tuple[ChangedLines, ...] = ()
    """The other changes that bear on an edited test, which its approval lets through too."""
    cure: str = ""
    """For a known failure: what would make it run or pass, where that is known."""
    original: Outcome | None = None
    """The outcome of the earlier version on the patched code; null where there was nothing to run."""
    original_run: SideRecord | None = None
    """The steps of a contract's earlier version, where it did not pass. Only on the first edit of that contract."""
    approved: bool = False
    approved_by: str = ""
    at: Place | None = None
    cause: str = ""
    """Shared by edits that have one cause, such as a renamed function."""
    images: dict[str, str] = {}
    """For a screenshot: `old` and `new`, as paths in the run's folder."""
