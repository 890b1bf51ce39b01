"""Facts about a whole run: its sides, its totals, and how its options are spelled."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sized
from typing import TypeVar

from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report.blocks import Tone
from pytest_agentproof.report.plain import counted, one_line

Judged = TypeVar("Judged", ContractRecord, OrdinaryTestRecord)

URGENCY = (
    *(Verdict.UNKNOWN, Verdict.REGRESSED, Verdict.FAILING, Verdict.FLAKY, Verdict.VACUOUS, Verdict.REDEFINED),
    *(Verdict.FIXED, Verdict.ADDED, Verdict.UNPROVEN, Verdict.PENDING, Verdict.HELD),
)
_TALLY_ORDER = tuple(dict.fromkeys((Verdict.FIXED, Verdict.ADDED, *URGENCY)))


def by_urgency(judged: Iterable[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda each: (not each.blocks, URGENCY.index(each.verdict)))


def tone(judged: ContractRecord | OrdinaryTestRecord) -> Tone:
    """How to colour a verdict. `held` is no good news about the patch, so it is plain."""
    tones: dict[Verdict, Tone] = {Verdict.FIXED: "good", Verdict.ADDED: "good", Verdict.HELD: "plain"}
    return "bad" if judged.blocks else tones.get(judged.verdict, "warn")


def counts(judged: Iterable[ContractRecord | OrdinaryTestRecord]) -> dict[Verdict, int]:
    found = Counter(each.verdict for each in judged)
    return {verdict: found[verdict] for verdict in _TALLY_ORDER if found[verdict]}


def tally(judged: Iterable[ContractRecord | OrdinaryTestRecord]) -> str:
    """Count verdicts, as in `1 fixed, 6 held`. Pending tests are counted as their runner would: skipped or xfailed."""
    words = Counter(map(_word, sorted(judged, key=lambda each: _TALLY_ORDER.index(each.verdict))))
    return ", ".join(f"{number:,} {word}" for word, number in words.items())


def _word(judged: ContractRecord | OrdinaryTestRecord) -> str:
    is_idle = judged.verdict is Verdict.PENDING and judged.after in ("skipped", "xfailed")
    return str(judged.after if is_idle else judged.verdict)


def totals(report: Report) -> str:
    waiting = Counter(map(is_known_failure, unapproved(report)))
    approved = Counter(is_known_failure(edit) for edit in report.edits if edit.approved)
    accepted = approved[True] + sum(test.accepted for test in report.tests)
    parts = [
        tally(report.contracts),
        f"tests: {tally(report.tests)}" if report.tests else "",
        f"{counted(approved[False], 'edit')} approved" if approved[False] else "",
        f"{counted(waiting[False], 'edit')} to approve" if waiting[False] else "",
        f"{counted(accepted, 'known failure')} accepted" if accepted else "",
        f"{counted(waiting[True], 'known failure')} to accept" if waiting[True] else "",
    ]
    return "; ".join(filter(None, parts)) or "nothing ran"


def is_known_failure(edit: Edit) -> bool:
    return edit.category == "known_failure"


def has_patch(report: Report) -> bool:
    return report.before.tree != report.after.tree


def sides(report: Report) -> str:
    before, after = report.before, report.after
    old = before.commit[:7] + (f" ({before.reason})" if before.reason else "")
    is_uncommitted = after.dirty or after.reason in ("", "working tree")
    new = f"working tree {after.tree[:7]}" if is_uncommitted else f"{after.commit[:7]} ({after.reason})"
    size = f"{counted(len(report.changes), 'file')} changed" if has_patch(report) else "no patch"
    checks = how_many(report.contracts, report.tests)
    return one_line(f"Before: {old} → after: {new}, {size}" + (f", {checks}" if checks else ""), 400)


def how_many(contracts: Sized, tests: Sized) -> str:
    """Such as `2 contracts and 1,200 tests`. Empty if there are none of either."""
    return " and ".join(counted(len(each), noun) for each, noun in ((contracts, "contract"), (tests, "test")) if each)


def interpreters(report: Report) -> str:
    found = report.environment.interpreters
    return one_line(f"Python: {', '.join(found)}") if found else ""


def option(report: Report, name: str) -> str:
    """Spell an option as the command that made this report does."""
    return f"--{name}" if report.command == "check" else f"--proof-{name}"


def command(report: Report) -> str:
    return "agentproof check" if report.command == "check" else "pytest --agent-proof"


def approve_option(report: Report) -> str:
    """Return the option that approves. It is not a whole command, since the run's other options must stay."""
    return one_line(f"{option(report, 'approve')}={report.approval}")


def approve_comment(report: Report) -> str:
    return one_line(f"agentproof approve {report.approval}")


def waits(report: Report, edit: Edit) -> bool:
    """Whether an edit waits for a person. A merge queue has settled it, and a shard leaves it to `agentproof merge`."""
    return not (edit.approved or report.gate.merge_queue or report.gate.shard)


def unapproved(report: Report) -> list[Edit]:
    return [edit for edit in report.edits if waits(report, edit)]


def arguments(report: Report) -> str:
    """What came after `--`, as it was typed."""
    return one_line(shlex.join(report.options.arguments), 400)


def lacks_required_proof(report: Report) -> bool:
    return report.result is Result.FAILED and not any(each.blocks for each in report.judged)


def added_or_removed(report: Report) -> set[str]:
    return {each.path for each in report.changes if each.status != "changed"}


def worded(note: Note) -> str:
    """A note's message, with its place unless the message names it."""
    return note.message if note.at is None or str(note.at) in note.message else f"{note.at}: {note.message}"
