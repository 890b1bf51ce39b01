import gzip
import json
import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from pytest_agentproof.agent.recording import record
from pytest_agentproof.agent.recording.exchange import ModelRequest
from pytest_agentproof.agent.recording.launching import BaseUrls
from pytest_agentproof.agent.recording.upstream import Upstreams
from pytest_agentproof.agent.recording.wire import CHAT, MESSAGES
from pytest_agentproof.agent.recording.wire.dialect import Turn
from pytest_agentproof.errors import Refusal
from tests.agent.recording import sdk_agent
from tests.agent.recording.model import model, server, streamed
from tests.agent.recording.support import KEY, recording, stored

zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

ASK = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
PING = b"event: ping\ndata: {}\n\n"


@contextmanager
def through_proxy(respond):
    with (
        server(respond) as upstream,
        record("first", upstream=upstream.url) as proxy,
        httpx.Client(base_url=proxy.anthropic_base_url, trust_env=False, verify=False, timeout=20) as client,
    ):
        yield client, upstream.seen


@pytest.mark.parametrize("api", sdk_agent.APIS)
def test_the_real_sdks_work_through_the_context_manager(project, api):
    with model("echo one >> log") as upstream, record("first", upstream=upstream.url) as proxy:
        assert os.environ["OPENAI_BASE_URL"] == proxy.openai_base_url
        answers = [sdk_agent.work(api, stream, project.root, api_key=KEY) for stream in (False, True)]
    assert (answers, project.read("log")) == (["Done."] * 2, "one\none\n")
    calls = recording(project).calls
    assert [(call.said.text, call.reply.streamed) for call in calls] == [
        (text, stream) for stream in (False, True) for text in ("Step 1.", "Done.")
    ]
    assert calls[0].tree != calls[1].tree == calls[2].tree != calls[3].tree
    assert "OPENAI_BASE_URL" not in os.environ


def test_query_headers_large_bodies_compression_and_errors_pass_intact(project):
    failure = gzip.compress(b'{"error": "slow down"}')
    ask = ASK | {"system": "é" * 3_000_000}
    body = zstd.compress(json.dumps(ask).encode())
    headers = {"Content-Encoding": "zstd", "anthropic-beta": "b", "x-api-key": KEY, "Accept-Encoding": "br, gzip"}
    with through_proxy(lambda h: h.reply(failure, 429, {"Content-Encoding": "gzip", "Retry-After": 7})) as (
        client,
        seen,
    ):
        with client.stream("POST", "/v1/messages?beta=true&q=a%2Fb+c", content=body, headers=headers) as answer:
            assert (answer.status_code, answer.headers["retry-after"]) == (429, "7")
            assert answer.read() == gzip.decompress(failure)
        (call,) = recording(project).calls  # already on disk
    assert (seen[0].target, seen[0].body) == ("/v1/messages?beta=true&q=a%2Fb+c", json.dumps(ask).encode())
    assert [seen[0].headers[name] for name in ("anthropic-beta", "x-api-key", "Content-Encoding")] == ["b", KEY, None]
    assert (call.request.body, call.reply.status, call.reply.text) == (ask, 429, '{"error": "slow down"}')


def test_bytes_are_relayed_as_they_come(project):
    heard = threading.Event()

    def respond(handler):
        handler.begin()
        handler.chunk(PING)
        handler.chunk(streamed(MESSAGES, Turn("assistant", "Heard." if heard.wait(10) else "Held.")).encode())
        handler.chunk(b"")

    with through_proxy(respond) as (client, _), client.stream("POST", "/v1/messages", json=ASK) as answer:
        for _ in answer.iter_raw():
            heard.set()
    assert recording(project).calls[0].said.text == "Heard."


def test_a_stream_that_stops_early_is_marked_and_looks_the_same_to_the_agent(project):
    def respond(handler):
        handler.begin()
        handler.chunk(PING + "data: é".encode()[:-1])
        handler.close_connection = True
        if "clean" in handler.path:
            handler.chunk(b"")

    with through_proxy(respond) as (client, _):
        content = client.post("/v1/messages?clean", json=ASK).content
        with client.stream("POST", "/v1/messages", json=ASK) as answer:
            chunks = answer.iter_raw()
            assert next(chunks) == content
            with pytest.raises(httpx.RemoteProtocolError):
                next(chunks)
    calls = recording(project).calls
    assert ([call.ending for call in calls], calls[0].reply.content) == (["cut_off", "dropped"], content)


def test_an_agent_that_hangs_up_leaves_what_it_got(project):
    over = threading.Event()

    def respond(handler):
        handler.begin()
        handler.chunk(PING)
        over.wait(10)

    with through_proxy(respond) as (client, _), client.stream("POST", "/v1/messages", json=ASK) as answer:
        next(answer.iter_raw())
    over.set()
    (call,) = recording(project).calls
    assert (call.ending, call.reply.content) == ("dropped", PING)


def test_concurrent_calls_do_not_wait_for_each_other(project):
    together = threading.Barrier(6, timeout=10)

    def respond(handler):
        together.wait()
        handler.reply(handler.body)

    with through_proxy(respond) as (client, _), ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: client.post("/v1/responses", json={"input": str(n)}).json(), range(6)))
    assert answers == [{"input": str(n)} for n in range(6)]
    assert [call.document == call.request.body for call in recording(project).calls] == [True] * 6


def test_credentials_are_not_stored_wherever_they_turn_up(project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "deploy-55aa66bb")
    secrets = [KEY, "query-11cc22dd", "cookie-33ee44ff", "org-private", "deploy-55aa66bb", "session-99"]

    def respond(handler):
        handler.begin(200, {"Content-Type": "text/event-stream", "Set-Cookie": "s=session-99", "Connection": "close"})
        handler.wfile.write(streamed(CHAT, Turn("assistant", f"Your key is {KEY}.")).encode())

    headers = {"Authorization": f"Bearer {KEY}", "Cookie": "a=cookie-33ee44ff", "OpenAI-Organization": "org-private"}
    ask = {"messages": [{"role": "user", "content": f"env: {KEY} deploy-55aa66bb query-11cc22dd"}]}
    with through_proxy(respond) as (client, seen):
        client.post("/v1/chat/completions?key=query-11cc22dd", json=ask, headers=headers)
    assert (seen[0].headers["Authorization"], json.loads(seen[0].body)) == (f"Bearer {KEY}", ask)
    assert [secret for secret in secrets if secret.encode() in stored(project)] == []
    assert recording(project).calls[0].said.text == "Your key is [secret:MODEL_KEY]."


def test_a_redirect_is_handed_on_and_not_followed(project):
    with server(lambda h: h.reply(b"{}")) as elsewhere:
        with through_proxy(lambda h: h.reply(b"", 307, {"Location": elsewhere.url})) as (client, _):
            assert client.post("/v1/messages", json=ASK).headers["location"] == elsewhere.url
        assert elsewhere.seen == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "pages.invalid"}, 403),
        ({"Origin": "https://pages.invalid"}, 403),
        ({"Connection": "Upgrade", "Upgrade": "websocket"}, 426),
    ],
)
def test_web_pages_and_websockets_are_turned_away(project, headers, status):
    with through_proxy(lambda h: h.reply(b"{}")) as (client, seen):
        assert (client.get("/v1/responses", headers=headers).status_code, seen) == (status, [])


def test_an_upstream_that_is_not_there_is_a_502_in_the_clients_shape(project):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # ours, and not listening
        with record("first", upstream=f"http://127.0.0.1:{held.getsockname()[1]}") as proxy:
            answer = httpx.post(f"{proxy.anthropic_base_url}/v1/messages", json=ASK, trust_env=False, verify=False)
    assert (answer.status_code, answer.json()["type"]) == (502, "error")
    assert "did not answer" in answer.json()["error"]["message"]


def test_a_journal_that_cannot_be_written_does_not_stop_the_agent(project):
    def work():
        with through_proxy(lambda h: h.reply(b"{}")) as (client, _):
            journal = project.root / ".agentproof/recordings/first/journal.jsonl"
            journal.unlink()
            journal.mkdir()
            assert client.post("/v1/messages", json=ASK).status_code == 200

    with pytest.raises(Refusal, match="stops early"):
        work()


@pytest.mark.parametrize(
    ("environment", "target", "headers", "url"),
    [
        ({"OPENAI_BASE_URL": "http://o.invalid/v1/"}, "/v1/responses", {}, "http://o.invalid/v1/responses"),
        ({"OPENAI_API_BASE": "http://o.invalid/codex"}, "/v1/responses?a", {}, "http://o.invalid/codex/responses?a"),
        ({"ANTHROPIC_BASE_URL": "http://a.invalid/gate"}, "/v1/messages", {}, "http://a.invalid/gate/v1/messages"),
        (
            {"ANTHROPIC_BASE_URL": "http://a.invalid"},
            "/v1/files",
            {"anthropic-version": "1"},
            "http://a.invalid/v1/files",
        ),
        ({}, "/api/hello", {}, None),
    ],
)
def test_each_provider_has_its_own_upstream(environment, target, headers, url):
    assert Upstreams.choose(None, environment).url_for(ModelRequest("POST", target, headers)) == url


def test_other_settings_do_not_lead_past_the_proxy():
    added = BaseUrls("http://127.0.0.1:1").variables({"OPENAI_API_BASE": "x", "http_proxy": "y", "NO_PROXY": "z"})
    assert (added["OPENAI_API_BASE"], added["no_proxy"]) == ("http://127.0.0.1:1/v1", "z,127.0.0.1")
