"""`pytest --agent-proof`, in each process that collects and runs contracts."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from pytest_agentproof.check.engine import prove_contract
from pytest_agentproof.check.handover import Handover
from pytest_agentproof.contract.model import Case
from pytest_agentproof.errors import Refusal
from pytest_agentproof.events import ContractJudged
from pytest_agentproof.git.expectations import HELD_OUT
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import term_as_interrupt
from pytest_agentproof.plugin import common, workers
from pytest_agentproof.plugin.items import ContractFailed, ContractFile, ContractItem, by_file
from pytest_agentproof.plugin.lookahead import Lookahead
from pytest_agentproof.plugin.options import ENVIRON, CommandLine
from pytest_agentproof.proof.run_folders import new_run
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import failure

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.launch import BrowserOptions


class Proving:
    session: Session
    cases: dict[str, Case]
    """The cases that this run must account for, unless an option filters them."""

    def __init__(self, config: pytest.Config, command_line: CommandLine) -> None:
        self.config = config
        self.command_line = command_line
        self.paths = command_line.paths(config)
        sealed = command_line.values.proof_sealed
        self.handover = Handover.model_validate_json(Path(sealed).read_bytes()) if sealed else None
        self.stack = ExitStack()
        self._is_remote = False
        self._refusal: Refusal | None = None
        self.lookahead = Lookahead()
        self.needs_browser = False

    def absolute(self, path: str) -> Path:
        return self.config.invocation_params.dir / Path(path).expanduser()

    @cached_property
    def options(self) -> Options:
        if self.handover:
            return self.handover.options
        option = self.config.option
        given = {
            name.removeprefix("proof_"): value for name, value in vars(option).items() if name.startswith("proof_")
        }
        watched = getattr(option, "headed", False) or option.usepdb
        more = {"reuse": not (option.proof_no_cache or watched), "serial": option.proof_serial or watched}
        more |= {"command": "pytest", "workers": len(getattr(option, "tx", None) or ())}
        return Options.parse(given | more, self.config.invocation_params.dir)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self.session = self.stack.enter_context(
                self._worker() if workers.is_worker(self.config) else self._controller()
            )
        except Refusal as refusal:
            if not workers.is_worker(self.config):
                common.stop(refusal)
            self._refusal = refusal  # xdist would take one raised here for a crash, and start the worker again
            return
        self.stack.enter_context(term_as_interrupt())
        common.register_marks(self.config, (case.contract for case in self.session.all_cases.values()))
        self._choose_cases(self.session.patch)

    def _controller(self) -> Session:
        environ: dict[str, str] | None
        if self.handover:
            location, environ = self.handover.location, self.handover.environ
            patch = Patch(Repository.around(Path(location.top)), location, common.actions_of(self.config))
        else:
            patch, environ = (
                common.patch_for(self.config, self._start(), base=self.options.base),
                self.config.stash.get(ENVIRON, None),
            )
        patch.require_readable()
        return Session(patch, self.options, self.stack.enter_context(new_run(patch.root)), environ)

    def _start(self) -> Path:
        """Return where to look for the project: at the first contract that is named, or else in the current folder."""
        named = [self.absolute(path.partition("::")[0]) for path in self.paths]
        first = next((path for path in named if path.exists()), self.config.invocation_params.dir)
        return first if first.is_dir() else first.parent

    def _worker(self) -> Session:
        told = workers.FromController.of(self.config)
        self._is_remote = told.remote
        patch = Patch(told.repository, told.location, common.actions_of(self.config))
        return Session(patch, self.options, told.folder, told.environ)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        workers.inform(node, self.session)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        if self._refusal:
            raise pytest.UsageError(str(self._refusal))
        # pytest collects only the contracts, and "collected 0 items" would read as if no test were going to run.
        verbosity = self.config.option.verbose
        self.config.option.verbose = verbosity if self.cases else -1
        try:
            return (yield)
        finally:
            self.config.option.verbose = verbosity

    def _choose_cases(self, patch: Patch) -> None:
        """Choose the cases from the tree, so that pytest's configuration cannot hide one."""
        self.root = Path(self.handover.rootdir) if self.handover else patch.root
        named = [(self.absolute(path).resolve(), name) for path, _, name in (p.partition("::") for p in self.paths)]
        self.cases = dict(self.session.cases)
        own = {name: case for name, case in self.cases.items() if not self.session.contract_runner.is_held_out(case)}
        self.files = by_file(self.root, own)
        self._folders = {folder for file in self.files for folder in file.parents}
        if named and not self.handover:
            self.cases = {
                name: case for name, case in self.cases.items() if name not in own or _is_named(self.root, case, named)
            }
            return
        self.paths = []
        folder = self.root / patch.after.expectations.layout.folder
        starts = dict.fromkeys(folder if file.is_relative_to(folder) else file for file in self.files if file.exists())
        self.config.args[:] = [str(path) for path in starts]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self.paths:
            return None
        if collection_path not in self.files and collection_path not in self._folders:
            return True  # ordinary tests are judged in the sides' copies, not collected here
        return None if self.command_line.filters else False

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ContractFile | None:
        cases = self.files.get(file_path) or self.files.get(file_path.parent.resolve() / file_path.name)
        return ContractFile.from_parent(parent, path=file_path, cases=cases, runner=self._run) if cases else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        hidden = {name: case for name, case in self.cases.items() if self.session.contract_runner.is_held_out(case)}
        if hidden:
            file = ContractFile.from_parent(
                session, path=self.config.rootpath / HELD_OUT, cases=hidden, runner=self._run
            )
            items += file.collect()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.handover:  # only now, since xdist's workers would inherit it
            self.handover.take_over()
        items = [item for item in session.items if isinstance(item, ContractItem)]
        self.needs_browser = any(item.case.contract.uses_page for item in items)
        # A worker does not know its next items, and a run that may stop should not work ahead.
        may_work_ahead = items and not (workers.is_worker(self.config) or self.config.option.maxfail)
        if may_work_ahead and not self.session.contract_runner.take_turns:
            self.lookahead.follow(session.items)

    def _run(self, item: ContractItem, request: pytest.FixtureRequest) -> None:
        *_, proved = prove_contract(self.session, item.name, _ItemHost(self, request))
        assert isinstance(proved, ContractJudged)
        item.findings = self._sent(proved)
        record = proved.contract
        if record.verdict is Verdict.PENDING:
            pytest.xfail("pending" if record.held_out else f"pending: {item.case.contract.pending}")
        may_be_approved = self.handover or self.options.approve
        if record.blocks or (record.verdict is Verdict.REDEFINED and not may_be_approved):
            raise ContractFailed(failure.render(record))

    def _sent(self, proved: ContractJudged) -> ContractJudged | str:
        media_in = self.session.folder if self._is_remote else None
        return workers.sent(proved, media_in) if workers.is_worker(self.config) else proved

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, ContractItem):
            report.agentproof_case = item.name  # type: ignore[attr-defined]
            report.agentproof_findings, item.findings = item.findings, None  # type: ignore[attr-defined]
        return report

    def pytest_unconfigure(self) -> None:
        self.stack.close()


class _ItemHost(NamedTuple):
    proving: Proving
    request: pytest.FixtureRequest

    def fixtures(self, needed: Sequence[str], optional: Sequence[str]) -> dict[str, Any]:
        return common.fixture_values(self.request, needed, optional=optional)

    def browser_options(self) -> "BrowserOptions | None":
        if not self.proving.needs_browser:
            return None
        options, self.proving.needs_browser = common.browser_options(self.request), False
        return options

    def upcoming(self, most: int) -> Iterator[Case]:
        return (each.case for each in self.proving.lookahead.after(self.request.node, most))


def _is_named(root: Path, case: Case, named: list[tuple[Path, str]]) -> bool:
    file = root / case.contract.at.file
    return any(file.is_relative_to(path) and name in ("", case.id, case.contract.id) for path, name in named)
