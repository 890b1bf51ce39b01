"""Claude Code transcripts with their subagents' files, and the output of `claude -p --output-format stream-json`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_agentproof.agent.events import Call, CallStatus, Event, Message, Result, RunInfo, Skipped, moment
from pytest_agentproof.agent.logfile import Entry, LogFile, tolerantly
from pytest_agentproof.agent.readers import Reader, newest_first
from pytest_agentproof.agent.results import result_of, status_of, text_of
from pytest_agentproof.errors import Unreadable

_BOOKKEEPING = {
    *("system", "progress", "summary", "file-history-snapshot", "queue-operation", "permission-mode", "mode"),
    *("last-prompt", "ai-title", "custom-title", "agent-name", "worktree-state", "result", "stream_event"),
    *("api-request", "api-request-route", "api-request-shape", "api-request-blob", "atis-latch", "cost-state"),
    *("call-started", "tools-used"),
}
_INJECTED = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<system-reminder>",
    "[Request interrupted by user",
    "Stop hook feedback:",
)
_STARTED = re.compile(r"Command running in background with ID: ([\w-]+)")
_TASK = re.compile(r"<task[-_]id>([\w-]+)</task[-_]id>")
_TASK_CODE = re.compile(r"(?:<exit_code>|\bexit code )(-?\d{1,9})")
_LONGEST_FOLDER_NAME = 200


def _recognises(entry: Entry) -> bool:
    in_a_session = "parentUuid" in entry or "sessionId" in entry or "session_id" in entry
    return in_a_session and entry.get("type") in ("user", "assistant") and "message" in entry


def _read(log: LogFile) -> Iterator[Event]:
    transcript = _Transcript(alone=not any(entry.get("isSidechain") is False for entry in log.sample()))
    yield from tolerantly(transcript.events, log.entries())
    for path in _subagent_files(log.path, transcript):
        try:
            subagent = LogFile(path)
            yield from tolerantly(_Transcript(thread=path.stem).events, subagent.entries())
            yield from map(Skipped, subagent.skipped.elements())
        except Unreadable:
            yield Skipped("subagent's file that cannot be read")


def _subagent_files(path: Path, transcript: "_Transcript") -> list[Path]:
    folders = {path.with_suffix(""), path.parent / Path(transcript.session).name}
    beside = (path.parent / f"agent-{name}.jsonl" for name in transcript.subagents)  # as version 2.0 kept them
    files = {*(file for folder in folders for file in folder.glob("subagents/**/agent-*.jsonl")), *beside}
    return sorted(file for file in files if file.is_file() and file != path)


class _Transcript:
    """Reads one transcript file. `alone` means that it has no main thread, as when a subagent's file is given."""

    def __init__(self, *, thread: str = "", alone: bool = False) -> None:
        self.session = ""
        self.subagents: set[str] = set()
        self._thread = thread
        self._alone = alone
        self._model: str | None = None
        self._seen: set[int] = set()
        self._shell_calls: set[str] = set()
        self._background: dict[str, str] = {}

    def events(self, entry: Entry) -> Iterator[Event]:
        kind = entry.get("type")
        if kind == "attachment":
            yield from self._task_ended(text_of(entry["attachment"].get("prompt")), moment(entry.get("timestamp")))
        elif kind in ("user", "assistant"):
            if self._is_new(entry):
                yield from self._turn(entry)
        elif kind not in _BOOKKEEPING:
            yield Skipped(f"unknown event {kind!r}")
        elif entry.get("subtype") == "init":
            yield RunInfo(cwd=text_of(entry.get("cwd")))

    def _is_new(self, entry: Entry) -> bool:
        if "toolUseResult" in entry:  # a result does no harm twice, and need not be remembered
            return True
        known = len(self._seen)
        self._seen.add(hash(entry.get("uuid")))
        return len(self._seen) > known or not entry.get("uuid")

    def _turn(self, entry: Entry) -> Iterator[Event]:
        message, time, cwd = entry["message"], moment(entry.get("timestamp")), text_of(entry.get("cwd"))
        synthetic = message.get("model") == "<synthetic>"
        if not synthetic and (self._model is None or (not self._model and message.get("model"))):
            self.session = text_of(entry.get("sessionId") or entry.get("session_id"))
            self._model = text_of(message.get("model"))
            yield RunInfo(self.session, "Claude Code", self._model, cwd)
        thread, content = self._thread_of(entry), message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                if block["name"] in ("Bash", "PowerShell"):
                    self._shell_calls.add(block["id"])
                yield Call(str(block["id"]), str(block["name"]), block.get("input"), time, thread, cwd)
            elif block["type"] == "tool_result":
                yield from self._results(block, entry.get("toolUseResult"), time)
            elif block["type"] == "text" and not synthetic:
                yield from self._words(entry, block["text"], time, thread)

    def _thread_of(self, entry: Entry) -> str:
        # A compaction only retells the parent's work, so its words are never the run's final message.
        if entry.get("isSidechain") and (not self._alone or str(entry.get("agentId")).startswith("acompact")):
            return self._thread or f"agent-{entry.get('agentId', 'sidechain')}"
        return self._thread or text_of(entry.get("parent_tool_use_id"))

    def _words(self, entry: Entry, text: str, time: float | None, thread: str) -> Iterator[Event]:
        if entry["type"] == "assistant":
            yield Message("agent", text.strip(), time, thread)
        elif text.startswith("<task-notification>"):
            yield from self._task_ended(text, time)
        elif not (entry.get("isMeta") or entry.get("isCompactSummary") or text.startswith(_INJECTED)):
            yield Message("user", text.strip(), time, thread)

    def _results(self, block: Entry, details: object, time: float | None) -> Iterator[Result]:
        call, output = str(block["tool_use_id"]), text_of(block.get("content"))
        details = details if isinstance(details, dict) else {}
        result = result_of(call, output, failed=bool(block.get("is_error")), time=time)
        started = _STARTED.match(output)
        if task := details.get("backgroundTaskId") or (started and started[1]):
            self._background[task] = call
            result = result._replace(status=CallStatus.UNKNOWN)
        elif result.status is CallStatus.OK and details.get("interrupted"):
            result = result._replace(status=CallStatus.UNKNOWN)
        elif result.status is CallStatus.OK and call in self._shell_calls:
            result = result._replace(exit_code=None if details.get("returnCodeInterpretation") else 0)
        else:
            yield from self._task_ended(output, time)
        self._shell_calls.discard(call)
        if (name := details.get("agentId")) and re.fullmatch(r"[\w-]+", name):
            self.subagents.add(name)
        yield result

    def _task_ended(self, text: str, time: float | None) -> Iterator[Result]:
        """Give a background command's outcome to the call that started it."""
        task = _TASK.search(text) if self._background else None
        if task and task[1] in self._background and (code := _TASK_CODE.search(text)):
            yield Result(self._background.pop(task[1]), status_of(int(code[1])), text, int(code[1]), time)


def _find(root: Path) -> Iterator[Path]:
    projects = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "projects")
    name = re.sub(r"[^A-Za-z0-9]", "-", str(root))[:_LONGEST_FOLDER_NAME]
    # The folder's name is ambiguous (my_app, my-app, my/app), so the transcript's own folder decides.
    for path in newest_first(projects.glob(f"{name}*/*.jsonl")):
        with suppress(Unreadable):
            first = next(filter(_recognises, LogFile(path).sample()), None)
            if first and not first.get("isSidechain") and Path(text_of(first.get("cwd"))).is_relative_to(root):
                yield path
                return


READER = Reader("claude-code", "Claude Code transcript", _recognises, _read, _find)
