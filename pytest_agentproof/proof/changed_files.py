"""The patch's files, as the report shows them."""

from collections import Counter

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Change
from pytest_agentproof.paths import matches
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.record.report import ChangedFile

_DIFF_CHARACTERS = 200_000


def changed_files(patch: Patch, found: Findings) -> tuple[ChangedFile, ...]:
    diffs = patch.repository.diffs(patch.before.tree.id, patch.after.tree.id) if patch.changes else {}
    loads: Counter[str | None] = Counter(found.loaded)
    for contract in found.contracts:
        loads.update({item.source for item in contract.after.loaded} if contract.after else ())

    def is_expectation(change: Change) -> bool:
        is_protected = matches(change.path, patch.policy.protect, patch.project)
        return bool(patch.role(change)) or change.path in found.test_side or is_protected

    return tuple(
        ChangedFile(
            path=change.path.encode(errors="replace").decode(),
            status=change.status,
            role="expectation" if is_expectation(change) else "implementation",
            loaded_by=loads[change.path],
            diff=_cut(patch.mask(diffs.get(change.path, ""))),
        )
        for change in patch.changes
    )


def _cut(diff: str) -> str:
    return (
        diff if len(diff) <= _DIFF_CHARACTERS else diff[: diff.rfind("\n", 0, _DIFF_CHARACTERS) + 1] + "\\ Cut here\n"
    )
