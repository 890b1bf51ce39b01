"""Earlier attempts at contracts, kept for as long as nothing that they depend on changes."""

import contextlib
import os
import posixpath
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.project import Role
from pytest_agentproof.drivers.browser.launch import executable
from pytest_agentproof.drivers.vocabulary import BUILT_IN
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Side
from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.record.base import Record
from pytest_agentproof.record.media import media_of
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.environment import stamps
from pytest_agentproof.runtime.pool import how_it_runs

# These can read any file unseen.
_UNSEEN_ACTIONS = frozenset({"download", "run", "sql", "upload"})


class _Kept(Record):
    tree: str
    record: SideRecord


class Results:
    def __init__(self, runner: ContractRunner, environment: str) -> None:
        self._runner = runner
        self._patch = patch = runner.patch
        self._folder = patch.repository.cache / "results"
        timeouts = patch.after.settings.config.timeouts.model_dump()
        self._before_tree = patch.with_data(patch.before, patch.after.expectations)
        self._before = digest(
            environment, self._before_tree, patch.before.commit, how_it_runs(patch.before.settings), timeouts
        )
        self._after = digest(environment, patch.after.commit, how_it_runs(patch.after.settings), timeouts)

    def key(self, case: Case, fixtures: Mapping[str, Any]) -> str | None:
        """None for a case that must always run."""
        contract = case.contract
        if case.compares_with_base or any(step.action not in BUILT_IN for step in contract.steps):
            return None
        names = sorted(name.partition(".")[2] for name in contract.names if name.startswith(("env.", "secrets.")))
        written = [(step.at, step.name, step.stated, step.arguments, step.options) for step in contract.steps]
        values = [case.variables, contract.start.values, [step.arguments for step in contract.steps]]
        return digest(
            case.id,
            repr(written),  # with its positions, which the record repeats
            meaning.canonical(values, spelled=True),
            fixtures,
            [os.environ.get(name) for name in names],
            repr(self._patch.after.expectations.snapshots_of(case)),
            [repr(self._runner.browser_options), self._browser] if contract.uses_page else None,
        )

    @cached_property
    def _browser(self) -> object:
        found = executable()
        return found and list(stamps(Path(found).resolve(), 1))

    def recall(self, key: str, case: Case) -> tuple[SideRecord | None, SideRecord | None]:
        """The before side and the after side."""
        before, after = (
            self._read(self._before + key),
            None if self._runner.options.url else self._read(self._after + key),
        )
        # What was harmless then may be the patch's version of a file now.
        if before and self._runner.versions.borrowed_by("before", before.record.loaded):
            before = None
        if after and not self._still_holds(after, case):
            after = None
        return self._reused(self._before + key, before), self._reused(self._after + key, after)

    def keep(self, key: str, before: SideRecord, after: SideRecord) -> None:
        self._write(self._before + key, self._before_tree, before, usable=before.outcome is not Outcome.ERROR)
        # Whoever works on a failure wants to see it happen.
        passed = after.outcome is Outcome.PASSED and not self._runner.options.url
        self._write(self._after + key, self._patch.after.tree.id, after, usable=passed)

    def _still_holds(self, kept: _Kept, case: Case) -> bool:
        patch = self._patch
        try:
            changes = patch.repository.changes(kept.tree, patch.after.tree.id)
        except GitFailed:  # its objects are gone
            return False
        changes = [change for change in changes if patch.role(change) not in (Role.CONTRACT, Role.SNAPSHOT)]
        return not changes or (
            _sees_all_reads(case, patch.after)
            and not any(_may_have_met(kept.record, c, case, patch.after) for c in changes)
        )

    def _read(self, name: str) -> _Kept | None:
        with contextlib.suppress(OSError, ValidationError):
            return _Kept.model_validate_json((self._folder / f"{name}.json").read_bytes())
        return None

    def _reused(self, name: str, kept: _Kept | None) -> SideRecord | None:
        with contextlib.suppress(OSError):
            if kept:
                _copy_media(kept.record, self._folder / name, self._runner.folder)
                return kept.record.model_copy(update={"reused": True})
        return None

    def _write(self, name: str, tree: str, record: SideRecord, *, usable: bool) -> None:
        with contextlib.suppress(OSError):  # only speed is lost
            if record.unstable or not usable:
                (self._folder / f"{name}.json").unlink(missing_ok=True)
            elif not record.reused:
                _copy_media(record, self._runner.folder, self._folder / name)
                write_atomically(self._folder / f"{name}.json", _Kept(tree=tree, record=record).model_dump_json())


def _sees_all_reads(case: Case, side: Side) -> bool:
    """Whether each file that an attempt depends on is among those that it is known to have loaded."""
    settings, steps = side.settings, (*case.contract.steps, *side.settings.reset)
    makes = settings.config.build or settings.config.setup or any(spec.prepare for spec in settings.processes.values())
    # What a worker has loaded by the end of an attempt depends on its timing, and it may be any program.
    has_workers = case.contract.needs_app and any(spec.workers for spec in settings.processes.values())
    return not (makes or has_workers) and not any(
        step.action.key in _UNSEEN_ACTIONS or "files" in step.arguments or any(c.subject == "file" for c in step.stated)
        for step in steps
    )


def _may_have_met(record: SideRecord, change: Change, case: Case, side: Side) -> bool:
    loaded, name = (*record.loaded, *record.inherited), posixpath.basename(change.path)
    # Nothing tells who looks whether a file is there.
    if change.old.mode != change.new.mode or side.tree.aliases(change.path):
        return True
    if any(item.source == change.path or (not item.source and _may_be(item.name, name)) for item in loaded):
        return True
    starts = case.contract.needs_app and any(spec.start for spec in side.settings.processes.values())
    if not starts and not any(step.action.runs_in_copy for step in case.contract.steps):
        return False  # only files were served, and each of those is seen
    modules = [item.name for item in loaded if item.kind == "module"]
    others = [spec for spec in side.settings.config.services.values() if spec.start]
    all_python = bool(modules) and all(module.endswith(".py") for module in modules) and not (starts and others)
    # Every import is seen. Any other file may have been opened by a compiled library, which is not.
    return record.loaded_is_incomplete or not (all_python and name.endswith(".py"))


def _may_be(address: str, name: str) -> bool:
    return posixpath.basename(address) in (name, name.removesuffix(".html")) or (
        address.endswith("/") and name == "index.html"
    )


def _copy_media(record: SideRecord, source: Path, target: Path) -> None:
    for name in media_of(record):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)
