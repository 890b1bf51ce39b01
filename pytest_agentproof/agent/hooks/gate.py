"""Decides whether an agent may stop. `clients` puts the decision into each agent's hook protocol."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.hooks.events import IDENTICAL_BLOCKS, MOST_BLOCKS, TIME_LIMIT
from pytest_agentproof.agent.hooks.prose import changed_only_prose
from pytest_agentproof.agent.hooks.reminders import about_citations, about_the_proof, invented_citations
from pytest_agentproof.agent.hooks.turn import Turn
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import check
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.git.base import choose_base
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.proof.comparing import comparisons_of
from pytest_agentproof.proof.status import covering_run
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.report import advice, agent, findings, headline, overview, pages, strength
from pytest_agentproof.report.plain import counted, ends

_SENT_BACK = "You cannot stop yet: the proof of your changes does not pass."
_WAY_OUT = "Fix this, then stop again. If you cannot, say plainly what still fails, and do not call the work done."
_ONCE = "Then stop again. You are asked this only once."


@dataclass(frozen=True)
class Decision:
    send_back: str = ""
    """The message that sends the agent back. If it is empty, the agent may stop."""
    notice: str = ""
    """The message for the person."""
    needs_a_person: bool = False
    """The notice asks the person to act, so it must reach them."""


@dataclass(frozen=True)
class _Proof:
    failure: str = ""
    """The short report of a failed proof. Empty unless the agent must fix something."""
    signature: str = ""
    """A key that is equal for two failures with no progress between them."""
    otherwise: Decision = Decision()
    reminders: dict[str, str] | None = None
    """What a passing proof leaves to be done, by name. None if no proof passed."""


def start_turn(root: Path, session: str) -> None:
    """Note the tree at the start of a turn. A prompt in mid-turn changes nothing, since earlier work is unproved."""
    if not Turn.recall(root, session).is_open:
        repository = Repository.around(root)
        Turn(tree=repository.working_tree(), commit=repository.head, is_open=True).keep(root, session)


def try_to_stop(root: Path, session: str, transcript: Path | None, last_message: str = "") -> Decision:
    repository, turn = Repository.around(root), Turn.recall(root, session)
    tree = repository.working_tree()
    proof = _Proof() if tree == turn.tree else _prove(root, repository, tree, turn, transcript)
    is_going_round = turn.blocks[-IDENTICAL_BLOCKS:] == (proof.signature,) * IDENTICAL_BLOCKS
    stuck = is_going_round or len(turn.blocks) + len(turn.reminded) >= MOST_BLOCKS
    if proof.failure and not stuck:
        turn.model_copy(update={"is_open": True, "blocks": (*turn.blocks, proof.signature)}).keep(root, session)
        return Decision(send_back=f"{_SENT_BACK}\n\n{proof.failure}\n\n{_WAY_OUT}")
    invented = "" if proof.reminders is None else invented_citations(root, last_message)
    reminders = (proof.reminders or {}) | about_citations(invented)
    if not stuck and (due := {name: text for name, text in reminders.items() if name not in turn.reminded}):
        turn.model_copy(update={"is_open": True, "reminded": (*turn.reminded, *due)}).keep(root, session)
        return Decision(send_back="\n\n".join([*due.values(), _ONCE]))
    Turn(tree=tree, commit=repository.head).keep(root, session)
    if proof.failure:
        gave_up = f"agentproof gave up after sending the agent back {counted(len(turn.blocks), 'time')}."
        return _tell(f"{gave_up} The proof still does not pass, whatever the agent says.\n\n{proof.failure}")
    if invented:
        return _tell(f"{proof.otherwise.notice}\nThe agent cites what no proof has.\n{invented}".strip())
    return proof.otherwise


def _tell(notice: str) -> Decision:
    return Decision(notice=notice, needs_a_person=True)


def _prove(root: Path, repository: Repository, tree: str, turn: Turn, transcript: Path | None) -> _Proof:
    usual = choose_base(repository, None, repository.head, os.environ).commit
    base = turn.commit if _committed_onto_base(repository, usual, turn) else usual
    if tree == repository.tree_of(base):
        return _Proof()
    covering = covering_run(root, tree, base)
    # A report that lacks what the agent has compared since is made again, from the cached results.
    if covering and (report := covering[1]).comparisons == comparisons_of(root, report.before, report.after):
        return _judged(*covering)
    if not covering and turn.tree and changed_only_prose(root, repository, turn.tree, tree):
        return _Proof()
    options = Options(base=None if base == usual else base, reuse=True, time_limit=TIME_LIMIT)
    checked = check(ProofRequest(root, options, _diagnosis(transcript)), quiet=True)
    if checked.report and checked.folder:
        return _judged(checked.folder, checked.report)
    said = "\n".join(ends(checked.output, 30))
    if checked.exit_code == Unreadable.exit_code:
        return _Proof(said, _digest(said))
    return _Proof(otherwise=_tell(f"agentproof could not run the proof, so this turn's changes are unproven.\n{said}"))


def _committed_onto_base(repository: Repository, base: str, turn: Turn) -> bool:
    """Whether the agent committed to the default branch, which moves the base and takes its work out of the patch."""
    if not turn.commit or base != repository.head or base == turn.commit:
        return False
    return repository.is_ancestor(turn.commit, base)


def _diagnosis(transcript: Path | None) -> object:
    try:
        return diagnose_log(transcript) if transcript else None
    except Unreadable:
        return None


def _judged(folder: Path, report: Report) -> _Proof:
    page = str(folder / "report.html")
    if report.result is Result.FAILED:
        return _Proof(agent.render(report, evidence=page), _digest(list(_faults(report))))
    return replace(_passing(page, report), reminders=about_the_proof(report))


def _passing(page: str, report: Report) -> _Proof:
    if report.edits:
        return _Proof(otherwise=_tell("\n".join([*_hand_over(report), f"Evidence: {page}"])))
    if report.partial:
        why = " ".join(note.message for note in report.notes if note.kind == "time-limit")
        return _Proof(
            otherwise=_tell(f"agentproof: partial, and so unproven ({overview.totals(report)}). {why} Evidence: {page}")
        )
    if not report.contracts and not report.tests:
        return _Proof()
    opening = f"agentproof: {report.result} ({overview.totals(report)}): {headline.worst(report)}."
    said = [opening, strength.headline(report), f"Evidence: {page}"]
    return _Proof(otherwise=Decision(notice=" ".join(filter(None, said))))


def _hand_over(report: Report) -> Iterator[str]:
    """Yield the lines that ask the person to approve. They list approved edits too, since the agent can approve."""
    only_known = all(map(overview.is_known_failure, report.edits))
    if only_known:
        yield f"agentproof: {headline.worst(report)}. Only you can accept that."
    elif all(map(pages.is_one, report.edits)):
        yield "agentproof: the patch damages a page. Only you can approve that."
    else:
        yield "agentproof: the patch changes what is expected. Only you can approve that."
    yield from agent.to_approve(report)
    if any(edit.approved for edit in report.edits):
        yield "A stored run of these files was given an approval. If that was not you, it does not count."
    command = f"agentproof check --base={report.before.commit[:12]} --approve={report.approval}"
    yield f"{'To accept that for this patch' if only_known else 'If you agree'}: {command}"
    if any(map(overview.is_known_failure, report.edits)):
        yield advice.FOR_GOOD


def _faults(report: Report) -> Iterator[object]:
    """Yield what is failing, without the times, ports and paths that differ from run to run."""
    for contract in report.contracts:
        if contract.blocks:
            fault = findings.fault_of(contract.after)
            yield contract.id, contract.verdict, fault and (fault.step.id, [findings.seen(c) for c in fault.checks])
    yield [(test.id, test.verdict) for test in report.tests if test.blocks]


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
