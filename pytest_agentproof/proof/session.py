"""What one proof works with: the patch, its options, its copies and its runners."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pytest_agentproof.contract.model import Case
from pytest_agentproof.events import Channel, ContractJudged
from pytest_agentproof.git.expectations import pathspecs
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.verdicts import RED
from pytest_agentproof.proof.runs import complete_runs
from pytest_agentproof.record.options import Depth, Options
from pytest_agentproof.record.report import Environment, Report
from pytest_agentproof.runtime.environment import environment_of, key_of
from pytest_agentproof.runtime.interpreters import Interpreter, project_interpreter
from pytest_agentproof.runtime.pool import Pool

if TYPE_CHECKING:
    from pytest_agentproof.analysis.pages.glancing import Glances
    from pytest_agentproof.proof.contracts.prover import Prover
    from pytest_agentproof.runners.contracts.runner import ContractRunner


class Session:
    def __init__(self, patch: Patch, options: Options, folder: Path, environ: Mapping[str, str] | None = None) -> None:
        self.started, self.clock = datetime.now(UTC), time.monotonic()
        self.patch = patch
        self.options = options
        self.folder = folder
        """The run's evidence folder."""
        self.events = Channel(patch.mask)
        self.policy = Depth(**patch.policy.model_dump(include=set(Depth.model_fields)))
        self.depth = options.depth(self.policy)
        self.interpreter = _interpreter(patch, options)
        self.pool = Pool(
            patch,
            self.interpreter.path,
            environ,
            watch_lines=self.depth.strength != "off" or self.depth.differences != "off",
        )
        self._contracts: ContractRunner | None = None
        self.glances = self._glances()

    @cached_property
    def has_contracts(self) -> bool:
        """Whether either side or a commit between them has a contract. If not, their runner need not be imported."""
        before, after = self.patch.before, self.patch.after
        if before.expectations.files or after.expectations.files or self.options.holdout:
            return True
        patterns = pathspecs(self.patch.project, after.expectations.layout)
        is_ahead = before.commit != after.commit
        return is_ahead and bool(self.patch.repository.commits_between(before.commit, after.commit, patterns))

    @property
    def contracts(self) -> "ContractRunner":
        if self._contracts is None:
            from pytest_agentproof.runners.contracts.runner import ContractRunner

            self._contracts = ContractRunner(self.pool, self.options, self.folder)
        return self._contracts

    @cached_property
    def prover(self) -> "Prover":
        from pytest_agentproof.proof.contracts.prover import Prover

        return Prover(self.contracts, self.key, self.events, counts_lines=self.depth.strength != "off")

    @property
    def all_cases(self) -> Mapping[str, Case]:
        return self.contracts.cases if self.has_contracts else {}

    def _glances(self) -> "Glances | None":
        if self.depth.pages == "off" or not any(case.contract.uses_page for case in self.all_cases.values()):
            return None
        from pytest_agentproof.analysis.pages.glancing import Glances  # it imports Playwright

        glances = Glances(self.contracts)
        if self.options.workers <= 1:  # what a worker saw would not reach the process that compares
            self.contracts.onlooker_of = glances.onlooker_of
        return glances

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self._contracts:
                self._contracts.close()
        finally:
            self.pool.close()

    @cached_property
    def environment(self) -> Environment:
        environment = environment_of(self.pool)
        return environment.model_copy(update={"key": key_of(self.pool, environment) if self.options.reuse else ""})

    @property
    def key(self) -> str | None:
        """A hash of the environment. None disables the cache."""
        return self.environment.key if self.options.reuse else None

    @cached_property
    def cases(self) -> dict[str, Case]:
        """The cases that the options ask for, by name."""
        cases, options = self.all_cases, self.options
        if options.only:
            return {name: case for name, case in cases.items() if {name, case.contract.id} & set(options.only)}
        number, count = options.shard or (1, 1)
        # A contract's cases stay together, since `intent: fix` is judged across them.
        mine = set(sorted({case.contract.id for case in cases.values()})[number - 1 :: count])
        return {name: case for name, case in cases.items() if case.contract.id in mine}

    @cached_property
    def reviewed(self) -> tuple[Path, Report] | None:
        """The run that showed the edits which are now approved, if nothing else has changed since."""
        for folder, report in self._runs_of_these_trees() if self.options.reuse and self.options.approve else ():
            has_digests = report.edits or report.strength.gaps
            return (folder, report) if has_digests and not any(each.blocks for each in report.judged) else None
        return None

    @cached_property
    def reviewed_contracts(self) -> dict[str, ContractJudged]:
        contracts = self.reviewed[1].contracts if self.reviewed else ()
        return {each.id: ContractJudged(contract=each) for each in contracts}

    def reusable_run(self, proved: Sequence[ContractJudged]) -> tuple[Path, Report] | None:
        """Return an earlier run of the identical trees that is now approved, or in which nothing was red."""
        if not self.options.reuse or len(proved) < len(self.cases):
            return None
        sides = (side for each in proved for side in (each.contract.before, each.contract.after))
        if self.reviewed or not all(side and side.reused for side in sides):
            return self.reviewed
        for folder, report in self._runs_of_these_trees():
            is_green = all(each.verdict not in RED for each in report.judged) and len(report.contracts) == len(proved)
            is_same = report.after == self.patch.location.after and not report.options.approve
            return (folder, report) if is_green and is_same else None
        return None

    def _runs_of_these_trees(self) -> Iterator[tuple[Path, Report]]:
        """Yield those with the same options and environment, newest first."""
        options, location = self.options, self.patch.location
        if options.url or options.holdout:
            return
        for folder, report in complete_runs(self.patch.root, location.after.tree):
            same = report.options.model_copy(update={"approve": options.approve, "format": options.format}) == options
            if same and (report.before, report.environment.key) == (location.before, self.key):
                yield folder, report


def _interpreter(patch: Patch, options: Options) -> Interpreter:
    under_pytest = options.command == "pytest"
    return Interpreter(options.python, "") if options.python else project_interpreter(patch, under_pytest=under_pytest)
