"""Forking pytest, and recalling earlier proofs, save time and change no verdict."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks pytest and confines mutants.")

BUG = "def total(price, quantity):\n    return price + quantity\n\ndef tax(price):\n    return price / 5\n"
FIX = BUG.replace("price + quantity", "price * quantity")
TEST = "from prices import total\n\ndef test_total():\n    assert total(2, 3) == 6\n"
# A confined run may write only to its own copy, whose folder of bytecode outlasts it.
COUNTING = """
import os, sys
if probes := os.environ.get("AGENTPROOF_PROBES"):
    with open(os.path.join(probes, "..", "bytecode", "starts"), "a") as log:
        print("started" if "pytest" in sys.orig_argv else "forked", file=log)
"""


@pytest.fixture
def shop(workspace):
    workspace.left_out = ()
    files = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload -p agentproof\n", "conftest.py": COUNTING}
    return workspace.write({**files, "prices.py": BUG, "test_total.py": TEST})


def runs_on(workspace, side):
    return (next(workspace.outside.glob(f"cache/*/copies/{side}0")) / "bytecode/starts").read_text().split()


def verdicts(done):
    return {test["id"].partition("::")[2]: test["verdict"] for test in done.report["tests"]}


def test_every_run_after_the_first_is_forked(shop):
    done = shop.commit().write({"prices.py": FIX}).check()
    assert (verdicts(done), done.report["strength"]["grade"]) == ({"test_total": "fixed"}, "strong")
    assert (runs_on(shop, "after"), runs_on(shop, "before")) == (["started", *["forked"] * 3], ["forked"] * 2)


def test_a_project_that_loads_as_a_plugin_is_never_forked(shop):
    shop.write({"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload -p prices\n"}).commit()
    assert verdicts(shop.write({"prices.py": FIX}).check("--strength=off")) == {"test_total": "fixed"}
    assert set(runs_on(shop, "after") + runs_on(shop, "before")) == {"started"}


def test_a_test_that_fails_only_in_a_fork_is_not_called_fixed(shop):
    picky = "import sys\nfrom prices import total\ndef test_total(): assert total(2, 2) and 'pytest' in sys.orig_argv"
    done = shop.write({"test_total.py": picky}).commit().write({"prices.py": FIX}).check()
    assert (verdicts(done), done.result) == ({"test_total": "held"}, "unproven")


def test_a_test_that_fails_only_in_a_fork_is_not_called_edited_beside_a_new_one(shop):
    picky = "import sys\ndef test_total(): assert 'pytest' in sys.orig_argv"
    done = shop.write({"test_total.py": picky}).commit().write({"test_new.py": "def test_new(): pass"}).check()
    assert (done.code, done.report["edits"]) == (0, [])


def test_a_green_proof_of_the_same_tree_runs_nothing(shop):
    first, earlier = shop.commit().write({"prices.py": FIX}).prove(), runs_on(shop, "after")
    again = shop.prove()
    assert (again.result, again.report["strength"]) == ("proven", first.report["strength"])
    assert (runs_on(shop, "after"), again.report["tests"][0]["reused"]) == (earlier, True)


@pytest.mark.parametrize(
    ("file", "edit", "mutant_runs"),
    [("prices.py", ("def tax(price):\n", "def tax(price):\n    pass\n"), 0), ("test_total.py", ("== 6", "> 5"), 2)],
)
def test_a_mutant_runs_again_only_if_its_tests_or_what_they_run_has_changed(shop, file, edit, mutant_runs):
    shop.commit().write({"prices.py": FIX}).prove()
    earlier = len(runs_on(shop, "after"))
    done = shop.edit(file, *edit).prove()
    assert [line["fate"] for line in done.report["strength"]["changed_lines"] if line["ran"]] == ["killed"]
    own_runs = 2 + (file == "test_total.py")  # the first, the confirmation, and the original of a changed test
    assert len(runs_on(shop, "after")) - earlier == own_runs + mutant_runs
