"""The diagnosis of an agent's run by itself, as `agentproof doctor` shows it."""

from pytest_agentproof.record.base import Json
from pytest_agentproof.report import diagnosis, html, markdown
from pytest_agentproof.report.blocks import Paragraph, Section
from pytest_agentproof.report.text import Screen


def in_terminal(document: Json, *, width: int) -> str:
    run = diagnosis.read(document)
    findings = Section("findings", f"{run.log} · {run.about}", diagnosis.findings(run, 5).blocks)
    sections = [findings, diagnosis.activity(run, 10), Section("", run.summary, [])]
    return Screen(width, color=True, spaced=True).document(sections)


def in_markdown(document: Json) -> str:
    run = diagnosis.read(document)
    findings = Section("findings", "", [Paragraph(f"{run.summary} {run.about}"), *diagnosis.findings(run, 20).blocks])
    heading = f"## agentproof doctor: {markdown.code(run.log)}"
    return markdown.document(heading, [findings, diagnosis.activity(run, 100)])


def in_html(document: Json) -> str:
    return "".join(html.from_template("doctor.html", run=diagnosis.read(document)))
