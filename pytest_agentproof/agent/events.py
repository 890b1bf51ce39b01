"""What every log reader yields, whatever the format.

Times are seconds since the epoch, or None where the log has none. A `thread` is empty for the main agent, and names
a subagent otherwise. `run` tells unrelated runs apart where one file holds several.
"""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias


class CallStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    """It ran and failed, or the tool rejected its arguments."""
    REFUSED = "refused"
    """A person, a hook or a sandbox kept it from running."""
    UNKNOWN = "unknown"
    """The log does not say."""


class RunInfo(NamedTuple):
    """Facts about the whole run. If several events give the same fact, the first counts."""

    id: str = ""
    agent: str = ""
    model: str = ""
    cwd: str = ""


class Message(NamedTuple):
    """Words of the person or the model. Text that the client injected is neither."""

    role: Literal["user", "agent"]
    text: str
    time: float | None = None
    thread: str = ""
    run: str = ""


class Call(NamedTuple):
    id: str
    tool: str
    arguments: Any = None
    """JSON data. None where they were not recorded: such calls are never alike."""
    time: float | None = None
    thread: str = ""
    cwd: str = ""
    run: str = ""


class Result(NamedTuple):
    """How a call ended. A later result for the same call replaces the earlier, unless its status is unknown."""

    call: str
    status: CallStatus
    output: str = ""
    exit_code: int | None = None
    time: float | None = None
    tree: str = ""
    """The git tree that the call left, where the log says."""


class Effect(NamedTuple):
    """A command or an edit that a call brought about and that its arguments do not show, such as a script's."""

    result: Result
    command: str = ""
    edited: tuple[str, ...] = ()


class Skipped(NamedTuple):
    """An entry of the log that was passed over. It is counted under its reason, such as `unknown event 'x'`."""

    reason: str


Event: TypeAlias = RunInfo | Message | Call | Result | Effect | Skipped


def moment(value: object) -> float | None:
    """An ISO 8601 time (UTC unless it says otherwise) or a number of seconds, as an event's time."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value, UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    return None
