"""One proof after each save. Contracts come first, and a newer save cuts short what follows them."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_agentproof.check.engine import prove
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.warm import Warm
from pytest_agentproof.contract.model import Case
from pytest_agentproof.errors import Refusal
from pytest_agentproof.events import CONTRACTS, ContractJudged, Event, Finished, Progressed
from pytest_agentproof.git.location import Location
from pytest_agentproof.paths import joined
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.watching.display import Display
from pytest_agentproof.watching.saves import Saves


def watch(start: Path, paths: Sequence[Path], options: Options) -> None:
    """Prove each save, until it is interrupted."""
    display = Display(start)
    with closing(Saves(start, options.base)) as saves, closing(Warm()) as warm:
        request = ProofRequest(start, options, paths=tuple(paths), warm=warm, is_sealed=False)
        earlier: Location | None = None
        while True:
            save = saves.next()
            try:
                if isinstance(save, Refusal):
                    raise save
                repository, location = save
                changes = repository.changes(earlier.after.tree, location.after.tree) if earlier else []
                earlier, saved = location, [change.path for change in changes]
                display.begin(saved)
                order = partial(_urgency, saved=saved, project=location.project, verdicts=display.verdicts)
                _show(prove(replace(request, located=save, order=order)), display, saves, warm)
            except Refusal as refusal:
                if earlier is None:
                    raise
                display.problem(str(refusal))


def _urgency(case: Case, *, saved: list[str], project: str, verdicts: Mapping[str, Verdict]) -> tuple[bool, bool]:
    """Sort key for contracts: first those just saved, then those that did not hold, as somebody is working on them."""
    return joined(project, case.contract.at.file) not in saved, verdicts.get(case.id) is Verdict.HELD


def _show(events: Generator[Event], display: Display, saves: Saves, warm: Warm) -> None:
    """Show a proof's events until a newer save cuts it short. Such a run is not stored, and covers nothing."""
    with closing(events):
        for event in events:
            if isinstance(event, ContractJudged):
                display.verdict(event.contract)
            elif isinstance(event, Finished):
                if event.problem:
                    raise Refusal(event.problem)
                display.end(event)
            elif isinstance(event, Progressed) and event.title != CONTRACTS and saves.is_waiting:
                warm.drop_base()
                return
    warm.tidy()
