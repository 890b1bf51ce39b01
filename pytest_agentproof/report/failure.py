"""pytest's failure text for one contract."""

from collections.abc import Iterator

from pytest_agentproof.contract.matchers import is_matcher
from pytest_agentproof.excerpt import excerpt, shown
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.steps import CheckRecord, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.report import advice, findings, glossary
from pytest_agentproof.report.plain import clip, counted, ends, inert, lines_of, one_line

_MOST_CHECKS = 10
_MOST_LINES = 20
_WIDEST = 400


def render(contract: ContractRecord) -> str:
    """Describe a failed contract. The first line stands alone, as in pytest's short summary."""
    compared = contract.before is not None or contract.after is None
    summary = findings.gist(contract, 120) or glossary.VERDICTS[contract.verdict]
    paragraphs = [
        f"{contract.verdict}: {summary}" if compared else summary,
        "" if contract.held_out else one_line(contract.requirement, 1000),
        *(() if contract.after is None else _side(contract.after)),
        *(["Before the patch: " + (findings.trouble(contract.before) or "passed")] if contract.before else []),
        *(_at(note.at, "\n".join(lines_of(note.message))) for note in contract.notes),
        advice.NEXT_STEPS.get(contract.verdict, "") if compared and not contract.held_out else "",
    ]
    return inert("\n\n".join(filter(None, paragraphs)))


def _side(side: SideRecord) -> Iterator[str]:
    if side.error:
        yield _quoted("Could not run", ends(side.error, 2 * _MOST_LINES))
    fault = findings.fault_of(side)
    if fault is None:
        return
    step = findings.title_of(fault.step)
    if not fault.checks:
        reason = [clip(line, _WIDEST) for line in ends(fault.step.error, _MOST_LINES)]
        yield _at(fault.step.at, f"{step} did not complete", "\n".join(reason))
    for check in fault.checks[:_MOST_CHECKS]:
        unstated = " (checked by default)" if check.implicit else ""
        headline = f"{one_line(check.subject)} did not hold after {step}{unstated}"
        yield _at(check.at or fault.step.at, headline, _values(check))
    if len(fault.checks) > _MOST_CHECKS:
        yield f"… and {counted(len(fault.checks) - _MOST_CHECKS, 'more failed check')}"
    for label, text in findings.clues(side):
        yield _quoted(label.capitalize(), findings.cut(label, text, _MOST_LINES))


def _values(check: CheckRecord) -> str:
    detail = [clip(line, _WIDEST) for line in ends(check.detail, _MOST_LINES)]
    if detail and (check.layout or check.images or (check.expected is None and check.actual is None)):
        return "\n".join(detail)
    expected, actual = findings.contrast(check.expected, check.actual, _WIDEST, types=True)
    if is_matcher(check.expected):  # its type would mislead
        expected = findings.in_words(check.expected, _WIDEST) or shown(check.expected, _WIDEST)
    return "\n".join([*detail, f"expected {expected}", f"actual   {'nothing there' if check.missing else actual}"])


def _at(place: Place | None, headline: str, label: str = "") -> str:
    if place:
        return excerpt(place, headline, label)
    return "\n".join([headline, *(f"  {line}" for line in label.split("\n") if line)])


def _quoted(label: str, lines: list[str]) -> str:
    return "\n".join([f"{label}:", *(f"  | {clip(line, _WIDEST)}" for line in lines)])
