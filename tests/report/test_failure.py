import pytest

from pytest_agentproof.report import failure
from tests.report import samples


def test_a_failed_check_in_the_authoring_loop():
    contract = samples.contract("coupon", "failing", None, samples.order("coupon", "25"))
    assert failure.render(contract) == (
        """\
json.total: got "25" (string), expected 25 (number)

It coupon.

contracts/cart.yaml:7:19: json.total did not hold after post /orders
  7 |   - json: {total: 25}
    |                   ^^ expected 25 (number)
    | actual   "25" (string)"""
    )


def test_in_a_proof_it_names_the_verdict_the_base_and_the_way_on():
    text = failure.render(samples.coupon("coupon", "regressed", 25, 15))
    assert text.splitlines()[0] == "regressed: json.total: got 15, expected 25"
    assert "Before the patch: passed" in text
    assert "edit the contract" in text


@pytest.mark.parametrize(
    ("name", "opening", "detail"),
    [
        ("tax", "unknown: The app exited", "No module named 'tax'"),
        ("skipped", "unknown: A conftest skipped it.", "run again"),
        ("stock", "flaky: runs disagree (failed, passed)", "Remove the race"),
        ("guard", "vacuous: passed before the patch", "intent: fix"),
        ("secret", "failing: held out", "failed → failed"),
        ("menu", "regressed: click #menu", "menu is null"),
        ("menu", "regressed: click #menu", "GET /menu.js 404"),
    ],
)
def test_every_verdict_has_a_reason(name, opening, detail):
    [text] = (failure.render(contract) for contract in samples.everything().contracts if contract.id == name)
    assert text.startswith(opening)
    assert detail in text


def test_nothing_there_is_not_null():
    side = samples.order("coupon", None)
    assert "actual   null" in failure.render(samples.contract("coupon", "failing", None, side))
    step = side.steps[0]
    step = step.model_copy(update={"checks": (step.checks[1].model_copy(update={"missing": True}),)})
    text = failure.render(samples.contract("coupon", "failing", None, samples.side("failed", step)))
    assert ("nothing there" in text, "null" in text) == (True, False)
