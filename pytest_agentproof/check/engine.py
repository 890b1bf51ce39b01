"""A proof from top to bottom, as a stream of events. Closing the stream stops the proof."""

import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import wait
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pytest_agentproof.check import subprojects
from pytest_agentproof.check.extensions import extension_modules
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.scope import scope_notes
from pytest_agentproof.contract.model import Case
from pytest_agentproof.drivers.deferred import BuiltInActions
from pytest_agentproof.errors import Refusal, Unreadable, WrongUsage
from pytest_agentproof.events import ContractJudged, Event, Finished
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.git.location import Location, conftests, locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import importing_meanwhile, in_background
from pytest_agentproof.proof.approving import with_approvals
from pytest_agentproof.proof.comparing import comparisons_of
from pytest_agentproof.proof.run_folders import new_run
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.report import Report
from pytest_agentproof.runtime.pruning import prune

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.launch import BrowserOptions

_STOPPING_SECONDS = 10


def prove(request: ProofRequest) -> Generator[Event]:
    """Prove the contracts, and then the rest. The stream ends with `Finished`, or raises a `Refusal`.

    If a conftest, an extension or a contract's fixtures need pytest, the same two steps run in a child pytest.
    """
    repository, location = request.located or _locate(request)
    has_extensions = extension_modules(repository.top if request.is_sealed else None)
    has_conftest = conftests(repository, location) != (None, None)
    if has_extensions or has_conftest or not (yield from _prove_here(repository, location, request)):
        from pytest_agentproof.check.in_pytest import prove_in_pytest

        yield from prove_in_pytest(repository, location, request)


def _prove_here(repository: Repository, location: Location, request: ProofRequest) -> Generator[Event, None, bool]:
    """Run the proof in this process. If a contract names a fixture, run nothing and return False."""
    patch, options = Patch(repository, location, BuiltInActions()), request.options
    patch.require_readable()
    options = options.model_copy(update={"only": options.only or _contracts_in(request.paths, patch)})
    with new_run(patch.root) as folder, Session(patch, options, folder) as session:
        if any(any(session.prover.fixtures_of(case)) for case in session.cases.values()):
            return False
        if request.warm:
            request.warm.lend_to(session)
        proved = yield from _prove_contracts(session, request)
        yield from prove_the_rest(session, request, proved)
        return True


def _locate(request: ProofRequest) -> tuple[Repository, Location]:
    repository = Repository.around(request.start)
    return repository, locate(repository, request.start, base=request.options.base, head=request.options.head)


def _contracts_in(paths: Sequence[Path], patch: Patch) -> tuple[str, ...]:
    """Return the ids of the contracts below these paths, or nothing if that would be every contract."""
    contracts = patch.after.expectations.contracts.values()
    ids = [each.id for each in contracts if any(map((patch.root / each.at.file).is_relative_to, paths))]
    if paths and not ids:
        raise WrongUsage(f"There is no contract in {paths[0]}.")
    return tuple(ids) if len(ids) < len(contracts) else ()


def _prove_contracts(session: Session, request: ProofRequest) -> Generator[Event, None, dict[str, ContractJudged]]:
    if session.earlier_reports.approved:
        return session.earlier_reports.approved_contracts
    if not session.cases:
        return {}
    from pytest_agentproof.check.workers import prove_in_workers

    cases = sorted(session.cases.values(), key=request.order) if request.order else list(session.cases.values())
    in_workers = session.options.workers > 1 and len(cases) > 1
    proved = {}
    for event in prove_in_workers(session) if in_workers else session.prover.prove_all(cases):
        if isinstance(event, ContractJudged) and event.is_final:
            proved[event.contract.id] = event
        yield event
    return {name: proved[name] for name in session.cases}


class Host(Protocol):
    """What pytest supplies to the engine, where it runs each contract as an item."""

    def fixtures(self, needed: Sequence[str], optional: Sequence[str]) -> Mapping[str, Any]: ...

    def browser_options(self) -> "BrowserOptions | None":
        """Return the options for a browser that is to start now, or None."""

    def upcoming(self, most: int) -> Iterable[Case]:
        """Return the next cases, as far as they may start before their turn."""


def prove_contract(session: Session, name: str, host: Host) -> Generator[Event]:
    """Prove one case when its host asks for it. The last event has its verdict."""
    if session.earlier_reports.approved:
        yield session.earlier_reports.approved_contracts[name]
        return
    prover, case = session.prover, session.all_cases[name]
    if options := host.browser_options():
        session.contract_runner.browser_options = options
        session.contract_runner.browser().warm_up()
    ready = takewhile(lambda each: not any(prover.fixtures_of(each)), host.upcoming(prover.most_ahead))
    yield from prover.prove(case, host.fixtures(*prover.fixtures_of(case)), ready)


def prove_the_rest(
    session: Session, request: ProofRequest, found: Mapping[str, ContractJudged | str]
) -> Generator[Event]:
    """Do all that follows the contracts: the ordinary tests, analyses, subprojects, approvals and evidence.

    `found` has each case's last event, or the reason why it did not run.
    """
    options = session.options
    proved = [
        session.prover.not_run(session.all_cases[name], each) if isinstance(each, str) else each
        for name, each in found.items()
    ]
    if len(proved) >= len(session.cases) and (earlier := session.earlier_reports.reusable(proved)):
        report = earlier.copied_to(session.folder)
    else:
        report = yield from _new_report(session, proved)
        if not report.partial or options.shard:
            report = yield from _with_subprojects(report, session, request.start)
    report = _with_this_run(report, session, request)
    report = with_approvals(report, options.approve, ask_forge=options.command == "check")
    yield Finished(report=report, folder=session.folder, problem=_store(report, session.folder))


def _new_report(session: Session, proved: Sequence[ContractJudged]) -> Generator[Event, None, Report]:
    """Run the tests and analyses in a thread, and yield their events meanwhile. This closes the session."""
    from pytest_agentproof.proof.pipeline import run_tests_and_analyses

    work = in_background(partial(run_tests_and_analyses, session, proved))
    try:
        with importing_meanwhile("pytest_agentproof.report.store"):
            return (yield from session.events.until(work))
    finally:
        session.close()  # if the stream was closed, this ends the work's processes
        wait([work], _STOPPING_SECONDS)


def _with_this_run(report: Report, session: Session, request: ProofRequest) -> Report:
    """Add what belongs to this run even if the rest of the report is reused."""
    options, patch = session.options, session.patch
    scope = (note for note in scope_notes(patch, request.start) if note not in report.notes)
    fields = {
        "run": session.folder.name,
        "started": session.started.isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - session.clock, 2),
        "options": options.model_copy(update={"url": None, "arguments": patch.mask(options.arguments)}),
        "notes": (*patch.mask((*request.notes, *scope)), *report.notes),
        "comparisons": comparisons_of(patch.root, report.before, report.after),
        "agent": patch.mask(request.diagnosis),
    }
    return report.model_copy(update=fields)


def _with_subprojects(report: Report, session: Session, start: Path) -> Generator[Event, None, Report]:
    """Prove the contracts of the subprojects. Their ordinary tests have already run with this project's."""
    patch = session.patch
    options = session.options.model_copy(update={"tests": "off", "require": False, "holdout": None, "url": None})
    locations, edits, notes = subprojects.touched_by(patch)
    for location in locations:
        try:
            for event in prove(ProofRequest(start, options, located=(patch.repository, location))):
                if isinstance(event, Finished):
                    report = subprojects.joined(report, event, patch, session.folder)
                elif not isinstance(event, ContractJudged):
                    yield event
        except Refusal as refusal:
            raise Unreadable(f"The subproject {location.project} could not be proved:\n{refusal}") from None
    return report.model_copy(update={"edits": (*report.edits, *edits), "notes": (*report.notes, *notes)})


def _store(report: Report, folder: Path) -> str:
    """Return what went wrong, if anything did."""
    from pytest_agentproof.report.store import store

    try:
        store(report, folder)
    except OSError as error:
        return f"The evidence could not be written, so this run counts for nothing: {error}. {remedy_for(error)}"
    prune()
    return ""
