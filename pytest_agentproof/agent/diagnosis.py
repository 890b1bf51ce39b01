"""The diagnosis of an agent's run, as JSON data. Every other output of `doctor` is a function of it."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.programs import Kind
from pytest_agentproof.agent.rules import RULES
from pytest_agentproof.agent.rules.finding import Finding
from pytest_agentproof.agent.timeline import Step, Timeline, cut, read_timeline, well_formed
from pytest_agentproof.grouping import grouped
from pytest_agentproof.report.plain import counted

Diagnosis: TypeAlias = dict[str, Any]

SCHEMA_VERSION = 1
MOST_EVENTS = 1000
MOST_OF_A_RULE = 1000
_MOST_LISTED = 1000
_EVENTS_OF_A_FINDING = 50


def diagnose_log(path: Path) -> Diagnosis:
    """Diagnose a log; docs/doctor.md describes the keys. Raises `Unreadable` for a file that is no log."""
    timeline = read_timeline(path)
    counts: Counter[str] = Counter()
    findings, runs = [], timeline.runs()
    for name, rule in RULES.items():
        for finding in chain.from_iterable(map(rule, runs)):
            counts[name] += 1
            if counts[name] <= MOST_OF_A_RULE:
                findings.append(_finding(name, finding))
    cited = {number for finding in findings for number in finding["events"]}
    calls = [step for step in timeline.steps if step.kind == "call"]
    return {
        "schema_version": SCHEMA_VERSION,
        "log": well_formed(timeline.path.name),
        "format": timeline.format,
        "session": {key: well_formed(value) for key, value in timeline.session._asdict().items()},
        "summary": _summary(counts.total(), len(calls), timeline.skipped.total()),
        "rules": {rule: counts[rule] for rule in RULES},
        "findings": findings,
        "calls": [{"id": well_formed(c.id), "tool": well_formed(c.tool), "status": c.status.value} for c in calls],
        "events": len(timeline.steps),
        "timeline": [_event(step, is_cited=step.number in cited) for step in _worth_showing(timeline.steps, findings)],
        "files_read": _files(timeline, Kind.READ),
        "files_edited": _files(timeline, Kind.EDIT),
        "commands": _commands(timeline),
        "skipped": dict(timeline.skipped),
    }


def _summary(findings: int, calls: int, skipped: int) -> str:
    where = counted(calls, "call") + (f", with {counted(skipped, 'event')} skipped" if skipped else "")
    if findings:
        return f"{counted(findings, 'finding')} in {where}."
    return f"No rule found anything in {where}. That does not show that the work is correct."


def _finding(rule: str, finding: Finding) -> dict[str, Any]:
    return {
        "rule": rule,
        "fact": well_formed(finding.fact),
        "calls": [well_formed(step.id) for step in finding.calls],
        "events": _ends(finding.events, _EVENTS_OF_A_FINDING),
        "explanations": list(finding.explanations),
        "suggestion": finding.suggestion,
    }


def _ends(numbers: list[int], most: int) -> list[int]:
    return numbers if len(numbers) <= most else numbers[: most // 2] + numbers[-most // 2 :]


def _worth_showing(steps: list[Step], findings: list[dict[str, Any]]) -> list[Step]:
    """Choose the events to keep of a long run.

    First come the request and the answer, then the events that findings cite, and then both ends of the run.
    """
    if len(steps) <= MOST_EVENTS:
        return steps
    cited = chain.from_iterable(zip_longest(*(finding["events"] for finding in findings)))
    inwards = chain.from_iterable((number + 1, len(steps) - number) for number in range(MOST_EVENTS))
    chosen: set[int] = set()
    for number in filter(None, chain((1, len(steps)), cited, inwards)):
        if len(chosen) < MOST_EVENTS:
            chosen.add(number)
    return [steps[number - 1] for number in sorted(chosen)]


def _event(step: Step, *, is_cited: bool) -> dict[str, Any]:
    time = None if step.time is None else datetime.fromtimestamp(step.time, UTC).isoformat(timespec="milliseconds")
    event = {"number": step.number, "kind": step.kind, "time": time, "thread": step.thread, "text": step.text}
    if step.kind == "call":
        event |= {"id": step.id, "tool": step.tool, "status": step.status.value, "exit_code": step.exit_code}
        event |= {"arguments": step.arguments, "output": step.output, "tree": step.tree}
    event = {key: cut(well_formed(value)) if isinstance(value, str) else value for key, value in event.items()}
    # A finding may quote any sentence of a message that it cites.
    return event | {"text": well_formed(step.text)} if is_cited and step.kind == "agent" else event


def _acts(timeline: Timeline, kind: Kind) -> Iterator[Act]:
    return (act for step in timeline.steps for act in step.acts if act.kind is kind)


def _files(timeline: Timeline, kind: Kind) -> list[str]:
    paths = dict.fromkeys(act.subject for act in _acts(timeline, kind) if act.may_have_happened)
    return [well_formed(path) for path in list(paths)[:_MOST_LISTED]]


def _commands(timeline: Timeline) -> list[dict[str, Any]]:
    runs = grouped(_acts(timeline, Kind.COMMAND), lambda act: act.subject)
    return [
        {"command": well_formed(command), "runs": len(acts), "status": acts[-1].outcome.value}
        for command, acts in islice(runs.items(), _MOST_LISTED)
    ]
