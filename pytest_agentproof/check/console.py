"""Showing a proof's events to a person: what it is doing, and then its report."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.events import Announced, Event, Finished, Progressed
from pytest_agentproof.excerpt import printable
from pytest_agentproof.report import agent, terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_BAR_AFTER_SECONDS, _FRAME_SECONDS = 1.0, 0.2
_FIRST_LINE_SECONDS, _LATER_LINE_SECONDS = 5.0, 15.0


class Console:
    """A terminal gets a progress bar, and a log a line now and then. A short run shows neither."""

    def __init__(self, write_line: Callable[[str], None], *, is_terminal: bool) -> None:
        self._write_line, self._is_terminal = write_line, is_terminal
        self._bar: Progress | None = None
        self._title = ""
        self._bar_due = time.monotonic() + _BAR_AFTER_SECONDS
        self._line_due = 0.0

    def show(self, event: Event) -> None:
        if isinstance(event, Announced):
            self.close()
            self._write_line(printable(event.text))
        elif isinstance(event, Progressed):
            if event.title != self._title:
                self._title, self._line_due = event.title, time.monotonic() + _FIRST_LINE_SECONDS
                self.close()
            if event.title and time.monotonic() >= (self._bar_due if self._is_terminal else self._line_due):
                self._draw(event) if self._is_terminal else self._log(event)

    def _log(self, state: Progressed) -> None:
        self._line_due = time.monotonic() + _LATER_LINE_SECONDS
        self._write_line(printable(f"{state.title}: {', '.join(filter(None, [_count(state), state.detail]))}"))

    def _draw(self, state: Progressed) -> None:
        from rich.progress import BarColumn, Progress, TextColumn
        from rich.table import Column

        if not self._bar:
            text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
            self._bar = Progress(BarColumn(20), text, auto_refresh=False, transient=True, expand=True)
            self._bar.add_task("", total=None)
            self._bar.start()
        self._bar_due = time.monotonic() + _FRAME_SECONDS
        # The count comes first, since a narrow terminal cuts the line.
        said = printable("  ".join(filter(None, [_count(state), state.title, state.detail])))
        self._bar.update(self._bar.task_ids[0], description=said, completed=state.done, total=state.total, refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _count(state: Progressed) -> str:
    return f"{state.done:,} of {state.total:,}" if state.total else f"{state.done:,} so far" if state.done else ""


def summary(finished: Finished, start: Path, *, width: int, color: bool) -> str:
    page = finished.folder / "report.html"
    evidence = os.path.relpath(page, start) if page.anchor == start.anchor else str(page)
    if finished.report.options.format == "agent":
        return agent.render(finished.report, evidence=evidence).rstrip()
    return terminal.render(finished.report, evidence=evidence, width=width, color=color).rstrip()
