"""Proving one contract: both sides, a confirmation of any flip, and its earlier versions on the patch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Any

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.diff import FieldChange
from pytest_agentproof.contract.model import Case
from pytest_agentproof.events import CONTRACTS, Channel, ContractJudged, Event, Progressed
from pytest_agentproof.git.expectations import HELD_OUT
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.verdicts import FLIPS, Facts, blocks, standing, verdict
from pytest_agentproof.proof.confirming import confirm
from pytest_agentproof.proof.contracts import advice
from pytest_agentproof.proof.contracts.both_sides import BothSides
from pytest_agentproof.proof.contracts.edits import as_edit, edits_of
from pytest_agentproof.proof.contracts.lineage import Amendment, History, Lineage
from pytest_agentproof.proof.contracts.reuse import ContractCache
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord, Edit, Verdict
from pytest_agentproof.runners.contracts.case_run import CaseRun
from pytest_agentproof.runners.contracts.execution import Execution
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
        self.history = History(self.patch)
        self._events = events
        self._names = {case: name for name, case in runner.cases.items()}
        self._results = ContractCache(runner, environment) if environment and not self.patch.is_empty else None
        self._started: dict[Case, Future[ContractJudged]] = {}
        self._page_lines = None
        if counts_lines and any(case.contract.uses_page for case in self._names):
            from pytest_agentproof.proof.contracts.page_lines import PageLines  # slow to import

            self._page_lines = PageLines(runner)

    def is_new(self, case: Case) -> bool:
        return case.contract not in self.history.on_base and not self.runner.is_held_out(case)

    def fixtures_of(self, case: Case) -> tuple[tuple[str, ...], list[str]]:
        """The names of the fixtures that a case needs, and of those that its earlier versions need."""
        earlier = [name for _, old in self.history.originals(case) for name in old.contract.start.fixtures]
        return case.contract.start.fixtures, earlier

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
        case_run = self.runner.case_run(case, fixtures)
        case_run.tolerated = self._unchanged_on_the_base(case)
        results = None if case_run.held_out_in else self._results
        key = results.key(case, fixtures) if results else None
        old, new, page_lines = results.recall(key, case) if results and key else (None, None, ())
        counter = self._page_lines.counter_for(case) if self._page_lines else None
        both = BothSides(case_run, self.runner, (old, new), counter, is_new=self.is_new(case))
        if not new and both.patched.counter:
            page_lines = both.patched.counter.notes(both.sides.after)
        originals = self._originals(case_run, both.sides.after)
        drift = self._drift(case, both.patched)
        facts = Facts(
            standing(both.sides.before),
            standing(both.sides.after),
            pending=bool(case.contract.pending),
            redefined=bool(drift) or any(run.outcome is not Outcome.PASSED for run in originals.values()),
            # With several cases, only the whole run can tell.
            must_fix=case.contract.must_fix and self.is_new(case) and len(case.contract.cases) == 1,
            discounted=bool(self.patch.changed_dependencies or advice.why_routes_void_flip(self.patch, *both.sides)),
        )
        if is_flip := (judged := verdict(facts)) in FLIPS:
            self._events.send(ContractJudged(contract=self.record(case, judged, *both.sides, ()), is_final=False))
        confirm({case.id: both.history(is_flip=is_flip)}, both.again)
        both.drop_early_runs()
        judged = verdict(replace(facts, before=standing(both.sides.before), after=standing(both.sides.after)))
        worth_screenshots = case.contract.uses_page and judged not in (Verdict.HELD, Verdict.PENDING)
        before, after = both.with_screenshots() if worth_screenshots and not case_run.held_out_in else both.sides
        if results and key:
            results.keep(key, before, after, page_lines)
        advised = advice.about(self.patch, case, judged, before, after, both.patched.absent)
        notes = tuple(Note(kind=kind, message=message) for kind, message in advised)
        return ContractJudged(
            contract=self.record(case, judged, before, after, notes),
            originals=originals,
            edits=self.patch.mask(drift),
            fixtures=dict(fixtures),
            builds=self.runner.pool.builds,
            browser=self.runner.browser_version,
            lines=both.patched.lines,
            page_lines=page_lines,
        )

    def record(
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
        return ContractJudged(contract=self.record(case, verdict(Facts()), None, None, (note,)))

    def findings(self, judged: Sequence[ContractJudged], *, with_removed: bool) -> Findings:
        """Add up the cases. `with_removed` also runs the contracts that the patch removes, on the patch."""
        contracts = self._with_vacuous_families(each.contract for each in judged)
        originals = {key: run for each in judged for key, run in each.originals.items()}
        for lineage, old in self.history.originals(None) if with_removed else ():
            originals[lineage.key(old)] = self._original(lineage, old, None)
        self.runner.fixtures = {each.contract.id: each.fixtures for each in judged}
        self.runner.stop_instances()
        return Findings(
            contracts=contracts,
            edits=(*edits_of(self.history, originals, self.runner.folder), *(e for each in judged for e in each.edits)),
            ran={each.id: (self.runner, self.runner.test_of(each.id)) for each in contracts if not each.held_out},
        )

    def _with_vacuous_families(self, records: Iterable[ContractRecord]) -> tuple[ContractRecord, ...]:
        """Judge new `intent: fix` contracts with several cases, of which at least one must show the fault."""
        by_id, merge_queue = {record.id: record for record in records}, self.patch.location.merge_queue
        for contract in self.patch.after.expectations.contracts.values():
            family = [by_id[case.id] for case in contract.cases if case.id in by_id]
            is_whole = contract.must_fix and 1 < len(family) == len(contract.cases) and self.is_new(contract.cases[0])
            if is_whole and not any(standing(record.before) == Outcome.FAILED for record in family):
                for each in (each for each in family if standing(each.after) == Outcome.PASSED):
                    redefined = each.verdict is Verdict.REDEFINED
                    found = verdict(Facts(standing(each.before), Outcome.PASSED, redefined=redefined, must_fix=True))
                    changes = {"verdict": found, "blocks": blocks(found, merge_queue=merge_queue)}
                    by_id[each.id] = each.model_copy(update=changes)
        return tuple(by_id.values())

    def _originals(self, case_run: CaseRun, after: SideRecord) -> dict[str, SideRecord]:
        return {
            lineage.key(earlier): self._original(lineage, earlier, case_run)
            for lineage, earlier in self.history.originals(case_run.case)
            if after.outcome is Outcome.PASSED or not all(each.difference.addition for each in lineage.amendments)
        }

    def _original(self, lineage: Lineage, earlier: Case, successor: CaseRun | None) -> SideRecord:
        """Run an earlier version of a contract on the patched code, with that version's settings and data."""
        version, after = lineage.version, self.patch.after
        case_run = self.runner.case_run(earlier, successor.fixtures if successor else {}, version.expectations)
        if successor:  # a snapshot that came later is free
            case_run = replace(case_run, snapshots=successor.expectations.snapshots_of(successor.case))
        own = version.expectations.settings
        side = replace(after, settings=own) if own.node or version.on_base else after
        copy = self.runner.pool.cached_copy(side, self.patch.with_data(after, version.expectations))
        record = self.runner.attempt(case_run, self.runner.running(copy), f"original-{version.commit[:7]}")
        return SideRecord(outcome=record.outcome) if record.outcome is Outcome.PASSED else record

    def _unchanged_on_the_base(self, case: Case) -> frozenset[str]:
        earlier = self.history.on_base.get(case.contract)
        if earlier is None or not case.compares_with_base:
            return frozenset()
        known = {meaning.of_check(check) for step in earlier.steps for check in step.stated}
        return frozenset(c.field for step in case.contract.steps for c in step.stated if meaning.of_check(c) in known)

    def _drift(self, case: Case, patched: Execution) -> tuple[Edit, ...]:
        drift = patched.baselines.drift.items()
        differences = [FieldChange(field, old, new, case.contract.at) for field, (old, new) in drift]
        return tuple(
            as_edit(Amendment(case.id, "contract", d), Outcome.FAILED, self.runner.folder) for d in differences
        )


def _outcome_only(side: SideRecord) -> SideRecord:
    error = side.error and "It could not run. To see why, put it among the ordinary contracts of a private clone."
    return SideRecord(outcome=side.outcome, runs=side.runs, error=error)
