"""The lines of a recording's journal. A new field needs a default; any other change needs a new `FORMAT`."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from pytest_agentproof.record.base import Json, Record

FORMAT = 1

ObjectId: TypeAlias = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Source: TypeAlias = Literal["live", "replayed", "supplied"]
Ending: TypeAlias = Literal["whole", "cut_off", "dropped"]


class Pack(Record):
    file: Annotated[str, Field(pattern=r"^[0-9a-f]+\.pack$")]
    submodule: str = ""


class Checkpoint(Record):
    tree: ObjectId
    packs: tuple[Pack, ...] = ()
    """The git objects that neither history nor an earlier checkpoint has."""


class Origin(Record):
    """Where a fork left the recording that it came from."""

    recording: str
    call: int


class Started(Record):
    type: Literal["started"] = "started"
    agentproof_recording: int = FORMAT
    name: str
    time: float
    tool: str = ""
    command: tuple[str, ...] = ()
    """Empty for an agent that was started elsewhere."""
    tops: Annotated[tuple[str, ...], Field(min_length=1)]
    """The checkout's absolute path, then other ways in which the agent may have spelled it."""
    folder: str = ""
    """Where the agent started, from the repository's top."""
    commit: ObjectId
    branch: str = ""
    checkpoint: Checkpoint
    staged: Checkpoint | None = None
    """The index, so that `git status` reads the same in a replay."""
    upstreams: dict[str, str] = {}
    origin: Origin | None = None


class Segment(Record):
    """Values of one field of a request: new ones, or a range of those that an earlier request had there."""

    new: tuple[Json, ...] = ()
    of: int = 0
    """The `id` of the earlier request."""
    start: int = 0
    stop: int = 0


class Asked(Record):
    type: Literal["request"] = "request"
    id: int
    """Counts every request from 1, model calls or not."""
    time: float
    method: str = "POST"
    target: str
    headers: dict[str, str] = {}
    keys: tuple[str, ...] = ()
    """Names of the environment variables whose values the request had as credentials."""
    fields: dict[str, Segment | tuple[Segment, ...]] = {}
    """The JSON body. A list is several runs; any other value is one."""
    sha256: str = ""
    """Instead of `fields`, for a body that is no JSON object."""
    checkpoint: Checkpoint | None = None
    """The files as they were when a model call was made. Null if git could not read them."""


class Answered(Record):
    type: Literal["reply"] = "reply"
    id: int
    first_byte: float
    time: float
    source: Source = "live"
    stands_for: int = 0
    """In a fork, the call of the original recording that this reply repeats or replaces."""
    status: int
    headers: dict[str, str] = {}
    body: str
    base64: bool = False
    ending: Ending = "whole"
    """`cut_off`: the stream lacks its last event. `dropped`: the connection broke first."""


class Ended(Record):
    type: Literal["ended"] = "ended"
    time: float
    exit_code: int | None = None
    checkpoint: Checkpoint | None = None


class Proved(Record):
    type: Literal["proved"] = "proved"
    result: str
    verdicts: dict[str, str] = {}


Entry: TypeAlias = Started | Asked | Answered | Ended | Proved
KINDS: dict[str, type[Entry]] = {
    "started": Started,
    "request": Asked,
    "reply": Answered,
    "ended": Ended,
    "proved": Proved,
}
