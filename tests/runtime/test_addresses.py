"""Apps that answer somewhere else than on plain HTTP at 127.0.0.1, or nowhere."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import trustme

from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.instance import Needs
from pytest_agentproof.runtime.instances import Instances
from pytest_agentproof.runtime.proxy import Proxy
from tests.language import run_once, trouble

APP = """
    import os, socket, ssl
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class App(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Set-Cookie", "seen=yes")
            self.end_headers()
            self.wfile.write(f"{os.environ['SITE']} {self.headers['Cookie']}".encode())

    ThreadingHTTPServer.address_family = socket.AF_INET6
    server = ThreadingHTTPServer(("::1", int(os.environ["PORT"])), App)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("own.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
"""
REQUEST = "{get: /, then: {body: {$contains: '${{ url }} given=1'}}}"
PAGE = "{goto: /, then: {element: body, text: {$contains: '${{ url }}'}}}"


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6(), reason="there is no IPv6 loopback")
@pytest.mark.parametrize(
    ("ready", "steps"),
    [
        (", ready: /", REQUEST),
        ("", f"[{PAGE}, {{get: /, then: {{body: {{$contains: seen=yes}}}}}}, {PAGE}]"),
    ],
    ids=["ready", "page"],
)
def test_an_app_may_serve_https_on_ipv6_alone(workspace, ready, steps):
    certificate = trustme.CA().issue_cert("other.example").private_key_and_cert_chain_pem.bytes()
    settings = f"app: {{start: python app.py, env: {{SITE: '${{{{ url }}}}'}}{ready}}}"
    workspace.write({"app.py": APP, "own.pem": certificate, "contracts/agentproof.yaml": settings})
    side = run_once(workspace, {"answers": f"given: {{cookies: {{given: 1}}}}\nwhen: {steps}"})["answers"]
    assert side["outcome"] == "passed", trouble(side)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            "services: {jobs: {start: sleep 60, timeout: 100ms}}",
            r"`ready: \{run: COMMAND\}`, or move it to app.workers",
        ),
        ("app: {static: ., workers: [python -c 'import time; time.time(); import none']}", "exited with 1"),
        ("app: {static: ., workers: ['true']}", "exited with 0. A worker must keep running"),
    ],
)
def test_what_does_not_start_says_where_it_belongs(workspace, sides, settings, words):
    workspace.commit()
    with pytest.raises(SideError, match=words), Instances(sides.after(settings)).lease(Needs(needs_app=True)):
        pass


def test_a_clock_that_the_app_cannot_follow_is_a_fault(workspace, sides):
    workspace.commit()
    copy = sides.after("app: {start: sleep 60, ready: {run: 'true'}, clock: true}")
    with Instances(copy).lease(Needs(needs_app=True, uses_clock=True)) as instance:
        assert "only in Python and Node" in instance.fault()


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers['Proxy-Authorization']} ".encode() + body)


def test_the_proxy_passes_other_hosts_on_as_the_app_would_have(monkeypatch):
    proxy, server = Proxy({"api.pay.example": 1}), HTTPServer(("127.0.0.1", 0), Echo)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"127.0.0.1:{server.server_port}"
    monkeypatch.setenv("http_proxy", f"http://a:b@{address}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        with httpx.Client(proxy=proxy.url, trust_env=False) as client:
            assert client.post(f"http://{address}/a?b", content="c").text == "/a?b None c"
            assert client.post("http://other.example/a", content="c").text == "http://other.example/a Basic YTpi c"
    finally:
        server.shutdown()
        server.server_close()
        proxy.close()
