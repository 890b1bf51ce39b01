"""`pytest contracts/cart.yaml`: the named contracts, on the working tree alone."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from pytest_agentproof.contract.project import Role
from pytest_agentproof.contract.source import Mistakes
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import remove
from pytest_agentproof.interpreter import term_as_interrupt
from pytest_agentproof.plugin import common
from pytest_agentproof.plugin.items import ContractFailed, ContractFile, ContractItem, by_file
from pytest_agentproof.plugin.options import ENVIRON
from pytest_agentproof.plugin.snapshots import SparingSnapshots
from pytest_agentproof.proof.contracts.authoring import Update, try_out
from pytest_agentproof.proof.run_folders import evidence_folder
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.steps import media_of
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import failure
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.interpreters import project_interpreter
from pytest_agentproof.runtime.pool import Pool

_WRITTEN = "agentproof files"


class Authoring:
    def __init__(self, config: pytest.Config, named: list[Path]) -> None:
        self.config = config
        self.named = named
        self._stack = ExitStack()
        self._written: list[str] = []
        self._knows_browser = False
        config.pluginmanager.register(SparingSnapshots(config))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        first = self.named[0]
        try:
            patch = common.patch_for(self.config, first if first.is_dir() else first.parent, base_optional=True)
            expectations = patch.after.expectations
            if mistakes := [
                m
                for m in expectations.mistakes
                if self._concerns(patch.root / m.at.file, expectations.layout.role(m.at.file))
            ]:
                raise Mistakes(mistakes)
            self.folder = evidence_folder(patch.root) / "authoring"
        except Refusal as refusal:
            common.stop(refusal)
        for path in (path for path in self.named if path.is_file() and path.is_relative_to(patch.root)):
            relative = path.relative_to(patch.root).as_posix()
            if expectations.layout.role(relative) is Role.CONTRACT and relative not in expectations.files:
                raise pytest.UsageError(
                    f"git ignores {relative}, so it does not count as a contract. Take it out of .gitignore."
                )
        if not hasattr(self.config, "workerinput"):
            remove(self.folder)
        self.files = by_file(patch.root, expectations.cases)
        pool = Pool(
            patch, project_interpreter(patch, under_pytest=True).path, environ=self.config.stash.get(ENVIRON, None)
        )
        self._stack.callback(pool.close)
        self.runner = ContractRunner(pool, Options(url=self.config.getoption("proof_url")), self.folder)
        self._stack.callback(self.runner.close)
        self._stack.enter_context(term_as_interrupt())
        common.register_marks(self.config, expectations.contracts.values())

    def _concerns(self, file: Path, role: Role | None) -> bool:
        return role is Role.SETTINGS or any(file.is_relative_to(path) for path in self.named)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ContractFile | None:
        cases = self.files.get(file_path.parent.resolve() / file_path.name)
        return ContractFile.from_parent(parent, path=file_path, cases=cases, runner=self._run) if cases else None

    def _run(self, item: ContractItem, request: pytest.FixtureRequest) -> None:
        contract = item.case.contract
        if contract.uses_page and not self._knows_browser:
            self.runner.browser_options, self._knows_browser = common.browser_options(request), True
        fixtures = common.fixture_values(request, contract.start.fixtures)
        tidy = not self.config.getoption("--snapshot-no-cleanup", False)
        record, touched = try_out(self.runner, item.case, fixtures, self._update, tidy=tidy)
        root = self.runner.patch.root
        lines = [f"snapshot {'stored' if (root / path).exists() else 'removed'}: {path}" for path in touched]
        if record.after and not record.blocks:
            lines += [f"{item.name}: {self.folder / name}" for name in media_of(record.after)]
        item.user_properties += [(_WRITTEN, line) for line in lines]
        if record.verdict is Verdict.PENDING:
            pytest.xfail(f"pending: {contract.pending}")
        if record.blocks and record.after:
            pictures = [f"See {self.folder / name}" for name in media_of(record.after)]
            raise ContractFailed("\n".join([failure.render(record), *pictures]))
        if item.case.compares_with_base:
            pytest.skip("its other checks hold; $unchanged needs the base, so run pytest --agent-proof")

    @property
    def _update(self) -> Update:
        if self.config.getoption("--snapshot-update-new-only", False):
            return "new"
        return "all" if self.config.getoption("--snapshot-update", False) else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self._written += [str(value) for name, value in report.user_properties if name == _WRITTEN]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self._written:
            terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        self._stack.close()
