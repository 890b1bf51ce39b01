"""One case of a contract, as the loop runs it."""

from collections.abc import Mapping
from dataclasses import replace

from pytest_agentproof.judge.attempts import Run, SideName, Test
from pytest_agentproof.judge.schedule import Rerun
from pytest_agentproof.judge.verdicts import Facts, verdict
from pytest_agentproof.proof.contracts import advice
from pytest_agentproof.proof.contracts.amended import Amended
from pytest_agentproof.proof.contracts.inputs import record_in
from pytest_agentproof.proof.loop import Histories, Outcomes, Wanted
from pytest_agentproof.proof.reuse import EarlierRuns, Origin
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import Edit, Verdict
from pytest_agentproof.runners.contracts.both_sides import BothSides
from pytest_agentproof.runners.contracts.runner import as_attempt


class CaseBatch:
    """See `Batch` in proof/loop.py for what each method does."""

    has_neighbours = False

    def __init__(
        self, both: BothSides, amended: Amended, earlier: EarlierRuns, origins: Mapping[SideName, Origin]
    ) -> None:
        self.earlier = earlier
        self.case = both.case_run.case
        self._both, self._amended, self._origins = both, amended, origins
        self.originals: dict[str, SideRecord] = {}
        """The runs of the case's earlier versions on the patch, by their lineage's key."""
        self.drift: tuple[Edit, ...] = ()
        """Each `$unchanged` that now differs."""
        self.page_lines: frozenset[str] = frozenset()

    def origin(self, side: SideName) -> Origin | None:
        return self._origins.get(side)

    def run_on_patch(self) -> Run:
        self._run_first(None)  # the base's attempt is made at the same time
        return self._as_run(self._both.sides.after)

    def is_instrumented(self) -> bool:
        return self._both.patched.is_counted

    def run_again(self, rerun: Rerun, wanted: Wanted) -> Outcomes:
        if rerun is Rerun.CONFIRM:
            return {side: {self.case.id: outcome} for side, outcome in self._both.confirm(wanted).items()}
        return {"after": {self.case.id: self._both.try_patch(counted=rerun is Rerun.INSTRUMENTED)}}

    def run_that_counts(self, red: Histories) -> Run:
        if red[self.case.id].blames_instruments:
            self._both.stop_counting()
        return self._as_run(self._both.sides.after)

    def run_on_base(self, after: Run) -> Run:
        if after.reused:
            self._run_first(record_in(after))
            self.page_lines = after.attempts[self.case.id].used or frozenset()
        elif counter := self._both.patched.counter:
            self.page_lines = frozenset(counter.notes(self._both.sides.after))
        return self._as_run(self._both.sides.before)

    def compare(self, before: Run, after: Run) -> Mapping[str, Facts]:
        both, contract, patch = self._both, self.case.contract, self._both.runner.patch
        self.originals = self._amended.run_originals(both.case_run, both.sides.after)
        self.drift = self._amended.drift(both.patched)
        facts = Facts(
            both.sides.before.outcome,
            both.sides.after.outcome,
            pending=bool(contract.pending),
            redefined=bool(self.drift) or any(run.outcome is not Outcome.PASSED for run in self.originals.values()),
            # With several cases, only the whole run can tell.
            must_fix=contract.must_fix and self._amended.is_new(self.case) and len(contract.cases) == 1,
            discounted=bool(patch.changed_dependencies or advice.why_routes_void_flip(patch, *both.sides)),
        )
        return {self.case.id: facts}

    def run_all_on_base(self) -> None:
        """A case is always run whole."""

    def finish(self, before: Run, after: Run, histories: Histories) -> tuple[Run, Run]:
        both = self._both
        both.drop_early_runs()
        is_worth_showing = verdict(histories[self.case.id].facts) not in (Verdict.HELD, Verdict.PENDING)
        if is_worth_showing and self.case.contract.uses_page and not both.case_run.held_out_in:
            both.add_screenshots()
        return self._as_run(both.sides.before), self._as_run(both.sides.after, self.page_lines)

    def _run_first(self, after: SideRecord | None) -> None:
        origin = self.origin("before")
        earlier = self.earlier.base_run(origin) if origin else None
        before = record_in(earlier) if earlier else None
        # What was harmless then may be the patch's version of a file now.
        if before and self._both.runner.versions.borrowed_by("before", before.loaded):
            before = None
        self._both.run_first(before, after, is_new=self._amended.is_new(self.case))

    def _as_run(self, record: SideRecord, page_lines: frozenset[str] | None = None) -> Run:
        attempt = as_attempt(Test(self.case.id, self.case.contract.at.file), record)
        return Run({self.case.id: replace(attempt, used=page_lines)}, reused=record.reused)
