"""Joining the shards of a CI matrix into one result."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.judge import differences
from pytest_agentproof.judge.approval import approve
from pytest_agentproof.judge.pages import damage
from pytest_agentproof.judge.strength import combined
from pytest_agentproof.proof.approving import with_approvals
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import Outcome, media_of
from pytest_agentproof.record.verdicts import Edit


def merge(files: Sequence[Path], approvals: Sequence[str], folder: Path) -> Report:
    """Join the shards' reports. The pictures and traces beside each are copied to `folder`."""
    shards = sorted(((Report.read(file), file) for file in files), key=lambda each: each[0].gate.shard or (0, 0))
    _require_one_whole_run(shards)
    reports = [report for report, _ in shards]
    first = reports[0]
    found: dict[str, Edit] = {}
    for edit in (edit for report in reports for edit in report.edits):
        if found.setdefault(edit.digest, edit).original in (None, Outcome.PASSED) and edit.original:
            found[edit.digest] = edit
    granted = {edit.digest: edit.approved_by for report in reports for edit in report.edits if edit.approved}
    contracts = sorted((c for report in reports for c in report.contracts), key=lambda c: (c.file, c.line))
    # What belongs to no test file, such as a doctest, is run by every shard.
    tests = {test.id: test for test in sorted((t for r in reports for t in r.tests), key=lambda test: test.blocks)}
    gate = first.gate.model_copy(update={"shard": None, "require_proof": any(r.gate.require_proof for r in reports)})
    loads = Counter[str]()
    for report, file in shards:
        loads.update({change.path: change.loaded_by for change in report.changes})
        _gather_media(report, file.parent, folder)
    compared = differences.joined([report.differences for report in reports])
    joined = {
        "partial": any(report.options.quick for report in reports),
        "run": folder.name,
        "seconds": max(report.seconds for report in reports),
        "options": first.options.model_copy(update={"shard": None}),
        "gate": gate,
        "contracts": tuple(contracts),
        "tests": tuple(tests.values()),
        "edits": approve(differences.still_open(found.values(), compared), granted),
        "differences": compared,
        "pages": damage.joined(report.pages for report in reports),
        "changes": tuple(change.model_copy(update={"loaded_by": loads[change.path]}) for change in first.changes),
        "strength": combined([report.strength for report in reports]),
        "notes": tuple(note for report in reports for note in report.notes),
    }
    return with_approvals(first.model_copy(update=joined), approvals, ask_forge=True)


def _require_one_whole_run(shards: Sequence[tuple[Report, Path]]) -> None:
    first, first_file = shards[0]
    for report, file in shards:
        if report.gate.shard is None:
            raise WrongUsage(
                f"{file} is not a shard's report. Make each with: agentproof check --shard K/N --json FILE"
            )
        if len({(each.before.tree, each.after.tree, each.project) for each in (report, first)}) > 1:
            raise WrongUsage(f"{file} and {first_file} come from different trees. Run every shard on the same commits.")
        if len({_what_was_asked(each) for each in (report, first)}) > 1:
            raise WrongUsage(
                f"{file} and {first_file} were not split from the same contracts and tests. Give each the same options."
            )
    numbers = Counter(report.gate.shard for report, _ in shards if report.gate.shard)
    if len(counts := {count for _, count in numbers}) > 1:
        raise WrongUsage(f"These shards are of {' and of '.join(map(str, sorted(counts)))}. Give each the same count.")
    [count] = counts
    if twice := [f"{number}/{count}" for (number, _), times in numbers.items() if times > 1]:
        raise WrongUsage(f"Shard {twice[0]} is given twice. Name each report once.")
    if missing := [f"{number}/{count}" for number in range(1, count + 1) if (number, count) not in numbers]:
        raise WrongUsage(
            f"The report of shard {', '.join(missing)} is missing, so the result is unknown. Run it, and merge again."
        )
    if (ran := sum(len(report.contracts) for report, _ in shards)) != first.gate.expected:
        raise WrongUsage(
            f"The shards hold {ran} of {first.gate.expected} contracts. Run them again, without narrowing any."
        )


def _what_was_asked(report: Report) -> tuple[object, ...]:
    """The merged report gives the first shard's options, so no other shard may have looked less far."""
    return report.gate.expected, report.options.arguments, *report.options.depth(report.gate.policy)


def _gather_media(report: Report, source: Path, target: Path) -> None:
    sides = [side for contract in report.contracts for side in (contract.before, contract.after) if side]
    sides += [edit.original_run for edit in report.edits if edit.original_run]
    names = [
        *(name for side in sides for name in media_of(side)),
        *(n for e in report.edits for n in e.images.values()),
        *(n for each in (report.pages.found if report.pages else ()) for n in each.images.values()),
    ]
    for name in names:
        with contextlib.suppress(OSError):
            if all((folder / name).resolve().is_relative_to(folder.resolve()) for folder in (source, target)):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / name, target / name)
