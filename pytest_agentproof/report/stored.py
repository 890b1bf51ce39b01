"""A run that was stored earlier: finding it, and rendering it again."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.files import write_atomically
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import agent, document, html, markdown, overview, terminal
from pytest_agentproof.report.plain import inert, listed, one_line

FORMATS = ("terminal", "agent", "markdown", "html", "json")


@dataclass(frozen=True)
class StoredRun:
    report: Report
    source: Path
    folder: Path
    """The folder that has the run's pictures."""

    @classmethod
    def find(cls, named: str | None, runs: list[Path]) -> Self:
        """Find a run by its file, its folder or the start of its name. Without a name, take the first of `runs`."""
        source = _source(named, runs)
        report = Report.read(source)
        # A file that --proof-json wrote lies apart from its run's pictures.
        own = (run for run in runs if run.name == report.run and source.name != "report.json")
        return cls(report, source, next(own, source.parent))

    def render(self, form: str, *, width: int, color: bool) -> str:
        page = self._stored_page()
        match form:
            case "terminal":
                return terminal.render(self.report, evidence=str(page or ""), width=width, color=color)
            case "agent":
                return agent.render(self.report, evidence=str(page or ""))
            case "markdown":
                return markdown.render(self.report)
            case "html":
                return html.render(self.report, self.folder)
        return document.render(self.report)

    def page(self) -> Path:
        """The run's own page, or else a new one in a temporary folder."""
        if stored := self._stored_page():
            return stored
        page = Path(tempfile.mkdtemp(prefix="agentproof-")) / "report.html"
        write_atomically(page, html.render(self.report, self.folder))
        return page

    def _stored_page(self) -> Path | None:
        its_own = self.source.name == "report.json" or self.folder.name == self.report.run
        return self.folder / "report.html" if its_own and (self.folder / "report.html").is_file() else None


def _source(named: str | None, runs: list[Path]) -> Path:
    if named is None:
        if not runs:
            raise WrongUsage("No run is stored here. Make one with `agentproof check`, or name a report.json.")
        return runs[0] / "report.json"
    path = Path(named)
    with suppress(OSError):  # too long to be a file's name
        if path.is_dir():
            return path / "report.json"
        if path.exists():
            return path.with_name("report.json") if path.name in ("report.html", "report.md") else path
    fitting = [run for run in runs if run.name == named] or [run for run in runs if run.name.startswith(named)]
    if len(fitting) > 1:
        raise WrongUsage(f"{one_line(named)} fits several runs: {listed([run.name for run in fitting])}.")
    if not fitting:
        raise WrongUsage(f"{one_line(named)} is neither a file nor a stored run. See `agentproof report --list`.")
    return fitting[0] / "report.json"


def listing(runs: list[Path]) -> str:
    return inert("\n".join(map(_line, runs))) or "No run is stored here."


def _line(run: Path) -> str:
    try:
        report = Report.read(run / "report.json")
    except Unreadable:
        return f"{one_line(run.name)}  cannot be read"
    return f"{one_line(run.name)}  {report.result:<14}  {overview.totals(report)}"
