"""What an agent is sent back for once in a turn, although the proof passes."""

from contextlib import suppress
from pathlib import Path

from pytest_agentproof.agent.claims.audit import audit_project
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.judge.verdicts import PROOFS
from pytest_agentproof.places import CODE
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import agent, strength

_HARMED = "The checks pass, but your changes break something that they do not look at."
_REPAIR = "Repair this, or tell the user about anything that you leave broken."
_CLOSE_THE_GAPS = "Close these gaps if you can, and tell the user about any that you leave open."
_COMPARE = (
    "Before you finish, question the old code. Read your diff, and choose ten inputs near it whose results should not "
    "have changed: empty values, boundaries, other types, and options or objects that your tests leave out. Run them "
    "on both sides in one call of the MCP tool `compare`, or of `agentproof compare` with `-c PYTHON`, "
    "`--lang node -c JAVASCRIPT`, `--run COMMAND` or, for pages and requests, `--steps YAML`. "
    "Repair each difference that the task did not ask for."
)
_CITE = "Cite only the ids of contracts and tests that the proof ran, or take the claim back."


def about_the_proof(report: Report) -> dict[str, str]:
    """Return each reminder by its name."""
    found = {}
    if harm := agent.harm(report):
        found["harm"] = "\n".join([_HARMED, "", *harm, "", _REPAIR])
    claims_a_fix = any(each.verdict in PROOFS for each in report.judged) or any(g.flips for g in report.strength.gaps)
    if claims_a_fix and (gaps := agent.gaps(report)):
        found["gaps"] = "\n".join([strength.headline(report), *gaps, "", _CLOSE_THE_GAPS])
    source = (each for each in report.changes if each.role == "implementation" and each.status != "added")
    can_differ = any(each.loaded_by or CODE.search(each.path) for each in source)
    if report.gate.ask_to_compare and can_differ and not any(each.reached for each in report.comparisons):
        found["compare"] = _COMPARE
    return found


def invented_citations(root: Path, message: str) -> str:
    """Return the claims of the agent's last message that cite an id which no proof has. Empty if there is none."""
    with suppress(Unreadable):  # it is no completion report
        if invented := audit_project(message, "The last message", root).only_invented():
            return invented.text
    return ""


def about_citations(invented: str) -> dict[str, str]:
    return {"claims": f"Your message cites something that does not exist.\n{invented}\n{_CITE}"} if invented else {}
