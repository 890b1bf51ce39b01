"""From measured lines to gaps and a grade, and what gaps do to verdicts and edits."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.verdicts import Facts, verdict
from pytest_agentproof.record.base import Note, Place
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.strength import ChangedLine, Gap, GapKind, LineCounts, MutantCounts, Strength
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict

_SINGLED_OUT = "It passes only by a special case for its own values."
_BEFORE_A_FLIP = {Verdict.FIXED: Outcome.FAILED, Verdict.ADDED: Outcome.BLOCKED}
_CAUSES = {
    "not_run": "The policy requires strength, and no passing check ran this line.",
    "survived": "The policy requires strength, and the checks also pass with this line made wrong.",
    "special_case": "The policy requires strength, and this line singles out a check's own values.",
}


def gap(kind: GapKind, path: str, line: int, text: str, message: str, *, anchor: str = "", **more: object) -> Gap:
    """Make a gap with its digest. `anchor` tells the statement from others with the same text."""
    facts = {"kind": kind, "path": path, "line": line, "text": text, "message": message, **more}
    named = digest(kind, path, text.strip(), anchor, str(more.get("mutant", more.get("part", ""))).strip())
    return Gap.model_validate({**facts, "digest": named})


def graded(lines: Iterable[ChangedLine], suspicious: Iterable[Gap], unmeasured: Mapping[str, str]) -> Strength:
    lines = sorted(lines, key=lambda each: (each.path, each.line))
    gaps = sorted([*suspicious, *_gaps_in(lines)], key=lambda each: get_args(GapKind).index(each.kind))
    fates = Counter(each.fate for each in lines)
    doubts = [*unmeasured.values(), *(each.reason for each in lines if each.reason)]
    reason = next(iter(doubts), "No mutant was tried." if lines else "The patch adds or changes no line of code.")
    is_known = bool(gaps or (fates["killed"] and not doubts))
    return Strength(
        grade="weak" if gaps else "strong" if is_known else "unknown",
        reason="" if is_known else reason,
        lines=LineCounts(changed=len(lines), ran=sum(each.ran for each in lines)),
        mutants=MutantCounts(
            tried=fates["killed"] + fates["survived"], killed=fates["killed"], untried=fates["untried"]
        ),
        gaps=tuple(gaps),
        changed_lines=tuple(lines),
        unmeasured=dict(unmeasured),
    )


def _gaps_in(lines: Iterable[ChangedLine]) -> Iterator[Gap]:
    for each in lines:
        if not each.ran:
            yield gap("not_run", each.path, each.line, each.text, "No passing check ran this line.", anchor=each.anchor)
        elif each.missed_parts:
            message = f"No passing check ran this part of the line: {(part := each.missed_parts[0])}"
            yield gap("not_run", each.path, each.line, each.text, message, anchor=each.anchor, part=part)
        elif each.fate == "survived":
            message = f"The checks also pass with this line made wrong: {each.mutant.strip()}"
            line, text = each.mutated_line or each.line, each.mutated_text or each.text
            yield gap(
                "survived", each.path, line, text, message, anchor=each.anchor, mutant=each.mutant, checks=each.checks
            )


def combined(parts: Sequence[Strength]) -> Strength:
    """Combine the strength of runs that each had some of the checks: shards, or projects in one repository."""
    if not any(part.changed_lines or part.gaps or part.unmeasured for part in parts):
        return parts[0]
    versions: dict[tuple[str, int], list[ChangedLine]] = {}
    for each in (each for part in parts for each in part.changed_lines):
        versions.setdefault((each.path, each.line), []).append(each)
    blind = {path: why for part in parts for path, why in part.unmeasured.items()}
    # A part that could not see a file may have run any of its lines.
    best = list(map(_best, versions.values()))
    lines = [
        line.model_copy(update={"missed_parts": ()}) if line.path in blind else line
        for line in best
        if line.ran or line.path not in blind
    ]
    seen_whole = {line.path for part in parts for line in part.changed_lines if line.path not in part.unmeasured}
    seen_whole -= {line.path for line in best if not line.ran}
    suspicious: dict[str, Gap] = {}
    for found in (each for part in parts for each in part.gaps if each.flips):
        earlier = suspicious.setdefault(found.digest, found)
        if bool(earlier.unconfirmed) == bool(found.unconfirmed):
            suspicious[found.digest] = found.model_copy(update={"flips": earlier.flips | found.flips})
        elif earlier.unconfirmed:
            suspicious[found.digest] = found
    return graded(lines, suspicious.values(), {path: why for path, why in blind.items() if path not in seen_whole})


def _best(versions: Sequence[ChangedLine]) -> ChangedLine:
    """Combine one line's results. A mutant has survived only if every run that reached its line has tried it."""
    best = min(versions, key=lambda each: (not each.ran, ("killed", "untried", None, "survived").index(each.fate)))
    missed = (part for part in best.missed_parts if all(part in each.missed_parts for each in versions if each.ran))
    return best.model_copy(update={"missed_parts": tuple(missed)})


def with_edits(report: Report) -> Report:
    """Add the gaps that need approval to the edits, so that every way to approve an edit works for them."""
    required = report.options.depth(report.gate.policy).strength == "require"
    earlier = {edit.digest: edit for edit in report.edits if edit.category == "strength"}
    gaps = {each.digest: each for each in reversed(report.strength.gaps) if required or each.kind == "test_aware"}
    edits = [earlier.get(each.digest) or _as_edit(each, report.project) for each in reversed(gaps.values())]
    if required and report.strength.mutants.untried and not report.strength.mutants.tried:
        edit = _nothing_tried(report.strength)
        edits.append(earlier.get(edit.digest, edit))
    return report.model_copy(update={"edits": (*(e for e in report.edits if e.category != "strength"), *edits)})


def _nothing_tried(strength: Strength) -> Edit:
    """Return the edit for a proof that tried no mutant.

    `require` would otherwise pass where nothing can be confined.
    """
    lines = [each for each in strength.changed_lines if each.fate == "untried"]
    return Edit(
        digest=digest("untried", [(each.path, each.text.strip(), each.mutant.strip()) for each in lines]),
        subject="the patch",
        category="strength",
        kind="added",
        field="mutants, untried",
        new=", ".join(f"{each.path}:{each.line}" for each in lines),
        cause=f"The policy requires strength, and no mutant could be tried. {lines[0].reason}".removesuffix("."),
    )


def _as_edit(each: Gap, project: str) -> Edit:
    at = Place(file=posixpath.relpath(f"/{each.path}", f"/{project}"), line=each.line, text=each.text)
    cause = each.message if each.unconfirmed or each.part else _CAUSES.get(each.kind, each.message)
    return Edit(
        digest=each.digest,
        subject=at.file,
        category="strength",
        kind="added",
        field=f"line {each.line}, {each.kind}",
        new=each.text.strip(),
        at=at,
        cause=cause.removesuffix("."),
    )


def with_approved_gaps(report: Report, granted: Collection[str]) -> Report:
    """Apply approvals to the gaps. A flip that needs a special case is `unproven` until that is approved."""
    granted = {*granted, *(edit.digest for edit in report.edits if edit.approved)}
    gaps = [g.model_copy(update={"approved": g.approved or g.digest in granted}) for g in report.strength.gaps]
    special = [each for each in gaps if each.kind == "special_case" and not each.unconfirmed]
    unapproved = {name for each in special if not each.approved for name in each.flips}
    verdicts = {
        name: verdict(Facts(_BEFORE_A_FLIP[flip], Outcome.PASSED, discounted=name in unapproved))
        for each in special
        for name, flip in each.flips.items()
    }
    return report.model_copy(
        update={
            "strength": report.strength.model_copy(update={"gaps": tuple(gaps)}),
            "contracts": tuple(_contract(c, verdicts[c.id]) if c.id in verdicts else c for c in report.contracts),
            "tests": tuple(_test(t, verdicts[t.id]) if t.id in verdicts else t for t in report.tests),
        }
    )


def _contract(record: ContractRecord, found: Verdict) -> ContractRecord:
    why = [Note(kind="special-case", message=_SINGLED_OUT)] if found is Verdict.UNPROVEN else []
    others = [note for note in record.notes if note.kind != "special-case"]
    return record.model_copy(update={"verdict": found, "notes": (*why, *others)})


def _test(record: OrdinaryTestRecord, found: Verdict) -> OrdinaryTestRecord:
    why = f"{_SINGLED_OUT}\n"
    message = (why if found is Verdict.UNPROVEN else "") + record.message.removeprefix(why)
    return record.model_copy(update={"verdict": found, "message": message})
