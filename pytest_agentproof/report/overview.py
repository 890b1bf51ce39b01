"""What a whole run comes to: its sides, its tally, and where a person's time is needed."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Hunk, Report, Result
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import differences, findings, known_failures, pairs
from pytest_agentproof.report.plain import counted, listed, one_line

Judged = TypeVar("Judged", ContractRecord, OrdinaryTestRecord)

URGENCY = (
    *(Verdict.UNKNOWN, Verdict.REGRESSED, Verdict.FAILING, Verdict.FLAKY, Verdict.VACUOUS, Verdict.REDEFINED),
    *(Verdict.FIXED, Verdict.ADDED, Verdict.UNPROVEN, Verdict.PENDING, Verdict.HELD),
)
_PASSING_DETAIL = re.compile(r"(?<![\w/.-])\d[\d.:,-]*|[0-9a-f]{8,}|\btmp\w+|\b(?:before|after)\d+\b")
"""Ports, times and temporary names, which differ from one attempt to the next."""
_NONE_FOUND = (
    "No test or contract was found. If the project has tests, name their command under `suites` in the base's settings."
)
_TALLY_ORDER = dict.fromkeys((Verdict.FIXED, Verdict.ADDED, *URGENCY))


def by_urgency(judged: Iterable[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda each: (not each.blocks, URGENCY.index(each.verdict)))


def tone(judged: ContractRecord | OrdinaryTestRecord) -> str:
    """How to colour its verdict. `held` is no good news about the patch, so it is plain."""
    if judged.blocks:
        return "bad"
    return {Verdict.FIXED: "good", Verdict.ADDED: "good", Verdict.HELD: "plain"}.get(judged.verdict, "warn")


def counts(judged: Iterable[ContractRecord | OrdinaryTestRecord]) -> dict[Verdict, int]:
    found = Counter(each.verdict for each in judged)
    return {verdict: found[verdict] for verdict in _TALLY_ORDER if found[verdict]}


def tally(judged: Iterable[ContractRecord | OrdinaryTestRecord]) -> str:
    """`1 fixed, 1 failing, 6 held`"""
    return ", ".join(f"{number:,} {verdict}" for verdict, number in counts(judged).items())


def totals(report: Report) -> str:
    to_accept = sum(map(known_failures.is_one, unapproved(report)))
    waiting = len(unapproved(report)) - to_accept
    accepted = sum(edit.approved for edit in report.edits if known_failures.is_one(edit))
    approved = sum(edit.approved for edit in report.edits) - accepted
    accepted += len(known_failures.listed_in_policy(report))
    parts = [
        tally(report.contracts),
        f"tests: {tally(report.tests)}" if report.tests else "",
        f"{counted(approved, 'edit')} approved" if approved else "",
        f"{counted(waiting, 'edit')} to approve" if waiting else "",
        f"{counted(accepted, 'known failure')} accepted" if accepted else "",
        f"{counted(to_accept, 'known failure')} to accept" if to_accept else "",
    ]
    return "; ".join(filter(None, parts)) or "nothing ran"


def has_patch(report: Report) -> bool:
    return report.before.tree != report.after.tree


def before_side(report: Report) -> str:
    reason = one_line(report.before.reason)
    return one_line(report.before.commit[:7]) + (f" ({reason})" if reason else "")


def after_side(report: Report) -> str:
    after = report.after
    if after.dirty or after.reason in ("", "working tree"):
        return one_line(f"working tree {after.tree[:7]}")
    return one_line(f"{after.commit[:7]} ({after.reason})")


def patch_size(report: Report) -> str:
    return f"{counted(len(report.changes), 'file')} changed" if has_patch(report) else "no patch"


def sides(report: Report) -> str:
    return f"before {before_side(report)} → after: {after_side(report)}, {patch_size(report)}"


def interpreters(report: Report) -> str:
    found = report.environment.interpreters
    return one_line(f"Python: {', '.join(found)}") if found else ""


def option(report: Report, name: str) -> str:
    """As the command that made this report spells it."""
    return f"--{name}" if report.command == "check" else f"--proof-{name}"


def command(report: Report) -> str:
    return "agentproof check" if report.command == "check" else "pytest --agent-proof"


def approve_option(report: Report) -> str:
    """No whole command: the run's other options, such as its base, must stay as they were."""
    return one_line(f"{option(report, 'approve')}={report.approval}")


def approve_comment(report: Report) -> str:
    return one_line(f"agentproof approve {report.approval}")


def unapproved(report: Report) -> list[Edit]:
    """In a merge queue the pull request has settled them. A shard leaves them to `agentproof merge`."""
    return [] if report.gate.merge_queue or report.gate.shard else [edit for edit in report.edits if not edit.approved]


def shown_as_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Without known failures and differences, which are shown on their own."""
    return [edit for edit in differences.other_edits(edits) if not known_failures.is_one(edit)]


def approving(report: Report) -> str:
    """An edit is approved, and a known failure is accepted."""
    return "accept" if all(map(known_failures.is_one, report.edits)) else "approve"


def what_is_approved(report: Report) -> str:
    """All that the run's one digest covers: `the edit and the 2 known failures`."""
    known = sum(map(known_failures.is_one, report.edits))
    numbers = {"edit": len(report.edits) - known, "known failure": known}
    return " and ".join(f"the {noun if n == 1 else counted(n, noun)}" for noun, n in numbers.items() if n)


def own_tests(report: Report) -> list[OrdinaryTestRecord]:
    """Those with something to say about the patch, the most urgent first."""
    known = known_failures.ids(report)
    return by_urgency(t for t in report.tests if t.verdict is not Verdict.HELD and (t.blocks or t.id not in known))


def by_cause(edits: Iterable[Edit]) -> list[list[Edit]]:
    """One rename can make a hundred edits, which should not crowd out the one with a cause of its own."""
    groups: dict[object, list[Edit]] = {}
    for number, edit in enumerate(edits):
        groups.setdefault((edit.cause, edit.approved) if edit.cause else number, []).append(edit)
    return sorted(groups.values(), key=lambda group: group[0].approved)


def meaning(report: Report) -> str:
    """The result in a sentence."""
    if report.result is Result.FAILED:
        blockers = [(sum(each.blocks for each in report.contracts), "contract")]
        blockers += [(sum(each.blocks for each in report.tests), "test")]
        who = " and ".join(counted(number, noun) for number, noun in blockers if number)
        if not who:
            return "Proof is required, and nothing came out fixed or added."
        return f"{who} {'blocks' if sum(number for number, _ in blockers) == 1 else 'block'} this patch."
    if report.result is Result.NEEDS_APPROVAL:
        waiting = [edit for edit in unapproved(report) if not known_failures.is_one(edit)]
        if not waiting:
            return "The patch is not to blame, but the tests are not green. Cure that, or have a person accept it."
        if all(edit.category == "strength" for edit in waiting):
            return "The checks leave gaps that must be closed, or approved by a person."
        if all(edit.category == "difference" for edit in waiting):
            return "The patch is not shown to keep the behaviour that no check pins. A person must approve that."
        return "The patch changes what is expected. A person must approve that."
    if report.result is Result.PROVEN:
        return "Something that did not hold before the patch holds now, and nothing that ran broke."
    if not report.contracts and not report.tests:
        return "No contract or test ran, so nothing is known about this patch."
    if report.partial:
        return "Nothing that ran broke. Only a whole run can prove a patch."
    return "Nothing that ran broke, and nothing shows that the patch fixed anything."


def arguments(report: Report) -> str:
    """What came after `--`, as it was typed."""
    return one_line(shlex.join(report.options.arguments), 400)


def caveats(report: Report) -> list[str]:
    """What limits the run as a whole."""
    said = []
    if not has_patch(report) and not any(note.kind == "no_patch" for note in report.notes):
        said.append(f"There is no patch: both sides are one tree. Name a base with {option(report, 'base')}=REF.")
    elif has_patch(report) and not (report.contracts or report.tests or report.notes or report.gate.shard):
        said += [_NONE_FOUND] * (report.options.tests != "off" and not report.partial)
    if shard := report.gate.shard:
        said.append(f"This is shard {shard[0]} of {shard[1]}. `agentproof merge` gives the whole run's result.")
    elif report.partial:
        why = (
            "its time ran out"
            if any(note.kind == "time-limit" for note in report.notes)
            else "the command line narrowed it"
        )
        said.append(f"This run is partial: {why}, so it cannot be proven.")
    return said


def lacks_required_proof(report: Report) -> bool:
    blocked = any(each.blocks for each in report.contracts) or any(each.blocks for each in report.tests)
    return report.result is Result.FAILED and not blocked


def unverified_files(report: Report) -> list[str]:
    """Changed implementation files that no contract loaded, nor was shown to depend on."""
    felt = {hunk.file for hunk in report.hunks if hunk.needed_by or hunk.breaks}
    felt |= {each.path for each in report.strength.changed_lines if each.ran}
    unloaded = (each for each in report.changes if each.role == "implementation" and not each.loaded_by)
    return [each.path for each in unloaded if each.path not in felt and each.status != "removed"]


def added_or_removed(report: Report) -> set[str]:
    return {each.path for each in report.changes if each.status != "changed"}


def by_way_of_the_build(report: Report) -> str:
    """Where files that no contract loaded may still have had their effect. Empty where nothing suggests it."""
    changed = {each.path for each in report.changes}
    for contract in report.contracts if report.builds and not report.hunks else ():
        for file in pairs.files(contract.before, contract.after) if contract.before and contract.before.loaded else ():
            if pairs.differs(file) and file.after and file.after.source and file.after.source not in changed:
                built, explain = one_line(file.after.source, 80), option(report, "explain")
                return f"The change may have taken effect through the build ({built} differs). {explain} tells."
    return ""


def is_unneeded(hunk: Hunk) -> bool:
    return not (hunk.needed_by or hunk.breaks or hunk.undetermined)


def unneeded_hunks(report: Report) -> list[Hunk]:
    return [hunk for hunk in report.hunks if is_unneeded(hunk)]


def is_idle(test: OrdinaryTestRecord) -> bool:
    """Skipped or xfailed, and the same on the base, if it had to run there."""
    return test.verdict is Verdict.PENDING and not test.blocks and test.before in (None, test.after)


def quiet_tests(report: Report) -> dict[str, list[OrdinaryTestRecord]]:
    """Those that say nothing about the patch, and may be thousands, by what is to be said of them."""
    groups: dict[str, list[OrdinaryTestRecord]] = {}
    for test in report.tests:
        if test.verdict is Verdict.HELD:
            words = "passed on both sides" if test.before and not test.reused else "passed, and not affected"
        elif is_idle(test):
            words = "skipped or expected to fail"
        else:
            continue
        groups.setdefault(words, []).append(test)
    return groups


def open_questions(report: Report) -> list[ContractRecord]:
    """Contracts that do not block, and yet vouch for nothing."""
    return [each for each in report.contracts if each.verdict in (Verdict.PENDING, Verdict.UNPROVEN)]


def part_played(hunk: Hunk) -> str:
    parts = (("breaks", hunk.breaks), ("needed by", hunk.needed_by), ("undetermined for", hunk.undetermined))
    said = "; ".join(f"{words} {listed(ids)}" for words, ids in parts if ids) or "no contract needed it"
    return f"{said}. {one_line(hunk.reason, 300).removesuffix('.')}" if hunk.reason else said


def hunks_by_interest(report: Report) -> list[Hunk]:
    return sorted(report.hunks, key=lambda hunk: (not hunk.breaks, not is_unneeded(hunk), not hunk.needed_by))


def noted(contracts: Iterable[ContractRecord]) -> dict[str, list[str]]:
    """Each thing that is said about contracts, and their ids."""
    owners: dict[str, list[str]] = {}
    for contract in contracts:
        for note in contract.notes:
            owners.setdefault(note.message, []).append(contract.id)
    return owners


def worded(note: Note) -> str:
    """With its place, unless it names that itself."""
    return note.message if note.at is None or str(note.at) in note.message else f"{note.at}: {note.message}"


def original_of(edit: Edit) -> str:
    """What became of the earlier version. Empty where there was nothing to run."""
    if edit.original is None:
        return ""
    fates = {
        Outcome.PASSED: "still passes",
        Outcome.FAILED: "fails",
        Outcome.BLOCKED: "cannot complete its actions",
        Outcome.ERROR: "could not run",
    }
    fate = f"the original {fates[edit.original]} on the patched code"
    if edit.original_run is None:
        return fate
    page = fault.step.page if (fault := findings.fault_of(edit.original_run)) else None
    size = f" at {page.width}x{page.height}" if page and page.width else ""
    return f"{fate}{size} ({findings.trouble(edit.original_run, 80)})"


def first_edits(report: Report) -> dict[str, Edit]:
    """For each subject, the edit to read first: the one that shows its original's steps, or one that waits."""
    ordered = sorted(report.edits, key=lambda edit: (edit.original_run is not None, not edit.approved))
    return {edit.subject: edit for edit in ordered}


@dataclass(frozen=True)
class SharedError:
    """One reason for which a side could not run, and every contract that it stopped."""

    side: str
    message: str
    contracts: list[ContractRecord]

    @property
    def headline(self) -> str:
        return f"The {self.side} side could not run {listed([contract.id for contract in self.contracts])}"


def shared_errors(report: Report) -> list[SharedError]:
    """The after side's first, since they block."""
    errors: dict[tuple[str, str], SharedError] = {}
    for name in ("after", "before") if has_patch(report) else ("after",):
        for contract in report.contracts:
            side = contract.after if name == "after" else contract.before
            if side and side.error:
                gist = _PASSING_DETAIL.sub("#", side.error)
                message = "For the same reason." if name == "before" and ("after", gist) in errors else side.error
                errors.setdefault((name, gist), SharedError(name, message, [])).contracts.append(contract)
    return list(errors.values())
