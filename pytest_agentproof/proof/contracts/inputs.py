"""What the run of a contract depends on: its own text and values, the settings, and the files that it loaded."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.project import Role
from pytest_agentproof.drivers.browser.launch import executable
from pytest_agentproof.drivers.vocabulary import BUILT_IN
from pytest_agentproof.git.patch import Side, SideName
from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Run
from pytest_agentproof.proof.reuse import Origin
from pytest_agentproof.record.steps import SideRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.pool import how_it_runs
from pytest_agentproof.runtime.stamps import size_and_time

# These can read any file unseen.
_UNSEEN_ACTIONS = frozenset({"download", "run", "sql", "upload"})


class Inputs:
    def __init__(self, runner: ContractRunner) -> None:
        self._runner = runner
        self._patch = patch = runner.patch
        timeouts = patch.after.settings.config.timeouts.model_dump()
        self._before_tree = patch.with_data(patch.before, patch.after.expectations)
        self._how = {side.name: digest(side.commit, how_it_runs(side.settings), timeouts) for side in patch.sides}
        """For each side, a hash of how its contracts are run."""

    def origins(self, case: Case, fixtures: Mapping[str, Any]) -> dict[SideName, Origin]:
        """Return the origin of each side's run, if all that it depends on is known."""
        is_known = not case.compares_with_base and all(step.action in BUILT_IN for step in case.contract.steps)
        if not is_known or self._runner.is_held_out(case):
            return {}
        key, is_unaffected = self._key(case, fixtures), partial(self._is_unaffected, case)
        before = Origin((self._how["before"], key), "before", self._before_tree)
        after = Origin((self._how["after"], key), "after", self._patch.after.tree.id, is_unaffected)
        return {"before": before} if self._runner.options.url else {"before": before, "after": after}

    def _key(self, case: Case, fixtures: Mapping[str, Any]) -> str:
        contract = case.contract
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

    def _is_unaffected(self, case: Case, run: Run, changes: Sequence[Change]) -> bool:
        side, records = self._patch.after, [each.record for each in run.attempts.values() if each.record]
        changes = [change for change in changes if self._patch.role(change) not in (Role.CONTRACT, Role.SNAPSHOT)]
        if changes and not _sees_all_reads(case, side):
            return False
        return not any(_may_be_affected(record, change, case, side) for record in records for change in changes)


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
