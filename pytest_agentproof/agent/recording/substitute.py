"""Reading the file that holds a fork's reply: a provider's own, or the short form."""

import hashlib
import json
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.player import Substitute
from pytest_agentproof.agent.recording.wire import DIALECTS
from pytest_agentproof.agent.recording.wire.bodies import Object, string
from pytest_agentproof.agent.recording.wire.dialect import Dialect, ToolCall, Turn
from pytest_agentproof.agent.results import json_or_text
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.excerpt import excerpt, shown, typed
from pytest_agentproof.files import encoding_of, reading
from pytest_agentproof.record.base import Json, Place, first_problem

_LARGEST = 32 * 2**20
_SHORT_FORM = 'Write {"text": "…"} or {"tool_calls": [{"name": "…", "arguments": {…}}]}, or give a provider\'s reply.'


class _ShortCall(BaseModel, extra="forbid"):
    name: str = Field(min_length=1)
    arguments: Object | str = Field({}, validation_alias=AliasChoices("arguments", "input"))
    id: str = ""


class _ShortReply(BaseModel, extra="forbid"):
    text: str | None = None
    tool_calls: list[_ShortCall] | None = None


def read_substitute(recording: Recording, number: int, file: Path) -> Substitute:
    calls = recording.calls
    if not 1 <= number <= len(calls) or not (dialect := calls[number - 1].request.dialect):
        there = f"calls 1 to {len(calls)}" if calls else "no model calls"
        raise WrongUsage(f"--at {number} names no call: {recording.name} has {there}.")
    call, text = calls[number - 1], _text_of(file)
    name = "fork" + hashlib.sha256(f"{number}{text}".encode()).hexdigest()[:16]
    written = _parsed(file, text, dialect)
    if isinstance(written, dict) and dialect.is_reply(written):
        return Substitute(call, written)
    turn = _turn(file, written, name)
    _check_tools(file, turn, call)
    return Substitute(call, dialect.compose(turn, string(call.request.body, "model"), name))


def _text_of(file: Path) -> str:
    with reading(file), file.open("rb") as source:
        if len(content := source.read(_LARGEST + 1)) > _LARGEST:
            raise Unreadable(f"{file} is over {_LARGEST // 2**20} MiB, which is too large for a reply.")
        text = content.decode(encoding_of(content)).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise Unreadable(f"{file} is empty. {_SHORT_FORM}")
    return text


def _parsed(file: Path, text: str, dialect: Dialect) -> Json:
    """Parse the file as JSON or as a saved stream. Any other text is the model's words."""
    if text.lstrip().startswith(("event:", "data:")):
        stream = ModelReply(200, {}, f"{text.strip()}\n\n".encode())
        if stream.ending(dialect) != "whole":
            raise Unreadable(f"{file} is an incomplete stream of {dialect.title}: its last event is missing.")
        return stream.document(dialect)
    if file.suffix.lower() != ".json" and not text.lstrip().startswith(("{", "[")):
        return text.strip()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = Place(file=str(file), line=error.lineno, column=error.colno, text=text.split("\n")[error.lineno - 1])
        raise Unreadable(excerpt(at, "this is not JSON", error.msg)) from None
    except (RecursionError, ValueError) as error:
        raise Unreadable(f"{file}: this JSON cannot be read: {error}.") from None


def _turn(file: Path, written: Json, name: str) -> Turn:
    if isinstance(written, str | list):
        written = {"text" if isinstance(written, str) else "tool_calls": written}
    if not isinstance(written, dict):
        raise Unreadable(f"{file} holds {typed(written)}, which is not a reply. {_SHORT_FORM}")
    if other := next((dialect for dialect in DIALECTS if dialect.is_reply(written)), None):
        return other.said(written)
    try:
        reply = _ShortReply.model_validate(written)
    except ValidationError as error:
        raise Unreadable(f"{file}: {first_problem(error)}. {_SHORT_FORM}") from None
    if not (reply.text or reply.tool_calls):
        raise Unreadable(f"{file} needs `text` or `tool_calls`. {_SHORT_FORM}")
    calls = (
        ToolCall(call.id or f"call_{name}_{place}", call.name, json_or_text(call.arguments))
        for place, call in enumerate(reply.tool_calls or ())
    )
    return Turn("assistant", reply.text or "", tuple(calls))


def _check_tools(file: Path, turn: Turn, call: Exchange) -> None:
    offered = [string(tool, "name") for tool in call.request.tools]
    if offered and all(offered) and (unknown := [made.name for made in turn.calls if made.name not in offered]):
        raise Unreadable(f"{file}: {call} offers no tool {shown(unknown[0])}. Use one of: {shown(offered, 400)}.")
