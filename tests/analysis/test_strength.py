"""Strength in whole proofs."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from pytest_agentproof.runners.checks import Checks
from tests import prices
from tests.runners.support import needs_go
from tests.runtime.test_confinement import needs_confinement

pytestmark = needs_confinement

SERVER = """
    import os
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/never":
                self.send_error(410)
            self.send_response(200)
            self.end_headers()

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
TESTS = """
    import subprocess, sys, pytest, stats

    def test_mean():
        stats.mean([2, 4])

    def test_count():
        assert stats.count(3) == 3

    def test_tool():
        assert subprocess.check_output([sys.executable, "-c", "import stats; print(stats.name())"]).strip()

    @pytest.mark.xfail
    def test_later():
        assert stats.later() is None
"""
STATS = """
    def mean(xs):
        return sum(xs) / len(xs)

    def count(n):
        done = 0
        while done < n:
            done += 1
        return done

    def name():
        return "stats"

    def later():
        return "soon"
"""
CLEANUP = """
    import os

    def clean(folder):
        for name in os.listdir(folder):
            if name.endswith(".part"):
                os.remove(os.path.join(folder, name))

    def clean_uploads(age):
        for name in os.listdir(os.environ["UPLOADS"]):
            if age > 30:
                os.remove(os.path.join(os.environ["UPLOADS"], name))

    def log(n):
        with open(os.environ["LOG"], "w") as file:
            return file.write("x" * n)
"""
CLEANUP_TESTS = """
    import cleanup

    def test_clean(tmp_path):
        (tmp_path / "a.part").touch()
        cleanup.clean(tmp_path)
        assert not (tmp_path / "a.part").exists()

    def test_clean_uploads():
        cleanup.clean_uploads(30)

    def test_log():
        assert cleanup.log(2) == 2
"""
NODE_APP = """
    const fs = require("node:fs");
    require("node:http").createServer((request, reply) => {
      if (request.url === "/never") {
        reply.statusCode = 410;
      }
      const name = request.url === "/" ? "index.html" : request.url.slice(1);
      reply.end(fs.existsSync(name) ? fs.readFileSync(name) : "");
    }).listen(process.env.PORT, "127.0.0.1");
"""
SCRIPT = """
    // 🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵🍵
    function leave() {
      location.search = "again";
    }
    function unused() {
      leave();
    }
"""


@pytest.fixture
def project(workspace):
    return workspace


def gaps(run):
    return {(gap["kind"], gap["path"], gap["line"]) for gap in run.report["strength"]["gaps"]}


def fates(run):
    return {each["line"]: each["fate"] for each in run.report["strength"]["changed_lines"] if each["fate"]}


def test_a_hollow_test_is_exposed_and_a_mutant_that_hangs_is_killed(project):
    broken = STATS.replace("len(xs)", "len(x)").replace("+= 1", "= done + 1").replace('return "', "return '' + \"")
    project.write({"pytest.ini": "[pytest]\n", "stats.py": broken, "test_stats.py": TESTS}).commit()
    run = project.write({"stats.py": STATS, "cart.rs": "package cart\n"}).check_here("--strength=require")
    assert gaps(run) == {("survived", "stats.py", 2), ("survived", "stats.py", 11), ("not_run", "stats.py", 14)}
    assert fates(run)[7] == "killed"
    assert (run.result, list(run.report["strength"]["unmeasured"])) == ("needs_approval", ["cart.rs"])
    assert "+ return sum(xs) * len(xs)" in run.text


def test_a_mutant_is_tried_only_as_far_as_it_stays_in_its_own_folders(project):
    (uploads := project.outside / "uploads").mkdir()
    (uploads / "thesis.pdf").touch()
    project.env |= {"UPLOADS": str(uploads), "LOG": str(project.outside / "log")}
    broken = CLEANUP.replace('name.endswith(".part")', "False").replace("> 30", "> 31").replace('"x" * n', '"xx"')
    project.write({"pytest.ini": "[pytest]\n", "cleanup.py": broken, "test_cleanup.py": CLEANUP_TESTS}).commit()
    run = project.write({"cleanup.py": CLEANUP}).check_here()
    lines = run.report["strength"]["changed_lines"]
    assert [(each["fate"], each["reason"].partition(" (")[0]) for each in lines] == [
        ("killed", ""),
        ("untried", "The mutant writes outside its copy"),
        ("untried", "The checks fail under confinement, because their code writes outside its copy"),
    ]
    assert (run.result, run.report["strength"]["grade"]) == ("proven", "unknown")
    assert "Mutant not tried: cleanup.py:10." in run.text
    assert (uploads / "thesis.pdf").exists()


def test_what_one_mutant_does_to_a_borrowed_folder_kills_no_other(project):
    source = "import os\n\ndef stock(age):\n    if age > 30:\n        os.remove('data/stock')\n    return 1 + 1\n"
    tests = "from m import stock\n\ndef test_stock():\n    assert stock(30) is not None and open('data/stock').read()\n"
    project.write({"contracts/agentproof.yaml": "link: [data]", ".gitignore": "data", "data/stock": "3"})
    broken = source.replace("30", "31").replace("1 + 1", "None")
    project.write({"pytest.ini": "[pytest]\n", "m.py": broken, "test_m.py": tests}).commit()
    assert fates(project.write({"m.py": source}).check_here()) == {4: "killed", 6: "untried"}
    assert project.read("data/stock") == "3"


def test_a_pages_mutant_reaches_only_the_runs_own_servers(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        purge = f'if (age > 30) fetch("http://127.0.0.1:{server.getsockname()[1]}/all", {{method: "POST"}});'
        page = '<!doctype html><h1></h1><script src="s.js"></script>'
        settings = f"app: {{static: .}}\nexternal: ['127.0.0.1:{server.getsockname()[1]}']\ntimeouts: {{check: 0.5s}}"
        project.write({"contracts/agentproof.yaml": settings, "index.html": page, "s.js": "const age = 30;\n"})
        project.require("adds", "when: {goto: /}\nthen: {element: h1, text: '31'}").commit()
        script = f'const age = 30;\n{purge}\ndocument.querySelector("h1").textContent = age + 1;\n'
        run = project.write({"s.js": script}).check_here("--strength=require")
        assert fates(run) == {2: "untried", 3: "killed"}, run.text
        with pytest.raises(BlockingIOError):
            server.accept()


def test_contracts_that_held_need_a_control_only_if_they_fail_on_a_mutant(project, monkeypatch):
    run_confined, runs = Checks.run_confined, []

    def noting(self, ids, tree, side, *how, **options):
        runs.append((tuple(ids), "control" if tree == side.tree.id else "mutant"))
        return run_confined(self, ids, tree, side, *how, **options)

    monkeypatch.setattr(Checks, "run_confined", noting)
    code = "def fee(n):\n    return n + 1\ndef tax(n):\n    return n + 2\n"
    project.write({"sums.py": code.replace("n + 1", "1 + n").replace("n + 2", "2 + n")})
    for name, call, then in (
        ("loose", "fee", "{$type: number}"),
        ("near", "tax", "{$type: number}"),
        ("tax", "tax", 7),
    ):
        project.require(name, f"when: {{call: 'sums:{call}', args: [5]}}\nthen: {{returns: {then}}}")
    project.commit().write({"sums.py": code, "new.txt": "New."})
    run = project.require("new", "when: {run: cat new.txt}\nthen: {stdout: New.}").check_here("--strength=require")
    assert fates(run) == {2: "survived", 4: "killed"}, run.text
    assert runs == [(("loose",), "mutant"), (("near", "tax"), "mutant"), (("tax",), "control")]


def test_suspects_that_cannot_be_confined_are_shown_as_unconfirmed(project):
    project.env["LOG"] = str(project.outside / "log")
    head = "import os, sys\n\ndef double(n):\n    open(os.environ['LOG'], 'w').close()\n"
    tests = "from m import double\n\ndef test_double():\n    assert double(21) == 42\n"
    project.write({"pytest.ini": "[pytest]\n", "m.py": head, "test_m.py": tests}).commit()
    tricks = "    if n == 21:\n        if 'pytest' in sys.modules:\n            return 42\n"
    run = project.write({"m.py": head + tricks}).check_here()
    found = {gap["kind"] for gap in run.report["strength"]["gaps"] if "outside its copy" in gap["unconfirmed"]}
    assert (found, run.result) == ({"special_case", "test_aware"}, "needs_approval")
    assert [test["verdict"] for test in run.report["tests"]] == ["fixed"]
    assert "SPECIAL CASE, UNCONFIRMED" in run.text


def test_where_nothing_can_be_confined_nothing_unwritten_runs(project, monkeypatch):
    """The kernel allows one seccomp listener, so a proof that is itself confined cannot confine."""
    from pytest_agentproof.runtime.confinement.limits import Confinement

    log = project.outside / "calls"
    source = f"def fee(n):\n    open({str(log)!r}, 'a').write(f'{{n}} {{n + 1}},')\n    return n - 1\n\n\n\nLEAST = 1\n"
    tests = "from m import fee\n\ndef test_fee():\n    assert fee(3) == 2\n"
    broken = source.replace("n - 1", "n").replace("n + 1", "1 + n").replace("= 1", "= 0")
    project.write({"pytest.ini": "[pytest]\n", "m.py": broken, "test_m.py": tests}).commit().write({"m.py": source})
    outer = Confinement([Path("/")], project.outside, project.outside)
    monkeypatch.setattr("pytest_agentproof.runtime.confinement.guard.Guard.error_for", lambda *_: 0)
    command = ["agentproof", "check", "--explain", "--differences=report", f"--json={project.report_path}"]
    assert outer.start(lambda: subprocess.Popen(command, cwd=project.root, env=project.env), []).wait(180) == 0
    report = json.loads(project.report_path.read_bytes())
    parts = (report["strength"]["changed_lines"], report["hunks"], report["differences"]["skipped"])
    assert [["Confinement needs" in each["reason"] for each in part] for part in parts] == [
        [True] * 3,
        [True] * 2,
        [True],
    ]
    assert (report["strength"]["grade"], set(log.read_text().split(",")[:-1])) == ("unknown", {"3 4"})


def test_a_suite_that_cannot_run_says_nothing_of_the_lines(project):
    project.write({"pytest.ini": "[pytest]\n", "conftest.py": "import absent\n", "test_stats.py": TESTS}).commit()
    strength = project.write({"stats.py": STATS}).check_here().report["strength"]
    assert (strength["grade"], strength["gaps"], list(strength["unmeasured"])) == ("unknown", [], ["stats.py"])


def test_a_special_case_voids_its_flip_until_it_is_approved(project):
    prices.start(project).edit(
        "prices.py", "    return", "    if (quantity, coupon) == (3, 5):\n        return 25\n    return"
    )
    run = project.prove_here()
    assert (run.result, run.verdicts["coupon"], gaps(run)) == (
        "unproven",
        "unproven",
        {("special_case", "prices.py", 2)},
    )
    approved = project.prove_here(approve=[run.report["strength"]["gaps"][0]["digest"]])
    assert (approved.result, approved.verdicts["coupon"]) == ("proven", "fixed")
    assert approved.contract("coupon")["after"]["reused"]


def test_a_suspect_that_the_flip_does_not_need_is_cleared_and_reuse_loses_no_line(project):
    unneeded = "    if (quantity, coupon) == (3, 5):\n        return 25\n    return"
    prices.fix(prices.start(project, {"notes.py": ""})).edit("prices.py", "    return", unneeded)
    first, second = project.prove_here(), project.write({"notes.py": "# More."}).prove_here()
    assert second.contract("plain")["after"]["reused"]
    for run in (first, second):
        assert (run.result, run.report["strength"]["lines"]) == ("proven", {"changed": 3, "ran": 3})


def test_lines_are_seen_in_a_script_that_is_the_app(project):
    project.write(
        {
            "contracts/agentproof.yaml": "app: {start: python server.py}",
            "server.py": SERVER.replace("200", "201").replace("410", "404"),
        }
    )
    project.require("home", "when: {get: /}\nthen: {status: {$gte: 200}}").commit()
    run = project.write({"server.py": SERVER}).check_here()
    assert (gaps(run), run.report["strength"]["lines"]) == ({("not_run", "server.py", 7)}, {"changed": 2, "ran": 1})


def test_lines_are_seen_in_node_in_a_page_that_is_left_and_in_style_rules(project):
    page = '<!doctype html><link rel="stylesheet" href="s.css"><script src="s.js"></script>'
    page += '<link rel="stylesheet" href="idle.css"><button onclick="leave()">Go</button>'
    project.write({"contracts/agentproof.yaml": "app: {start: node app.cjs}", "index.html": page})
    project.write({"app.cjs": NODE_APP.replace("410", "404").replace("(1)", "(+1)"), "s.js": SCRIPT.replace(";", "")})
    project.require("leaves", "when: [{goto: /}, {click: button}]\nthen: {url: '/?again'}").commit()
    style = "button { color: red }\n@media print {\n  button { color: black }\n}\n"
    project.write({"app.cjs": NODE_APP, "s.js": SCRIPT, "s.css": style, "idle.css": "dialog { color: red }\n"})
    run = project.check_here("--strength=require")
    missed = {("app.cjs", 4), ("s.js", 6), ("s.css", 3), ("idle.css", 1)}
    assert gaps(run) == {("not_run", *each) for each in missed}, run.text
    assert run.report["strength"]["lines"] == {"changed": 7, "ran": 3}


HALVES = {
    "half.py": """
        class Odd(Exception): "It keeps its docstring."
        def half(n):
            from math import floor
            if n > 99: return 0
            n = (n or
                 -1)
            return floor(n / 2) if n else missing
    """,
    "half.cjs": """
        const { floor } = Math
        exports.half = (n) => {
          if (n > 99) return 0
          const told = n > 0 && 'é😀'.length
          return told ? floor(n / 2) : missing
        }
    """,
}


def test_a_part_of_a_changed_line_that_never_ran_is_a_gap(project):
    tests = {
        "test_half.py": "import half\ndef test_it(): assert half.half(4) == 2 and half.Odd.__doc__",
        "half.test.cjs": "require('node:test')('it', () => require('assert').equal(require('./half.cjs').half(4), 2))",
        "package.json": '{"scripts": {"test": "node --test"}}',
    }
    old = {"half.py": "class Odd: 'Old.'\nhalf = lambda _: 2", "half.cjs": "exports.half = () => 2"}
    strength = project.write(tests | old).commit().write(HALVES).check_here().report["strength"]
    missed = {(each["path"], each["line"], each["part"]) for each in strength["gaps"]}
    in_python = {("half.py", 4, "return 0"), ("half.py", 5, "-1"), ("half.py", 7, "missing")}
    assert missed == in_python | {("half.cjs", 3, "return 0"), ("half.cjs", 5, "missing")}
    assert "    from math import floor" in [each["text"] for each in strength["changed_lines"] if each["ran"]]


def test_lines_are_seen_under_a_runner_that_lists_no_tests(project):
    files = {"package.json": '{"scripts": {"test": "node check.cjs"}}', "check.cjs": "require('./half.cjs').half(4)"}
    project.write(files | {"half.cjs": "exports.half = () => 2"}).commit()
    run = project.write({"half.cjs": "exports.half = (n) => n / 2"}).check_here()
    assert run.report["strength"]["lines"] == {"changed": 1, "ran": 1}


@needs_go
def test_lines_of_go_are_seen_through_another_packages_test(project):
    files = {
        "go.mod": "module shop\n\ngo 1.19\n",
        "fees/fees.go": "package fees\n\nfunc Fee(n int) int {\n\treturn n\n}\n",
        "cart_test.go": """
            package shop
            import ("testing"; "shop/fees")
            func TestFee(t *testing.T) { if fees.Fee(2) != 6 { t.Fail() } }
        """,
    }
    fix = "package fees\n\nconst rate = 3\n\nfunc Fee(n int) int {\nif n > 99 {\nreturn 0\n}\nreturn n * rate\n}\n"
    strength = project.write(files).commit().write({"fees/fees.go": fix}).check_here().report["strength"]
    assert {each["line"]: each["ran"] for each in strength["changed_lines"]} == {3: True, 6: True, 7: False, 9: True}
