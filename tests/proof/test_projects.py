"""Contracts are found wherever the project keeps them, and whatever the patch moves."""

import pytest

from tests.prices import BUG, COUPON, FIX, PLAIN, edits_of, fix, start


def move(workspace, folder, *names):
    (workspace.root / folder).mkdir()
    workspace.git("mv", *names, folder)
    return workspace


def test_contracts_behind_a_link_run_and_their_edits_are_seen(workspace):
    start(workspace).git("mv", "contracts", "specs")
    (workspace.root / "contracts").symlink_to("specs")
    run = workspace.commit().edit("specs/coupon.yaml", "25", "15").prove_here()
    assert (run.result, run.verdicts) == ("needs_approval", {"coupon": "redefined", "plain": "held"})


@pytest.fixture
def with_subproject(workspace):
    return move(fix(start(workspace)), "svc", "pytest.ini", "prices.py", "contracts").commit()


def test_a_subproject_that_the_patch_leaves_alone_is_only_named(with_subproject):
    run = with_subproject.write({"README": "Services"}).prove_here()
    assert (run.verdicts, "does not change svc/" in run.text) == ({}, True)


def test_a_subproject_that_the_patch_moves_is_proved_against_its_old_contracts(with_subproject):
    with_subproject.git("mv", "svc", "api")
    run = with_subproject.edit("api/prices.py", FIX, BUG).edit(f"api/{COUPON}", "25", "15").prove_here()
    assert (run.result, run.verdicts) == ("needs_approval", {"api/coupon": "redefined", "api/plain": "held"})
    assert list(edits_of(run).values()) == [(25, 15, "failed")]


def test_a_subproject_that_fails_says_which_ignored_file_it_lacks(with_subproject):
    with_subproject.write({"svc/contracts/agentproof.yaml": "copy: [rates.csv]"}).edit("svc/prices.py", FIX, BUG)
    notes = [note["message"] for note in with_subproject.prove_here().report["notes"]]
    assert any(note.startswith("In svc/: 'copy' names rates.csv") for note in notes), notes


def test_removing_a_subproject_is_an_edit(with_subproject):
    with_subproject.git("rm", "-rqf", "svc")
    assert list(edits_of(with_subproject.prove_here())) == [("svc/", "contracts")]


def test_addopts_cannot_name_another_contracts_folder(workspace):
    fix(start(workspace)).commit().edit("prices.py", FIX, BUG)
    run = workspace.write({"pytest.ini": "[pytest]\naddopts = -o agentproof_dir=nowhere\n"}).prove()
    assert run.verdicts == {"coupon": "regressed", "plain": "held"}


def test_approving_reuses_the_run_that_showed_the_edit_only_while_nothing_else_changes(workspace):
    runs = workspace.outside / "runs"
    start(workspace).edit("prices.py", "    return", f"    open({str(runs)!r}, 'a').write('.')\n    return")
    approve = f"--proof-approve={fix(workspace).edit(PLAIN, '20', '{$gt: 0}').prove().report['approval']}"
    runs.write_text("")
    approved = workspace.prove(approve)
    assert (approved.code, approved.result, runs.read_text()) == (0, "proven", "")
    assert workspace.edit("prices.py", FIX, BUG).prove(approve).result == "failed"


def test_the_after_side_is_reused_until_a_file_that_it_loaded_changes(workspace):
    start(workspace, {"tax.py": "def rate():\n    return 19\n", COUPON: None})
    workspace.require("tax", "when: {call: 'tax:rate'}\nthen: {returns: 19}").commit()
    fix(workspace).prove_here()
    run = workspace.edit("tax.py", "19", "20").prove_here()
    assert run.verdicts == {"plain": "held", "tax": "regressed"}
    assert [run.contract(name)["after"]["reused"] for name in run.verdicts] == [True, False]


@pytest.mark.parametrize("read", ["subprocess.check_output(['cat', 'rate.py'], text=True)", "open('rate.py').read()"])
def test_a_contract_that_read_a_file_unseen_is_not_reused(workspace, read):
    workspace.write({"tax.py": f"import subprocess\ndef rate(): return {read}", "rate.py": "19"})
    workspace.require("tax", "when: {call: 'tax:rate'}\nthen: {returns: '19'}").commit().prove_here()
    assert workspace.write({"rate.py": "20"}).prove_here().verdicts == {"tax": "regressed"}
