"""Which changed lines of scripts and style sheets a contract's page ran, counted in its first attempt on the patch."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_agentproof.analysis.strength.source import Source, read_sources
from pytest_agentproof.analysis.strength.v8 import Counted, Script
from pytest_agentproof.contract.model import Case
from pytest_agentproof.proof.contracts.inputs import may_run_other_programs
from pytest_agentproof.record.steps import SideRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.lines import COMPLETE, SEEN
from pytest_agentproof.syntax import SCRIPTS


class PageLines:
    def __init__(self, runner: ContractRunner) -> None:
        self.runner = runner
        paths = [path for path in runner.pool.lines.changed if path.endswith((".css", *SCRIPTS))]
        self.sources, _ = read_sources(runner.patch, runner.pool.lines, paths)
        self.unseen = [(source, each.lines) for source in self.sources for each in (*source.statements, *source.parts)]
        """The statements and parts that no attempt has run yet."""
        self.scripts: dict[str, Script] = {}
        """The scripts that attempts have shown, each of which is matched with the sources only once."""
        self.lock = threading.Lock()

    def counter_for(self, case: Case) -> "PageCounter | None":
        runner = self.runner
        is_measured = not (case.contract.pending or runner.is_held_out(case) or runner.options.url)
        can_count = self.sources and case.contract.uses_page and runner.browser_options.name == "chromium"
        return PageCounter(self, case) if is_measured and can_count else None


@dataclass
class PageCounter:
    """The counter of one attempt."""

    page_lines: PageLines
    case: Case
    _ran: dict[Source, set[int]] = field(default_factory=dict)
    _is_whole: bool = False

    @cached_property
    def kinds(self) -> set[str]:
        """Counting makes a short attempt cost half as much again, so it ends once every changed line has run."""
        return {source.kind for source, _ in self.page_lines.unseen}

    def take(self, folder: Path, *, is_whole: bool) -> None:
        shared, ran = self.page_lines, self._ran
        with shared.lock:
            counted = Counted(folder, shared.scripts)
            for source in (each for each in shared.sources if each.kind in self.kinds):
                if (lines := counted.lines(source)) is not None:
                    ran[source] = {*lines, SEEN}
                elif not (source.only_imports or counted.may_hide(source, shared.runner.patch.after.tree)):
                    ran[source] = set()
            shared.unseen = [(each, lines) for each, lines in shared.unseen if ran.get(each, set()).isdisjoint(lines)]
        self._is_whole = is_whole

    def notes(self, record: SideRecord) -> tuple[str, ...]:
        watched = self.page_lines.runner.pool.lines
        return tuple(
            watched.note(source.path, line)
            for source, lines in self._ran.items()
            for line in (lines | {COMPLETE} if self._is_whole and self._only_in_the_page(source, record) else lines)
        )

    def _only_in_the_page(self, source: Source, record: SideRecord) -> bool:
        """Whether the file cannot also have run where nothing was counted: in Node, or in the `reset` steps."""
        side = self.page_lines.runner.patch.after
        if any(step.uses_page for step in side.settings.reset):
            return False
        kinds = {item.kind for item in record.loaded if item.source == source.path}
        is_only_served = "body" in kinds and "module" not in kinds and not side.settings.config.build
        return source.is_style or is_only_served or not may_run_other_programs(record, self.case, side)
