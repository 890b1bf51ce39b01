"""Writing a run's folder."""

import io
from collections.abc import Iterable
from pathlib import Path

from pytest_agentproof.files import write_atomically
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import document, html, markdown, patch


def store(report: Report, folder: Path) -> None:
    """Write a run's files. report.json comes last, so a folder that has it is a complete run."""
    write_atomically(folder / "report.md", markdown.render(report))
    write_atomically(folder / "report.html", _encoded(html.parts(report, folder)))
    write_atomically(folder / "patch.diff", patch.render(report))
    write_atomically(folder / "report.json", document.render(report))


def _encoded(parts: Iterable[str]) -> bytes:
    """Encode the page piece by piece, since one emoji would make Python hold it all at four bytes a character."""
    content = io.BytesIO()
    content.writelines(part.encode(errors="backslashreplace") for part in parts)
    return content.getvalue()
