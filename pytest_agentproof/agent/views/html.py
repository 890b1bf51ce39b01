"""The diagnosis as one page that needs no network: findings beside the timeline that they point into."""

from pathlib import Path

from pytest_agentproof.agent.diagnosis import Diagnosis
from pytest_agentproof.agent.views import outline
from pytest_agentproof.report.html import page

_HERE = Path(__file__).parent
_FINDINGS = 100


def render(diagnosis: Diagnosis) -> str:
    template = page.environment().from_string((_HERE / "timeline.html").read_text("utf-8"))
    return template.render(
        run=diagnosis,
        rules=list(outline.by_rule(diagnosis, _FINDINGS)),
        cited={number for finding in diagnosis["findings"] for number in finding["events"]},
        shown={event["number"] for event in diagnosis["timeline"]},
        outline=outline,
        **page.inlined(_HERE / "timeline.js", _HERE / "timeline.css"),
    )
