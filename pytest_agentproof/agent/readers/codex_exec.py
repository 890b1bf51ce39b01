"""What `codex exec --json` prints."""

from collections.abc import Iterator

from pytest_agentproof.agent.events import Call, Effect, Event, Message, RunInfo, Skipped
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader
from pytest_agentproof.agent.readers.codex import action_result
from pytest_agentproof.agent.results import text_of


def _events(entry: Entry) -> Iterator[Event]:
    kind = entry["type"]
    if kind == "thread.started":
        yield RunInfo(text_of(entry.get("thread_id")), "Codex")
    elif kind == "item.completed":
        yield from _item(entry["item"], str(entry["item"]["id"]))
    elif not kind.startswith(("turn.", "item.")):
        yield Skipped(f"unknown event {kind!r}")


def _item(item: Entry, call: str) -> Iterator[Event]:
    if item["type"] == "agent_message":
        yield Message("agent", text_of(item["text"]))
    elif item["type"] == "command_execution":
        yield Call(call, "shell", {"command": item["command"]})
        yield action_result(call, item)
    elif item["type"] == "mcp_tool_call":
        yield Call(call, f"mcp__{item['server']}__{item['tool']}", item.get("arguments"))
        yield action_result(call, item)
    elif item["type"] == "file_change":
        # The patch itself is not printed, so two changes to one file must not look alike.
        yield Call(call, "file_change")
        yield action_result(call, item)
        yield Effect(action_result(call, item), edited=tuple(str(change["path"]) for change in item["changes"]))


def _recognises(entry: Entry) -> bool:
    return entry.get("type") in ("thread.started", "item.completed")


def _read(log: LogFile) -> Iterator[Event]:
    return tolerantly(_events, log.entries())


READER = Reader("codex-exec", "codex exec --json", _recognises, _read)
