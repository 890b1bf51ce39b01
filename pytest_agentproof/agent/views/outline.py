"""A diagnosis as display blocks, for the terminal and Markdown. The page shares its sentences."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pytest_agentproof.agent.diagnosis import Diagnosis
from pytest_agentproof.report import markdown
from pytest_agentproof.report.blocks import Block, Entry, Paragraph, Quote, Section
from pytest_agentproof.report.plain import counted, listed, one_line
from pytest_agentproof.report.text import Screen

_GIST = 80


def in_terminal(diagnosis: Diagnosis, *, width: int) -> str:
    opening = Section("opening", "", [Paragraph(f"{diagnosis['log']} · {about(diagnosis)}")])
    closing = Section("summary", diagnosis["summary"], [])
    return Screen(width, color=True, spaced=True).document([opening, *_sections(diagnosis, 5, 10), closing])


def in_markdown(diagnosis: Diagnosis) -> str:
    opening = Section("opening", "", [Paragraph(f"{diagnosis['summary']} {about(diagnosis)}")])
    heading = f"## agentproof doctor: {markdown.code(diagnosis['log'])}"
    return markdown.document(heading, [opening, *_sections(diagnosis, 20, 100)])


def _sections(diagnosis: Diagnosis, most_of_a_rule: int, most_listed: int) -> list[Section]:
    found: list[Block] = []
    for rule, findings, more in by_rule(diagnosis, most_of_a_rule):
        found += [Entry(rule, "warn", "", body=list(_finding(diagnosis, each))) for each in findings]
        if more:
            found.append(Paragraph(f"… and {counted(more, f'more {rule} finding')}. See them with --format=html."))
    commands = list(map(_command, diagnosis["commands"])) or ["no command"]
    activity: list[Block] = [
        Paragraph(f"Read: {listed(diagnosis['files_read'], most_listed) or 'no file'}"),
        Paragraph(f"Edited: {listed(diagnosis['files_edited'], most_listed) or 'no file'}"),
        Quote([*commands[:most_listed], *_and_more(len(commands) - most_listed)], "Ran"),
        Paragraph(passed_over(diagnosis)),
    ]
    return [*([Section("findings", "", found)] if found else []), Section("activity", "Activity", activity)]


def _finding(diagnosis: Diagnosis, finding: dict[str, Any]) -> Iterator[Block]:
    yield Paragraph(f"Observed: {finding['fact']}")
    events = [event for event in diagnosis["timeline"] if event["number"] in finding["events"]][:6]
    unshown = max(len(finding["calls"]), len(finding["events"])) - len(events)
    yield Quote([*(line for event in events for line in _event(event)), *_and_more(unshown)])
    for index, explanation in enumerate(finding["explanations"]):
        yield Paragraph(f"{'Or' if index else 'Perhaps'}: {explanation}")
    yield Paragraph(f"Next: {finding['suggestion']}")


def _event(event: dict[str, Any]) -> Iterator[str]:
    if event["kind"] != "call":
        yield one_line(f"#{event['number']} {event['kind']}: {event['text']}", _GIST)
        return
    yield one_line(f"#{event['number']} {event['tool']} {event['text']}", _GIST) + f" [{status_of(event)}]"
    if event["status"] in ("error", "refused") and (output := event["output"].strip()):
        yield "   " + one_line(output.rpartition("\n")[2].strip("= "), _GIST)  # an error's summary comes last


def _command(entry: dict[str, Any]) -> str:
    times = f"{entry['runs']:,} times, last " if entry["runs"] > 1 else ""
    return f"{one_line(entry['command'], _GIST)} [{times}{entry['status']}]"


def _and_more(number: int) -> list[str]:
    return [f"… and {number:,} more"] if number > 0 else []


def about(diagnosis: Diagnosis) -> str:
    """`Claude Code, claude-x: 12 calls (10 ok, 2 error)`"""
    session, calls = diagnosis["session"], diagnosis["calls"]
    who = ", ".join(filter(None, [session["agent"] or f"{diagnosis['format']} log", session["model"]]))
    statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(c["status"] for c in calls).most_common())
    return f"{who}: {counted(len(calls), 'call')}" + (f" ({statuses})" if calls else "")


def passed_over(diagnosis: Diagnosis) -> str:
    reasons = "; ".join(f"{count:,} × {reason}" for reason, count in diagnosis["skipped"].items())
    return f"Passed over: {reasons}." if reasons else ""


def by_rule(diagnosis: Diagnosis, most: int) -> Iterator[tuple[str, list[dict[str, Any]], int]]:
    """Each rule that fired, its first findings, and how many more it has."""
    for rule, findings in groupby(diagnosis["findings"], key=lambda finding: finding["rule"]):
        shown = list(findings)[:most]
        yield rule, shown, diagnosis["rules"][rule] - len(shown)


def status_of(event: dict[str, Any]) -> str:
    return f"{event['status']}, exit {event['exit_code']}" if event["exit_code"] else str(event["status"])
