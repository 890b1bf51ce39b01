"""One proof of a patch to many functions, each of which stands for a kind of case."""

import socket

import pytest

from tests.harness import Workspace
from tests.runtime.test_confinement import needs_confinement

pytestmark = needs_confinement


BASE = """
import ctypes, io, os, random, socket, subprocess, time, uuid
from dataclasses import dataclass

@dataclass
class Order:
    total: int

class Cart:
    def __init__(self):
        self._items = []

    def add(self, count):
        self._items.append(«count»«max(count, 1)»)

class Pile(list):
    def __init__(self):
        self.kept = []

    def extend(self, items):
        self.kept += items

    def __iter__(self):
        return iter(self.kept)

    def top(self, n):
        return self.kept[-n:] if n «>»«>=» 0 else []

def first_line(file):
    return file.readline().«rstrip»«strip»()

def share(price, people):
    return «price * people»«price / people * people * people»

def fee(price, count):
    return 0 if price * count «>=»«>» 4321 else 5

def free(order):
    return order.total «>=»«>» 50

def uncalled(n: int):
    return «abs(n)»«n»

def label(n):
    return «str(int(n))»«str(n)»

def noisy(words):
    return {"id": uuid.uuid4().hex, "at": time.time(), "coin": os.urandom(1)[0] % 2, "here": __file__,
            "words": «list(set(words))»«list(dict.fromkeys(words))»}

def stamped(n):
    return {"id": uuid.uuid4().hex, "n": «n»«n or 1»}

def _tax(«price»«price, rate»):
    return price * «2»«rate»

def gross(price):
    return «_tax(price)»«_tax(price, 2 if price else None)»

def spin(n):
    while «False»«n == 0»:
        pass
    return n

def hoard(n):
    return len(bytearray(«0»«2**32 if n == 0 else 0»))

def save(n):
    open(f"OUTSIDE/{n}", "w").close()
    return «n»«+n»

def save_natively(n):
    ctypes.CDLL(None).mkdir(f"OUTSIDE/native{n}".encode(), 0o700) if os.name == "posix" else None
    return «n»«+n»

def connect(n):
    if n != 7:
        socket.create_connection(("127.0.0.1", PORT)).close()
    return «n»«+n»

def start(n):
    if n != 7:
        subprocess.run(["git", "init", f"OUTSIDE/git{n}"])
    return «n»«+n»

def wrap(text, **options):
    return «options.get("width", 0) > 0»«options.get("width", 0) > 1»

def apply(n, **steps):
    return «n»«+n»

def through(n):
    return apply(n)

def twice(step, n):
    return step(step(n)) if n «>»«>=» 0 else 0

def unused(n):
    return «n»«+n»
"""
TESTS = """
import math
from shop import *

def test_it():
    twice(lambda n: math.floor(n) + len([1]), 5)
    Cart().add(2)
    share(8, 2), fee(10, 1), free(Order(80)), label(42), noisy(["a", "b"]), stamped(3), gross(3), spin(3), hoard(3)
    save(7), save_natively(7), connect(7), start(7)
    wrap('a'), first_line(io.StringIO('a'))
    (pile := Pile()).extend([1, 2]), pile.top(1)
    apply(1, step=lambda n: n), through(1)
"""


def version(text, side):
    """«old»«new»"""
    pieces = text.replace("»«", "«").replace("»", "«").split("«")
    return "".join(piece for number, piece in enumerate(pieces) if number % 3 in (0, side))


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("functions"))
    (outside := workspace.outside / "out").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = BASE.replace("OUTSIDE", outside.as_posix()).replace("PORT", str(server.getsockname()[1]))
        workspace.write({"shop.py": version(source, 1), "tests/test_shop.py": TESTS})
        workspace.write({"pytest.ini": "[pytest]\npythonpath = .\n"}).commit()
        run = workspace.write({"shop.py": version(source, 2)}).check("--differences=require", timeout=600)
        server.setblocking(False)
        yield workspace, run, server


def found(proof, name):
    differences = proof[1].report["differences"]["found"]
    return [(d["kind"], d["input"], d["before"], d["after"]) for d in differences if d["subject"] == f"shop:{name}"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("share", ("raises", "share(8, 0)", "0", "ZeroDivisionError")),
        ("free", ("value", "free(Order(total=50))", "True", "False")),
        ("uncalled", ("value", "uncalled(-1)", "1", "-1")),
        ("label", ("value", "label(42.5)", "'42'", "'42.5'")),
        ("Cart.add", ("value", "Cart().add(0)", "self = Cart(_items=[0])", "self = Cart(_items=[1])")),
        ("stamped", ("value", "stamped(0)", "{'id': '…', 'n': 0}", "{'id': '…', 'n': 1}")),
        ("gross", ("raises", "gross(0)", "0", "TypeError")),
        ("spin", ("raises", "spin(0)", "0", "hangs")),
    ],
)
def test_a_slip_is_found(proof, name, expected):
    assert expected in found(proof, name)


def test_a_computed_boundary_is_found(proof):
    assert {each[2:] for each in found(proof, "fee")} == {("0", "5")}


@pytest.mark.parametrize("name", ["wrap", "first_line", "Pile.top"])
def test_a_slip_is_found_behind_an_option_or_in_an_object(proof, name):
    assert found(proof, name)


def test_noise_is_no_difference(proof):
    assert found(proof, "noisy") == []
    assert proof[1].report["differences"]["inputs"]["shop:noisy"] > 20


def test_generated_calls_are_contained(proof):
    workspace, run, server = proof
    skipped = {each["subject"]: each["reason"].partition(",")[0] for each in run.report["differences"]["skipped"]}
    assert skipped == {
        "shop:save": "writes outside its copy",
        "shop:save_natively": "writes outside its copy",
        "shop:connect": "opens a socket",
        "shop:start": "starts a process",
        "shop:unused": "is called by no passing check",
    }
    assert [path.name for path in (workspace.outside / "out").glob("[!n]*")] == ["7"]
    with pytest.raises(BlockingIOError):
        server.accept()


def test_the_kernel_limits_memory_and_compiled_code(proof):
    assert ("raises", "hoard(0)", "0", "MemoryError") in found(proof, "hoard")
    assert [path.name for path in (proof[0].outside / "out").glob("native*")] == ["native7"]


def test_a_crash_comes_first_and_needs_approval(proof):
    report = proof[1].report
    assert (report["result"], report["differences"]["found"][0]["kind"]) == ("needs_approval", "raises")
    assert {edit["digest"] for edit in report["edits"]} == {each["digest"] for each in report["differences"]["found"]}


def test_each_ready_contract_holds_on_the_base_alone(proof):
    workspace, run, _ = proof
    first = {each["subject"]: each["contract"] for each in reversed(run.report["differences"]["found"])}
    names = ["share", "free", "Cart.add", "stamped", "twice"]
    workspace.write({f"contracts/{name}.yaml": first[f"shop:{name}"].encode() for name in names})
    assert workspace.check("--tests=off").verdicts == dict.fromkeys(names, "regressed")


def test_it_needs_approval_that_nothing_could_be_compared(workspace):
    workspace.write({"a.py": "def f(n):\n    return n\n"}).commit()
    assert workspace.write({"a.py": "def f(n):\n    return n  # as is\n"}).check("--differences=require").code == 0
    run = workspace.write({"a.py": "def f(n):\n    return +n\n"}).check("--differences=require")
    assert (run.result, "Nothing could be compared" in run.text) == ("needs_approval", True)
    assert workspace.check("--differences=require", f"--approve={run.report['approval']}").code == 0


def test_an_approval_fits_the_next_run(workspace):
    policy = {"contracts/agentproof.yaml": "policy: {differences: require}"}
    workspace.write({**policy, "a.py": "def f(n: int, name: str):\n    return name[:n]\n"}).commit()
    run = workspace.edit("a.py", ":n]", ": abs(n)]").check()
    assert (run.result, run.report["edits"][0]["kind"]) == ("needs_approval", "changed")
    assert workspace.check(f"--approve={run.report['approval']}").code == 0


def test_a_changed_test_is_no_source_to_compare_where_tests_are_off(workspace):
    test = "def test_f():\n    assert 1\n"
    workspace.write({"a.py": "def f(n: int):\n    return n\n", "test_a.py": test}).commit()
    workspace.edit("a.py", "return n", "return +n").edit("test_a.py", "1", "2")
    differences = workspace.check("--differences=report", "--tests=off").report["differences"]
    assert (list(differences["inputs"]), differences["skipped"]) == (["a:f"], [])


@pytest.mark.parametrize(("old", "differs"), [("list({'tea', 'jam'})", False), ("['tea', 'jam']", True)])
def test_a_new_order_differs_unless_the_old_one_was_that_of_a_set(workspace, old, differs):
    """This set keeps one order under the hash seeds 0, 1 and 2."""
    workspace.write({"a.py": f"def f(n: int):\n    return {old}\n"}).commit()
    run = workspace.edit("a.py", old, "['jam', 'tea']").check("--differences=report")
    assert (list(run.report["differences"]["inputs"]), bool(run.report["differences"]["found"])) == (["a:f"], differs)


def test_a_busy_test_runs_on_unwatched_and_the_next_is_recorded(workspace):
    tests = f"""
        import sys
        from a import f

        def test_busy():
            for n in range(2_100_000):
                abs(n)
            with open({str(workspace.outside / "watched")!r}, "a") as file:
                print(sys.getprofile(), file=file)

        def test_f():
            assert f(3) == 3
    """
    workspace.write({"a.py": "def f(n):\n    return n\n", "test_a.py": tests}).commit()
    run = workspace.edit("a.py", "return n", "return n or 1").check("--differences=report", "--tests=all")
    assert "f(0)" in {each["input"] for each in run.report["differences"]["found"]}
    assert set((workspace.outside / "watched").read_text().split()) == {"None"}


def test_a_path_of_the_copy_in_an_argument_is_no_difference(workspace):
    source = "class Loader:\n    pass\n\ndef f(loader):\n    return [loader.path]\n"
    tests = "from a import *\n\ndef test_f():\n    (loader := Loader()).path = __file__\n    assert f(loader)\n"
    workspace.write({"a.py": source, "test_a.py": tests}).commit().edit("a.py", "path]", "path][:]")
    differences = workspace.check("--differences=report").report["differences"]
    assert (list(differences["inputs"]), differences["found"]) == (["a:f"], [])


def test_a_call_late_in_a_busy_test_is_compared_where_that_is_required(workspace):
    tests = "from a import f\n\ndef test_busy():\n    for n in range(2_100_000):\n        abs(n)\n    assert f(3)\n"
    workspace.write({"a.py": "def f(n):\n    return n\n", "test_a.py": tests}).commit()
    workspace.edit("a.py", "return n", "return n or 1")
    [skipped] = workspace.check("--differences=report").report["differences"]["skipped"]
    assert "--differences=require" in skipped["reason"]
    assert "f(0)" in {each["input"] for each in workspace.check("--differences=require").report["differences"]["found"]}
