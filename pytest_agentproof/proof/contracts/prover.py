"""Taking each case of a contract through the loop, a few at a time, and making its record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from itertools import islice, takewhile
from typing import Any

from pytest_agentproof.contract.model import Case
from pytest_agentproof.events import CONTRACTS, Channel, ContractJudged, Event, Progressed
from pytest_agentproof.git.expectations import HELD_OUT
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.verdicts import Facts, blocks, standing, verdict
from pytest_agentproof.proof import loop
from pytest_agentproof.proof.contracts import advice
from pytest_agentproof.proof.contracts.amended import Amended
from pytest_agentproof.proof.contracts.batch import CaseBatch
from pytest_agentproof.proof.contracts.edits import edits_of
from pytest_agentproof.proof.contracts.inputs import Inputs
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.reuse import EarlierRuns
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord, Verdict
from pytest_agentproof.runners.contracts.both_sides import BothSides
from pytest_agentproof.runners.contracts.runner import ContractRunner

_AHEAD_OF_QUICK = 2
_AHEAD_OF_SLOW = 8
_QUICK_SECONDS = 0.05


class Prover:
    most_ahead = 40
    """How many upcoming cases may start while one runs, if they open pages. Those wait for slots of their own."""

    def __init__(self, runner: ContractRunner, environment: str | None, events: Channel, *, counts_lines: bool) -> None:
        """`environment` is a hash of all that a result depends on besides the trees. None disables the cache."""
        self.runner = runner
        self.patch = runner.patch
        self._amended = Amended(runner)
        self._events = events
        self._names = {case: name for name, case in runner.cases.items()}
        self._earlier = EarlierRuns(self.patch, environment, evidence=runner.folder)
        self._inputs = Inputs(runner) if environment and not self.patch.is_empty else None
        self._started: dict[Case, Future[ContractJudged]] = {}
        self._page_lines = None
        if counts_lines and any(case.contract.uses_page for case in self._names):
            from pytest_agentproof.proof.contracts.page_lines import PageLines  # slow to import

            self._page_lines = PageLines(runner)

    def fixtures_of(self, case: Case) -> tuple[tuple[str, ...], list[str]]:
        """The names of the fixtures that a case needs, and of those that its earlier versions need."""
        earlier = (old.contract for _, old in self._amended.history.originals(case))
        return case.contract.start.fixtures, [name for each in earlier for name in each.start.fixtures]

    def prove_all(self, cases: Sequence[Case]) -> Iterator[Event]:
        """Prove cases that need no fixture, in order."""
        if any(case.contract.uses_page for case in cases):
            self.runner.browser().warm_up()
        for done, case in enumerate(cases):
            with self._events.progress(partial(Progressed, title=CONTRACTS, done=done, total=len(cases))):
                yield from self.prove(case, {}, cases[done + 1 : done + 1 + self.most_ahead])

    def prove(self, case: Case, fixtures: Mapping[str, Any], upcoming: Iterable[Case]) -> Iterator[Event]:
        """Prove one case; the last event has its verdict. `upcoming` cases need no fixtures, and may start meanwhile.

        A few cases at once keep this process busy while the apps answer. More quick ones would only start more apps.
        """
        running = self._started.pop(case, None) or in_background(partial(self._judge, case, fixtures))
        if not self.runner.take_turns:
            upcoming = iter(upcoming)
            self._start(islice(upcoming, _AHEAD_OF_QUICK))
            if wait([running], _QUICK_SECONDS).not_done:
                self._start(islice(upcoming, _AHEAD_OF_SLOW - _AHEAD_OF_QUICK))
                self._start(takewhile(lambda each: each.contract.uses_page, upcoming))
        judged = yield from self._events.until(running)
        yield judged

    def _start(self, cases: Iterable[Case]) -> None:
        self._started |= {c: in_background(partial(self._judge, c, {})) for c in cases if c not in self._started}

    def _judge(self, case: Case, fixtures: Mapping[str, Any]) -> ContractJudged:
        prepared = self.runner.prepare(case, fixtures)
        prepared.tolerated = self._amended.checks_as_on_base(case)
        both = BothSides(prepared, self.runner, self._page_lines.counter_for(case) if self._page_lines else None)
        origins = self._inputs.origins(case, fixtures) if self._inputs else {}
        batch = CaseBatch(both, self._amended, self._earlier, origins)

        def on_flip(facts: Facts) -> None:
            so_far = self._record(case, verdict(facts), *both.sides, ())
            self._events.send(ContractJudged(contract=so_far, is_final=False))

        settled = loop.run_batch(batch, self.patch.policy.confirm, on_flip=on_flip)
        judged = verdict(settled.histories[case.id].facts)
        advised = advice.about(self.patch, case, judged, *both.sides, both.patched.absent)
        notes = tuple(Note(kind=kind, message=message) for kind, message in advised)
        return ContractJudged(
            contract=self._record(case, judged, *both.sides, notes),
            originals=batch.originals,
            edits=self.patch.mask(batch.drift),
            fixtures=dict(fixtures),
            builds=self.runner.pool.builds,
            browser=self.runner.browser_version,
            lines=both.patched.lines,
            page_lines=settled.after.attempts[case.id].page_lines,
        )

    def _record(
        self, case: Case, judged: Verdict, before: SideRecord | None, after: SideRecord | None, notes: tuple[Note, ...]
    ) -> ContractRecord:
        contract, hidden = case.contract, self.runner.is_held_out(case)
        if hidden:
            before, after = (side and _outcome_only(side) for side in (before, after))
        return ContractRecord(
            id=self._names[case],
            requirement=contract.requirement,
            file=HELD_OUT if hidden else contract.at.file,
            line=1 if hidden else contract.at.line,
            source="" if hidden else contract.source,
            tags=() if hidden else contract.tags,
            verdict=judged,
            blocks=blocks(judged, merge_queue=self.patch.location.merge_queue),
            held_out=hidden,
            given={} if hidden else self.patch.mask(dict(contract.start.values)),
            before=before,
            after=after,
            notes=() if hidden and after else self.patch.mask(notes),
        )

    def not_run(self, case: Case, reason: str) -> ContractJudged:
        note = Note(kind="not-run", message="It did not run." if self.runner.is_held_out(case) else reason)
        return ContractJudged(contract=self._record(case, verdict(Facts()), None, None, (note,)))

    def findings(self, judged: Sequence[ContractJudged], *, with_removed: bool) -> Findings:
        """Add up the cases. `with_removed` also runs the contracts that the patch removes, on the patch."""
        contracts = self._with_vacuous_families(each.contract for each in judged)
        originals = {key: run for each in judged for key, run in each.originals.items()}
        originals |= self._amended.run_removed() if with_removed else {}
        edits = edits_of(self._amended.history, originals, self.runner.folder)
        return Findings(
            contracts=contracts,
            edits=(*edits, *(edit for each in judged for edit in each.edits)),
            ran={each.id: (self.runner, self.runner.test_of(each.id)) for each in contracts if not each.held_out},
        )

    def _with_vacuous_families(self, records: Iterable[ContractRecord]) -> tuple[ContractRecord, ...]:
        """Judge new `intent: fix` contracts with several cases, of which at least one must show the fault."""
        by_id, merge_queue = {record.id: record for record in records}, self.patch.location.merge_queue
        for contract in self.patch.after.expectations.contracts.values():
            family = [by_id[case.id] for case in contract.cases if case.id in by_id]
            is_whole = contract.must_fix and 1 < len(family) == len(contract.cases)
            shows_the_fault = any(standing(record.before) == Outcome.FAILED for record in family)
            if is_whole and self._amended.is_new(contract.cases[0]) and not shows_the_fault:
                for each in (each for each in family if standing(each.after) == Outcome.PASSED):
                    redefined = each.verdict is Verdict.REDEFINED
                    found = verdict(Facts(standing(each.before), Outcome.PASSED, redefined=redefined, must_fix=True))
                    changes = {"verdict": found, "blocks": blocks(found, merge_queue=merge_queue)}
                    by_id[each.id] = each.model_copy(update=changes)
        return tuple(by_id.values())


def _outcome_only(side: SideRecord) -> SideRecord:
    error = side.error and "It could not run. To see why, put it among the ordinary contracts of a private clone."
    return SideRecord(outcome=side.outcome, runs=side.runs, error=error)
