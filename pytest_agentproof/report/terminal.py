"""The report in a screenful."""

from pytest_agentproof.record.report import Report
from pytest_agentproof.report import headline, outline, overview
from pytest_agentproof.report.blocks import Paragraph, Room, Section
from pytest_agentproof.report.plain import inert, one_line
from pytest_agentproof.report.text import Screen


def render(report: Report, *, evidence: str, width: int, color: bool) -> str:
    """Render the report. Its last line stands alone, with the totals, the result and the page."""
    screen = Screen(max(40, width), color, spaced=True)
    room = Room(entries=6, stories=3, lines=20, width=screen.width - 4)
    setting = [Paragraph(line, "plain") for line in (overview.sides(report), overview.interpreters(report))]
    opening = Section("opening", headline.title(report), [*outline.opening(report, room), *setting])
    result = screen.paint(report.result, headline.tone(report), bold=True)
    last = f"{overview.totals(report)}: {result}." + (f" Evidence: {one_line(evidence, 4096)}" if evidence else "")
    return f"{screen.document([opening, *outline.sections(report, room)])}\n\n{inert(last)}"
