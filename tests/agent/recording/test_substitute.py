import json
from types import SimpleNamespace

import pytest

from pytest_agentproof.agent.recording.exchange import Exchange, ModelRequest
from pytest_agentproof.agent.recording.player import Player
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.substitute import read_substitute
from pytest_agentproof.agent.recording.wire import CHAT, DIALECTS, MESSAGES, RESPONSES
from pytest_agentproof.agent.recording.wire.dialect import ToolCall, Turn
from pytest_agentproof.errors import Unreadable
from tests.agent.recording.model import streamed

TURN = Turn("assistant", "Voilà.", (ToolCall("c1", "bash", {"command": "ls"}),))
SHORT = {"text": "Voilà.", "tool_calls": [{"id": "c1", "name": "bash", "arguments": {"command": "ls"}}]}


def recorded(dialect, **body):
    call = Exchange(
        1, ModelRequest("POST", f"/v1{dialect.path}", body={"model": "m", "tools": [{"name": "bash"}]} | body)
    )
    return SimpleNamespace(name="first", calls=[call], exchanges=[call], started=SimpleNamespace(tops=["/app"]))


def said(tmp_path, content, dialect=CHAT, name="reply.json"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return dialect.said(read_substitute(recorded(dialect), 1, tmp_path / name).document)


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.path)
def test_each_form_suits_each_api(tmp_path, dialect):
    forms = [json.dumps(SHORT), json.dumps(MESSAGES.compose(TURN, "m", "1")), streamed(dialect, TURN)]
    assert [said(tmp_path, form, dialect) for form in forms] == [TURN] * 3
    assert said(tmp_path, "Just words.\n", dialect, "reply.txt") == Turn("assistant", "Just words.")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    assert (
        said(tmp_path, json.dumps(SHORT, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)) == TURN
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"text": "a",\n oops}', "reply.json:2:2: this is not JSON"),
        ('{"txt": "a"}', "at txt, Extra inputs"),
        ("{}", "needs `text`"),
        ("7", "which is not a reply"),
        ('{"tool_calls": [{}]}', "at tool_calls.0.name, Field required"),
        ('[{"name": "bash", "arguments": 1}]', "at tool_calls.0.arguments"),
        ('[{"name": "shell"}]', 'call 1 offers no tool "shell"'),
        ('data: {"choices": []}', "last event is missing"),
        (b'{"text": "\xe9"}', "Save it as UTF-8"),
    ],
)
def test_mistakes(tmp_path, content, message):
    with pytest.raises(Unreadable, match=message):
        said(tmp_path, content)


def test_the_provider_is_not_asked_for_a_response_that_it_never_gave(tmp_path):
    original = recorded(RESPONSES, input="Go.", previous_response_id="resp_real")
    (tmp_path / "reply.txt").write_text("Made up.")
    substitute = read_substitute(original, 1, tmp_path / "reply.txt")
    player = Player(original, ["/app"], "/copy", Secrets({}), substitute=substitute, tell=print)
    asked = {"input": "On.", "previous_response_id": substitute.document["id"]}
    body = player.for_upstream(ModelRequest("POST", "/v1/responses", body=asked))
    assert body["previous_response_id"] == "resp_real"
    assert [turn.text for turn in RESPONSES.turns(body)] == ["Go.", "Made up.", "On."]
