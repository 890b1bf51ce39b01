"""OpenAI Chat Completions."""

from collections.abc import Iterator

from pytest_agentproof.agent.recording.wire.bodies import Object, as_written, inside, objects, string, words
from pytest_agentproof.agent.recording.wire.dialect import Dialect, Piece, ToolCall, Turn, spoken
from pytest_agentproof.agent.recording.wire.sse import Event
from pytest_agentproof.agent.results import json_or_text

_GROWING = ("content", "refusal", "reasoning", "reasoning_content")


class ChatCompletions(Dialect):
    title = "OpenAI Chat Completions"
    path = "/chat/completions"
    history_field = "messages"

    def turns_of(self, item: Object) -> Iterator[Turn]:
        text = words(item.get("content"))
        if item.get("role") in ("tool", "function"):
            yield Turn("tool", text, answers=string(item, "tool_call_id"))
        else:
            yield spoken(item.get("role"), text, map(_tool_call, objects(item.get("tool_calls"))))

    def output(self, reply: Object) -> list[Object]:
        return [inside(choice, "message") | {"role": "assistant"} for choice in objects(reply.get("choices"))[:1]]

    def is_reply(self, document: Object) -> bool:
        return any(inside(choice, "message") for choice in objects(document.get("choices")))

    def is_last(self, event: Event) -> bool:
        # Not every compatible server sends [DONE].
        choices = objects(event.data.get("choices")) if isinstance(event.data, dict) else []
        return event.data == "[DONE]" or any(choice.get("finish_reason") for choice in choices)

    def pieces(self, data: Object) -> Iterator[Piece]:
        for choice in objects(data.get("choices")):
            delta, index = inside(choice, "delta"), str(choice.get("index"))
            yield from (Piece((index, key), delta, key) for key in _GROWING if string(delta, key))
            for call in objects(delta.get("tool_calls")):
                if string(inside(call, "function"), "arguments"):
                    yield Piece((index, str(call.get("index"))), call["function"], "arguments")

    def assemble(self, events: list[Object]) -> Object:
        reply: Object = {}
        message: Object = {"role": "assistant", "content": None}
        calls: dict[str, Object] = {}
        ending = None
        for data in events:
            reply |= {key: value for key, value in data.items() if value is not None}
            for choice in (choice for choice in objects(data.get("choices")) if not choice.get("index")):
                delta, ending = inside(choice, "delta"), choice.get("finish_reason") or ending
                message |= {key: string(message, key) + delta[key] for key in _GROWING if string(delta, key)}
                for part in objects(delta.get("tool_calls")):
                    blank = {"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
                    function = calls.setdefault(str(part.get("index", part.get("id"))), blank)["function"]
                    function["name"] = function["name"] or string(inside(part, "function"), "name")
                    function["arguments"] += string(inside(part, "function"), "arguments")
        message |= {"tool_calls": list(calls.values())} if calls else {}
        choices = [{"index": 0, "message": message, "finish_reason": ending}]
        return reply | {"object": "chat.completion", "choices": choices}

    def compose(self, turn: Turn, model: str, name: str) -> Object:
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": as_written(call.arguments)},
            }
            for call in turn.calls
        ]
        message = {"role": "assistant", "content": turn.text or None} | ({"tool_calls": calls} if calls else {})
        return {
            "id": f"chatcmpl-{name}",
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def stream(self, reply: Object) -> Iterator[Event]:
        chunk = reply | {"object": "chat.completion.chunk", "usage": None}
        for index, choice in enumerate(objects(reply.get("choices"))):
            delta = dict(inside(choice, "message"))
            if calls := objects(delta.get("tool_calls")):
                delta["tool_calls"] = [call | {"index": place} for place, call in enumerate(calls)]
            ending = choice.get("finish_reason") or ("tool_calls" if calls else "stop")
            yield Event.of("", chunk | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]})
            last: Object = {"index": index, "delta": {}, "finish_reason": ending}
            yield Event.of("", chunk | {"choices": [last], "usage": reply.get("usage")})
        yield Event.of("", "[DONE]")


def _tool_call(call: Object) -> ToolCall:
    if custom := inside(call, "custom"):
        return ToolCall(string(call, "id"), string(custom, "name"), custom.get("input"))
    function = inside(call, "function")
    return ToolCall(string(call, "id"), string(function, "name"), json_or_text(function.get("arguments")))
