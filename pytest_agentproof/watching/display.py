"""What watch prints: each verdict that is news, as soon as it is known."""

import shutil
from dataclasses import replace
from pathlib import Path

import click

from pytest_agentproof.check.console import summary
from pytest_agentproof.events import Finished
from pytest_agentproof.record.verdicts import ContractRecord, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import contracts, failure, tests
from pytest_agentproof.report.plain import inert, listed, one_line
from pytest_agentproof.report.text import Screen

_MOST_LINES, _MOST_FAILURES = 20, 2


class Display:
    def __init__(self, start: Path) -> None:
        self._start = start
        self.verdicts: dict[str, Verdict] = {}
        """The verdicts as they were last shown, by id."""
        self._shown: dict[str, Verdict] = {}
        self._is_first = True

    def begin(self, changed: list[str]) -> None:
        self._shown = {}
        click.secho(inert(f"\nSaved: {one_line(listed(changed))}") if changed else "Proving…", bold=True)

    def verdict(self, judged: ContractRecord | OrdinaryTestRecord) -> None:
        """Show a verdict if it is news. This is called again if confirming, or the whole run, changes it."""
        earlier, self.verdicts[judged.id] = self.verdicts.get(judged.id), judged.verdict
        is_news = judged.blocks or judged.verdict is not (earlier or Verdict.HELD)
        is_news |= isinstance(judged, ContractRecord) and judged.verdict is not Verdict.HELD and _ran(judged)
        is_shown = self._shown.get(judged.id)
        if self._is_first or not is_news or is_shown is judged.verdict:
            return
        self._shown[judged.id] = judged.verdict
        if len(self._shown) <= _MOST_LINES or is_shown:
            entry = contracts.entry(judged) if isinstance(judged, ContractRecord) else tests.entry(judged)
            was = f"(was {earlier})" if earlier and earlier is not judged.verdict else ""
            line = replace(entry, detail=f"{was} {entry.gist}")
            click.echo(inert("\n".join(Screen(color=True).lines([line]))))

    def end(self, finished: Finished) -> None:
        report = finished.report
        for judged in report.judged:
            self.verdict(judged)
        self.verdicts = {judged.id: judged.verdict for judged in report.judged}
        text = summary(finished, self._start, width=shutil.get_terminal_size().columns, color=True)
        if not self._is_first:
            failed = [contract for contract in report.contracts if contract.blocks][:_MOST_FAILURES]
            text = "\n\n".join([*("\n" + failure.render(contract) for contract in failed), text.rpartition("\n")[2]])
        click.echo(text + ("\nWatching for saves. Ctrl-C ends it." if self._is_first else ""))
        self._is_first = False

    def problem(self, text: str) -> None:
        click.secho(inert(text), fg="red")


def _ran(contract: ContractRecord) -> bool:
    return bool(contract.after and not contract.after.reused)
