"""The verdict table, and the result of a run."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_agentproof.record.report import Gate, Result
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict

Standing: TypeAlias = Outcome | Literal["unstable"]
"""What a side's runs say together. With runs that disagree it has neither passed nor failed."""

FLIPS = frozenset({Verdict.FIXED, Verdict.ADDED, Verdict.REGRESSED})
PROOFS = frozenset({Verdict.FIXED, Verdict.ADDED})
RED = frozenset({Verdict.UNKNOWN, Verdict.REGRESSED, Verdict.FLAKY, Verdict.FAILING, Verdict.VACUOUS})


@dataclass(frozen=True)
class Facts:
    """All that the verdict on a contract or test depends on. A side that did not run is an `error`."""

    before: Standing = Outcome.ERROR
    after: Standing = Outcome.ERROR
    skipped: bool = False
    """The test was skipped on the patch, or failed as expected."""
    pending: bool = False
    """A contract that is not meant to hold yet."""
    redefined: bool = False
    """The check's earlier version does not hold on the patch."""
    must_fix: bool = False
    """The contract is new with `intent: fix`, and no other case of it showed the fault."""
    discounted: bool = False
    """A flip may have another cause than the patch's code, such as changed dependencies or a special case."""
    untouched: bool = False
    """An ordinary test that the patch leaves as it was. If it is flaky, it blocks only if the patch made it so."""


def standing_of(first: Standing, repeats: Collection[str]) -> Standing:
    """Return what the runs of a check that runs alone say together."""
    if Outcome.ERROR in (first, *repeats):
        return Outcome.ERROR
    return first if all(each == first for each in repeats) else "unstable"


def standing(side: SideRecord | None) -> Standing:
    """Read a side's standing back from a contract's record."""
    return standing_of(side.outcome, side.runs) if side else Outcome.ERROR


def verdict(facts: Facts) -> Verdict:
    """Give the verdict of the first row that fits. No other code chooses one."""
    before, after = facts.before, facts.after
    broken = after in (Outcome.FAILED, Outcome.BLOCKED)
    table = (
        (facts.skipped, Verdict.PENDING),
        (after == Outcome.ERROR, Verdict.UNKNOWN),
        (before == Outcome.PASSED and broken, Verdict.REGRESSED),
        (facts.pending and after != Outcome.PASSED, Verdict.PENDING),
        (after == "unstable", Verdict.FLAKY),
        (broken, Verdict.FAILING),
        (facts.redefined, Verdict.REDEFINED),
        (facts.must_fix and before != Outcome.FAILED, Verdict.VACUOUS),
        (before == Outcome.FAILED and not facts.discounted, Verdict.FIXED),
        (before == Outcome.BLOCKED and not facts.discounted, Verdict.ADDED),
        (before == Outcome.PASSED, Verdict.HELD),
    )
    return next((row for fits, row in table if fits), Verdict.UNPROVEN)


def blocks(judged: Verdict, *, merge_queue: bool = False) -> bool:
    """Whether a verdict stops the patch.

    `redefined` does so through its edit, and a merge queue lets `vacuous` pass.
    """
    return judged in RED and not (merge_queue and judged is Verdict.VACUOUS)


def _is_failure(edit: Edit) -> bool:
    return edit.category == "known_failure"


def result(
    judged: Iterable[ContractRecord | OrdinaryTestRecord], edits: Iterable[Edit], gate: Gate, *, partial: bool
) -> Result:
    judged = tuple(judged)
    proven = not partial and any(each.verdict in PROOFS for each in judged)
    # A merge queue's pull requests have answered for these already; a shard leaves them to `agentproof merge`.
    settled_elsewhere = gate.merge_queue or gate.shard is not None
    if any(each.blocks for each in judged) or (gate.require_proof and not proven and not settled_elsewhere):
        return Result.FAILED
    # A failure may have reached the target since then, so in a queue only `policy.known_failures` accepts one.
    open_here = (edit for edit in edits if not settled_elsewhere or (gate.merge_queue and _is_failure(edit)))
    if gate.shard is None and not all(edit.approved for edit in open_here):
        return Result.NEEDS_APPROVAL
    return Result.PROVEN if proven else Result.UNPROVEN
