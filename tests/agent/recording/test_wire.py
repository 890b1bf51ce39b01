import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.agent.recording.exchange import ModelReply, ModelRequest
from pytest_agentproof.agent.recording.paths import mover
from pytest_agentproof.agent.recording.wire import CHAT, DIALECTS, MESSAGES, dialect_at
from pytest_agentproof.agent.recording.wire.dialect import ToolCall, Turn
from pytest_agentproof.agent.recording.wire.sse import Event, events_in, stream_of
from tests.agent.recording.model import streamed

each_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.path)
KEYS = "role content type text messages input system choices delta tool_calls function index message output item"
WORDS = st.sampled_from(["assistant", "user", "tool", "tool_use", "message_start", "content_block_start", "x"])
JSON = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


def running(command, text="Look."):
    return Turn("assistant", text, (ToolCall("c1", "bash", {"command": command}),))


def stream(text):
    return ModelReply(200, {"content-type": "text/event-stream; charset=utf-8"}, text.encode())


@given(st.sampled_from(DIALECTS), st.text(max_size=20), st.text(max_size=20), st.integers(3, 30))
def test_a_stream_says_what_the_whole_reply_says(dialect, text, command, size):
    reply = stream(streamed(dialect, running(command, text), size))
    assert dialect.said(reply.document(dialect)) == running(command, text)
    assert reply.ending(dialect) == "whole"


@each_dialect
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_other_line_ends_and_comments_read_the_same(dialect, line_end):
    text = (": ping\n\n" + streamed(dialect, running("ls"))).replace("\n", line_end)
    assert dialect.said(stream(text).document(dialect)) == running("ls")
    assert stream_of(events_in(text)) == text


@each_dialect
def test_a_stream_without_its_last_event_is_cut_off(dialect):
    events = events_in(streamed(dialect, running("ls")))
    assert stream(stream_of(events[:-2])).ending(dialect) == "cut_off"


@given(
    st.sampled_from(DIALECTS), st.lists(st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=4), max_size=3)
)
def test_json_of_any_shape_can_be_read(dialect, objects):
    reply = stream(stream_of(Event.of("x", data) for data in objects))
    assert reply.rewritten(mover(["/app"], "/copy"), dialect) == reply
    assert dialect.said(reply.document(dialect)).role == "assistant"
    request = {dialect.history_field: objects}
    assert len(dialect.latest(request)[1]) <= len(dialect.turns(request))


@each_dialect
@pytest.mark.parametrize(("old", "new"), [("/home/zoë/shop", "/cache/shop"), ("C:\\work\\shop", "D:\\copy\\shop")])
def test_a_path_is_moved_across_pieces_and_escapes(dialect, old, new):
    moved = stream(streamed(dialect, running(f'cd "{old}" && ls', f"In {old}."))).rewritten(mover([old], new), dialect)
    assert dialect.said(moved.document(dialect)) == running(f'cd "{new}" && ls', f"In {new}.")
    pieces = [
        p.holder[p.key] for e in events_in(moved.text) if isinstance(e.data, dict) for p in dialect.pieces(e.data)
    ]
    assert pieces == [f"In {new}.", json.dumps({"command": f'cd "{new}" && ls'})]


def test_signed_thinking_is_not_moved():
    content = [{"type": "thinking", "thinking": "in /app", "signature": "s"}, {"type": "text", "text": "in /app"}]
    reply = stream(stream_of(MESSAGES.stream({"content": content}))).rewritten(mover(["/app"], "/copy"), MESSAGES)
    assert reply.document(MESSAGES)["content"] == [content[0], {"type": "text", "text": "in /copy"}]


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("cd /app && cat /app/x.py; echo '/app'", "cd /copy && cat /copy/x.py; echo '/copy'"),
        ("cc -I/app/h PATH=/bin:/app file:///app/x", "cc -I/copy/h PATH=/bin:/copy file:///copy/x"),
        (r"printf 'a\n/app'. See /app.", r"printf 'a\n/copy'. See /copy."),
        ("/apple /app-2 /app.bak /usr/app src/app ./app", "/apple /app-2 /app.bak /usr/app src/app ./app"),
        ("cd ~/app $HOME/app/x ${HOME}/app", "cd /copy /copy/x /copy"),
    ],
)
def test_only_whole_paths_move(text, moved):
    assert mover(["/app", "~/app"], "/copy").change(text) == moved


def test_a_path_keeps_its_escapes_and_a_copy_inside_the_checkout_stays():
    move = mover(["/my app"], "/my app/.cache/my app").change
    assert move(r"ls /my\ app file:///my%20app") == r"ls /my\ app/.cache/my\ app file:///my%20app/.cache/my%20app"
    assert move(move("'/my app/x'")) == "'/my app/.cache/my app/x'"


def test_only_model_calls_have_a_dialect():
    assert dialect_at("POST", "/v1/messages?beta=true") is MESSAGES
    assert dialect_at("POST", "/openai/deployments/d/chat/completions?api-version=1") is CHAT
    others = [("POST", "/v1/messages/count_tokens"), ("GET", "/v1/responses"), ("POST", "/v1/threads/t/messages")]
    assert [dialect_at(*request) for request in others] == [None] * 3


@pytest.mark.parametrize("depth", [400, 100_000])
def test_a_body_too_deep_to_walk_is_known_by_its_digest(depth):
    request = ModelRequest.parse("POST", "/v1/messages", {}, b'{"a":' * depth + b"1" + b"}" * depth)
    assert (request.body, len(request.sha256)) == ({}, 64)
