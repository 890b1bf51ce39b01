"""The journal of `agentproof record`."""

import re
from collections.abc import Iterator

from pytest_agentproof.agent.events import Call, Event, Message, RunInfo, Skipped, moment
from pytest_agentproof.agent.logfile import LogFile
from pytest_agentproof.agent.readers import Reader
from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.journal import JOURNAL, RECORDINGS, Recording
from pytest_agentproof.agent.recording.lineage import latest, parents, threads
from pytest_agentproof.agent.recording.matching import own_words
from pytest_agentproof.agent.recording.wire.bodies import string
from pytest_agentproof.agent.results import result_of

_WRITTEN_COMMAND = re.compile(r"^```\w*(?:sh|bash_command)\n(.*?)\n```", re.MULTILINE | re.DOTALL)


def _read(log: LogFile) -> Iterator[Event]:
    recording = Recording.read(log.path)
    started, calls = recording.started, recording.calls
    parent_of, thread_of = parents(calls), threads(calls)
    model = next((string(call.request.body, "model") for call in calls if not thread_of[call.number]), "")
    cwd = "/".join(filter(None, [started.tops[0], started.folder]))
    yield RunInfo(started.name, " ".join(started.command[:1]), model, cwd)
    continued = {parent.number for parent in parent_of.values()}
    for call in calls:
        if not call.succeeded:
            yield Skipped("model call that failed or was cut off")
        # The call that retries a failed one says the same again.
        if call.succeeded or call is calls[-1]:
            yield from _heard(call, parent_of.get(call.number), thread_of[call.number])
        if call.succeeded:
            yield from _said(call, thread_of[call.number], continued=call.number in continued)


def _heard(call: Exchange, parent: Exchange | None, thread: str) -> Iterator[Event]:
    for turn in latest(call)[1]:
        if turn.role == "tool":
            yield result_of(turn.answers, turn.text, failed=turn.failed, time=moment(call.time))
        elif turn.role == "user" and parent and _written_command(parent):
            yield result_of(str(parent), turn.text, time=moment(call.time))
        elif turn.role == "user" and (text := own_words(turn.text)):
            yield Message("user", text, moment(call.time), thread)


def _said(call: Exchange, thread: str, *, continued: bool) -> Iterator[Event]:
    if call.said.text:
        yield Message("agent", call.said.text, moment(call.answered), thread)
    for made in call.said.calls:
        yield Call(made.id, made.name, made.arguments, moment(call.answered), thread)
    if continued and (command := _written_command(call)):
        yield Call(str(call), "bash", {"command": command}, moment(call.answered), thread)


def _written_command(call: Exchange) -> str:
    """An agent without tool calling runs the shell block in the model's text."""
    found = None if call.request.body.get("tools") else _WRITTEN_COMMAND.search(call.said.text)
    return found[1] if found else ""


READER = Reader(
    "recording",
    "agentproof recording",
    lambda entry: "agentproof_recording" in entry,
    _read,
    lambda root: (root / RECORDINGS).glob(f"*/{JOURNAL}"),
)
