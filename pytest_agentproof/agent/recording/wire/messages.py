"""Anthropic Messages."""

import json
from collections.abc import Iterator

from pytest_agentproof.agent.recording.wire.bodies import Object, inside, objects, string, words
from pytest_agentproof.agent.recording.wire.dialect import Dialect, Piece, ToolCall, Turn, spoken
from pytest_agentproof.agent.recording.wire.sse import Event
from pytest_agentproof.agent.results import json_or_text

_GROWING = ("text", "thinking", "signature", "partial_json")


class Messages(Dialect):
    title = "Anthropic Messages"
    path = "/messages"
    history_field = "messages"
    system_field = "system"

    def turns_of(self, item: Object) -> Iterator[Turn]:
        content = item.get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
        if item.get("role") == "assistant":
            uses = [block for block in blocks if block.get("type") == "tool_use"]
            calls = [ToolCall(string(use, "id"), string(use, "name"), use.get("input")) for use in uses]
            yield spoken("assistant", words([block for block in blocks if "text" in block]), calls)
            return
        for block in blocks:
            if block.get("type") == "tool_result":
                failed = bool(block["is_error"]) if "is_error" in block else None
                yield Turn("tool", words(block.get("content")), answers=string(block, "tool_use_id"), failed=failed)
        if rest := [block for block in blocks if block.get("type") != "tool_result"]:
            yield spoken(item.get("role"), words(rest))

    def output(self, reply: Object) -> list[Object]:
        return [{"role": "assistant", "content": reply.get("content")}]

    def is_reply(self, document: Object) -> bool:
        return document.get("type") == "message" and isinstance(document.get("content"), list)

    def is_last(self, event: Event) -> bool:
        return event.name == "message_stop" and event.data is not None

    def pieces(self, data: Object) -> Iterator[Piece]:
        delta = inside(data, "delta")
        return (Piece((str(data.get("index")), key), delta, key) for key in _GROWING if string(delta, key))

    def assemble(self, events: list[Object]) -> Object:
        message: Object = {}
        blocks: dict[str, Object] = {}
        for data in events:
            if data.get("type") == "message_start":
                message = dict(inside(data, "message"))
            elif data.get("type") == "message_delta":
                message |= inside(data, "delta") | {"usage": inside(message, "usage") | inside(data, "usage")}
            elif data.get("type") == "content_block_start":
                blocks[str(data.get("index"))] = dict(inside(data, "content_block"))
            elif (block := blocks.get(str(data.get("index")))) is not None:
                block |= {key: string(block, key) + delta[key] for _, delta, key in self.pieces(data)}
        for block in blocks.values():
            if written := block.pop("partial_json", None):
                block["input"] = json_or_text(written)
        return message | {"content": list(blocks.values())}

    def compose(self, turn: Turn, model: str, name: str) -> Object:
        text = [{"type": "text", "text": turn.text}] if turn.text else []
        uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in turn.calls]
        return {
            "id": f"msg_{name}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [*text, *uses],
            "stop_reason": "tool_use" if uses else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def stream(self, reply: Object) -> Iterator[Event]:
        usage = {"input_tokens": 0, "output_tokens": 0} | inside(reply, "usage")
        yield _event("message_start", message=reply | {"content": [], "stop_reason": None, "usage": usage})
        for index, block in enumerate(objects(reply.get("content"))):
            start, deltas = _grown(block)
            yield _event("content_block_start", index=index, content_block=start)
            yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield _event("content_block_stop", index=index)
        ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
        yield _event("message_delta", delta=ending, usage=usage)
        yield _event("message_stop")

    def error(self, message: str, code: str) -> Object:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _event(name: str, **data: object) -> Event:
    return Event.of(name, {"type": name, **data})


def _grown(block: Object) -> tuple[Object, list[Object]]:
    """A block as it starts, and the deltas that complete it."""
    if "input" in block:
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    keys = [key for key in _GROWING if string(block, key)]
    return block | dict.fromkeys(keys, ""), [{"type": f"{key}_delta", key: block[key]} for key in keys]
