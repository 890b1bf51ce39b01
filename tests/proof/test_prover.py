"""Verdicts from real runs, and the speed-ups that must not change them."""

import pytest

from tests.prices import BUG, COUPON, FIX, fix, start

# Answers with the next of its words each time, counting outside the copy.
SCRIPTED = """
import pathlib

def answer(name, counter):
    count = pathlib.Path(counter, name + SIDE)
    count.write_text(count.read_text() + "." if count.exists() else "")
    return WORDS[name].split()[len(count.read_text())]
"""


def test_one_patch_with_every_verdict(workspace):
    def call(arguments, total, more=""):
        return f"{more}when: {{call: 'prices:total', args: {arguments}}}\nthen: {{returns: {total}}}"

    start(workspace).require("relied-on-the-bug", call([2, 5], 10)).require("later", call([1], 0, "pending: soon\n"))
    workspace.require("wrong", call([1], 0)).commit().edit("prices.py", BUG, f"{FIX}\n\ndef tax():\n    return 2")
    workspace.require("taxes", "when: {call: 'prices:tax'}\nthen: {returns: 2}")
    workspace.require("idle", call([1, 5], 5, "intent: fix\n"))
    workspace.require("unstarted", "given: {steps: {run: exit 1}}\n" + call([1], 10))
    cases = "intent: fix\ncases: {a: {n: 1, sum: 5}, b: %s}\n" + call('["${{ n }}", 5]', '"${{ sum }}"')
    workspace.require("bites", cases % "{n: 4, sum: 35}").require("toothless", cases % "{n: 1.0, sum: 5}")
    run = workspace.prove("-v")
    assert run.verdicts == {
        "coupon": "fixed",
        "plain": "held",
        "relied-on-the-bug": "regressed",
        "later": "pending",
        "wrong": "failing",
        "taxes": "added",
        "idle": "vacuous",
        "unstarted": "unknown",
        "bites[a]": "held",
        "bites[b]": "fixed",
        "toothless[a]": "vacuous",
        "toothless[b]": "vacuous",
    }
    assert "coupon.yaml::coupon FIXED" in run.text


def test_a_flip_counts_only_if_it_happens_again(workspace):
    before = {"lucky": "no yes", "shaky": "no no", "blip": "yes yes", "solid": "no no"}
    after = {"lucky": "yes yes", "shaky": "yes no", "blip": "no yes", "solid": "yes yes"}
    for name in before:
        workspace.require(
            name, f"when: {{call: 'app:answer', args: [{name}, '{workspace.outside}']}}\nthen: {{returns: yes}}"
        )
    workspace.write({"app.py": f"SIDE, WORDS = 'before', {before}{SCRIPTED}"}).commit()
    run = workspace.write({"app.py": f"SIDE, WORDS = 'after', {after}{SCRIPTED}"}).prove_here()
    assert run.verdicts == {"lucky": "unproven", "shaky": "flaky", "blip": "flaky", "solid": "fixed"}


def test_with_changed_dependencies_a_fix_is_unproven(workspace):
    run = fix(start(workspace, {"requirements.txt": "a==1"})).write({"requirements.txt": "a==2"}).prove_here()
    assert (run.code, run.verdicts["coupon"]) == (0, "unproven")
    assert "'setup'" in run.text


def test_a_patch_to_a_file_that_was_never_loaded_is_told_so(workspace):
    run = start(workspace).write({"old/prices.py": f"def total(quantity, coupon):\n    return {FIX}\n"}).prove_here()
    assert [note["kind"] for note in run.contract("coupon")["notes"]] == ["wrong-file"]
    assert workspace.edit("prices.py", "def", "# touched\ndef").prove_here().contract("coupon")["notes"] == []


def reused(run):
    return {contract["id"] for contract in run.report["contracts"] if contract["before"]["reused"]}


def test_a_before_side_is_reused_unless_it_erred_or_is_an_unconfirmed_flip(workspace):
    start(workspace).require("broken", "given: {steps: {run: exit 1}}\nwhen: {run: 'true'}\nthen: {exit_code: 0}")
    assert reused(workspace.prove_here()) == set()
    first = fix(workspace).prove_here()
    assert reused(first) == {"plain"}
    second = workspace.write({"notes.txt": "One more edit."}).prove_here()
    assert (reused(second), second.verdicts) == ({"plain", "coupon"}, first.verdicts)
    assert reused(workspace.edit(COUPON, "25}", "25, raises: null}").prove_here()) == {"plain"}


@pytest.fixture
def proved_once(workspace):
    start(workspace, {".gitignore": ".env\n", ".env": "1", "contracts/agentproof.yaml": "copy: [.env]"})
    assert workspace.write({"notes.txt": "A patch."}).prove_here().verdicts["plain"] == "held"
    return workspace


def test_pytest_reuses_results_unless_it_is_told_not_to_and_check_never_does(workspace):
    start(workspace).write({"notes.txt": "A patch."}).prove()
    assert reused(workspace.prove("--proof-no-cache")) == reused(workspace.check()) == set()
    assert reused(workspace.prove()) == {"plain", "coupon"}


@pytest.mark.parametrize("path", [".env", "contracts/data/rates.csv"])
def test_nothing_is_reused_once_a_copied_file_or_data_has_changed(proved_once, path):
    assert reused(proved_once.write({path: "22"}).prove_here()) == set()


def test_the_base_is_reused_while_nothing_changes(proved_once):
    assert reused(proved_once.prove_here()) == {"plain", "coupon"}


def test_nothing_is_reused_once_a_variable_has_changed(proved_once):
    proved_once.env["GREETING"] = "goodbye"
    assert reused(proved_once.prove_here()) == set()


COUNTER = """
import http.server, os, pathlib

class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        count = pathlib.Path("count")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(STEP * len(count.read_text() if count.exists() else "")).encode())

    def do_POST(self):
        with open("count", "a") as count:
            count.write(".")
        self.do_GET()

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Counter).serve_forever()
"""


@pytest.mark.parametrize("options", [{"serial": True}, {}, {"workers": 2}], ids=["serial", "overlapping", "workers"])
def test_overlapping_contracts_get_the_verdicts_of_the_plain_path(workspace, options):
    """The app keeps its state in its copy, and slow contracts let the next ones start beside them."""
    workspace.write({"app.py": f"STEP = 2{COUNTER}", "contracts/agentproof.yaml": "app: {start: python app.py}"})
    for name in "ac":
        workspace.require(f"{name}-writes", "when: [{post: /}, {get: /, eventually: 700ms}]\nthen: {json: 1}")
    for name in "bd":
        workspace.require(f"{name}-reads", "when: {get: /}\nthen: {json: 0}")
    workspace.commit().edit("app.py", "STEP = 2", "STEP = 1")
    expected = {"a-writes": "fixed", "b-reads": "held", "c-writes": "fixed", "d-reads": "held"}
    assert workspace.prove_here(**options).verdicts == expected


def test_a_traceback_that_follows_the_500_is_in_the_log(workspace):
    server = """
        import http.server, os, time

        class Late(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_error(500)
                self.wfile.flush()
                time.sleep(0.05)
                print("Traceback: out of tea")

        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Late).serve_forever()
    """
    workspace.write({"server.py": server, "contracts/agentproof.yaml": "app: {start: python server.py}"})
    run = workspace.require("serves", "when: {get: /}\nthen: {status: 200}").commit().prove_here()
    assert "out of tea" in run.contract("serves")["after"]["log"]


@pytest.mark.parametrize(("command", "is_told"), [("exit 1", False), ("cat data/menu", True)])
def test_a_failure_in_given_points_to_ignored_files_only_if_its_words_do(workspace, command, is_told):
    workspace.require("serves", f"given: {{steps: {{run: {command}}}}}\nwhen: {{run: ls}}\nthen: {{exit_code: 0}}")
    run = workspace.write({".gitignore": "data/\n", "data/menu": "tea"}).commit().prove_here()
    assert (run.verdicts, "The private copies leave out" in run.text) == ({"serves": "unknown"}, is_told)


def test_an_app_that_cannot_start_is_told_which_ignored_files_the_copies_lack(workspace):
    settings = "link: [node_modules]\ncopy: [.env]\napp: {start: cat data/menu}"
    workspace.write({".gitignore": "data/\n.env\n*.log\n", "contracts/agentproof.yaml": settings})
    workspace.require("serves", "when: {get: /}\nthen: {status: 200}").commit()
    run = workspace.write({"data/menu": "tea", ".env": "A=b", "debug.log": "x"}).prove_here()
    absent, left_out = (note["message"] for note in run.report["notes"] if note["kind"] == "ignored-file")
    assert absent.startswith("'link' names node_modules,")
    assert left_out.startswith("The private copies leave out these files, which git ignores: data/.")
    assert left_out in workspace.run("pytest", "contracts").text


def test_a_confirmation_that_began_early_counts_only_if_there_is_a_flip(workspace):
    page = "<p>Wait</p><script>setTimeout(() => document.querySelector('p').textContent = 'Done', 1500)</script>"
    workspace.write({"site/slow.html": page, "site/never.html": "<p>Wait</p>"})
    workspace.write({"contracts/agentproof.yaml": "app: {static: site}"})
    for name, timeout in (("slow", 20), ("never", 2)):
        steps = f"when: [{{goto: /{name}.html}}, {{wait: 0, timeout: {timeout}}}]"
        workspace.require(name, f"{steps}\nthen: {{element: p, text: Done}}")
    run = workspace.commit().write({"site/slow.html": "<p>Done</p>", "site/never.html": "<p>Done</p>"}).prove_here()
    assert run.verdicts == {"slow": "held", "never": "fixed"}
    assert [run.contract(name)["before"]["runs"] for name in ("slow", "never")] == [["passed"], ["failed", "failed"]]
    assert not list(workspace.root.glob(".agentproof/runs/*/contracts/slow-*/*"))


def test_a_before_side_is_not_reused_when_a_conftest_hides_a_changed_variable(workspace):
    workspace.require("mode", "when: {run: echo $MODE}\nthen: {stdout: good}")
    workspace.write({"conftest.py": "import os\nos.environ['MODE'] = 'test'"}).commit().write({"notes.txt": "A patch."})
    verdicts = []
    for mode in ("bad", "good"):
        workspace.env["MODE"] = mode
        verdicts.append(workspace.prove().verdicts["mode"])
    assert verdicts == ["failing", "held"]
