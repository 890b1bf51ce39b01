import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.agent.claims.audit import audit
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.record.report import Report

TREE, OTHER = "a1" * 20, "b2" * 20


def side(name, outcome):
    """One step with one check, then one that runs only if the first passed."""
    status, check = {"blocked": ("failed", "not_run"), "failed": ("completed", "failed")}.get(
        outcome, ("completed", "passed")
    )
    later = ("completed", "passed") if check == "passed" else ("not_run", "not_run")
    steps = [
        {
            "id": f"{name}.when{n}",
            "action": "click",
            "status": status,
            "checks": [{"id": f"{name}.when{n}.check1", "subject": "total", "outcome": check}],
        }
        for n, (status, check) in enumerate([(status, check), later], 1)
    ]
    return {"outcome": outcome, "steps": steps}


def contract(name, verdict, before, after, runs=()):
    sides = {"before": side(name, before), "after": side(name, after) | {"runs": runs}}
    return {"id": name, "requirement": f"It {name}.", "file": "c.yaml", "line": 1, "verdict": verdict, **sides}


def report(*contracts, tree=TREE, **more):
    revisions = {"before": {"commit": "c", "tree": "t"}, "after": {"commit": "c", "tree": tree}}
    return Report.model_validate({"result": "failed", "contracts": contracts, **revisions, **more})


EDIT = {"digest": "d", "subject": "free", "kind": "changed", "field": "then"}
REPORT = report(
    contract("coupon", "fixed", "failed", "passed"),
    contract("plain", "held", "passed", "passed"),
    contract("fits-a-phone", "failing", "failed", "failed"),
    contract("saves", "failing", "failed", "blocked"),
    contract("stale-build", "unknown", "failed", "error"),
    contract("races", "flaky", "failed", "passed", ["passed", "failed"]),
    contract("free", "redefined", "passed", "passed"),
    contract("pay[card]", "fixed", "failed", "passed"),
    contract("pay[gift card]", "failing", "failed", "failed"),
    edits=[EDIT],
    tests=[
        {"id": "tests/test_a.py::test_sum[1]", "verdict": "fixed", "before": "failed", "after": "passed"},
        {"id": "tests/test_a.py::test_skipped", "verdict": "unproven", "after": "skipped"},
    ],
)


def marks(text, reports=(REPORT,)):
    return [each.mark for each in audit(text, "done.md", reports, TREE).claims]


@pytest.mark.parametrize(
    ("claim", "mark"),
    [
        ("I fixed the coupon [coupon].", "supported"),
        ("The total is right. [coupon.when1, coupon.when2.check1]", "supported"),
        ("Plain orders work (`plain`).", "supported"),
        ("Cards work [pay[card]].", "supported"),
        ("Fixed tests/test_a.py::test_sum[1].", "supported"),
        ("The button still fails [fits-a-phone].", "supported"),
        ("The coupon still fails [coupon].", "contradicted"),
        ("Fixed the button that did not pass [fits-a-phone].", "contradicted"),
        ("fits-a-phone holds.", "contradicted"),
        ("Both work [coupon] [fits-a-phone.when1].", "contradicted"),
        ("Paying works [pay].", "contradicted"),
        ("Gift cards work [pay[gift card]].", "contradicted"),
        ("Shipping is right [free].", "contradicted"),
        ("Shipping is right [free.when1.check1].", "contradicted"),
        ("It saves [saves].", "attempted"),
        ("I clicked Save [saves.when1].", "attempted"),
        ("The order is stored [saves.when2.check1].", "attempted"),
        ("I fixed plain orders [plain].", "unverified"),
        ("The next step works [fits-a-phone.when2.check1].", "unverified"),
        ("The preview works [stale-build.when1.check1].", "unverified"),
        ("No more races [races].", "unverified"),
        ("It works [coupon, cuopon].", "unverified"),
        ("It works, see `coupon` and coupon.when9.check1.", "unverified"),
        ("It works [tests/test_a.py::test_skipped].", "unverified"),
        ("The coupon works, see [the docs](coupon) and `totals[coupon]`.", "unverified"),
    ],
)
def test_marks(claim, mark):
    assert marks(claim) == [mark]


def test_headings_code_and_small_talk_are_no_claims():
    text = "# Done\n\nWhat I did:\n\n- The coupon applies\n  once [coupon].\n- Tidied up.\n\n```\n[saves]\n```\nBye."
    found = audit(text, "done.md", [REPORT], TREE)
    assert [(each.claim.line, each.mark) for each in found.claims] == [(5, "supported"), (7, "unverified")]
    assert (found.supported, audit("Bye.", "done.md", [REPORT], TREE).supported) == (False, False)


def test_evidence_from_another_tree_is_stale_and_the_newest_of_this_one_decides():
    fixed, broken = contract("coupon", "fixed", "failed", "passed"), contract("coupon", "failing", "failed", "failed")
    assert marks("Works [coupon].", [report(fixed, tree=OTHER)]) == ["stale"]
    assert marks("Works [coupon].", [report(fixed, tree=OTHER), report(broken), report(fixed)]) == ["contradicted"]
    assert marks(f"Tree: {OTHER[:7]}\n\nWorks [coupon].") == ["stale"]
    assert marks("Works [coupon].", []) == ["unverified"]


def test_an_approved_edit_supports_a_claim_and_one_case_never_stands_for_all():
    approved = report(contract("free", "redefined", "passed", "passed"), edits=[EDIT | {"approved": True}])
    narrowed = report(contract("pay[card]", "fixed", "failed", "passed"), partial=True)
    assert marks("It holds [free]. It works [pay].", [approved, narrowed]) == ["supported", "unverified"]


def test_a_report_in_json():
    claims = [{"text": "Done", "evidence": ["coupon"]}, {"text": "Saved", "evidence": "saves"}, {"text": "Tidy"}]
    assert marks(json.dumps({"tree": TREE, "claims": claims})) == ["supported", "attempted", "unverified"]
    assert marks(f"```json\n{json.dumps(claims, indent=2)}\n```\n") == ["supported", "attempted", "unverified"]
    with pytest.raises(Unreadable, match=r"done.md: at claims.0.cites, .*The form is"):
        marks('{"claims": [{"text": "Done", "cites": []}]}')


@given(st.lists(st.sampled_from(["[", "]", "`", " ", ".", "\n", "- ", "saves", "races", "works", "not fixed", ","])))
def test_without_passing_evidence_no_success_is_supported(parts):
    claims = audit("x " + "".join(parts), "done.md", [REPORT], TREE).claims
    assert all(each.claim.admits_failure for each in claims if each.mark == "supported")


def test_the_command_holds_a_report_against_a_real_proof(till):
    (till.outside / "done.md").write_bytes("I fixed the coupon [coupon.when1.check1].\r\n".encode("utf-16"))
    till.edit("prices.py", "(price - coupon) * quantity", "price * quantity - coupon").check_here()
    done = till.agentproof_here("claims", till.outside / "done.md")
    assert (done.code, done.stdout.split()[0], "returns: 25" in done.stdout) == (0, "SUPPORTED", True)

    done = till.write({"later.txt": ""}).agentproof("claims", "-", "--format=json", stdin="It works [coupon].")
    assert (done.code, json.loads(done.stdout)["claims"][0]["status"]) == (1, "stale")
    till.agentproof_here("claims", "absent.md").assert_refused(2, "absent.md cannot be read")
