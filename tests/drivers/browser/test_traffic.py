"""What a page received is recorded byte for byte, and the page works as it would unwatched."""

import socketserver
import threading
from pathlib import Path

import pytest

from tests.harness import Workspace
from tests.runtime.sides import digest


def page(script):
    return f"<script>const say = (word) => {{ document.title = word; }};\n{script}</script>"


# Each page sets its title to `word` once it has `files`.
PAGES = {
    "encodings": (
        b"<meta charset=latin1><link rel=stylesheet href=bom.css><p>caf\xe9<script src=leaves.js></script>",
        {
            "bom.css": b"\xef\xbb\xbfp { color: red }\r\n",
            "leaves.js": b"/* caf\xe9 */ location = 'utf16.html'",
            "utf16.html": "<title>word</title>".encode("utf-16"),
        },
    ),
    "redirect": ("<script src=moved/target.js></script>", {"target.js": "document.title = 'word' // redirected"}),
    "compression": (
        page("import('./gzip/packed.js').then(() => fetch('gzip/packed.json')).then((r) => r.json()).then(say)"),
        {"packed.js": "export {} // packed", "packed.json": '"word"'},
    ),
    "frames": (
        page("onmessage = (e) => say(e.data); document.write(`<iframe src='//localhost:${location.port}/in.html'>`)"),
        {"in.html": "<script src=framed.js></script>", "framed.js": "parent.postMessage('word', '*')"},
    ),
    "popup": (page("open('popped.html')"), {"popped.html": "<script>opener.document.title = 'word'</script>"}),
    "worker": (
        page("new Worker('worker.js').onmessage = (e) => say(e.data)"),
        {"worker.js": "importScripts('imported.js')", "imported.js": "postMessage('word')"},
    ),
    "shared-worker": (
        page("new SharedWorker('shared.js').port.onmessage = (e) => say(e.data)"),
        {"shared.js": "onconnect = (e) => e.ports[0].postMessage('word')"},
    ),
    "service-worker": (
        page("""
            navigator.serviceWorker.oncontrollerchange = () => import('./offline.js');
            navigator.serviceWorker.register('service.js');
        """),
        {
            "service.js": """
                oninstall = (e) => e.waitUntil(caches.open('all').then((cache) => cache.add('offline.js')));
                onactivate = () => clients.claim();
                onfetch = (e) => e.respondWith(caches.match(e.request).then((kept) => kept ?? fetch(e.request)));
            """,
            "offline.js": "say('word') // from the cache",
        },
    ),
    "caches": (
        "<script src=kept/kept.js></script><script src=checked.js></script>",
        {
            "kept.js": "sessionStorage.visits = Number(sessionStorage.visits ?? 0) + 1",
            "checked.js": "sessionStorage.visits > 1 ? document.title = 'word' : location.reload()",
        },
    ),
    "events": (page("new EventSource('events').onmessage = () => say('word')"), {}),
    "lines": (page("fetch('lines').then((r) => r.body.getReader().read()).then(() => say('word'))"), {}),
    "websocket": (page("new WebSocket(`ws://${location.host}/socket`).onmessage = () => say('word')"), {}),
}
# The other server is the proxy below, which this run did not start.
STRANGERS = {
    "fetches": "fetch('http://127.0.0.1:PORT/stranger', {mode: 'no-cors'}).finally(() => say('word'))",
    "connects": "new WebSocket('ws://localhost:PORT/stranger').onclose = () => say('word')",
}


class Recorder(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.requests.append(self.rfile.readline().decode(errors="replace").strip())
        self.wfile.write(b"HTTP/1.0 502 Not here\r\n\r\n")


@pytest.fixture(scope="module")
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("traffic"))


@pytest.fixture(scope="module")
def proof(workspace, proxy):
    port = str(proxy.server_address[1])
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        workspace.env[name] = workspace.env[name.upper()] = f"http://127.0.0.1:{port}"
    workspace.env["no_proxy"] = workspace.env["NO_PROXY"] = ""
    strangers = {name: (page(script.replace("PORT", port)), {}) for name, script in STRANGERS.items()}
    for name, (html, files) in {**PAGES, **strangers}.items():
        workspace.write({f"site/{file}": content for file, content in {f"{name}.html": html, **files}.items()})
        workspace.require(name, f"when: {{goto: /{name}.html, timeout: 30s}}\nthen: {{title: word}}")
    workspace.require("asks", "when: {get: /target.js}\nthen: {status: 200}")
    fetch = "import sys, urllib.request as web; web.urlopen(sys.argv[1] + '/target.js')"
    workspace.require("child", f'when: {{run: [python, -c, "{fetch}", "${{{{ url }}}}"]}}\nthen: {{exit_code: 0}}')
    settings = "app: {start: python app.py, ready: /target.js}"
    app = Path(__file__).with_name("traffic_site.py").read_bytes()
    return workspace.write({"app.py": app, "contracts/agentproof.yaml": settings}).commit().prove()


@pytest.mark.parametrize("name", PAGES)
def test_the_page_works_and_each_file_is_recorded_exactly(workspace, proof, name):
    assert proof.verdicts[name] == "held", proof.text
    loaded = {item["source"]: item["sha256"] for item in proof.contract(name)["after"]["loaded"] if item["source"]}
    files = [f"site/{file}" for file in (f"{name}.html", *PAGES[name][1])]
    bodies = [item["source"] for item in proof.contract(name)["after"]["loaded"] if item["kind"] == "body"]
    assert set(filter(None, bodies)) == set(files)
    assert [loaded[file] for file in files] == [digest((workspace.root / file).read_bytes()) for file in files]


@pytest.mark.parametrize(
    ("name", "path"), [("redirect", "/moved/target.js"), ("events", "/events"), ("websocket", "/socket")]
)
def test_a_redirect_and_a_stream_are_listed_without_a_hash(proof, name, path):
    assert [it["sha256"] for it in proof.contract(name)["after"]["loaded"] if it["name"].endswith(path)] == [None]


@pytest.mark.parametrize("name", STRANGERS)
def test_a_page_that_calls_an_undeclared_local_port_is_unknown(proof, proxy, name):
    assert proof.verdicts[name] == "unknown"
    error = proof.contract(name)["after"]["error"]
    assert f":{proxy.server_address[1]}, which this run did not start" in error
    assert "external" in error


def test_a_proxy_gets_neither_loopback_traffic_nor_anything_from_the_browser_itself(proof, proxy):
    assert (proof.verdicts["asks"], proof.verdicts["child"]) == ("held", "held")
    assert [request for request in proxy.requests if request and "/stranger" not in request] == []


def test_the_report_names_the_environment(proof):
    environment = proof.report["environment"]
    assert environment["browser"].startswith("chromium ")
    assert environment["python"].startswith("cpython 3.")
    assert all(environment[key] for key in ("platform", "packages"))
