"""Codex rollouts: with and without the envelope, and in code mode, where each call is a script."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_agentproof.agent.activity import command_line, patched_files
from pytest_agentproof.agent.events import Call, CallStatus, Effect, Event, Message, Result, RunInfo, Skipped, moment
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader, newest_first
from pytest_agentproof.agent.results import header_of, json_or_text, result_of, status_of, text_of

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_BOOKKEEPING = {
    *("compacted", "compaction", "world_state", "reasoning", "ghost_snapshot"),
    *("web_search_call", "tool_search_call", "tool_search_output", "token_usage_record"),
}
_INJECTED = re.compile(r"\s*(<[a-z_ ]+>|# AGENTS\.md)")
_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID (\S+)", re.MULTILINE)
_SCRIPT_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*+")""")
_ITEM_STATUS = {"completed": CallStatus.OK, "failed": CallStatus.ERROR, "declined": CallStatus.REFUSED}


def _recognises(entry: Entry) -> bool:
    kind = entry.get("type")
    if "payload" in entry:
        return kind in ("session_meta", "response_item", "event_msg")
    return entry.get("record_type") == "state" or (kind in _CALLS and "call_id" in entry)


@dataclass
class _Script:
    call: str
    source: str
    statuses: set[CallStatus] = field(default_factory=set)
    """The statuses of the commands and edits that the script was seen to make."""


class _Rollout:
    def __init__(self) -> None:
        self._cwd = ""
        self._time: float | None = None
        self._said: dict[str, str] = {}
        self._calls: set[str] = set()
        self._running: dict[str, str] = {}
        self._polls: dict[str, str] = {}
        self._script: _Script | None = None

    def events(self, entry: Entry) -> Iterator[Event]:
        kind, payload = entry.get("type"), entry.get("payload", entry)
        self._time = moment(entry.get("timestamp"))
        if kind in ("session_meta", "turn_context") or (kind is None and "id" in entry):
            self._cwd = text_of(payload.get("cwd")) or self._cwd
            yield RunInfo(text_of(payload.get("id")), "Codex", text_of(payload.get("model")), self._cwd)
        elif kind == "event_msg":
            yield from self._notice(payload)
        elif "record_type" not in entry:
            yield from self._item(payload if kind == "response_item" else entry)

    def _item(self, item: Entry) -> Iterator[Event]:
        kind = item["type"]
        if kind in _CALLS:
            yield self._call(item)
        elif kind.endswith("_call_output"):
            yield from self._output(str(item["call_id"]), item["output"])
        elif kind == "message":
            text = text_of(item["content"])
            if item["role"] == "assistant" or (item["role"] == "user" and not _INJECTED.match(text)):
                yield from self._say("user" if item["role"] == "user" else "agent", text)
        elif kind not in _BOOKKEEPING:
            yield Skipped(f"unknown event {kind!r}")

    def _say(self, role: Literal["user", "agent"], text: str) -> Iterator[Message]:
        """Yield a message once, although Codex logs it up to three times."""
        if text and self._said.get(role) != text:
            self._said = {role: text}
            yield Message(role, text, self._time)

    def _call(self, item: Entry) -> Call:
        call, tool = str(item["call_id"]), str(item.get("name", "shell"))
        arguments = json_or_text(item["arguments"]) if "arguments" in item else item.get("input", item.get("action"))
        self._said = {}
        self._calls.add(call)
        if tool == "exec" and isinstance(arguments, str):
            self._script = _Script(call, arguments)
        elif tool in ("write_stdin", "wait") and isinstance(arguments, dict):
            self._polls[call] = str(arguments.get("session_id", arguments.get("cell_id")))
        return Call(call, tool, arguments, self._time, cwd=self._cwd)

    def _output(self, call: str, content: object) -> Iterator[Event]:
        output = text_of(content)
        result, polled = result_of(call, output, time=self._time), self._polls.pop(call, "")
        if running := _RUNNING.search(header_of(output) or output[:100]):
            self._running.setdefault(running[1], call)
            yield result._replace(status=CallStatus.OK) if polled else result
        elif polled in self._running and result.status is not CallStatus.UNKNOWN:
            # The poll did its work. How the command ended belongs to the call that started it.
            yield result._replace(call=self._running.pop(polled))
            yield result._replace(status=CallStatus.OK, exit_code=None)
        elif self._script and self._script.call == call:
            yield from self._script_ended(self._script, result, content)
        else:
            yield result

    def _script_ended(self, script: _Script, result: Result, content: object) -> Iterator[Event]:
        """Finish a script. `Script completed` says nothing of its commands, so use their items or its output."""
        if not script.statuses:
            parts = [result_of(script.call, text_of([part])) for part in content] if isinstance(content, list) else []
            printed = [part for part in parts if part.exit_code is not None]
            commands = [str(json_or_text(literal)) for literal in _SCRIPT_COMMAND.findall(script.source)]
            unknown = Result(script.call, CallStatus.UNKNOWN)
            outcomes = printed if len(printed) == len(commands) else [unknown] * len(commands)
            yield from map(Effect, outcomes, commands)
            yield Effect(unknown, edited=patched_files(script.source.replace("\\n", "\n")))
            script.statuses.update(part.status for part in printed)
        yield result if result.status is CallStatus.ERROR else result._replace(status=_worst(script.statuses))

    def _notice(self, notice: Entry) -> Iterator[Event]:
        kind = notice["type"]
        if kind in ("user_message", "agent_message", "task_complete"):
            text = text_of(notice.get("message") or notice.get("last_agent_message"))
            yield from self._say("user" if kind == "user_message" else "agent", text)
        elif kind in ("exec_command_end", "patch_apply_end"):
            yield from self._action(notice, str(notice["call_id"]))
        elif kind == "item_completed":
            item = notice["item"]
            if item["type"] in ("CommandExecution", "FileChange"):
                yield from self._action(item, str(item["id"]))
            elif item["type"] in ("UserMessage", "AgentMessage"):
                yield from self._say("user" if item["type"] == "UserMessage" else "agent", text_of(item["content"]))

    def _action(self, item: Entry, name: str) -> Iterator[Event]:
        """Read a finished command or edit. It belongs to the call with its id, or else to the latest script."""
        result = action_result(name, item, self._time)
        if name in self._calls:
            yield result
        elif script := self._script:
            script.statuses.add(result.status)
            result = result._replace(call=script.call)
            yield Effect(result, command_line(item.get("command")), tuple(item.get("changes", ())))
            if result.status is CallStatus.ERROR:  # it can arrive after the script's own output
                yield result


def action_result(call: str, item: Entry, time: float | None = None) -> Result:
    code = item["exit_code"] if isinstance(item.get("exit_code"), int) else None
    status = _ITEM_STATUS.get(item.get("status", ""), CallStatus.UNKNOWN)
    if status is not CallStatus.REFUSED and code is not None:
        status = status_of(code)
    elif status is CallStatus.UNKNOWN and "success" in item:
        status = CallStatus.OK if item["success"] else CallStatus.ERROR
    return Result(call, status, text_of(item.get("aggregated_output") or item.get("stdout")), code, time)


def _worst(statuses: set[CallStatus]) -> CallStatus:
    order = (CallStatus.ERROR, CallStatus.REFUSED, CallStatus.UNKNOWN, CallStatus.OK)
    return next((status for status in order if status in statuses), CallStatus.UNKNOWN)


def _find(root: Path) -> Iterator[Path]:
    sessions = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "sessions")
    for path in newest_first(sessions.glob("**/rollout-*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            meta = json.loads(file.readline())["payload"]
            # A subagent's source is an object that names its parent.
            if Path(meta["cwd"]).is_relative_to(root) and not isinstance(meta.get("source"), dict):
                yield path
                return


def _read(log: LogFile) -> Iterator[Event]:
    return tolerantly(_Rollout().events, log.entries())


READER = Reader("codex", "Codex rollout", _recognises, _read, _find)
