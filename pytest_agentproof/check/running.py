"""`agentproof check`, and the end of every proof: subprojects, approvals and evidence."""

import os
import shutil
import sys
import time
from pathlib import Path

from pytest_agentproof.check.extensions import extension_modules
from pytest_agentproof.check.request import Checked, Request
from pytest_agentproof.check.scope import scope_notes
from pytest_agentproof.check.sealed import run_sealed
from pytest_agentproof.check.subprojects import with_subprojects
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.errors import Refusal
from pytest_agentproof.excerpt import printable
from pytest_agentproof.git.cache import remedy_for
from pytest_agentproof.git.location import Location, conftests, locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import term_as_interrupt
from pytest_agentproof.proof.approving import decided
from pytest_agentproof.proof.contracts.prover import Proved
from pytest_agentproof.proof.pipeline import prove
from pytest_agentproof.proof.runs import new_run
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import agent, terminal
from pytest_agentproof.report.store import store
from pytest_agentproof.runtime.pruning import prune

INTERRUPTED = "Interrupted; nothing is known about this patch. Run it again."


def check(request: Request) -> Checked:
    """For callers that are programs: a refusal is a result too."""
    try:
        return launch(request)
    except Refusal as refusal:
        if not request.capture:
            print(f"agentproof: {refusal}", file=sys.stderr)
        return Checked(refusal.exit_code, str(refusal))


def launch(request: Request) -> Checked:
    repository, options = Repository.around(request.start), request.options
    return _check_at(repository, locate(repository, request.start, base=options.base, head=options.head), request)


def _check_at(repository: Repository, location: Location, request: Request) -> Checked:
    """Without pytest, unless the contracts need something of it."""
    options = request.options
    if request.junit or conftests(repository, location) != (None, None) or extension_modules(repository.top):
        return run_sealed(repository, location, request)
    patch = Patch(repository, location, vocabulary())
    patch.require_readable()
    quiet = request.capture or options.format == "agent"
    with (
        new_run(patch.root) as folder,
        term_as_interrupt(),
        Session(patch, options, folder, _silence if quiet else _say) as session,
    ):
        cases = session.cases.values()
        if not any(options.workers > 1 or any(session.prover.fixtures_of(case)) for case in cases):
            report = finish(session, request)
            store_run(report, folder)
            text = summary(
                report, folder, request.start, width=shutil.get_terminal_size().columns, color=_has_color(request)
            )
            if not request.capture:
                print(text, flush=True)
            return Checked(int(report.result.blocks), text, report, folder)
    return run_sealed(repository, location, request)


def finish(session: Session, request: Request, proved: list[Proved] | None = None) -> Report:
    """`proved` has the contracts, where pytest has run them as its items."""
    options, patch = session.options, session.patch
    if session.reviewed and (proved is None or len(proved) == len(session.cases)):
        earlier, report = session.reviewed
        shutil.copytree(earlier, session.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("report.*", ".lock"))
        report = report.as_reused()
    else:
        report = prove(session, proved)
        session.close()
        if not report.partial or options.shard:
            # Its ordinary tests are among this project's.
            inner = options.model_copy(update={"tests": "off", "require": False, "holdout": None, "url": None})
            asked = Request(request.start, inner, capture=True)
            report = with_subprojects(report, patch, session.folder, lambda at: _check_at(patch.repository, at, asked))
    scope = (note for note in scope_notes(patch, request.start) if note not in report.notes)
    facts = {
        "run": session.folder.name,
        "started": session.started.isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - session.clock, 2),
        "options": options.model_copy(update={"url": None, "arguments": patch.mask(options.arguments)}),
        "notes": (*patch.mask((*request.notes, *scope)), *report.notes),
        "agent": patch.mask(request.diagnosis),
    }
    return decided(report.model_copy(update=facts), options.approve, ask_forge=options.command == "check")


def store_run(report: Report, folder: Path) -> None:
    try:
        store(report, folder)
    except OSError as error:
        raise Refusal(
            f"The evidence could not be written, so this run counts for nothing: {error}. {remedy_for(error)}"
        ) from None
    prune()


def summary(report: Report, folder: Path, start: Path, *, width: int, color: bool) -> str:
    page = folder / "report.html"
    evidence = os.path.relpath(page, start) if page.anchor == start.anchor else str(page)
    if report.options.format == "agent":
        return agent.render(report, evidence=evidence).rstrip()
    return terminal.render(report, evidence=evidence, width=width, color=color).rstrip()


def _has_color(request: Request) -> bool:
    wanted = (sys.stdout.isatty() and os.environ.get("TERM") != "dumb") or os.environ.get("FORCE_COLOR")
    return bool(wanted) and not request.capture and not os.environ.get("NO_COLOR")


def _say(activity: str) -> None:
    print(printable(activity), flush=True)


def _silence(_activity: str) -> None:
    pass
