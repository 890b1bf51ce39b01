"""The format for anyone's own agent, which the MCP server also writes. docs/agent-logs.md describes it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from pytest_agentproof.agent.events import Call, CallStatus, Event, Message, Result, RunInfo, Skipped, moment
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader
from pytest_agentproof.agent.results import status_of, text_of

MCP_LOGS = Path(".agentproof", "mcp")


def _recognises(entry: Entry) -> bool:
    kind = entry.get("type")
    return (
        "agentproof_log" in entry
        or (kind == "call" and "tool" in entry)
        or (kind == "message" and "text" in entry and entry.get("role") in ("user", "agent"))
    )


def _read(log: LogFile) -> Iterator[Event]:
    if "events" in next(log.entries(), {}):
        return tolerantly(_events, chain(log.entries(), log.items("events.item")))
    return tolerantly(_events, log.entries())


def _events(entry: Entry) -> Iterator[Event]:
    kind, time, thread = entry.get("type"), moment(entry.get("time")), text_of(entry.get("thread"))
    if "agentproof_log" in entry:
        yield RunInfo(*(text_of(entry.get(key)) for key in ("id", "agent", "model", "cwd")))
    elif kind == "message" and entry["role"] in ("user", "agent", "assistant"):
        yield Message("user" if entry["role"] == "user" else "agent", text_of(entry["text"]), time, thread)
    elif kind == "call":
        yield Call(str(entry["id"]), str(entry["tool"]), entry.get("arguments"), time, thread)
        if entry.keys() & {"status", "exit_code", "output"}:
            yield _result(entry, time)
    elif kind == "result":
        yield _result(entry, time)
    else:
        yield Skipped(f"unknown event {kind!r}")


def _result(entry: Entry, time: float | None) -> Result:
    code = None if entry.get("exit_code") is None else int(entry["exit_code"])
    status = CallStatus(entry["status"]) if "status" in entry else status_of(code)
    return Result(str(entry["id"]), status, text_of(entry.get("output")), code, time, text_of(entry.get("tree")))


READER = Reader(
    "simple", "agentproof's simple format", _recognises, _read, lambda root: (root / MCP_LOGS).glob("*.jsonl")
)
