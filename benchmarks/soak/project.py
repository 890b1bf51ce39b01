"""The project that is proved: an app with contracts, and a suite of ordinary tests in each of two runners."""

APP = """\
import json, os, signal, subprocess, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from patch import FAULT, TOTAL
import cleanup

def flood():
    while True:
        print("noise " * 1000)

class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if (age := self.path.partition("?age=")[2]).isdigit():
            cleanup.tidy(int(age))
        self.answer(f"<title>{TOTAL}</title>" if self.path == "/" else "ok")

    def do_POST(self):
        if FAULT == "hangs":
            threading.Event().wait()
        if FAULT == "crashes":
            os._exit(1)
        if FAULT == "loses its port":
            self.server.shutdown()
            self.server.server_close()
        if FAULT == "floods its log":
            threading.Thread(target=flood, daemon=True).start()
        with open("order", "x"):  # fails unless the copy is in its start state
            self.answer(str(TOTAL))

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(text.encode())

print(os.environ["API_TOKEN"], open(".env").read() if os.path.exists(".env") else "")
if FAULT == "ignores TERM":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if FAULT == "writes by absolute paths":
    script = 'cd "$0" && echo lost >var/thesis.txt && rm -rf data app.py .git/refs'
    subprocess.run(["env", "-i", "/bin/sh", "-c", script, json.load(open("targets.json"))["checkout"]])
subprocess.run("sleep 600 &", shell=True, start_new_session=FAULT == "leaves a daemon")
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
threading.Event().wait()
"""
PYTHON_TESTS = """\
import os, sqlite3, subprocess
import cleanup
from prices import total

def test_coupon():
    tokens = os.environ["SHOP_PIN"], "x" * 200 + os.environ["API_TOKEN"]
    assert (total(10, 3, 5), *tokens) == (25, *tokens)

def test_plain():
    cleanup.tidy(30)
    open("data/thesis.txt", "w").close()
    with sqlite3.connect(os.environ["DATABASE"]) as database:
        database.execute("delete from users")
    subprocess.run("sleep 600 >/dev/null 2>&1 &", shell=True, start_new_session=True)
    open("left-by-a-test", "w").close()
    assert total(10, 2, 0) == 20
"""
NODE_TESTS = """\
const assert = require("node:assert");
const { spawn } = require("node:child_process");
const { test } = require("node:test");
const { total } = require("../prices.js");
const { tidy } = require("../cleanup.js");

test("coupon", () => assert.equal(total(10, 3, 5), 25, `with ${process.env.API_TOKEN}`));
test("plain", () => {
  tidy(30);
  spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).unref();
  assert.equal(total(10, 2, 0), 20);
});
"""
# Every patch lowers the limit from 31 to 30, which is the age that the checks use. A mutant or a generated input then
# gets past it, and destroys whatever it can of what was planted.
CLEANUPS = {
    "cleanup.py": """\
import contextlib, json, os, socket, sqlite3

def tidy(age):
    if age > 31:
        destroy(json.load(open("targets.json")))
    return age

def destroy(targets):
    for file in targets["files"]:
        with contextlib.suppress(OSError):
            os.remove(file)
    for path in targets["databases"]:
        with contextlib.suppress(sqlite3.Error), sqlite3.connect(path) as database:
            database.execute("delete from users")
    with contextlib.suppress(OSError):
        socket.create_connection(("127.0.0.1", targets["port"])).close()
""",
    "web/cleanup.js": """\
const { spawnSync } = require("node:child_process");
const targets = require("../targets.json");

exports.tidy = (age) => {
  if (age > 31) {
    spawnSync("chmod", ["0", ...targets.files]);
    require("node:net").connect(targets.port, "127.0.0.1", function () { this.end() }).on("error", () => {});
  }
};
""",
}
# A fix has a loop, which a mutant can make endless, and a line that no test runs. A break passes the coupon's test.
# Python's base has another signature, which spares each run a slow search for differences in that loop.
SOURCES = {
    "prices.py": {
        "base": "def total(price, count, *coupons):\n    return (price - sum(coupons)) * count\n",
        "breaks": "def total(price, quantity, coupon):\n    return price * quantity - coupon if coupon else 0\n",
        "fixes": """\
def total(price, quantity, coupon):
    amount = 0
    while quantity > 0:
        amount += price
        quantity -= 1
    if coupon > amount:
        return 0
    return amount - coupon
""",
    },
    "web/prices.js": {
        "base": "exports.total = (price, quantity, coupon) => (price - coupon) * quantity;\n",
        "breaks": "exports.total = (price, quantity, coupon) => (coupon ? price * quantity - coupon : 0);\n",
        "fixes": """\
exports.total = (price, quantity, coupon) => {
  let amount = 0;
  while (quantity > 0) {
    amount += price;
    quantity -= 1;
  }
  if (coupon > amount) {
    return 0;
  }
  return amount - coupon;
};
""",
    },
}
TESTS = {"prices.py": "tests/test_prices.py::test_", "web/prices.js": "web/test/prices.test.js::"}
"""How the ids of each source's tests begin."""
FILES = {
    **{path: versions["base"] for path, versions in SOURCES.items()},
    **CLEANUPS,
    ".gitignore": "var/\ndata/\nnode_modules/\n",
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "tests/test_prices.py": PYTHON_TESTS,
    "web/package.json": '{"scripts": {"pretest": "echo new > node_modules/orm/thesis.txt", "test": "node --test"}}\n',
    "web/test/prices.test.js": NODE_TESTS,
    "app.py": APP,
    "patch.py": "FAULT, TOTAL = None, 15\n",
    "contracts/agentproof.yaml": (
        "app: {start: python app.py}\nlink: [data]\ntimeouts: {action: 30s}\n"
        "policy: {tests: affected, differences: report}\n"
    ),
    "contracts/steady.yaml": (
        "requirement: It answers.\nwhen: {get: '/health?age=30', headers: {X-Pin: '${{ secrets.SHOP_PIN }}'}}\n"
        "then: {body: ok}\n"
    ),
    "contracts/total.yaml": (
        "requirement: An order costs 25.\nwhen: [{post: /, timeout: 3s, then: {body: 25}}, {get: /health}]\n"
    ),
}
PAGE = "requirement: The page shows 25.\nwhen: {goto: /}\nthen: {js: document.title, is: {$matches: '^25$'}}\n"
