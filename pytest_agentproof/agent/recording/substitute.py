"""Reading the file that holds a fork's reply: a provider's own, or the short form."""

import hashlib
import json
from pathlib import Path

from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.player import Substitute
from pytest_agentproof.agent.recording.wire import DIALECTS
from pytest_agentproof.agent.recording.wire.dialect import Dialect, ToolCall, Turn
from pytest_agentproof.agent.recording.wire.lenient import Object, inside, objects, string
from pytest_agentproof.agent.results import arguments_of
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.excerpt import excerpt, shown, typed
from pytest_agentproof.files import encoding_of
from pytest_agentproof.record.base import Json, Place

_LARGEST = 32 * 2**20
_SHORT_FORM = 'Write {"text": "…"} or {"tool_calls": [{"name": "…", "arguments": {…}}]}, or give a provider\'s reply.'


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
    try:
        with file.open("rb") as source:
            content = source.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise Unreadable(f"{file} is over {_LARGEST // 2**20} MiB, which is too large for a reply.")
        text = content.decode(encoding_of(content)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise Unreadable(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Unreadable(f"{file} cannot be read at byte {error.start}. Save it as UTF-8.") from None
    if not text.strip():
        raise Unreadable(f"{file} is empty. {_SHORT_FORM}")
    return text


def _parsed(file: Path, text: str, dialect: Dialect) -> Json:
    """JSON, a saved stream, or else the model's words as they are."""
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
    _check_keys(file, "the top", written, ("text", "tool_calls"))
    text, calls = written.get("text") or "", written.get("tool_calls") or []
    if not isinstance(text, str) or not isinstance(calls, list) or not (text or calls):
        raise Unreadable(f"{file} needs `text` as a string, or `tool_calls` as a list. {_SHORT_FORM}")
    return Turn("assistant", text, tuple(_tool_call(file, place, call, name) for place, call in enumerate(calls)))


def _tool_call(file: Path, place: int, written: Json, name: str) -> ToolCall:
    if not isinstance(written, dict) or not string(written, "name"):
        raise Unreadable(f"{file}: tool_calls[{place}] needs a `name`. {_SHORT_FORM}")
    _check_keys(file, f"tool_calls[{place}]", written, ("name", "arguments", "input", "id"))
    arguments = written.get("arguments", written.get("input", {}))
    if not isinstance(arguments, dict | str):
        raise Unreadable(f"{file}: tool_calls[{place}].arguments is {typed(arguments)}. Write an object.")
    return ToolCall(string(written, "id") or f"call_{name}_{place}", written["name"], arguments_of(arguments))


def _check_keys(file: Path, place: str, written: Object, known: tuple[str, ...]) -> None:
    if unknown := [key for key in written if key not in known]:
        raise Unreadable(f"{file}: {place} has the unknown key {shown(unknown[0])}. {_SHORT_FORM}")


def _check_tools(file: Path, turn: Turn, call: Exchange) -> None:
    tools = [inside(tool, "function") or tool for tool in objects(call.request.body.get("tools"))]
    offered = [string(tool, "name") for tool in tools]
    if offered and all(offered) and (unknown := [made.name for made in turn.calls if made.name not in offered]):
        raise Unreadable(f"{file}: {call} offers no tool {shown(unknown[0])}. Use one of: {shown(offered, 400)}.")
