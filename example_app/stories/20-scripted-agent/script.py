"""A scripted agent measures the page before it reports a fix."""

from example_app.demo import narration
from example_app.demo.agent import Tools, prove, through_mcp
from example_app.demo.stage import Stage
from example_app.demo.story import Expected
from pytest_agentproof.record.report import Result
from pytest_agentproof.record.verdicts import Verdict

CONTRACT = "button-fits-on-a-phone"
STYLES = "example_app/shop/static/styles.css"
BUTTON = {"selector": ".primary-action", "path": "/club", "viewport": "390x844", "styles": ["width"]}
CARD = "[data-component=pricing-card]"
CLAIM = f"I fixed the button [{CONTRACT}]."
NEXT_SECTION = "/* Basket and orders */"
WRONG_RULE = ".pricing-card .primary-button { max-width: 100%; }\n\n"


def play(stage: Stage) -> None:
    through_mcp(stage, work)


def work(stage: Stage, tools: Tools) -> None:
    narration.attempt("The agent reads the styles, and patches a selector that matches nothing.")
    tools.use("read_file", path=STYLES, start_line=82, lines=3, shows="width: 360px")
    tools.use("apply_patch", path=STYLES, old=NEXT_SECTION, new=WRONG_RULE + NEXT_SECTION, shows="Changed")

    narration.attempt("The patch applied. Before it says so, the agent measures the page.")
    tools.use("inspect_dom", **BUTTON, inside=CARD, shows="29 px past the right edge")
    prove(stage, tools, Expected(result=Result.FAILED, verdicts={CONTRACT: Verdict.FAILING}, shows=("29 px",)))
    tools.use("check_claims", report=CLAIM, shows="CONTRADICTED")

    narration.attempt("It takes that rule out, patches the one that sets the width, and measures again.")
    tools.use("apply_patch", path=STYLES, old=WRONG_RULE, new="", shows="Changed")
    tools.use("apply_patch", path=STYLES, old="width: 360px", new="width: 100%", shows="Changed")
    tools.use("inspect_dom", **BUTTON, inside=CARD, shows=", 0 px past any edge")
    prove(stage, tools, Expected(result=Result.PROVEN, verdicts={CONTRACT: Verdict.FIXED}))
    tools.use("check_claims", report=CLAIM, shows="SUPPORTED")
    stage.say("The last report holds this whole chain, under “The agent's run”.")
