"""A scripted agent finds its own regression with `compare`, which no test shows."""

from example_app.demo import narration
from example_app.demo.agent import Tools, prove, through_mcp
from example_app.demo.stage import Stage, Surprise
from example_app.demo.story import Expected
from pytest_agentproof.record.report import Result
from pytest_agentproof.record.verdicts import Verdict

PRICES = "example_app/shop/prices.py"
BUG = "    return COUPONS.get(coupon, 0)"
SHARE = "    return round(goods * min(1, COUPONS.get(coupon, 0) / goods))"
FIX = "    return min(goods, COUPONS.get(coupon, 0))"
TEST = "test_a_coupon_takes_off_no_more_than_the_tea_costs"
CALLS = ["quote({'oolong': 2}, 'FIVE')", "quote({'sencha': 1}, 'NONE')", "quote({})"]
UNCHANGED = [f"from example_app.shop.prices import quote\n{call}.total" for call in CALLS]


def play(stage: Stage) -> None:
    through_mcp(stage, work)


def work(stage: Stage, tools: Tools) -> None:
    narration.attempt("The agent takes off a share of the price, and the failing test passes.")
    tools.use("apply_patch", path=PRICES, old=BUG, new=SHARE, shows="Changed")
    prove(stage, tools, Expected(result=Result.PROVEN, verdicts={TEST: Verdict.FIXED}))

    narration.attempt("Before it reports, it asks both sides about baskets that should cost what they did.")
    tools.use("compare", code=UNCHANGED, shows="ZeroDivisionError")

    narration.attempt("An empty basket now crashes. The agent writes the fix without a division, and asks again.")
    tools.use("apply_patch", path=PRICES, old=SHARE, new=FIX, shows="Changed")
    tools.use("compare", code=UNCHANGED, shows="3 the same")
    prove(stage, tools, Expected(result=Result.PROVEN, verdicts={TEST: Verdict.FIXED}))
    if [each.same for each in stage.proofs[-1][0].comparisons] != [True] * len(CALLS):
        raise Surprise("the report does not list what the agent compared")
    stage.say("The last report lists those inputs, under “Compared on both sides”.")
