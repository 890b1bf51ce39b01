"""Which contracts' pages a proof compares."""

from collections.abc import Sequence

from pytest_agentproof.events import ContractJudged
from pytest_agentproof.judge.pages.damage import to_approve
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.pages import Pages
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord


def pages_of(session: Session, proved: Sequence[ContractJudged]) -> tuple[Pages | None, Findings]:
    """Return what was found, and the damage that needs approval."""
    runner = session.contracts
    contracts = [each.contract for each in proved if runner.cases[each.contract.id].contract.uses_page]
    if session.depth.pages == "off" or not contracts:
        return None, Findings()
    if not (contracts := list(filter(_may_differ, contracts))):
        return Pages(), Findings()
    from pytest_agentproof.analysis.pages.compare import compare  # it imports Playwright

    runner.fixtures = {each.contract.id: each.fixtures for each in proved}
    pages = compare(runner, contracts)
    return pages, Findings(edits=to_approve(pages.found) if session.depth.pages == "require" else ())


def _may_differ(contract: ContractRecord) -> bool:
    """It holds on the patch, the base could run it, and its pages may not have received the same on both sides."""
    before, after = contract.before, contract.after
    if contract.held_out or contract.blocks or not before or not after or before == after:
        return False
    if after.outcome is not Outcome.PASSED or before.outcome is Outcome.ERROR:
        return False
    return _received(before) != _received(after) or any(each.sha256 is None for each in after.loaded)


def _received(record: SideRecord) -> tuple[object, ...]:
    """A change of a status or a header shows as an error in the console."""
    logged = [step.page.console_errors for step in record.steps if step.page]
    return {(each.name, each.sha256) for each in record.loaded if each.kind == "body"}, logged
