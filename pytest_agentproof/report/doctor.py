"""The diagnosis of an agent's run by itself, as `agentproof doctor` shows it."""

from collections.abc import Iterator

from pytest_agentproof.record.base import Json
from pytest_agentproof.report import diagnosis, html, markdown
from pytest_agentproof.report.blocks import Block, Entry, Paragraph, Quote, Section
from pytest_agentproof.report.diagnosis import Diagnosis, RuleFinding, TimelineEvent
from pytest_agentproof.report.plain import counted, listed, one_line
from pytest_agentproof.report.text import Screen

_GIST = 80


def in_terminal(document: Json, *, width: int) -> str:
    run = diagnosis.read(document)
    findings = Section("findings", f"{run.log} · {run.about}", list(_findings(run, 5)))
    return Screen(width, color=True, spaced=True).document([findings, _activity(run, 10), Section("", run.summary, [])])


def in_markdown(document: Json) -> str:
    run = diagnosis.read(document)
    findings = Section("findings", "", [Paragraph(f"{run.summary} {run.about}"), *_findings(run, 20)])
    return markdown.document(f"## agentproof doctor: {markdown.code(run.log)}", [findings, _activity(run, 100)])


def in_html(document: Json) -> str:
    return "".join(html.from_template("doctor.html", run=diagnosis.read(document)))


def _findings(run: Diagnosis, most_of_a_rule: int) -> Iterator[Block]:
    for rule, findings, more in run.by_rule(most_of_a_rule):
        yield from (Entry(rule, "warn", "", body=list(_finding(run, each))) for each in findings)
        if more:
            yield Paragraph(f"… and {counted(more, f'more {rule} finding')}. See them with --format=html.")


def _finding(run: Diagnosis, finding: RuleFinding) -> Iterator[Block]:
    events, more = run.evidence(finding, 6)
    yield Paragraph(f"Observed: {finding.fact}")
    yield Quote([*(line for event in events for line in _event(event)), *_and_more(more)])
    for index, explanation in enumerate(finding.explanations):
        yield Paragraph(f"{'Or' if index else 'Perhaps'}: {explanation}")
    yield Paragraph(f"Next: {finding.suggestion}")


def _event(event: TimelineEvent) -> Iterator[str]:
    said = one_line(f"#{event.number} {event.tool or event.kind}: {event.text}", _GIST)
    yield f"{said} [{event.ending}]" if event.status else said
    if event.status in ("error", "refused") and (output := event.output.strip()):
        yield "   " + one_line(output.rpartition("\n")[2].strip("= "), _GIST)  # an error's summary comes last


def _activity(run: Diagnosis, most: int) -> Section:
    commands = [f"{one_line(each.command, _GIST)} [{each.ending}]" for each in run.commands[:most]] or ["no command"]
    blocks: list[Block] = [
        Paragraph(f"Read: {listed(run.files_read, most) or 'no file'}"),
        Paragraph(f"Edited: {listed(run.files_edited, most) or 'no file'}"),
        Quote([*commands, *_and_more(len(run.commands) - most)], "Ran"),
        Paragraph(run.passed_over),
    ]
    return Section("activity", "Activity", blocks)


def _and_more(number: int) -> list[str]:
    return [f"… and {number:,} more"] if number > 0 else []
