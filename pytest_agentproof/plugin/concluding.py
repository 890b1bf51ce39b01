"""`pytest --agent-proof`, in the controlling process: gather the items' findings, and conclude."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, Literal

import pytest

from pytest_agentproof.check.request import Request
from pytest_agentproof.check.running import INTERRUPTED, finish, store_run, summary
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import withdraw_output, write_output
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.plugin import common, workers
from pytest_agentproof.plugin.options import CommandLine
from pytest_agentproof.plugin.proving import Proving
from pytest_agentproof.plugin.snapshots import SparingSnapshots
from pytest_agentproof.proof.contracts.prover import Proved
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import Edit, Verdict
from pytest_agentproof.report import advice, agent, failure, known_failures, overview, tracebacks
from pytest_agentproof.report.plain import first_line, inert, readable

_NOT_COLLECTED = (
    "It did not run: pytest's configuration or a conftest deselected it, or the run ended first. "
    "Only the command line may narrow a proof. Remove that setting, or use `agentproof check`, which ignores it."
)
_NOT_ON_DISK = (
    "It did not run, because a sparse checkout leaves its file out. "
    "Add its folder with `git sparse-checkout add`, or use `agentproof check`, which needs no file on disk."
)
_Outcome = Literal["passed", "failed", "skipped"]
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
        self.report: Report | None = None
        self._proved: dict[str, Proved] = {}
        self._excuses: dict[str, str] = {}
        self._failed: set[str] = set()
        self._diagnosis: Any = proving.handover and proving.handover.diagnosis
        self._problem = ""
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
            self._proved[name] = findings if isinstance(findings, Proved) else workers.received(findings, folder)
            report.agentproof_findings = None  # type: ignore[attr-defined]
            report.agentproof_verdict = self._proved[name].contract.verdict.value  # type: ignore[attr-defined]
        elif name in self.proving.cases and name not in self._proved and not report.passed:
            self._excuses.setdefault(name, _excuse(report))
            report.agentproof_verdict = Verdict.UNKNOWN.value  # type: ignore[attr-defined]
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
        proving, prover, handover = self.proving, self.proving.prover, self.proving.handover
        line = proving.command_line
        may_be_left_out = line.filters or (stopped and line.stops_early)
        for name, case in proving.cases.items():
            if name not in self._proved and (name in self._excuses or not may_be_left_out):
                cause = _NOT_COLLECTED if (prover.runner.patch.root / case.contract.at.file).exists() else _NOT_ON_DISK
                excuse = "It did not run." if prover.runner.is_held_out(case) else self._excuses.get(name, cause)
                record = prover.record(case, Verdict.UNKNOWN, None, None, (Note(kind="not-run", message=excuse),))
                self._proved[name] = Proved(contract=record)
        proved = [self._proved[name] for name in proving.cases if name in self._proved]
        request = Request(self._start, proving.options, self._diagnosis, notes=handover.notes if handover else ())
        try:
            self.report = report = finish(proving.session, request, proved)
        except Refusal as refusal:
            common.stop(refusal)
        self._keep(report)
        to_accept = {edit.subject: edit for edit in overview.unapproved(report) if overview.is_known_failure(edit)}
        for test in report.tests:
            file, _, name = test.id.partition("::")
            passed = test.after == "passed" and test.verdict is not Verdict.FLAKY
            known = to_accept.pop(test.id, None)
            outcome: _Outcome = "failed" if test.blocks or known else "passed" if passed else "skipped"
            said = [_known_failure(known, report)] if known else []
            self._log(session, name or file, file, "\n\n".join([*said, tracebacks.whole(test)]), outcome)
        for known in to_accept.values():
            self._log(session, known.subject, "agent-proof", _known_failure(known, report), "failed")
        for name, place, text in self._unreported(report):
            self._log(session, name, place, text, "failed")

    @property
    def _start(self) -> Path:
        return Path(self.proving.handover.cwd) if self.proving.handover else self.config.invocation_params.dir

    def _keep(self, report: Report) -> None:
        folder = self.proving.session.folder
        try:
            store_run(report, folder)
            if self._json:
                write_output(self._json, (folder / "report.json").read_bytes())
        except Refusal as refusal:
            self._problem = str(refusal)
        except OSError as error:
            self._problem = f"The report cannot be written to {self._json}: {error.strerror}. {remedy_for(error)}"

    def _unreported(self, report: Report) -> Iterator[tuple[str, str, str]]:
        """What blocks although no item failed for it. JUnit and pytest's last line must not read green."""
        for contract in report.contracts:
            if contract.blocks and contract.id not in self._failed:
                yield contract.id, contract.file, failure.render(contract)
        pending = [edit for edit in report.edits if not edit.approved and not overview.is_known_failure(edit)]
        if (
            pending
            and report.result.blocks
            and not any(c.verdict is Verdict.REDEFINED and c.id in self._failed for c in report.contracts)
        ):
            lines = [f"{len(pending)} edits need approval: {report.approval}", *agent.to_approve(report)]
            yield "edits", "agent-proof", "\n".join(lines)
        if report.result is Result.FAILED and not any(
            [*(c.blocks for c in report.contracts), *(t.blocks for t in report.tests)]
        ):
            yield (
                "require-proof",
                "agent-proof",
                "A proof is required, and no contract or test came out fixed or added.",
            )
        if self._problem:
            yield "evidence", "agent-proof", self._problem

    def _log(self, session: pytest.Session, name: str, file: str, text: str, outcome: _Outcome) -> None:
        """As if it were an item, so that JUnit and pytest's last line count it."""
        session.testscollected += 1
        text = inert(readable(text))
        reason = {"failed": text, "skipped": (file, 0, text), "passed": None}[outcome]
        for phase in ("setup", "call", "teardown"):
            result = (outcome, reason) if phase == "call" else ("passed", None)
            report = pytest.TestReport(f"{file}::{name}", (file, 0, name), {}, *result, phase, agentproof_quiet=True)
            self.config.hook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield
        if (report := self.report) is None:
            return
        if report.result.blocks or self._problem:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (report.tests or report.edits):
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter, exitstatus: int) -> None:
        if (report := self.report) is None:
            if exitstatus == pytest.ExitCode.INTERRUPTED and not self.config.option.collectonly:
                terminalreporter.stats.pop("passed", None)  # or the last line would read green
                terminalreporter.write_line(INTERRUPTED, red=True)
            return
        writer = self.config.get_terminal_writer()
        text = summary(report, self.proving.session.folder, self._start, width=writer.fullwidth, color=writer.hasmarkup)
        text = ("" if self._for_agent else "\n") + "\n".join(filter(None, [text, self._problem]))
        for line in text.split("\n"):  # where the terminal lacks a character, pytest would escape the line ends too
            terminalreporter.write_line(line)


def _known_failure(known: Edit, report: Report) -> str:
    lines = [
        f"known failure: {first_line(str(known.new or known.kind))}",
        known_failures.NOT_TO_BLAME,
        known.cure and f"Cure: {known.cure}",
        f"A person can accept it for this patch with {overview.option(report, 'approve')}={known.digest}",
        advice.FOR_GOOD,
    ]
    return "\n".join(filter(None, lines))


def _xdist_stopped(config: pytest.Config) -> bool:
    return bool(getattr(config.pluginmanager.get_plugin("dsession"), "shouldstop", False))


def _excuse(report: pytest.TestReport) -> str:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
        return f"It did not run ({reason}). A skipped contract proves nothing: remove the skip, or use 'pending'."
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    return f"It did not run to its end: {crash or report.longreprtext[-1500:]}"
