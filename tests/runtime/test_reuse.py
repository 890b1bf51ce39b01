"""An app that has had only GETs is reused, unless one of them left something behind."""

import textwrap
from contextlib import closing

import httpx
import pytest

from pytest_agentproof.runtime import writes
from pytest_agentproof.runtime.instance import Needs
from pytest_agentproof.runtime.instances import Instances, Interfered

APP = """
    import os
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from urllib.parse import unquote

    STATE = os.environ["STATE"]

    class App(BaseHTTPRequestHandler):
        def do_GET(self):
            eval(unquote(self.path[1:]))
            self.send_response(200)
            self.end_headers()

    open("started", "w").close()
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), App).serve_forever()
"""
SETTINGS = "app: {start: python app.py, env: {STATE: '${{ state }}'}}"


@pytest.fixture
def visit(workspace, sides):
    """One contract, whose GET makes the app evaluate an expression. Returns its instance and what it loaded."""
    workspace.write({"app.py": APP, "late.py": "", "data/a.txt": "a", "data/b.txt": "b"}).commit()
    instances = Instances(sides.after(SETTINGS))

    def contract(expression="0"):
        try:
            with instances.lease(Needs(needs_app=True)) as instance:
                instance.forget()
                httpx.get(f"{instance.url}/{expression}", trust_env=False).raise_for_status()
                return instance, instance.copy.loads(instance.log)
        except Interfered:
            return contract(expression)

    yield contract
    instances.close()


def names(loaded):
    return {item.name for item in loaded}


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_get_that_writes_ends_the_reuse(request, monkeypatch, platform):
    monkeypatch.setattr(writes, "sys", type("System", (), {"platform": platform}))
    visit = request.getfixturevalue("visit")
    for change in ("open(STATE + '/new', 'w')", "open('data/a.txt', 'w').write('b')", "os.remove('data/b.txt')"):
        first, _ = visit()
        assert visit(change)[0] is first
        later, _ = visit("1 / (open('data/a.txt').read() + open('data/b.txt').read() == 'ab')")
        assert later is not first


def test_a_contract_has_loaded_only_what_it_made_the_app_load(visit):
    first, _ = visit("open('data/a.txt').close()")
    _, loads = visit("open('data/b.txt').close()")
    assert (names(loads.loaded), names(loads.inherited)) == ({"app.py", "data/b.txt"}, {"data/a.txt"})
    same, loads = visit("open('data/a.txt').close(), __import__('late')")
    assert (same, names(loads.loaded)) == (first, {"app.py", "data/a.txt", "late.py"})
    assert names(visit()[1].loaded) == {"app.py"}


def test_what_every_start_imports_late_costs_one_more_start(visit):
    assert len({visit("__import__('late')")[0] for _ in range(4)}) == 2


def test_an_app_that_refuses_a_second_process_in_its_folder_runs_one_at_a_time(workspace, sides):
    lock = "import fcntl, os\nfcntl.flock(os.open('.', os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    workspace.write({"app.py": lock + textwrap.dedent(APP).replace('open("started", "w").close()', "")}).commit()
    with closing(Instances(sides.after(SETTINGS))) as instances:
        with instances.lease(Needs(needs_app=True)) as idle:
            idle.forget()
            httpx.get(f"{idle.url}/0", trust_env=False)
        with pytest.raises(Interfered), instances.lease(Needs(needs_app=True, fresh=True)):
            pass
        with instances.lease(Needs(needs_app=True, fresh=True)) as instance:
            assert instance.is_serving()
