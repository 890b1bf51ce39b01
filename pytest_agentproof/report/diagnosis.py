"""The parts of an agent's diagnosis that reports show. docs/doctor.md describes the whole JSON."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from pydantic import ValidationError

from pytest_agentproof.record.base import Json, Record
from pytest_agentproof.report.plain import counted


class RuleFinding(Record):
    rule: str
    fact: str = ""
    events: tuple[int, ...] = ()
    calls: tuple[str, ...] = ()
    explanations: tuple[str, ...] = ()
    suggestion: str = ""


class TimelineEvent(Record):
    number: int
    kind: str
    time: str | None = None
    thread: str | None = None
    text: str = ""
    id: str = ""
    tool: str = ""
    status: str = ""
    exit_code: int | None = None
    arguments: str = ""
    output: str = ""
    tree: str = ""

    @property
    def ending(self) -> str:
        return f"{self.status}, exit {self.exit_code}" if self.exit_code else self.status


class CommandRuns(Record):
    command: str
    runs: int
    status: str

    @property
    def ending(self) -> str:
        return f"{self.runs:,} times, last {self.status}" if self.runs > 1 else self.status


class Diagnosis(Record):
    log: str = ""
    format: str = ""
    session: dict[str, str] = {}
    summary: str = ""
    rules: dict[str, int] = {}
    findings: tuple[RuleFinding, ...] = ()
    calls: Json = ()
    """The calls are not validated, since a long run has a million."""
    timeline: tuple[TimelineEvent, ...] = ()
    events: int = 0
    files_read: tuple[str, ...] = ()
    files_edited: tuple[str, ...] = ()
    commands: tuple[CommandRuns, ...] = ()
    skipped: dict[str, int] = {}

    @property
    def about(self) -> str:
        """One line such as `Claude Code, claude-x: 12 calls (10 ok, 2 error)`."""
        who = ", ".join(filter(None, [self.session.get("agent") or f"{self.format} log", self.session.get("model")]))
        statuses = Counter(call["status"] for call in self.calls).most_common()
        tally = ", ".join(f"{count:,} {status}" for status, count in statuses)
        return f"{who}: {counted(len(self.calls), 'call')}" + (f" ({tally})" if tally else "")

    @property
    def passed_over(self) -> str:
        reasons = "; ".join(f"{count:,} × {reason}" for reason, count in self.skipped.items())
        return f"Skipped: {reasons}." if reasons else ""

    @property
    def cited(self) -> frozenset[int]:
        return frozenset(number for finding in self.findings for number in finding.events)

    def by_rule(self, most: int) -> Iterator[tuple[str, list[RuleFinding], int]]:
        """Each rule that fired, its first findings, and how many more it has."""
        for rule, findings in groupby(self.findings, key=lambda finding: finding.rule):
            shown = list(findings)[:most]
            yield rule, shown, self.rules.get(rule, len(shown)) - len(shown)

    def evidence(self, finding: RuleFinding, most: int) -> tuple[list[TimelineEvent], int]:
        """The finding's first events that the timeline holds, and how many more it has."""
        numbers = set(finding.events)
        shown = [event for event in self.timeline if event.number in numbers][:most]
        return shown, max(len(finding.events), len(finding.calls)) - len(shown)


def read(document: Json) -> Diagnosis:
    try:
        return Diagnosis.model_validate(document)
    except ValidationError:
        return Diagnosis(summary="This version cannot show the diagnosis. It is under `agent` in report.json.")
