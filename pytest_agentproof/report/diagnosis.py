"""An agent's diagnosis, as display blocks. docs/doctor.md describes the whole JSON."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, groupby

from pydantic import ValidationError

from pytest_agentproof.record.base import Json, Record
from pytest_agentproof.report.blocks import Block, Entry, Footer, Link, Paragraph, Quote, Section, Verbatim
from pytest_agentproof.report.plain import counted, listed, one_line

_GIST = 80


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


def read(document: Json) -> Diagnosis:
    try:
        return Diagnosis.model_validate(document)
    except ValidationError:
        return Diagnosis(summary="This version cannot show the diagnosis. It is under `agent` in report.json.")


def findings(run: Diagnosis, most_of_a_rule: int, *, is_page: bool = False) -> Section:
    blocks: list[Block] = []
    numbers = count(1)
    for rule, found in groupby(run.findings, key=lambda finding: finding.rule):
        shown = list(found)[:most_of_a_rule]
        blocks += [_entry(run, each, f"/finding/{next(numbers)}", is_page=is_page) for each in shown]
        if left_out := run.rules.get(rule, len(shown)) - len(shown):
            where = "" if is_page else " See them with --format=html."
            blocks.append(Paragraph(f"… and {counted(left_out, f'more {rule} finding')}.{where}"))
    return Section("agent-findings", "In the agent's run", blocks)


def _entry(run: Diagnosis, finding: RuleFinding, anchor: str, *, is_page: bool) -> Entry:
    numbers = set(finding.events)
    events = [event for event in run.timeline if event.number in numbers][: 30 if is_page else 6]
    more = _and_more(max(len(finding.events), len(finding.calls)) - len(events))
    evidence: list[Block]
    if is_page:  # the timeline is on the same page, and the fact is the row's heading
        evidence = [Footer([*(Link(f"event {each.number}", f"/event/{each.number}") for each in events), *more])]
    else:
        quoted = [line for event in events for line in _event(event)]
        evidence = [Paragraph(f"Observed: {finding.fact}"), Quote([*quoted, *more])]
    guesses = (Paragraph(f"{'Or' if n else 'Perhaps'}: {each}") for n, each in enumerate(finding.explanations))
    body = [*evidence, *guesses, Paragraph(f"Next: {finding.suggestion}")]
    return Entry(finding.rule, "warn", "", caption=finding.fact * is_page, body=body, level="warning", anchor=anchor)


def _event(event: TimelineEvent) -> Iterator[str]:
    said = one_line(f"#{event.number} {event.tool or event.kind}: {event.text}", _GIST)
    yield f"{said} [{event.ending}]" if event.status else said
    if event.status in ("error", "refused") and (output := event.output.strip()):
        yield "   " + one_line(output.rpartition("\n")[2].strip("= "), _GIST)  # an error's summary comes last


def activity(run: Diagnosis, most: int, *, is_page: bool = False) -> Section:
    limit = 2000 if is_page else _GIST
    commands = [f"{one_line(each.command, limit)} [{each.ending}]" for each in run.commands[:most]] or ["no command"]
    blocks: list[Block] = [
        Verbatim(verb, "\n".join(files))
        if is_page and files
        else Paragraph(f"{verb}: {listed(files, most) or 'no file'}")
        for verb, files in (("Read", run.files_read), ("Edited", run.files_edited))
    ]
    blocks += [Quote([*commands, *_and_more(len(run.commands) - most)], "Ran"), Paragraph(run.passed_over)]
    return Section("activity", "Activity", blocks)


def _and_more(number: int) -> list[str]:
    return [f"… and {number:,} more"] if number > 0 else []
