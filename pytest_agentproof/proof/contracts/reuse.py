"""Which earlier runs of a contract may be reused: those for which nothing that they depend on has changed."""

import os
import posixpath
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.project import Role
from pytest_agentproof.drivers.browser.launch import executable
from pytest_agentproof.drivers.vocabulary import BUILT_IN
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Side
from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.proof.cache import Cache, Cached
from pytest_agentproof.record.steps import Outcome, SideRecord, media_of
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.pool import how_it_runs
from pytest_agentproof.runtime.stamps import size_and_time

# These can read any file unseen.
_UNSEEN_ACTIONS = frozenset({"download", "run", "sql", "upload"})


class _Kept(NamedTuple):
    record: SideRecord
    page_lines: tuple[str, ...] = ()


class ContractCache:
    def __init__(self, runner: ContractRunner, environment: str) -> None:
        self._runner = runner
        self._patch = patch = runner.patch
        self._cache = Cache[_Kept](patch, environment)
        timeouts = patch.after.settings.config.timeouts.model_dump()
        self._before_tree = patch.with_data(patch.before, patch.after.expectations)
        self._how = {
            side.name: digest(side.name, side.commit, how_it_runs(side.settings), timeouts, _Kept._fields)
            for side in patch.sides
        }
        """For each side, a hash of how its contracts are run."""

    def key(self, case: Case, fixtures: Mapping[str, Any]) -> str | None:
        """A hash of all that a case's run depends on besides the tree, or None if the case must always run."""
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
        return found and size_and_time(Path(found))

    def recall(self, key: str, case: Case) -> tuple[SideRecord | None, SideRecord | None, tuple[str, ...]]:
        """Return the reusable runs of the before side and of the after side, with the lines that its page ran."""
        before = self._cache.recall((self._how["before"], key), self._before_tree)
        after = None if self._runner.options.url else self._cache.recall((self._how["after"], key))
        # What was harmless then may be the patch's version of a file now.
        if before and self._runner.versions.borrowed_by("before", before.result.record.loaded):
            before = None
        if after and not self._still_holds(after, case):
            after = None
        old, new = self._reused((self._how["before"], key), before), self._reused((self._how["after"], key), after)
        return old, new, after.result.page_lines if after and new else ()

    def _reused(self, subject: object, kept: Cached[_Kept] | None) -> SideRecord | None:
        is_whole = kept and self._copied_media(kept.result.record, subject, to_cache=False)
        return kept.result.record.model_copy(update={"reused": True}) if kept and is_whole else None

    def keep(self, key: str, before: SideRecord, after: SideRecord, page_lines: tuple[str, ...]) -> None:
        # Whoever works on a failure wants to see it happen.
        passed = after.outcome is Outcome.PASSED and not self._runner.options.url
        for subject, tree, kept, is_usable in (
            ((self._how["before"], key), self._before_tree, _Kept(before), before.outcome is not Outcome.ERROR),
            ((self._how["after"], key), self._patch.after.tree.id, _Kept(after, page_lines), passed),
        ):
            if kept.record.unstable or not is_usable:
                self._cache.keep(subject, tree, None)
            elif not kept.record.reused and self._copied_media(kept.record, subject, to_cache=True):
                self._cache.keep(subject, tree, kept)

    def _copied_media(self, record: SideRecord, subject: object, *, to_cache: bool) -> bool:
        """Copy a run's screenshots and traces into the cache or out of it, and return whether all were there."""
        try:
            for name in media_of(record):
                places = (self._runner.folder / name, self._cache.file_of(subject).with_suffix("") / name)
                source, target = places if to_cache else reversed(places)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        except OSError:
            return False
        return True

    def _still_holds(self, kept: Cached[_Kept], case: Case) -> bool:
        patch = self._patch
        try:
            changes = patch.repository.changes(kept.tree, patch.after.tree.id)
        except GitFailed:  # its objects are gone
            return False
        changes = [change for change in changes if patch.role(change) not in (Role.CONTRACT, Role.SNAPSHOT)]
        return not changes or (
            _sees_all_reads(case, patch.after)
            and not any(_may_be_affected(kept.result.record, c, case, patch.after) for c in changes)
        )


def _sees_all_reads(case: Case, side: Side) -> bool:
    """Whether each file that an attempt depends on is among those that it is known to have loaded."""
    settings, steps = side.settings, (*case.contract.steps, *side.settings.reset)
    makes = settings.config.build or settings.config.setup or any(spec.prepare for spec in settings.processes.values())
    # What a worker has loaded by the end of an attempt depends on its timing, and it may be any program.
    has_workers = case.contract.needs_app and any(spec.workers for spec in settings.processes.values())
    routes = case.contract.start.values.get("routes", {})
    stubs = [each for spec in settings.processes.values() if isinstance(spec.stub, dict) for each in spec.stub.values()]
    answers_with_files = not isinstance(routes, dict) or any(each.file for each in stubs)
    answers_with_files = answers_with_files or any(each != "block" and "file" in each for each in routes.values())
    return not (makes or has_workers or answers_with_files) and not any(
        step.action.key in _UNSEEN_ACTIONS or "files" in step.arguments or any(c.subject == "file" for c in step.stated)
        for step in steps
    )


def _may_be_affected(record: SideRecord, change: Change, case: Case, side: Side) -> bool:
    loaded, name = (*record.loaded, *record.inherited), posixpath.basename(change.path)
    # Code may check whether a file exists without loading it, so an added or removed file may affect any run.
    if change.old.mode != change.new.mode or side.tree.aliases(change.path):
        return True
    if any(item.source == change.path or (not item.source and _may_be(item.name, name)) for item in loaded):
        return True
    if not _runs_programs(case, side):
        return False  # only files were served, and each of those is seen
    # Every import is seen. Any other file may have been opened by a compiled library, which is not.
    return may_run_other_programs(record, case, side) or not name.endswith(".py")


def _runs_programs(case: Case, side: Side) -> bool:
    starts = case.contract.needs_app and any(spec.start for spec in side.settings.processes.values())
    return starts or any(step.action.runs_in_copy for step in case.contract.steps)


def may_run_other_programs(record: SideRecord, case: Case, side: Side) -> bool:
    """Whether an attempt may have run a program that is not Python."""
    modules = [item.name for item in (*record.loaded, *record.inherited) if item.kind == "module"]
    has_services = case.contract.needs_app and any(spec.start for spec in side.settings.config.services.values())
    all_python = bool(modules) and all(module.endswith(".py") for module in modules) and not has_services
    return _runs_programs(case, side) and (record.loaded_is_incomplete or not all_python)


def _may_be(address: str, name: str) -> bool:
    return posixpath.basename(address) in (name, name.removesuffix(".html")) or (
        address.endswith("/") and name == "index.html"
    )
