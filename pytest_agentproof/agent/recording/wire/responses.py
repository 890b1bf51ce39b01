"""OpenAI Responses."""

from collections.abc import Iterator

from pytest_agentproof.agent.recording.wire.bodies import Object, as_written, inside, objects, string, words
from pytest_agentproof.agent.recording.wire.dialect import Dialect, Piece, ToolCall, Turn, spoken
from pytest_agentproof.agent.recording.wire.sse import Event
from pytest_agentproof.agent.results import json_or_text

_ENDINGS = ("response.completed", "response.failed", "response.incomplete")
_CHANNEL = ("type", "output_index", "content_index", "summary_index")


class Responses(Dialect):
    title = "OpenAI Responses"
    path = "/responses"
    history_field = "input"
    system_field = "instructions"

    def turns_of(self, item: Object) -> Iterator[Turn]:
        kind = string(item, "type")
        if kind.endswith("_call_output"):
            yield Turn("tool", words(item.get("output")), answers=string(item, "call_id"))
        elif "call_id" in item:
            given = next((item[key] for key in ("input", "action", "operation") if key in item), None)
            arguments = json_or_text(item["arguments"]) if "arguments" in item else given
            name = string(item, "name") or kind.removesuffix("_call")
            yield spoken("assistant", "", [ToolCall(string(item, "call_id"), name, arguments)])
        elif "role" in item:
            yield spoken(item["role"], words(item.get("content")))

    def output(self, reply: Object) -> list[Object]:
        return objects(reply.get("output"))

    def is_reply(self, document: Object) -> bool:
        return isinstance(document.get("output"), list)

    def is_last(self, event: Event) -> bool:
        return isinstance(event.data, dict) and event.data.get("type") in _ENDINGS

    def pieces(self, data: Object) -> Iterator[Piece]:
        if string(data, "delta"):
            yield Piece(tuple(str(data.get(key)) for key in _CHANNEL), data, "delta")

    def assemble(self, events: list[Object]) -> Object:
        reply = next((inside(data, "response") for data in reversed(events) if "response" in data), {})
        done = [inside(data, "item") for data in events if data.get("type") == "response.output_item.done"]
        return reply | {"output": objects(reply.get("output")) or done}

    def compose(self, turn: Turn, model: str, name: str) -> Object:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        text = [{"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}] if turn.text else []
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": f"resp_{name}",
            "object": "response",
            "created_at": 0,
            "model": model,
            "status": "completed",
            "output": [item | {"status": "completed"} for item in (*text, *map(_item, turn.calls))],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0} | details,
        }

    def stream(self, reply: Object) -> Iterator[Event]:
        for number, (name, data) in enumerate(_steps(reply)):
            yield Event.of(f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **data})


def _item(call: ToolCall) -> Object:
    named = {"call_id": call.id, "name": call.name}
    if isinstance(call.arguments, str):  # a freeform tool, such as Codex's apply_patch
        return {"type": "custom_tool_call", "id": f"ctc_{call.id}", **named, "input": call.arguments}
    return {"type": "function_call", "id": f"fc_{call.id}", **named, "arguments": as_written(call.arguments)}


def _steps(reply: Object) -> Iterator[tuple[str, Object]]:
    yield "created", {"response": reply | {"status": "in_progress", "output": []}}
    for index, item in enumerate(objects(reply.get("output"))):
        at = {"output_index": index, "item_id": item.get("id")}
        if item.get("type") == "message":
            yield "output_item.added", {"output_index": index, "item": item | {"content": []}}
            for place, part in enumerate(objects(item.get("content"))):
                yield from _text_steps(part, at | {"content_index": place})
        elif item.get("type") == "function_call":
            yield "output_item.added", {"output_index": index, "item": item | {"arguments": ""}}
            yield "function_call_arguments.delta", at | {"delta": item.get("arguments")}
            yield "function_call_arguments.done", at | {"name": item.get("name"), "arguments": item.get("arguments")}
        else:
            yield "output_item.added", {"output_index": index, "item": item}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": reply}


def _text_steps(part: Object, at: Object) -> Iterator[tuple[str, Object]]:
    yield "content_part.added", at | {"part": part | {"text": ""} if "text" in part else part}
    if "text" in part:
        yield "output_text.delta", at | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
    yield "content_part.done", at | {"part": part}
