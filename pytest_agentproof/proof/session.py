"""What one proof works with: the patch, its options, its copies and its runners."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pytest_agentproof.contract.model import Case
from pytest_agentproof.events import Channel
from pytest_agentproof.git.expectations import pathspecs
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.proof.earlier_reports import EarlierReports
from pytest_agentproof.record.options import Depth, Options
from pytest_agentproof.record.report import Environment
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
        """How much the base's settings ask for: which tests, and whether strength, pages and differences."""
        self.depth = options.depth(self.policy)
        """The same with the options applied, which is what this proof does."""
        self.interpreter = _interpreter(patch, options)
        self.pool = Pool(
            patch,
            self.interpreter.path,
            environ,
            watch_lines=self.depth.strength != "off" or self.depth.differences != "off",
        )
        self._contract_runner: ContractRunner | None = None
        self.glances = self._glances()
        """Surveys the pages that the contracts' first attempts open."""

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
    def contract_runner(self) -> "ContractRunner":
        if self._contract_runner is None:
            from pytest_agentproof.runners.contracts.runner import ContractRunner

            self._contract_runner = ContractRunner(self.pool, self.options, self.folder)
        return self._contract_runner

    @cached_property
    def prover(self) -> "Prover":
        from pytest_agentproof.proof.contracts.prover import Prover

        counts_lines = self.depth.strength != "off"
        return Prover(self.contract_runner, self.environment_key, self.events, counts_lines=counts_lines)

    @property
    def all_cases(self) -> Mapping[str, Case]:
        return self.contract_runner.cases if self.has_contracts else {}

    def _glances(self) -> "Glances | None":
        if self.depth.pages == "off" or not any(case.contract.uses_page for case in self.all_cases.values()):
            return None
        from pytest_agentproof.analysis.pages.glancing import Glances  # it imports Playwright

        glances = Glances(self.contract_runner)
        if self.options.workers <= 1:  # what a worker saw would not reach the process that compares
            self.contract_runner.onlooker_of = glances.onlooker_of
        return glances

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self._contract_runner:
                self._contract_runner.close()
        finally:
            self.pool.close()

    @cached_property
    def environment(self) -> Environment:
        environment = environment_of(self.pool)
        return environment.model_copy(update={"key": key_of(self.pool, environment) if self.options.reuse else ""})

    @property
    def environment_key(self) -> str | None:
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
    def earlier_reports(self) -> EarlierReports:
        return EarlierReports(self.patch, self.options, self.environment_key)


def _interpreter(patch: Patch, options: Options) -> Interpreter:
    under_pytest = options.command == "pytest"
    return Interpreter(options.python, "") if options.python else project_interpreter(patch, under_pytest=under_pytest)
