"""Every YAML example in the docs is linted and run."""

import json
import os
import re
import shutil
import textwrap
from pathlib import Path

import pytest
import yaml

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.checks import PAGE_VALUES, TARGETED
from pytest_agentproof.contract.given import Start
from pytest_agentproof.contract.locator import Element
from pytest_agentproof.contract.matchers import MATCHERS
from pytest_agentproof.contract.model import Header
from pytest_agentproof.contract.settings import Answer, Config, Policy, Process, Timeouts
from pytest_agentproof.contract.steps import Options
from pytest_agentproof.contract.warnings import warnings_about
from tests.contract.support import ACTIONS, refusal_of, suite_of
from tests.contract.test_schema import complaints
from tests.language import run_once, trouble
from tests.proof.tests.support import judge
from tests.runners.support import install, needs_node_runners, package

ROOT = Path(__file__).parent.parent
GUIDE = "../pytest_agentproof/contract/guide.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "docs" / GUIDE]
# What the examples may take for granted.
SETTINGS = "services: {payments: {stub: {/: {}}}, mail: {stub: smtp}}\nstates: {signed_in: {}}"


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    found = re.findall(rf"^( *)```{language}\n(.*?)^\1```", text, re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(block) for _, block in found]


def examples():
    for file in PAGES:
        for number, block in enumerate(blocks(file.read_text(encoding="utf-8"), "ya?ml"), 1):
            if file.name != "extending.md":
                yield pytest.param(block, id=f"{file.name}-{number}")


@pytest.mark.parametrize("example", list(examples()))
def test_an_example_is_valid(example):
    if re.search(r"^(- |  )?(requirement|when|then):", example, re.MULTILINE):
        files = {"agentproof.yaml": SETTINGS, "example.yaml": example}
        assert (refusal_of(files), complaints("contract", example)) == ("", [])
        assert [str(w) for contract in suite_of(files).contracts.values() for w in warnings_about(contract)] == []
    else:
        assert (refusal_of({"agentproof.yaml": example}), complaints("settings", example)) == ("", [])


def test_no_example_is_left_out_of_the_runs():
    counts = {file.name: len(blocks(file.read_text(encoding="utf-8"), "ya?ml")) for file in PAGES}
    run_whole = {"README.md", "language.md", "tutorial.md"}
    assert {name: count for name, count in counts.items() if count and name not in run_whole} == {
        "extending.md": 1,
        "guide.md": 4,
        "init.md": 1,
        "runners.md": 1,
        "settings.md": 3,  # the last in drivers/test_postgresql.py
    }


def test_the_contracts_hold_for_an_app_that_the_settings_start(workspace):
    first, services = map(yaml.safe_load, blocks(page("settings.md"), "yaml")[:2])
    first["app"]["env"] |= services["app"]["env"]
    contracts = blocks(page("../README.md") + page("language.md"), "yaml") + blocks(page(GUIDE), "yaml")[:-1]
    workspace.add_app("manual").write({f"contracts/{n}.yaml": text for n, text in enumerate(contracts)})
    done = workspace.write({"contracts/agentproof.yaml": yaml.safe_dump(services | first)}).commit().check()
    assert len(done.verdicts) >= len(contracts)
    assert set(done.verdicts.values()) == {"held"}, done.text


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")
def test_the_guides_settings_start_an_app(workspace):
    files = {
        ".gitignore": "node_modules\n",
        "node_modules/page.txt": "built",
        "package.json": json.dumps({"scripts": {"build": "cp node_modules/page.txt page.txt"}}),
        "seed.py": "import os, sqlite3\nsqlite3.connect(os.environ['DATABASE']).execute('create table teas (name)')",
        "worker.py": "import threading\nthreading.Event().wait()",
        "contracts/agentproof.yaml": blocks(page(GUIDE), "yaml")[-1],
    }
    workspace.add_app("manual").write(files).env["DEMO_PASSWORD"] = "only-for-proofs"
    body = "given: {use: signed_in}\nwhen: {sql: select * from teas}\nthen: [{rows: []}, {file: page.txt, text: built}]"
    (side,) = run_once(workspace, {"starts": body}).values()
    assert (trouble(side), side["outcome"]) == ("", "passed")


def test_the_login_signs_in_to_a_new_django_project(workspace):
    workspace.run("django-admin", "startproject", "club", ".")
    quick = "PASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']\nDEBUG ="
    workspace.edit("club/settings.py", "DEBUG =", quick)
    workspace.write({"contracts/agentproof.yaml": blocks(page("init.md"), "yaml")[0]})
    body = "given: {use: signed_in}\nwhen: {get: /admin/}\nthen: {status: 200, body: {$contains: demo}}"
    (side,) = run_once(workspace, {"admin": body}).values()
    assert (trouble(side), side["outcome"]) == ("", "passed")


@needs_node_runners
def test_the_named_suites_run(workspace):
    maven = """
        #!/bin/sh
        mkdir -p target/surefire-reports
        echo '<testsuite><testcase classname="Cart" name="total"/></testsuite>' > target/surefire-reports/cart.xml
    """
    files = {
        "../bin/mvn": maven,
        "contracts/agentproof.yaml": blocks(page("runners.md"), "yaml")[0],
        "test_cart.py": "def test_total():\n    pass",
        "web/package.json": package("vitest"),
        "web/cart.test.js": "import {test} from 'vitest'\ntest('total', () => {})",
    }
    install(workspace, "web").write(files).commit()
    (workspace.outside / "bin/mvn").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(workspace.outside / "bin"), prepend=os.pathsep)
        tests = judge(workspace, "all").tests
    assert {test.runner: test.verdict for test in tests} == dict.fromkeys(["pytest", "vitest", "junit"], "held")


@pytest.mark.parametrize(
    ("name", "shapes", "more"),
    [
        (
            "language.md",
            [Header, Start, Options, Element, *TARGETED.values(), *ACTIONS.values()],
            [*MATCHERS, *PAGE_VALUES],
        ),
        ("settings.md", [Config, Process, Answer, Timeouts, Policy], []),
    ],
)
def test_every_key_is_documented(name, shapes, more):
    keys = {*more, *(key for shape in shapes for key in shape.key_names())}
    assert [key for key in sorted(keys) if not re.search(rf"`\{{?{re.escape(key)}[`:]", page(name))] == []


def test_the_stated_limits_are_the_real_ones():
    sizes = [f"{size >> 20} MB" for size in (limits.FILE_BYTES, limits.OBSERVED_BYTES)]
    counts = [f"{n:,}" for n in (limits.NESTING, limits.VALUES, limits.REPEATS, limits.ROWS, limits.REGEX_REPEATS)]
    assert [figure for figure in (*sizes, *counts) if f"| {figure} " not in page("limits.md")] == []


def test_the_message_in_the_authoring_page_is_the_real_one():
    files = {"cart.yaml": "requirement: r\nwhen:\n  run: ls\nthen: {stdot: saved}"}
    assert f"{refusal_of(files)}\n" in blocks(page("authoring.md"), "text")


def test_the_added_action_works_in_a_proof_in_the_check_and_in_lint(workspace):
    (conftest,), (contract,) = (blocks(page("extending.md"), language) for language in ("python", "yaml"))
    export = "import sys\nopen(sys.argv[1], 'w').write('id,total\\n1,15\\n')\n"
    workspace.write({"contracts/conftest.py": conftest, "export.py": export}).commit()
    workspace.write({"contracts/export.yaml": contract}).edit("export.py", "15", "25")
    assert workspace.prove().verdicts == workspace.check().verdicts == {"export": "fixed"}
    assert workspace.agentproof("lint").stdout == "1 contract, no mistakes, no warnings.\n"
    assert "Read a CSV file in the state folder." in workspace.agentproof("schema").stdout
