from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, Output
from pytest_agentproof.report import agent, findings
from tests.report import samples


def test_what_failed_where_and_what_next():
    report = samples.report(contracts=[samples.coupon("coupon", "regressed", 25, 15), samples.fits()])
    assert agent.render(report, evidence="runs/1") == (
        """\
agentproof: failed (1 fixed, 1 regressed): coupon regressed
This patch is blocked by 1 contract.
Fix the code. If the new behaviour is meant, edit the contract and have the edit approved.
What blocks
REGRESSED  coupon  contracts/cart.yaml:1
  A coupon is taken off the order once, not once per item.
  post /orders, json.total (line 7): got 15, expected 25
Other results
FIXED  fits  .primary inside .card: 29 px past right → inside, 0 px over
Evidence: runs/1"""
    )


def test_approval_is_left_to_a_person():
    text = agent.render(samples.needs_approval(), evidence="")
    assert "0 → 4\n  the original fails on the patched code" in text
    assert "only a person may approve" in text


def test_no_proof_is_no_fix():
    report = samples.report("unproven", contracts=[samples.coupon("plain", "held", 25)])
    assert "do not claim one" in agent.render(report, evidence="")


def test_it_stays_short_however_much_failed():
    assert len(agent.render(samples.large(2000), evidence="")) < 1200
    assert (
        len(agent.render(samples.report(contracts=[samples.crashed(f"c{n}") for n in range(500)]), evidence="")) < 600
    )


def test_the_cause_comes_before_the_checks_that_it_broke():
    contract = samples.coupon("coupon", "fixed", 15, 25)

    def with_exit_code(side, code):
        [step] = side.steps
        outcome = CheckOutcome.FAILED if code else CheckOutcome.PASSED
        check = CheckRecord(id="exit", subject="exit_code", outcome=outcome, expected=0, actual=code)
        output = Output(command="total", stderr="Traceback\nImportError: no tea")
        return side.model_copy(
            update={"steps": (step.model_copy(update={"checks": (*step.checks, check), "output": output}),)}
        )

    sides = {"before": with_exit_code(contract.before, 1), "after": with_exit_code(contract.after, 0)}
    assert findings.gist(contract.model_copy(update=sides)) == "exit_code: 1 (ImportError: no tea) → 0"
