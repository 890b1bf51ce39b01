"""The authoring loop: one contract on the working tree alone, where snapshots can be stored."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from syrupy.data import Snapshot, SnapshotCollection
from syrupy.extensions.image import PNGImageSnapshotExtension
from syrupy.extensions.json import JSONSnapshotExtension
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from pytest_agentproof.contract.expectations import SNAPSHOT_ENDINGS
from pytest_agentproof.contract.model import Case
from pytest_agentproof.drivers.observing import as_data
from pytest_agentproof.judge.verdicts import Facts, blocks, verdict
from pytest_agentproof.proof.contracts import advice
from pytest_agentproof.proof.ignored_files import lacking, may_lack_a_file
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner

Update = Literal["all", "new"] | None


class TextSnapshotExtension(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.BINARY  # so that line ends are kept on every system

    def serialize(self, data: Any, **_: Any) -> bytes:
        return f"{data}\n".encode(errors="backslashreplace")


def try_out(
    runner: ContractRunner, case: Case, fixtures: Mapping[str, Any], update: Update, *, tidy: bool = True
) -> tuple[ContractRecord, list[str]]:
    """Run a case on the working tree. Returns its record, and the snapshot files that were written or removed."""
    patch, contract, folder = runner.patch, case.contract, runner.folder
    asked = runner.browser_options
    # There is no second run here in which to record a failure.
    recording = replace(asked, tracing=_on_unless_off(asked.tracing), video=_on_unless_off(asked.video))
    execution = replace(runner.prepare(case, fixtures), options=recording).on(runner.side("after"), "after")
    stored = {Path(name).stem for name in execution.baselines.stored}
    execution.baselines.updating = frozenset(case.snapshots - (stored if update == "new" else set()) if update else ())
    after = execution.run()
    passed = after.outcome is Outcome.PASSED
    for kind, wish in (("trace", asked.tracing), ("video", asked.video)):
        if passed and wish != "on" and (name := getattr(after, kind)):
            (folder / name).unlink(missing_ok=True)
            after = after.model_copy(update={kind: None})
    notes = (
        [Note(kind="ignored-file", message=advice.ignored_files(patch, execution.absent))] if execution.absent else []
    )
    notes += () if passed else lacking(patch, could_not_run=may_lack_a_file(after))
    written = []
    if passed and update:  # a contract that failed may not have reached all of its snapshots
        snapshots = patch.root / patch.after.expectations.snapshot_folder(case)
        written = _store(snapshots, execution.baselines.taken)
        written += _remove_unused(snapshots, case.snapshots) if tidy and update == "all" else []
    judged = verdict(Facts(after=after.outcome, pending=bool(contract.pending)))
    record = ContractRecord(
        id=case.id,
        requirement=contract.requirement,
        file=contract.at.file,
        line=contract.at.line,
        verdict=judged,
        blocks=blocks(judged),
        after=after,
        notes=tuple(notes),
    )
    return record, [path.relative_to(patch.root).as_posix() for path in written]


def _on_unless_off(option: str) -> str:
    return "off" if option == "off" else "on"


def _store(folder: Path, taken: Mapping[tuple[str, bool], Any]) -> list[Path]:
    """Write snapshots with syrupy's extensions. Its fixture would delete those that this run did not reach."""
    changed = []
    for (name, is_picture), value in taken.items():
        kind = _extension_for(value)
        file = folder / f"{name}.{kind.file_extension}"
        earlier = file.read_bytes() if file.exists() else None
        collection = SnapshotCollection(location=str(file))
        collection.add(Snapshot(name=name, data=kind().serialize(value if is_picture else as_data(value))))
        folder.mkdir(parents=True, exist_ok=True)
        kind.write_snapshot_collection(snapshot_collection=collection)
        changed += [file] if file.read_bytes() != earlier else []
        for other in {".json", ".txt"} - {file.suffix} if not is_picture else ():
            (folder / f"{name}{other}").unlink(missing_ok=True)
    return changed


def _extension_for(value: Any) -> type[SingleFileSnapshotExtension]:
    if isinstance(value, bytes):
        return PNGImageSnapshotExtension
    return TextSnapshotExtension if isinstance(value, str) else JSONSnapshotExtension


def _remove_unused(folder: Path, named: set[str]) -> list[Path]:
    unused = [file for file in folder.glob("*") if file.suffix in SNAPSHOT_ENDINGS and file.stem not in named]
    for file in unused:
        file.unlink()
    return unused
