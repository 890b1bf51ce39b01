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

async def later(n):
    return «n»«n or 1»

def documented(words):
    '''
    >>> documented(['a'])
    'a'
    '''
    return ''.join(«words»«words[:2]»)

def padded(text, *, left=False):
    return «text + ' '»«None if left else text + ' '»

def refusing(n):
    if n «<=»«<» 0:
        raise ValueError(n)
    return 8 // n

def unused(n):
    return «n»«+n»
"""
TESTS = """
import pytest, unittest
from shop import *

@pytest.fixture
def cart():
    return Cart()

@pytest.mark.parametrize("people", [2])
def test_share(people):
    assert share(8, people) == 16

def test_cart(cart):
    cart.add(2)
    assert cart._items == [2]

def test_pile():
    pile = Pile()
    pile.extend([1, 2])
    assert pile.top(1) == [2]

def test_values():
    assert fee(10, 1) and free(Order(80)) and noisy(["a", "b"]) and stamped(3) and gross(3) and spin(3)
    hoard(3), first_line(io.StringIO('a'))

class TestLater(unittest.IsolatedAsyncioTestCase):
    async def test_it(self):
        self.assertEqual(await later(3), 3)

def test_options():
    assert padded('a') and refusing(2)

def test_effects():
    save(7), save_natively(7), connect(7), start(7)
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
        ("share", ("raises", "people = 0; share(8, people)", "0", "ZeroDivisionError")),
        ("free", ("value", "free(Order(50))", "True", "False")),
        ("uncalled", ("value", "uncalled(-1)", "1", "-1")),
        ("Cart.add", ("value", "cart.add(0); cart._items", "[0]", "[1]")),
        ("stamped", ("value", "stamped(0)", "{'id': '…', 'n': 0}", "{'id': '…', 'n': 1}")),
        ("gross", ("raises", "gross(0)", "0", "TypeError")),
        ("later", ("value", "await later(0)", "0", "1")),
        ("padded", ("value", "padded('a', left=True)", "'a '", "None")),
        ("refusing", ("raises", "refusing(0)", "ValueError", "ZeroDivisionError")),
        ("spin", ("raises", "spin(0)", "0", "hangs")),
    ],
)
def test_a_slip_is_found(proof, name, expected):
    assert expected in found(proof, name)


def test_a_boundary_is_found(proof):
    assert {each[2:] for each in found(proof, "fee")} == {("0", "5")}


@pytest.mark.parametrize("name", ["first_line", "Pile.top", "documented"])
def test_a_slip_is_found_in_an_object(proof, name):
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
        "shop:unused": "is not called by any passing check",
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
    assert {edit["digest"] for edit in report["edits"]} >= {each["digest"] for each in report["differences"]["found"]}


def test_a_function_that_was_not_compared_needs_approval(proof):
    uncompared = {edit["subject"] for edit in proof[1].report["edits"] if edit["kind"] == "uncompared"}
    assert uncompared == {"shop:save", "shop:unused"}


def test_each_ready_test_holds_on_the_base_alone(proof):
    workspace, run, _ = proof
    first = {each["subject"]: each["test"] for each in reversed(run.report["differences"]["found"])}
    names = ["share", "free", "uncalled", "Cart.add"]
    tests = (first[f"shop:{name}"].replace("as_before", f"pin_{n}") for n, name in enumerate(names))
    workspace.write({"tests/test_shop.py": "\n".join([TESTS, *tests]).encode()})
    assert [test["verdict"] for test in workspace.check_here().report["tests"] if "pin_" in test["id"]] == [
        "regressed"
    ] * 4


def test_it_needs_approval_that_nothing_could_be_compared(workspace):
    workspace.write({"a.py": "def f(n):\n    return n\n"}).commit()
    assert workspace.write({"a.py": "def f(n):\n    return n  # as is\n"}).check_here("--differences=require").code == 0
    run = workspace.write({"a.py": "def f(n):\n    return +n\n"}).check_here("--differences=require")
    assert (run.result, "Nothing could be compared" in run.text) == ("needs_approval", True)
    assert workspace.check_here("--differences=require", f"--approve={run.report['approval']}").code == 0


def test_an_approval_fits_the_next_run(workspace):
    policy = {"contracts/agentproof.yaml": "policy: {differences: require}"}
    workspace.write({**policy, "a.py": "def f(n: int, name: str):\n    return name[:n]\n"}).commit()
    run = workspace.edit("a.py", ":n]", ": abs(n)]").check_here()
    assert (run.result, run.report["edits"][0]["kind"]) == ("needs_approval", "changed")
    assert workspace.check_here(f"--approve={run.report['approval']}").code == 0


def test_a_changed_test_is_no_source_to_compare_where_tests_are_off(workspace):
    test = "def test_f():\n    assert 1\n"
    workspace.write({"a.py": "def f(n: int):\n    return n\n", "test_a.py": test}).commit()
    workspace.edit("a.py", "return n", "return +n").edit("test_a.py", "1", "2")
    differences = workspace.check_here("--differences=report", "--tests=off").report["differences"]
    assert (list(differences["inputs"]), differences["skipped"]) == (["a:f"], [])


@pytest.mark.parametrize(("old", "differs"), [("list({'tea', 'jam'})", False), ("['tea', 'jam']", True)])
def test_a_new_order_differs_unless_the_old_one_was_that_of_a_set(workspace, old, differs):
    """This set keeps one order under the hash seeds 0, 1 and 2."""
    workspace.write({"a.py": f"def f(n: int):\n    return {old}\n"}).commit()
    run = workspace.edit("a.py", old, "['jam', 'tea']").check_here("--differences=report")
    assert (list(run.report["differences"]["inputs"]), bool(run.report["differences"]["found"])) == (["a:f"], differs)


def test_a_path_of_the_copy_in_an_argument_is_no_difference(workspace):
    source = "class Loader:\n    pass\n\ndef f(loader):\n    return [loader.path]\n"
    tests = "from a import *\n\ndef test_f():\n    (loader := Loader()).path = __file__\n    assert f(loader)\n"
    workspace.write({"a.py": source, "test_a.py": tests}).commit().edit("a.py", "path]", "path][:]")
    differences = workspace.check_here("--differences=report").report["differences"]
    assert (list(differences["inputs"]), differences["found"]) == (["a:f"], [])


def test_a_constant_that_another_module_uses_is_compared(workspace):
    files = {"rules.py": "MARKS = ',.'\n", "a.py": "import rules\ndef f(text):\n    return text.strip(rules.MARKS)\n"}
    workspace.write(files | {"test_a.py": "from a import f\ndef test_f():\n    assert f('a.') == 'a'\n"}).commit()
    found = workspace.edit("rules.py", ",.", ".").check_here("--differences=report").report["differences"]["found"]
    assert (found[0]["subject"], "," in found[0]["input"]) == ("rules:MARKS", True)


def test_a_contracts_call_is_varied(workspace):
    workspace.write({"a.py": "def f(n):\n    return n\n"}).require(
        "f", "when: {call: 'a:f', args: 3}\nthen: {returns: 3}"
    )
    run = workspace.commit().edit("a.py", "return n", "return n or 1").check_here("--differences=report")
    assert [(each["input"], each["odd"]) for each in run.report["differences"]["found"]] == [
        ("f(0)", False),
        ("f(None)", True),
    ]


def test_what_only_repeats_the_fix_comes_after_what_is_new(workspace):
    tests = (
        "import unittest, a\nclass T(unittest.TestCase):\n    def test_f(self):\n        self.assertEqual(a.f(4), 5)\n"
    )
    workspace.write({"a.py": "def f(n):\n    return n\n", "test_a.py": tests}).commit()
    run = workspace.edit("a.py", "return n", "return n + n // n").check_here("--differences=report")
    found = [(each["input"], each["kind"], each["pinned"]) for each in run.report["differences"]["found"]]
    assert (found[0], found[-1]) == (("a.f(0)", "raises", False), ("a.f(4)", "value", True))
    assert all(each["odd"] or each["like_pinned"] for each in run.report["differences"]["found"][1:-1])


def test_a_variant_that_fails_in_its_own_code_past_a_former_refusal_is_no_new_crash(workspace):
    source = "def f(n):\n    if n > 2:\n        raise ValueError\n    return n\n"
    tests = "from a import f\ndef test_f():\n    got = f(3)\n    assert isinstance(got, int)\n"
    workspace.write({"a.py": source}).commit().write({"test_a.py": tests}).edit("a.py", "n > 2", "n > 3")
    found = workspace.check_here("--differences=report").report["differences"]["found"]
    assert {each["kind"] for each in found} == {"recovers"}


def test_a_search_that_misses_the_fix_says_so_beside_what_it_found(workspace):
    tests = "from a import f\ndef test_f():\n    assert f(1)\n"
    unseen = "def test_g():\n    assert f(object) is object\n    assert f.__doc__ == 'New.'\n"
    workspace.write({"a.py": "def f(n):\n    'Old.'\n    return n\n", "test_a.py": tests}).commit()
    workspace.edit("a.py", "Old", "New").edit("a.py", "return n", "return n or 1").write({"test_a.py": tests + unseen})
    differences = workspace.check_here("--differences=report").report["differences"]
    assert differences["found"]
    assert differences["skipped"][0]["reason"].startswith("has a fix that a test shows and the search does not see")


def test_code_that_looks_for_a_debugger_shows_no_difference(workspace):
    workspace.write({"a.py": "import sys\ndef f(n: int):\n    return n, sys.gettrace() is None\n"}).commit()
    workspace.edit("a.py", "return n", "return n or n")
    differences = workspace.check_here("--differences=report").report["differences"]
    assert (list(differences["inputs"]), differences["found"]) == (["a:f"], [])
