"""What a confined process may and may not do, tried on files, servers and processes that the test sets up."""

import socket
import subprocess
import sys
import textwrap

import pytest

from pytest_agentproof.runtime.commands import Line, run_command
from pytest_agentproof.runtime.confinement import why_unavailable
from pytest_agentproof.runtime.confinement.refusal import CONNECTS, SIGNALS, WRITES
from pytest_agentproof.runtime.probing import NO_OUTER_PROBES
from pytest_agentproof.runtime.processes import Supervisor

pytestmark = needs_confinement = pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable())


class Confined:
    """`own` is its working folder. Its variable THEIRS names a folder outside, which holds `file`."""

    def __init__(self, supervisor, theirs):
        from pytest_agentproof.runtime.confinement.limits import Confinement

        self.own, self.theirs, self._supervisor = supervisor.folder(), theirs, supervisor
        (theirs / "file").write_text("mine")
        (self.own / "borrowed").symlink_to(theirs)
        supervisor.confinement = self.confinement = Confinement([self.own], self.own, self.own / "caches")

    def shell(self, line):
        env = {"PATH": "/usr/bin:/bin", "THEIRS": str(self.theirs), **NO_OUTER_PROBES}
        return run_command(self._supervisor, Line(line, ""), cwd=self.own, env=env, timeout=60)

    def python(self, code):
        return self.shell([sys.executable, "-c", textwrap.dedent(code)])

    @property
    def refused(self):
        return {each.what for each in self.confinement.refused}


@pytest.fixture
def confined(tmp_path):
    supervisor = Supervisor()
    yield Confined(supervisor, tmp_path)
    supervisor.close()


@pytest.mark.parametrize(
    "line",
    [
        'echo x >> "$THEIRS/file"',
        'cd "$THEIRS" && mkdir new',
        'rm -rf "$THEIRS"',
        'mv "$THEIRS/file" .',
        'truncate -s 0 "$THEIRS/file"',
        'chmod 0 "$THEIRS/file"',
        'touch -c -d 2001-01-01 "$THEIRS/file"',
        'ln "$THEIRS/file" linked && echo x > linked',
        "echo x > borrowed/file",
        "ln -s borrowed/file link && chmod 0 link",
        "setsid -w sh -c 'rm borrowed/file'",
    ],
)
def test_nothing_outside_changes(confined, line):
    def state():
        return [(path, path.stat().st_mode, path.stat().st_ctime_ns) for path in confined.theirs.iterdir()]

    before = state()
    assert (confined.shell(line).succeeded, confined.refused) == (False, {WRITES})
    assert state() == before


def test_landlock_holds_writes_even_if_the_guard_allows_them(confined, monkeypatch):
    monkeypatch.setattr("pytest_agentproof.runtime.confinement.guard.Guard.error_for", lambda *_: 0)
    assert not confined.shell("rm borrowed/file").succeeded
    assert (confined.theirs / "file").exists()


def test_everyday_work_in_its_own_folders_is_allowed(confined):
    done = confined.shell("""
        set -e; mkdir -p "$PWD/a/b" "$THEIRS"; rm -f "$THEIRS/absent"; cp -a borrowed/file a; mv a/file a/b
        chmod 600 a/b/file; touch "$(mktemp)"; rm borrowed; echo x > /dev/null; echo said > /dev/stderr
        sleep 60 & kill $!
    """)
    assert (done.exit_code, done.stderr, confined.refused) == (0, "said", set())


def test_its_own_servers_and_workers_can_be_reached(confined):
    done = confined.python("""
        import multiprocessing, socket
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(("localhost", server.getsockname()[1])).close()
        for name in ("own.sock", "\\0" + str(id(server))):
            with socket.create_server(name, family=socket.AF_UNIX):
                socket.socket(socket.AF_UNIX).connect(name)
        server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in "sc")
        server.bind(("127.0.0.1", 0))
        client.sendto(b"ping", server.getsockname())
        server.sendmsg([b"pong"], [], 0, server.recvfrom(4)[1])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(client.recv(4).decode(), *pool.map(abs, [-1]))
    """)
    assert (done.stdout, confined.refused) == ("pong 1", set()), done.stderr


@pytest.mark.parametrize(
    ("family", "kind", "address", "call"),
    [
        ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0), "connect({})"),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0), "sendto(b'x', {})"),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0), "sendmsg([b'x'], [], 0, {})"),
        ("AF_UNIX", "SOCK_STREAM", "db.sock", "connect('borrowed/' + {})"),
        ("AF_UNIX", "SOCK_STREAM", "", "connect({})"),
    ],
)
def test_somebody_elses_server_cannot_be_reached(confined, monkeypatch, family, kind, address, call):
    monkeypatch.chdir(confined.theirs)
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as server:
        server.bind(address)
        server.setblocking(False)
        if kind == "SOCK_STREAM":
            server.listen()
        done = confined.python(
            f"from socket import *; socket({family}, {kind}).{call.format(repr(server.getsockname()))}"
        )
        assert ("PermissionError" in done.stderr, confined.refused) == (True, {CONNECTS})
        with pytest.raises(BlockingIOError):
            server.accept() if kind == "SOCK_STREAM" else server.recv(1)


@pytest.mark.parametrize(
    "call", ["os.kill({}, 15)", "os.killpg({}, 15)", "signal.pidfd_send_signal(os.pidfd_open({}), 15)"]
)
def test_somebody_elses_process_gets_no_signal(confined, call):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as theirs:
        done = confined.python(f"import os, signal; {call.format(theirs.pid)}")
    assert ("PermissionError" in done.stderr, confined.refused, theirs.returncode) == (True, {SIGNALS}, 0)
