"""What a patch does to the contracts: which are new, and whether the earlier versions of the others still hold."""

from dataclasses import replace

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.diff import FieldChange
from pytest_agentproof.contract.model import Case
from pytest_agentproof.proof.contracts.edits import as_edit
from pytest_agentproof.proof.contracts.lineage import Amendment, History, Lineage
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.contracts.execution import Execution
from pytest_agentproof.runners.contracts.prepared_case import PreparedCase
from pytest_agentproof.runners.contracts.runner import ContractRunner


class Amended:
    def __init__(self, runner: ContractRunner) -> None:
        self._runner = runner
        self.history = History(runner.patch)

    def is_new(self, case: Case) -> bool:
        return case.contract not in self.history.on_base and not self._runner.is_held_out(case)

    def run_originals(self, prepared: PreparedCase, after: SideRecord) -> dict[str, SideRecord]:
        """Run a case's earlier versions on the patch. The results are by their lineage's key."""
        return {
            lineage.key(earlier): self._run(lineage, earlier, prepared)
            for lineage, earlier in self.history.originals(prepared.case)
            if after.outcome is Outcome.PASSED or not all(each.difference.addition for each in lineage.amendments)
        }

    def run_removed(self) -> dict[str, SideRecord]:
        """Run the cases that the patch removes, on the patch."""
        return {lineage.key(old): self._run(lineage, old, None) for lineage, old in self.history.originals(None)}

    def _run(self, lineage: Lineage, earlier: Case, successor: PreparedCase | None) -> SideRecord:
        """Run an earlier version of a contract on the patched code, with that version's settings and data."""
        runner, version, after = self._runner, lineage.version, self._runner.patch.after
        prepared = runner.prepare(earlier, successor.fixtures if successor else {}, version.expectations)
        if successor:  # a snapshot that came later is free
            prepared = replace(prepared, snapshots=successor.expectations.snapshots_of(successor.case))
        own = version.expectations.settings
        side = replace(after, settings=own) if own.node or version.on_base else after
        copy = runner.pool.cached_copy(side, runner.patch.with_data(after, version.expectations))
        record = runner.attempt(prepared, runner.running(copy), f"original-{version.commit[:7]}")
        return SideRecord(outcome=record.outcome) if record.outcome is Outcome.PASSED else record

    def checks_as_on_base(self, case: Case) -> frozenset[str]:
        """Return the fields of the checks that the base has too. If an `$unchanged` there differs, that is an edit."""
        earlier = self.history.on_base.get(case.contract)
        if earlier is None or not case.compares_with_base:
            return frozenset()
        known = {meaning.of_check(check) for step in earlier.steps for check in step.stated}
        return frozenset(c.field for step in case.contract.steps for c in step.stated if meaning.of_check(c) in known)

    def drift(self, patched: Execution) -> tuple[Edit, ...]:
        """Return an edit for each `$unchanged` that differed in this attempt."""
        case, drift = patched.case, patched.baselines.drift.items()
        differences = [FieldChange(field, old, new, case.contract.at) for field, (old, new) in drift]
        return tuple(
            as_edit(Amendment(case.id, "contract", d), Outcome.FAILED, self._runner.folder) for d in differences
        )
