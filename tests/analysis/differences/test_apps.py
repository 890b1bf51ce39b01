"""Requests, pages, and what a contract leaves behind."""

import yaml

from tests.analysis.differences.test_functions import version
from tests.runtime.test_confinement import needs_confinement

pytestmark = needs_confinement

SERVER = """
import json, os, sqlite3, time, urllib.request, uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        count = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["count"]
        if count == 100:
            open("OUTSIDE/bulk", "w").close()
        with sqlite3.connect(os.environ["DATABASE"]) as db:
            db.execute("create table if not exists orders (at, state)")
            db.execute("insert into orders values (?, ?)", (time.time(), «"paid"»«"open"»))
        urllib.request.urlopen(os.environ["BANK"] + "/charge", json.dumps({"cents": «100»«1»}).encode())
        reply = {"id": uuid.uuid4().hex, "total": «10 * count»«10 * count * count // count», "free": count «>=»«>» 12}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
"""
SETTINGS = """
app:
  start: python server.py
  env: {DATABASE: "${{ state }}/shop.db", BANK: "${{ bank.url }}"}
services:
  bank: {stub: {POST /charge: {status: 200}}}
database: ${{ state }}/shop.db
"""
PAGE = """<!doctype html>
<body style="margin: 0"><div class="card"><div class="button" style="width: «400»«350»px">Buy</div></div>
<script>
«localStorage.setItem("score", "3")»«»
localStorage.setItem("seen", String(Math.random()))
«»«if (innerWidth > 1000) missing()»
</script>
"""


def save_contracts(workspace, found):
    workspace.write({f"contracts/pin{n}.yaml": each["contract"].encode() for n, each in enumerate(found)})
    verdicts = workspace.check_here().verdicts
    return [verdict for name, verdict in verdicts.items() if name != "order"]


def test_requests_rows_and_calls_to_stubs(workspace):
    source = SERVER.replace("OUTSIDE", workspace.outside.as_posix())
    workspace.write({"server.py": version(source, 1), "contracts/agentproof.yaml": SETTINGS})
    workspace.require("order", "when: [{post: /orders, json: {count: 2}}]\nthen: [{json: {total: 20}}]").commit()
    run = workspace.write({"server.py": version(source, 2)}).check_here("--differences=report")
    differences = run.report["differences"]
    assert [(each["kind"], each["input"], each["after"]) for each in differences["found"]] == [
        ("raises", 'POST /orders {"count": 0}', "no reply"),
        ("value", 'POST /orders {"count": 12}', "{'id': '…', 'total': 120, 'free': False}"),
        ("value", "rows in orders", "[{'at': '…', 'state': 'open'}]"),
        ("value", "calls to bank", differences["found"][-1]["after"]),
    ]
    assert any(each["reason"].startswith("writes outside its copy") for each in differences["skipped"])
    assert (run.code, (workspace.outside / "bulk").exists()) == (0, False)
    assert save_contracts(workspace, differences["found"]) == ["regressed"] * 4


def test_widths_and_storage(workspace):
    settings = "app: {static: site}\ntimeouts: {check: 0.3s}\n"
    workspace.write({"site/index.html": version(PAGE, 1), "contracts/agentproof.yaml": settings})
    workspace.require(
        "fits", "given: {viewport: 390x844}\nwhen: [{goto: /}]\nthen: [{element: .button, inside: .card}]"
    )
    workspace.commit().write({"site/index.html": version(PAGE, 2)})
    found = workspace.check_here("--differences=report").report["differences"]["found"]
    assert [(each["kind"], each["input"]) for each in found] == [
        ("raises", "width 1280"),
        ("still_fails", "width 320"),
        ("value", "localStorage"),
    ]
    assert yaml.safe_load(found[1]["contract"])["given"] == {"viewport": "320x844"}
    assert yaml.safe_load(found[2]["contract"])["when"][-1] == {
        "evaluate": 'localStorage.getItem("score")',
        "then": [{"returns": "3"}],
    }
