"""pytest's failure text for one contract, which points at the contract's own lines."""

from collections.abc import Iterator

from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.excerpt import shown
from pytest_agentproof.record.steps import CheckRecord, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.report import advice, contracts, findings, glossary
from pytest_agentproof.report.blocks import Block, Excerpt, Fact, Paragraph, message
from pytest_agentproof.report.plain import clip, counted, ends, inert, lines_of, one_line
from pytest_agentproof.report.text import Screen

_MOST_CHECKS = 10
_MOST_LINES = 20
_WIDEST = 400


def render(contract: ContractRecord) -> str:
    """Describe a failed contract. The first line stands alone, as in pytest's short summary."""
    compared = contract.before is not None or contract.after is None
    summary = findings.gist(contract, 120) or glossary.VERDICTS[contract.verdict]
    blocks = [
        Paragraph("" if contract.held_out else contract.requirement),
        *(_side(contract.after) if contract.after else ()),
        *([Fact("Before the patch:", findings.trouble(contract.before) or "passed")] if contract.before else []),
        *(Excerpt(note.at, "\n".join(lines_of(note.message))) for note in contract.notes),
        Paragraph(advice.NEXT_STEPS.get(contract.verdict, "") if compared and not contract.held_out else ""),
    ]
    drawn = ("\n".join(Screen().lines([block])) for block in blocks)
    return inert("\n\n".join(filter(None, [f"{contract.verdict}: {summary}" if compared else summary, *drawn])))


def _side(side: SideRecord) -> Iterator[Block]:
    if side.error:
        yield from message("Could not run:", side.error, 2 * _MOST_LINES)
    fault = findings.fault_of(side)
    if fault is None:
        return
    step = findings.title_of(fault.step)
    if not fault.checks:
        reason = [clip(line, _WIDEST) for line in ends(fault.step.error, _MOST_LINES)]
        yield Excerpt(fault.step.at, f"{step} did not complete", "\n".join(reason))
    for check in fault.checks[:_MOST_CHECKS]:
        unstated = " (checked by default)" if check.implicit else ""
        headline = f"{one_line(check.subject)} did not hold after {step}{unstated}"
        yield Excerpt(check.at or fault.step.at, headline, _values(check))
    if len(fault.checks) > _MOST_CHECKS:
        yield Paragraph(f"… and {counted(len(fault.checks) - _MOST_CHECKS, 'more failed check')}")
    yield from contracts.clues(side, _MOST_LINES)


def _values(check: CheckRecord) -> str:
    detail = [clip(line, _WIDEST) for line in ends(check.detail, _MOST_LINES)]
    if detail and (check.layout or check.images or (check.expected is None and check.actual is None)):
        return "\n".join(detail)
    expected, actual = findings.contrast(check.expected, check.actual, _WIDEST, types=True)
    if is_matcher(check.expected):  # its type would mislead
        expected = findings.in_words(check.expected, _WIDEST) or shown(check.expected, _WIDEST)
    return "\n".join([*detail, f"expected {expected}", f"actual   {'nothing there' if check.missing else actual}"])
