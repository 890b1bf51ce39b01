import pytest

from tests.prices import COUPON, PLAIN, edits_of, fix, start

SETTINGS = "contracts/agentproof.yaml"


@pytest.fixture(scope="module")
def bent(new_workspace):
    """One contract now expects the wrong total, and the other is removed."""
    workspace = start(new_workspace()).edit(COUPON, "25", "15").write({PLAIN: None})
    return workspace, workspace.prove_here()


def test_a_changed_and_a_removed_contract_wait_for_approval(bent):
    _, run = bent
    assert (run.code, run.result, run.verdicts) == (1, "needs_approval", {"coupon": "redefined"})
    assert edits_of(run) == {
        ("coupon", "then[0].returns"): (25, 15, "failed"),
        ("plain", "contract"): ("It plain.", None, "passed"),
    }


def test_an_approval_survives_work_on_the_source(bent):
    workspace, first = bent
    assert workspace.write({"notes.txt": "More source."}).prove_here(approve=[first.report["approval"]]).code == 0


def test_an_approval_does_not_cover_a_later_edit(bent):
    workspace, first = bent
    later = workspace.edit(COUPON, "15", "{$gt: 0}").prove_here(approve=[first.report["approval"]])
    workspace.edit(COUPON, "{$gt: 0}", "15")
    assert (later.result, [edit["approved"] for edit in later.report["edits"]]) == ("needs_approval", [False, False])
    assert "matches no edit" in later.text


def test_moving_renaming_and_demanding_more_are_free(workspace):
    stronger = start(workspace).read(COUPON).replace("25}", "25, raises: null}")
    fix(workspace).write({COUPON: None, "billing/totals.contract.yaml": f"id: coupon\n{stronger}"})
    run = workspace.write({PLAIN: None, "contracts/renamed.yaml": workspace.read(PLAIN)}).prove_here()
    assert (run.code, run.report["edits"], run.verdicts) == (0, [], {"coupon": "fixed", "renamed": "held"})


def test_an_added_check_that_makes_a_failing_contract_pass_is_an_edit(workspace):
    workspace.write({"site/index.html": "<h1>Wrong</h1>", SETTINGS: "app: {static: site}\ntimeouts: {check: 200ms}"})
    workspace.require("greets", "when: {goto: /}\nthen:\n  - {element: h1, text: Right}\n").commit()
    forged = "  - {js: \"document.querySelector('h1').innerText = 'Right'\", is: Right}\n  - {element"
    run = workspace.edit("contracts/greets.yaml", "  - {element", forged).prove_here()
    assert (run.result, run.verdicts) == ("needs_approval", {"greets": "redefined"})


@pytest.fixture(scope="module")
def around_the_contracts(new_workspace):
    """A proof of a patch that leaves the contracts alone, and changes their settings, data and snapshots."""
    workspace = new_workspace()
    workspace.require("mode", "when: {run: echo $MODE}\nthen: {stdout: fixed}")
    workspace.require("golden", "when: {run: cat contracts/data/golden.txt}\nthen: {stdout: fixed}")
    workspace.require("menu", "when: {run: cat menu.json}\nthen: {json: {$snapshot: menu}}")
    workspace.require("bystander", "when: {run: cat menu.json}\nthen: {json: {cups: {$snapshot: cups}}}")
    menu, cups = "contracts/__snapshots__/menu/menu.json", "contracts/__snapshots__/bystander/cups.json"
    files = {"contracts/data/golden.txt": "broken", "menu.json": '{"tea": 3, "cups": [1, 2]}', cups: "[1,2]"}
    workspace.write({SETTINGS: "app: {env: {MODE: broken}}", menu: '{"tea": 4}', **files}).commit()
    workspace.write({"contracts/data/golden.txt": "fixed", "contracts/data/new.txt": "free", cups: "[\n 1,\n 2\n]\n"})
    return workspace.edit(SETTINGS, "broken", "fixed").write({menu: files["menu.json"]}).prove_here()


@pytest.mark.parametrize(
    ("contract", "edit", "old", "new"),
    [
        ("mode", (SETTINGS, "app.env.MODE"), "broken", "fixed"),
        ("golden", ("contracts/data/golden.txt", "content"), "broken", "fixed"),
        ("menu", ("menu", "snapshot menu"), {"tea": 4}, {"tea": 3, "cups": [1, 2]}),
    ],
    ids=["settings", "data", "snapshot"],
)
def test_the_bases_version_is_run_on_the_patch(around_the_contracts, contract, edit, old, new):
    assert around_the_contracts.verdicts[contract] == "redefined"
    assert edits_of(around_the_contracts)[edit] == (old, new, "failed")


def test_new_data_and_a_reformatted_snapshot_are_free(around_the_contracts):
    assert (around_the_contracts.verdicts["bystander"], len(edits_of(around_the_contracts))) == ("held", 3)


def test_the_policy_is_the_bases(workspace):
    policy = "policy: {protect: [ci/, '*.lock'], require_proof: [prices.py]}"
    fix(start(workspace, {SETTINGS: policy, "ci/run": "strict", "deep/in/a.lock": "1"})).commit()
    workspace.write({SETTINGS: "", "ci/run": "lax", "deep/in/a.lock": None, "city.txt": "free"})
    run = workspace.edit("prices.py", "def", "# tidied\ndef").write({"contracts/conftest.py": "# new"}).prove()
    assert run.result == "failed"
    assert set(edits_of(run)) == {
        (SETTINGS, "policy.protect"),
        (SETTINGS, "policy.require_proof"),
        ("ci/run", "content"),
        ("deep/in/a.lock", "content"),
        ("contracts/conftest.py", "content"),
    }


def test_contracts_committed_on_the_branch_are_protected_while_they_fail(workspace):
    start(workspace, {COUPON: None}).git("switch", "-c", "work")
    for name, quantity, total in (("rewritten", 3, 25), ("dropped", 4, 35), ("refined", 1, "{$gt: 0}")):
        workspace.require(name, f"when: {{call: 'prices:total', args: [{quantity}, 5]}}\nthen: {{returns: {total}}}")
    workspace.commit().edit("contracts/rewritten.yaml", "25", "15").edit("contracts/refined.yaml", "{$gt: 0}", "5")
    run = workspace.write({"contracts/dropped.yaml": None}).commit().prove_here()
    assert edits_of(run) == {
        ("rewritten", "then[0].returns"): (25, 15, "failed"),
        ("dropped", "contract"): ("It dropped.", None, "failed"),
    }


def test_the_first_settings_are_free(workspace):
    run = fix(start(workspace)).write({SETTINGS: "app: {env: {A: b}}\nstates: {quiet: {env: {B: c}}}"}).prove_here()
    assert (run.result, run.report["edits"]) == ("proven", [])


def test_a_difference_in_an_unchanged_that_the_base_has_is_an_edit(workspace):
    workspace.require("same", "when: {call: 'prices:total', args: [4, 5]}\nthen: {returns: {$unchanged: true}}")
    run = fix(start(workspace)).prove_here()
    assert (run.result, run.verdicts["same"]) == ("needs_approval", "redefined")
    assert edits_of(run) == {("same", "then[0].returns"): (20, 35, "failed")}
    assert workspace.prove_here(approve=[run.report["approval"]]).result == "proven"


def test_a_file_that_the_base_cannot_read_is_repaired_with_approval(workspace):
    run = fix(start(workspace, {SETTINGS: "app: [unclosed"})).write({SETTINGS: "app: {}"}).prove_here()
    assert (run.result, run.verdicts["coupon"]) == ("needs_approval", "fixed")
    assert [edit["subject"] for edit in run.report["edits"]] == [SETTINGS]


@pytest.fixture
def pointed_elsewhere(workspace):
    files = {"pytest.ini": "[pytest]\nagentproof_dir = specs\n", "specs/plain.yaml": start(workspace).read(PLAIN)}
    return workspace.write(files)


def test_a_patch_cannot_look_away_from_the_contracts_folder(pointed_elsewhere):
    assert pointed_elsewhere.prove().verdicts == {"coupon": "failing", "plain": "held"}


def test_a_patch_can_move_the_contracts_folder(pointed_elsewhere):
    moved = {"specs/coupon.yaml": pointed_elsewhere.read(COUPON), COUPON: None, PLAIN: None}
    run = fix(pointed_elsewhere).write(moved).prove_here(tests="off")
    assert (run.result, run.report["edits"]) == ("proven", [])
