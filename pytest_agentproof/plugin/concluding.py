"""`pytest --agent-proof`, in the controlling process: gather the items' findings, and conclude."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from pytest_agentproof.check.console import Console, summary
from pytest_agentproof.check.engine import prove_the_rest
from pytest_agentproof.check.handover import relay
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import INTERRUPTED
from pytest_agentproof.errors import Refusal
from pytest_agentproof.events import CONTRACTS, ContractJudged, Event, Finished, Progressed
from pytest_agentproof.files import withdraw_output, write_output
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.judge.verdicts import Facts, verdict
from pytest_agentproof.plugin import common, workers
from pytest_agentproof.plugin.options import CommandLine
from pytest_agentproof.plugin.proving import Proving
from pytest_agentproof.plugin.snapshots import SparingSnapshots
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import failure
from pytest_agentproof.report.junit import Testcase, other_cases
from pytest_agentproof.report.plain import inert, readable

_NOT_COLLECTED = (
    "It did not run: pytest's configuration or a conftest deselected it, or the run ended first. "
    "Only the command line may narrow a proof. Remove that setting, or use `agentproof check`, which ignores it."
)
_NOT_ON_DISK = (
    "It did not run, because a sparse checkout leaves its file out. "
    "Add its folder with `git sparse-checkout add`, or use `agentproof check`, which needs no file on disk."
)
_COLOURS = {Verdict.PENDING: "yellow", Verdict.REDEFINED: "yellow", Verdict.UNPROVEN: "yellow"}


def register(config: pytest.Config) -> None:
    command_line = CommandLine(config.invocation_params.args)
    if not workers.is_worker(config):
        command_line.refuse_the_rest(config)
    if config.getoption("--snapshot-update", False) or config.getoption("--snapshot-update-new-only", False):
        raise pytest.UsageError(
            "--snapshot-update would turn every mismatch into a pass, so a proof refuses it. "
            "Update them first, with: pytest contracts/NAME.yaml --snapshot-update"
        )
    proving = Proving(config, command_line)
    config.pluginmanager.register(proving, "agentproof-proving")
    config.pluginmanager.register(proving.lookahead)
    config.pluginmanager.register(SparingSnapshots(config))
    if not workers.is_worker(config):
        config.pluginmanager.register(Concluding(proving), "agentproof-concluding")


class Concluding:
    def __init__(self, proving: Proving) -> None:
        self.proving = proving
        self.config = config = proving.config
        self._finished: Finished | None = None
        self._proved: dict[str, ContractJudged] = {}
        self._excuses: dict[str, str] = {}
        self._failed: set[str] = set()
        self._diagnosis: Any = proving.handover and proving.handover.diagnosis
        self._for_agent = (
            proving.handover.options.format if proving.handover else config.option.proof_format
        ) == "agent"
        self._json = config.option.proof_json and proving.absolute(config.option.proof_json)
        if not proving.paths:  # the report tells of each failure, so pytest need not
            config.option.tbstyle = "no" if config.option.tbstyle == "auto" else config.option.tbstyle
        if self._for_agent:
            config.option.verbose, config.option.no_header = -2, True

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        if self._json:
            withdraw_output(self._json)
        if log := self.config.option.proof_log:
            from pytest_agentproof.agent.diagnosis import diagnose_log

            try:
                self._diagnosis = diagnose_log(self.proving.absolute(log))
            except Refusal as refusal:
                common.stop(refusal)
        reporter = self.config.pluginmanager.get_plugin("terminalreporter")
        if reporter and not self.proving.paths and self.config.option.reportchars == "fE":
            reporter.reportchars = ""
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The report of a crashed worker has nothing but the node id.
        name = getattr(report, "agentproof_case", None) or report.nodeid.rpartition("::")[2]
        if findings := getattr(report, "agentproof_findings", None):
            folder = self.proving.session.folder
            self._proved[name] = (
                findings if isinstance(findings, ContractJudged) else workers.received(findings, folder)
            )
            report.agentproof_findings = None  # type: ignore[attr-defined]
            report.agentproof_verdict = self._proved[name].contract.verdict.value  # type: ignore[attr-defined]
            self._relay(self._proved[name])
            self._relay(Progressed(title=CONTRACTS, done=len(self._proved), total=len(self.proving.cases)))
        elif name in self.proving.cases and name not in self._proved and not report.passed:
            self._excuses.setdefault(name, _excuse(report))
            report.agentproof_verdict = verdict(Facts()).value  # type: ignore[attr-defined]
        if report.failed:
            self._failed.add(name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        if hasattr(report, "agentproof_quiet"):
            return (report.outcome if report.when == "call" else ""), "", ("", {})
        if not (word := getattr(report, "agentproof_verdict", None)):
            return None
        category, letter = ("xfailed", "x") if hasattr(report, "wasxfail") else (report.outcome, report.outcome[0])
        colour = "red" if report.failed else _COLOURS.get(word, "green")
        if self._for_agent:
            return category, "", ("", {})
        return category, {"p": ".", "f": "F"}.get(letter, letter), (word.upper(), {colour: True})

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            done = yield
        except (session.Failed, KeyboardInterrupt):  # how -x ends a run, alone and under xdist
            if session.shouldfail or session.shouldstop or _xdist_stopped(self.config):
                self._conclude(session, stopped=True)
            raise
        if not self.config.option.collectonly:
            self._conclude(session, stopped=False)
        return done

    def _conclude(self, session: pytest.Session, *, stopped: bool) -> None:
        proving, handover = self.proving, self.proving.handover
        line = proving.command_line
        may_be_left_out = line.filters or (stopped and line.stops_early)
        proved: dict[str, ContractJudged | str] = {}
        for name, case in proving.cases.items():
            if found := self._proved.get(name) or self._excuses.get(name):
                proved[name] = found
            elif not may_be_left_out:
                is_on_disk = (proving.session.patch.root / case.contract.at.file).exists()
                proved[name] = _NOT_COLLECTED if is_on_disk else _NOT_ON_DISK
        request = ProofRequest(self._start, proving.options, self._diagnosis, handover.notes if handover else ())
        reporter = self.config.pluginmanager.get_plugin("terminalreporter")
        write_line = reporter.write_line if reporter and not self._for_agent else None
        console = Console(
            write_line or print, is_terminal=self.config.get_terminal_writer().hasmarkup and sys.stdout.isatty()
        )
        try:
            with closing(console), closing(prove_the_rest(proving.session, request, proved)) as events:
                for event in events:
                    self._relay(event)
                    if write_line:
                        console.show(event)
        except Refusal as refusal:
            common.stop(refusal)
        assert isinstance(event, Finished)
        self._finished = event.model_copy(update={"problem": event.problem or self._write_json(event.folder)})
        for testcase in self._cases_without_items(self._finished):
            self._log(session, testcase)

    def _relay(self, event: Event) -> None:
        if file := self.config.option.proof_events:
            relay(event, Path(file))

    def _write_json(self, folder: Path) -> str:
        """Return what went wrong, if anything did."""
        try:
            if self._json:
                write_output(self._json, (folder / "report.json").read_bytes())
        except OSError as error:
            return f"The report cannot be written to {self._json}: {error.strerror}. {remedy_for(error)}"
        return ""

    def _cases_without_items(self, finished: Finished) -> Iterator[Testcase]:
        """Yield the ordinary tests, and whatever blocks without a failed item, so that JUnit and pytest do not read
        green.
        """
        contracts = finished.report.contracts
        for contract in (each for each in contracts if each.blocks and each.id not in self._failed):
            yield Testcase(contract.file, contract.id, "failed", failure.render(contract))
        if not self.config.option.proof_events:
            yield from other_cases(finished.report)
        if finished.problem:
            yield Testcase("agent-proof", "evidence", "failed", finished.problem)

    @property
    def _start(self) -> Path:
        return Path(self.proving.handover.cwd) if self.proving.handover else self.config.invocation_params.dir

    def _log(self, session: pytest.Session, case: Testcase) -> None:
        """Report a case as if it were an item, so that JUnit and pytest's last line count it."""
        session.testscollected += 1
        file, name, outcome, text = case.file, case.name, case.outcome, inert(readable(case.text))
        reason = {"failed": text, "skipped": (file, 0, text), "passed": None}[outcome]
        for phase in ("setup", "call", "teardown"):
            result = (outcome, reason) if phase == "call" else ("passed", None)
            report = pytest.TestReport(f"{file}::{name}", (file, 0, name), {}, *result, phase, agentproof_quiet=True)
            self.config.hook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield
        if not self._finished:
            return
        report = self._finished.report
        if self._finished.exit_code:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (report.tests or report.edits):
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter, exitstatus: int) -> None:
        if (finished := self._finished) is None:
            if exitstatus == pytest.ExitCode.INTERRUPTED and not self.config.option.collectonly:
                terminalreporter.stats.pop("passed", None)  # or the last line would read green
                terminalreporter.write_line(INTERRUPTED, red=True)
            return
        writer = self.config.get_terminal_writer()
        text = summary(finished, self._start, width=writer.fullwidth, color=writer.hasmarkup)
        text = ("" if self._for_agent else "\n") + "\n".join(filter(None, [text, finished.problem]))
        for line in text.split("\n"):  # where the terminal lacks a character, pytest would escape the line ends too
            terminalreporter.write_line(line)


def _xdist_stopped(config: pytest.Config) -> bool:
    return bool(getattr(config.pluginmanager.get_plugin("dsession"), "shouldstop", False))


def _excuse(report: pytest.TestReport) -> str:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
        return f"It did not run ({reason}). A skipped contract proves nothing: remove the skip, or use 'pending'."
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    return f"It did not run to its end: {crash or report.longreprtext[-1500:]}"
