"""One case of a contract, as the loop runs it."""

from collections.abc import Mapping
from dataclasses import replace

from pytest_agentproof.judge.attempts import Run, SideName, Test
from pytest_agentproof.judge.schedule import Rerun
from pytest_agentproof.judge.verdicts import Facts, verdict
from pytest_agentproof.proof.contracts import advice
from pytest_agentproof.proof.contracts.amended import Amended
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
        self._case = both.prepared.case
        self._both, self._amended, self._origins = both, amended, origins
        self.originals: dict[str, SideRecord] = {}
        """The runs of the case's earlier versions on the patch, by their lineage's key."""
        self.drift: tuple[Edit, ...] = ()
        """Each `$unchanged` that now differs."""

    def origin_on_patch(self) -> Origin | None:
        return self._origins.get("after")

    def first_run(self) -> Run:
        self._run_both_sides(None)  # the base's attempt is made now too, since the two can overlap
        return self._patched_run()

    def is_instrumented(self) -> bool:
        return self._both.patched.is_counted

    def run_again(self, rerun: Rerun, wanted: Wanted) -> Outcomes:
        if rerun is Rerun.CONFIRM:
            return {side: {self._case.id: outcome} for side, outcome in self._both.confirm(wanted).items()}
        return {"after": {self._case.id: self._both.try_patch(counted=rerun is Rerun.INSTRUMENTED)}}

    def settle_red(self, red: Histories) -> Run:
        if red[self._case.id].blames_instruments:
            self._both.stop_counting()
        return self._patched_run()

    def base_run(self, after: Run) -> Run:
        if after.reused:  # otherwise the base has run beside the patch
            self._run_both_sides(self._record_in(after))
        return self._as_run(self._both.sides.before)

    def compare(self, before: Run, after: Run) -> Mapping[str, Facts]:
        both, contract, patch = self._both, self._case.contract, self._both.runner.patch
        old, new = self._record_in(before), self._record_in(after)
        self.originals = self._amended.run_originals(both.prepared, new)
        self.drift = self._amended.drift(both.patched)
        facts = Facts(
            old.outcome,
            new.outcome,
            pending=bool(contract.pending),
            redefined=bool(self.drift) or any(run.outcome is not Outcome.PASSED for run in self.originals.values()),
            # With several cases, only the whole run can tell.
            must_fix=contract.must_fix and self._amended.is_new(self._case) and len(contract.cases) == 1,
            discounted=bool(patch.changed_dependencies or advice.why_routes_void_flip(patch, old, new)),
        )
        return {self._case.id: facts}

    def whole_base_run(self, before: Run) -> None:
        """A case is always run whole."""

    def finish(self, before: Run, after: Run, histories: Histories) -> tuple[Run, Run]:
        both, first = self._both, after.attempts[self._case.id]
        both.drop_early_runs()
        is_worth_showing = verdict(histories[self._case.id].facts) not in (Verdict.HELD, Verdict.PENDING)
        if is_worth_showing and self._case.contract.uses_page and not both.prepared.held_out_in:
            both.add_screenshots()
        if both.sides.after is not first.record:  # a later attempt has added to it
            after = self._as_run(both.sides.after, first.page_lines)
        return self._as_run(both.sides.before), after

    def origin_on_base(self) -> Origin | None:
        return self._origins.get("before")

    def _run_both_sides(self, after: SideRecord | None) -> None:
        """Make the first attempt on each side whose run is not reused."""
        origin = self.origin_on_base()
        earlier = self.earlier.base_run(origin) if origin else None
        before = self._record_in(earlier) if earlier else None
        # What was harmless then may be the patch's version of a file now.
        if before and self._both.runner.versions.borrowed_by("before", before.loaded):
            before = None
        self._both.run_first(before, after, is_new=self._amended.is_new(self._case))

    def _patched_run(self) -> Run:
        record, counter = self._both.sides.after, self._both.patched.counter
        return self._as_run(record, counter.notes(record) if counter else ())

    def _as_run(self, record: SideRecord, page_lines: tuple[str, ...] = ()) -> Run:
        attempt = as_attempt(Test(self._case.id, self._case.contract.at.file), record)
        return Run({self._case.id: replace(attempt, page_lines=page_lines)}, reused=record.reused)

    def _record_in(self, run: Run) -> SideRecord:
        record = run.attempts[self._case.id].record
        assert record
        return record.model_copy(update={"reused": True}) if run.reused else record
