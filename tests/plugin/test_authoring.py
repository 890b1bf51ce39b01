"""`pytest contracts/…`: failures, snapshots, pytest-playwright's options, and the app_url fixture."""

import json
import zipfile

from PIL import Image

from tests.language import tea_room
from tests.test_docs import blocks, page

SNAPSHOTS = "contracts/__snapshots__"


def stored(workspace):
    folder = workspace.root / SNAPSHOTS
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_a_failure_reads_as_the_docs_show_it(tmp_path):
    project = tea_room(tmp_path).commit().write({"test-results/mine.txt": "kept"})
    project.write(
        {"server.py": project.read("server.py").replace("at_echo", "at_api").replace("**seen", '"total": "25"')}
    )
    project.require("cart", "when:\n  post: /api/orders\n  json: {item: tea}\nthen:\n  json: {total: 25}")
    project.require("broken", "when: {")  # not named, so not in the way
    done = project.run("pytest", "contracts/cart.yaml")
    assert done.code == 1
    assert blocks(page("authoring.md"), "text")[0] in done.stdout
    assert project.read("test-results/mine.txt") == "kept"


def test_only_a_contract_that_ran_and_passed_has_its_snapshots_touched(workspace):
    kept = {f"{name}/{file}": "old\n" for name in ("fails", "unselected", "gone") for file in ("a.txt", "b.txt")}
    workspace.write({f"{SNAPSHOTS}/{name}": text for name, text in kept.items()})
    workspace.write({f"{SNAPSHOTS}/passes/{name}": "old\n" for name in ("text.txt", "data.txt", "unused.txt")})
    workspace.write(
        {"contracts/__snapshots__/test_other.ambr": "# serializer version: 1\n# name: test_a\n  1\n# ---\n"}
    )
    kept["test_other.ambr"] = workspace.read("contracts/__snapshots__/test_other.ambr")
    workspace.require("passes", "when: {run: 'echo [1]'}\nthen: {stdout: {$snapshot: text}, json: {$snapshot: data}}")
    workspace.require("fails", "when: {run: 'echo new; exit 1'}\nthen: {stdout: {$snapshot: a}}")
    workspace.require("unselected", "when: {run: 'echo new'}\nthen: {stdout: {$snapshot: a}}")
    done = workspace.commit().run("pytest", "contracts", "--snapshot-update", "-k", "not unselected")
    assert stored(workspace) == {**kept, "passes/text.txt": "[1]\n", "passes/data.json": "[\n  1\n]\n"}
    assert f"snapshot removed: {SNAPSHOTS}/passes/unused.txt" in done.stdout
    assert "snapshot report" not in done.stdout


def test_only_missing_snapshots_are_stored_on_request(workspace):
    workspace.write({f"{SNAPSHOTS}/differs/a.txt": "old\n"})
    workspace.require("differs", "when: {run: 'echo new'}\nthen: {stdout: {$snapshot: a}}").commit()
    before = stored(workspace)
    workspace.require(
        "cases", "cases: {a: {n: 1}, b: {n: 2}}\nwhen: {run: 'echo ${{ n }}'}\nthen: {json: {$snapshot: n}}"
    )
    done = workspace.run("pytest", "contracts", "--snapshot-update-new-only")
    assert stored(workspace) == {**before, "cases[a]/n.json": "1\n", "cases[b]/n.json": "2\n"}
    assert "1 failed, 2 passed" in done.stdout


def test_a_picture_is_stored_compared_within_a_tolerance_and_its_difference_shown(workspace):
    html = '<div style="width: 20px; height: 20px; background: green"><p style="height: 1px; margin: 0; %s"></div>'
    workspace.write({"site/index.html": html % "", "contracts/agentproof.yaml": "app: {static: site}"})
    for name, tolerance in (("strict", 19), ("lenient", 20)):
        check = f"{{element: div, screenshot: box, tolerance: {tolerance}}}"
        workspace.require(name, f"when: [{{goto: /}}, {{wait: 0, timeout: 0}}]\nthen: {check}")
    assert workspace.commit().run("pytest", "contracts", "--snapshot-update").code == 0
    proof = workspace.commit().write({"site/index.html": html % "background: blue"}).prove_here()
    assert proof.verdicts == {"strict": "regressed", "lenient": "held"}
    check = proof.contract("strict")["after"]["steps"][1]["checks"][0]
    assert (check["detail"], set(check["images"])) == ("20 pixels differ", {"expected", "actual", "difference"})
    (file,) = workspace.root.glob(f".agentproof/runs/*/{check['images']['difference']}")
    with Image.open(file) as picture:
        assert (picture.getpixel((5, 0)), picture.getpixel((5, 1)) != (255, 0, 0)) == ((255, 0, 0), True)


def test_pytest_playwrights_options_and_fixtures_apply(workspace):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def browser_type_launch_args(browser_type_launch_args):
            assert browser_type_launch_args["slow_mo"] == 1
            return {**browser_type_launch_args, "args": ["--js-flags=--expose-gc"]}

        @pytest.fixture(scope="session")
        def browser_context_args(browser_context_args):
            return {**browser_context_args, "locale": "fr-FR", "timezone_id": "Asia/Tokyo"}
    """
    settings = "app: {static: .}\nstates: {member: {headers: {pin: '${{ secrets.PIN }}'}}}"
    workspace.write({"contracts/conftest.py": conftest, "contracts/agentproof.yaml": settings})
    workspace.write({"index.html": "<title>a</title>"}).commit().env["PIN"] = "9471"
    seen = "[screen.width, navigator.language, new Date().getTimezoneOffset(), typeof gc]"
    workspace.require(
        "passes",
        f"given: {{locale: de-DE}}\nwhen: {{goto: /}}\nthen: {{js: '{seen}', is: [393, de-DE, -540, function]}}",
    )
    workspace.require("fails", "when: {goto: /none}\nthen: {status: 200}")
    workspace.require("secret", "given: {use: member}\nwhen: {goto: /none}\nthen: {status: 200}")
    done = workspace.run("pytest", "contracts", "--device=Pixel 5", "--slowmo=1", "--tracing=retain-on-failure")
    assert "2 failed, 1 passed" in done.stdout
    (trace,) = workspace.root.glob(".agentproof/authoring/**/*.zip")
    assert (trace.parent.name.startswith("fails"), zipfile.is_zipfile(trace)) == (True, True)
    assert f"See {trace}" in done.stdout


def test_a_browser_that_is_not_there_is_named(workspace):
    workspace.write({"contracts/agentproof.yaml": "app: {static: .}"}).require("a", "when: {goto: /}\nthen: {title: a}")
    workspace.env["PLAYWRIGHT_BROWSERS_PATH"] = str(workspace.outside / "none")
    workspace.commit().run("pytest", "contracts", "--browser=webkit").assert_refused(
        1, "could not open a page", "webkit"
    )


def test_app_url_starts_the_app_for_ordinary_tests_and_a_bare_pytest_runs_no_contract(tmp_path):
    test = """
        import json, pathlib, httpx

        def test_start(app_url):
            pathlib.Path("seen.json").write_text(json.dumps(httpx.get(f"{app_url}/start", trust_env=False).json()))
    """
    project = tea_room(tmp_path, with_contracts=True).write({"test_app.py": test}).commit()
    assert "= 1 passed in" in project.run("pytest").stdout
    assert json.loads(project.read("seen.json")) == {"mode": "usual", "files": {}}
    project.write({"contracts/agentproof.yaml": ""})
    project.run("pytest").assert_refused(1, "needs app.start or app.static in contracts/agentproof.yaml")


def test_contracts_are_selected_like_any_test_and_need_no_pytest_playwright(workspace):
    counts = "cases: {one: {n: 1}, two: {n: 2}}\ntags: [cart]\nwhen: {run: 'echo ${{ n }}'}\nthen: {stdout: 1}"
    workspace.require("later", "pending: next week\ntags: cart\nwhen: {run: echo}\nthen: {stdout: a}")
    workspace.require("same", "tags: cart\nwhen: {run: echo}\nthen: {stdout: {$unchanged: true}}")
    workspace.require("untagged", "when: {run: echo}\nthen: {stdout: a}")
    workspace.write({"shop/counts.contract.yaml": f"requirement: r\n{counts}"}).commit()
    named = ["contracts", "shop/counts.contract.yaml::counts[one]"]
    done = workspace.run("pytest", *named, "-m", "cart", "--strict-markers", "-p", "no:playwright")
    assert "1 passed, 1 skipped, 1 deselected, 1 xfailed" in done.stdout


def test_an_action_can_come_from_an_installed_package(workspace):
    (module,), (contract,) = (blocks(page("extending.md"), language) for language in ("python", "yaml"))
    info = "../site/agentproof_csv-1.dist-info"
    package = {
        "../site/agentproof_csv.py": module,
        f"{info}/METADATA": "Name: agentproof-csv\nVersion: 1\nRequires-Dist: pytest-agentproof\n",
        f"{info}/entry_points.txt": "[pytest11]\nagentproof_csv = agentproof_csv\n",
    }
    workspace.write(package).env["PYTHONPATH"] = str(workspace.outside / "site")
    workspace.commit().write({"contracts/export.yaml": contract})
    workspace.write({"export.py": "import sys\nopen(sys.argv[1], 'w').write('id,total\\n1,25\\n')\n"})
    assert workspace.prove().verdicts == {"export": "added"}
    assert workspace.agentproof("lint").code == 0
