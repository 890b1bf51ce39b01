"""`agentproof compare`: one call with many inputs, each of which stands for a kind of case."""

import pytest

from tests.harness import Workspace
from tests.runners.support import needs_node_runners
from tests.runtime.test_confinement import needs_confinement

APP = """
import http.server, json, os

class App(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"id": os.urandom(4).hex(), "total": 30 if self.path == "/cart" else 1}).encode())

http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), App).serve_forever()
"""
FILES = {
    "prices.py": "def total(count):\n    return 10 * count\nclass Till:\n    def __init__(self): self.cents = 1\n",
    "fare.cjs": "exports.fare = async (km) => ({ cents: km * 2 })\n",
    "app.py": APP,
    "contracts/agentproof.yaml": "app: {start: python app.py}\n",
}
CODE = {
    "same": "import prices\nprices.total(2)",
    "crash": "from prices import total\ntotal(0)",
    "prints": "import prices\nprint(prices.Till().cents)",
    "object": "import prices\nprices.total(1)\nprices.Till()\nprices.total(3)",
    "recovers": "import prices\nprices.Till().label",
    "noise": "import prices, time, uuid\nprint(time.time(), uuid.uuid4(), prices.__file__)",
    "typo": "import prizes",
    "writes": "import prices\nopen('OUTSIDE/written', 'w')",
}
COMMANDS = {"command": "cat fare.cjs", "missing": "no-such-program"}
STEPS = {"reply": "[{get: /cart}]", "other": "[{get: /}]"}


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("compare")).write(FILES).commit()
    workspace.edit("prices.py", "10 * count", "10 * count * count // count").edit("fare.cjs", "* 2", "* 3")
    workspace.edit("prices.py", "cents = 1", "cents, self.label = 2, 'A'")
    return workspace.edit("app.py", "30 if", "25 if")


def compare(workspace, *arguments):
    return workspace.agentproof_here("compare", f"--json={workspace.report_path}", *arguments)


@pytest.fixture(scope="module")
def run(patched):
    options = (("-c", CODE), ("--run", COMMANDS), ("--steps", STEPS))
    words = (word for option, inputs in options for text in inputs.values() for word in (option, text))
    return compare(patched, *(word.replace("OUTSIDE", patched.outside.as_posix()) for word in words))


@pytest.fixture
def found(run):
    return dict(zip([*CODE, *COMMANDS, *STEPS], run.report["comparisons"], strict=True))


def test_a_difference_shows_both_answers_and_exits_with_1(run, found):
    assert (run.code, found["crash"]["before"]) == (1, "0")
    assert found["crash"]["after"].endswith("by zero")
    assert "0 → ZeroDivisionError" in run.text


@pytest.mark.parametrize("name", ["same", "noise", "other"])
def test_equal_answers_are_the_same_whatever_their_noise(found, name):
    assert found[name]["same"], found[name]


@pytest.mark.parametrize("name", ["typo", "missing"])
def test_what_reaches_no_code_of_the_project_is_not_the_same(found, name):
    assert (found[name]["same"], found[name]["reached"]) == (False, False)


@needs_confinement
def test_an_input_writes_nothing_outside(patched, found):
    assert "writes outside its copy" in found["writes"]["after"]
    assert not (patched.outside / "written").exists()


@pytest.fixture(scope="module")
def fare(patched):
    return compare(patched, "--lang=node", "-c", "const m = require('./fare.cjs')\nm.fare(7)").report["comparisons"][0]


@needs_node_runners
def test_javascript_is_awaited_and_compared(fare):
    assert (fare["before"], fare["after"]) == ("{ cents: 14 }", "{ cents: 21 }")


def test_snippets_that_share_their_imports_share_no_state(patched):
    codes = [f"import prices\nprices.calls = getattr(prices, 'calls', 0) + 1\nprint(prices.calls, {n})" for n in (7, 8)]
    found = compare(patched, *(f"-c{code}" for code in codes)).report["comparisons"]
    assert [(each["after"], each["same"]) for each in found] == [("output '1 7'", True), ("output '1 8'", True)]


def test_a_page_whose_text_is_the_same_differs_by_its_layout(workspace):
    page = "<!doctype html><div style='width:200px;border:1px solid'><button style='width:100px'>Buy</button></div>"
    workspace.write({"site/index.html": page, "contracts/agentproof.yaml": "app: {static: site}\n"}).commit()
    [found] = compare(workspace.edit("site/index.html", "100px", "300px"), "--steps=[{goto: /}]").report["comparisons"]
    assert (found["same"], "past the right edge" in found["after"]) == (False, True)
    assert [each["verdict"] for each in saved(workspace, [found]).check_here().report["contracts"]] == ["regressed"]


def saved(workspace, comparisons):
    return workspace.write({each["pin"].split("\n")[0].split()[-1]: each["pin"].encode() for each in comparisons})


def test_a_mistake_in_the_steps_is_named(patched):
    compare(patched, "--steps", "[{gett: /}]").assert_refused(2, "--steps", "get")


def test_the_next_report_lists_the_comparisons(patched, found):
    assert found["crash"] in patched.check_here().report["comparisons"]


@needs_node_runners
def test_each_pin_holds_on_the_base_alone(patched, found, fare):
    names = ("command", "reply", "crash", "prints", "object", "recovers")
    report = saved(patched, [fare, *map(found.get, names)]).check_here().report
    assert [each["verdict"] for each in (*report["contracts"], *report["tests"])] == ["regressed"] * 7
    assert report["comparisons"] == []
