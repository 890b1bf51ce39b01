import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.contract.variables import Variables
from pytest_agentproof.drafting import curl
from pytest_agentproof.drafting.document import Document
from pytest_agentproof.errors import WrongUsage
from tests.contract.support import suite_of

APP = """
    import json, os, time, uuid
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Shop(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {"id": uuid.uuid4().hex, "at": int(time.time()), "total": 10 * sent["n"], "said": sent["password"]}
            self.send_response(201 if self.headers["Authorization"] == "Bearer t0ken" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(reply | {"next": f"http://{self.headers['Host']}/pay"}).encode())

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
"""
COPIED = r"""curl 'https://shop.invalid/orders?from=cart' \
  -H 'accept: */*' -H 'authorization: Bearer t0ken' -H 'content-type: application/json' \
  -H 'sec-ch-ua: "Chromium";v="156"' -H 'origin: https://shop.invalid' \
  --data-raw $'{"n":2,"note":"it\'s \u00e9","password":"hunter2"}' --compressed"""


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("curl localhost:8000", ("GET", "/", None)),
        ("curl -sSL -X put --url=http://a//b -d a=1 -d b=2", ("PUT", "/b", "a=1&b=2")),
        ("curl -G http://a/?x=1 --data-urlencode 'q=a b'", ("GET", "/?x=1&q=a+b", None)),
        ("curl http://a --data-raw $'é\\r\\n$\\'' \\\r\n -k", ("POST", "/", "é\r\n$'")),
    ],
)
def test_a_command_is_read_as_curl_would(command, read):
    request = curl.parse(command)
    assert (request.method, request.target, request.body) == read


@given(st.text(min_size=1))
def test_any_quoted_body_comes_back(body):
    assert curl.parse(f"curl http://a {shlex.quote(f'--data-raw={body}')}").body == body


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("", "not a curl command"),
        ('curl ^"http://a^"', "POSIX shell"),
        ("curl 'http://a", "no closing quotation"),
        ("curl -k", "no URL"),
        ("curl http://a -d @body.json", "the body itself"),
        ("curl http://a --proxy=x", "--proxy is not supported"),
        ("curl http://a -d $'\\x'", "cannot be read"),
    ],
)
def test_what_cannot_be_read_is_refused(command, words):
    with pytest.raises(WrongUsage, match=words):
        curl.parse(command)


@given(st.text(st.characters(codec="utf-8")) | st.sampled_from(["1e3", "089", "no", "null", "${{ url }}", "~", ".inf"]))
def test_any_text_is_read_back_from_the_draft(text):
    written = Document([{"post": "/", "json": {"a": text}, "then": [{"status": 200}]}]).as_yaml("r")
    (step,) = suite_of({"a.yaml": written}).contracts["a"].when
    assert Variables({}, {}).fill(step.arguments["json"]) == {"a": text}


def test_a_copied_request_becomes_a_contract_that_holds(workspace):
    workspace.write({"app.py": APP, "contracts/agentproof.yaml": "app: {start: python app.py}"}).commit()
    done = workspace.agentproof("draft", "order", "--curl", "-", "--requirement", "Two cost 20.", stdin=COPIED)
    assert done.code == 0, done.text
    assert workspace.read("contracts/order.yaml").splitlines() == [
        "requirement: Two cost 20.",
        "when:",
        "  - post: /orders",
        "    query: {from: cart}",
        "    headers: {authorization: '${{ secrets.AUTHORIZATION }}'}",
        "    json: {n: 2, note: it's é, password: '${{ secrets.PASSWORD }}'}",
        "then:",
        "  - status: 201",
        "    json:",
        "      id: {$type: string}",
        "      at: {$type: number}",
        "      total: 20",
        "      said: ${{ secrets.PASSWORD }}",
        "      next: ${{ url }}/pay",
    ]
    assert "AUTHORIZATION, PASSWORD" in done.stdout


@pytest.mark.parametrize(("name", "words"), [("order", "exists already"), ("../up", "cannot name")])
def test_a_draft_overwrites_nothing_and_stays_in_the_contracts_folder(workspace, name, words):
    workspace.write({"app.py": APP, "contracts/agentproof.yaml": "app: {start: python app.py}"})
    workspace.require("order", "when: {get: /}\nthen: {status: 200}").commit()
    workspace.agentproof_here("draft", name, "--curl", "curl /").assert_refused(4, words)
