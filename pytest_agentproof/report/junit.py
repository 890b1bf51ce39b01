"""The record as JUnit XML, laid out as pytest's `--junitxml` does."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import ContractRecord, Edit, Verdict
from pytest_agentproof.report import advice, agent, failure, headline, known_failures, overview, tracebacks
from pytest_agentproof.report.blocks import Block, Paragraph
from pytest_agentproof.report.plain import first_line, inert, readable
from pytest_agentproof.report.text import Screen

_NO_FILE = "agent-proof"
_NOT_XML = re.compile("[\ufffe\uffff]")
"""XML forbids these besides the control characters, which `readable` spells out."""


@dataclass(frozen=True)
class Testcase:
    file: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    text: str = ""
    seconds: float = 0


def render(report: Report) -> str:
    cases = [*(_contract(report, each) for each in report.contracts), *other_cases(report)]
    outcomes = Counter(case.outcome for case in cases)
    suites = ElementTree.Element("testsuites", name="pytest tests")
    suite = ElementTree.SubElement(
        suites,
        "testsuite",
        name="pytest",
        errors="0",
        failures=str(outcomes["failed"]),
        skipped=str(outcomes["skipped"]),
        tests=str(len(cases)),
        time=f"{report.seconds:.3f}",
        timestamp=_safe(report.started),
    )
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="agentproof", value=_safe(headline.title(report)))
    suite.extend(map(_element, cases))
    return f'<?xml version="1.0" encoding="utf-8"?>{ElementTree.tostring(suites, encoding="unicode")}\n'


def _contract(report: Report, contract: ContractRecord) -> Testcase:
    waits = any(edit.subject == contract.id for edit in overview.unapproved(report))
    seconds = sum(step.seconds for side in (contract.before, contract.after) if side for step in side.steps)
    if contract.blocks or (contract.verdict is Verdict.REDEFINED and waits):
        return Testcase(contract.file, contract.id, "failed", failure.render(contract), seconds)
    if contract.verdict is Verdict.PENDING:
        return Testcase(contract.file, contract.id, "skipped", failure.render(contract), seconds)
    return Testcase(contract.file, contract.id, "passed", seconds=seconds)


def other_cases(report: Report) -> Iterator[Testcase]:
    """A case for each test, and a failed one for every other reason to block, so that no reader sees green."""
    waiting = overview.unapproved(report)
    known = {edit.subject: edit for edit in waiting if overview.is_known_failure(edit)}
    approval = list(advice.approval(report))
    for test in report.tests:
        file, _, name = test.id.partition("::")
        if edit := known.pop(test.id, None):
            yield Testcase(
                file, name or file, "failed", f"{_known_failure(report, edit, approval)}\n\n{tracebacks.whole(test)}"
            )
        elif test.blocks:
            yield Testcase(file, name or file, "failed", tracebacks.whole(test))
        elif test.after == "passed" and test.verdict is not Verdict.FLAKY:
            yield Testcase(file, name or file, "passed")
        else:
            yield Testcase(file, name or file, "skipped", tracebacks.whole(test))
    for edit in known.values():
        yield Testcase(_NO_FILE, edit.subject, "failed", _known_failure(report, edit, approval))
    if not all(map(overview.is_known_failure, waiting)):
        lines = [f"These edits need approval: {overview.approve_option(report)}", *agent.to_approve(report)]
        yield Testcase(_NO_FILE, "edits", "failed", "\n".join(lines))
    if overview.lacks_required_proof(report):
        yield Testcase(_NO_FILE, "require-proof", "failed", f"{headline.meaning(report)} {advice.FOR_PROOF}")


def _known_failure(report: Report, known: Edit, approval: list[Block]) -> str:
    blocks = [
        Paragraph(f"known failure: {first_line(str(known.new or known.kind))}"),
        Paragraph(known_failures.NOT_TO_BLAME),
        known_failures.cure(known.cure),
        *approval,
        Paragraph(advice.alone(report, known)),
    ]
    return "\n".join(Screen().lines(blocks))


def _element(case: Testcase) -> ElementTree.Element:
    path, bracket, parameters = _safe(case.name).partition("[")
    *classes, function = path.split("::")
    name = function + bracket + parameters
    classname = ".".join([_safe(case.file).removesuffix(".py").replace("/", "."), *classes])
    element = ElementTree.Element("testcase", classname=classname, name=name, time=f"{case.seconds:.3f}")
    if case.outcome != "passed":
        tag, text = "failure" if case.outcome == "failed" else "skipped", _safe(case.text)
        ElementTree.SubElement(element, tag, message=first_line(text, 1000)).text = text
    return element


def _safe(text: str) -> str:
    return _NOT_XML.sub("\ufffd", inert(readable(text)))
