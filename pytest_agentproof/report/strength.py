"""The strength of a proof, as display blocks."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from pytest_agentproof.record.base import Place
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.strength import Gap
from pytest_agentproof.report import overview
from pytest_agentproof.report.blocks import (
    Block,
    Diff,
    Entry,
    Fact,
    Footer,
    Link,
    Paragraph,
    Quote,
    Room,
    Section,
    more,
)
from pytest_agentproof.report.plain import counted, listed, one_line

LABELS = {"not_run": "not run", "survived": "survived", "special_case": "special case", "test_aware": "test-aware"}


@dataclass(frozen=True)
class GapRange:
    """A gap, or several neighbouring lines that did not run."""

    gap: Gap
    last: int

    @property
    def label(self) -> str:
        return LABELS[self.gap.kind] + (", unconfirmed" if self.gap.unconfirmed else "")

    @property
    def place(self) -> str:
        return one_line(f"{self.gap.path}:{self.gap.line}") + (f"-{self.last}" if self.last != self.gap.line else "")

    @property
    def what(self) -> str:
        if self.gap.kind == "not_run" and not self.gap.part:
            return f"No passing check ran {'this line' if self.last == self.gap.line else 'these lines'}."
        if self.gap.part:
            return f"No passing check ran `{one_line(self.gap.part, 80)}`."
        return "The checks also pass with this line made wrong." if self.gap.mutant else self.gap.message

    @property
    def advice(self) -> str:
        gap, them = self.gap, "it" if self.last == self.gap.line else "them"
        if gap.kind == "not_run":
            return f"Add a check that reaches {them} and looks at the result, or remove {them}."
        if gap.kind == "survived":
            ran = f", or make {listed(gap.checks, 1)} stricter" if len(gap.checks) == 1 else ""
            return f"Add a check that fails on the wrong version{ran}."
        if gap.kind == "special_case" and (gap.unconfirmed or not gap.flips):
            return "See whether the rule holds for any input."
        if gap.kind == "special_case":
            return f"Write the rule that holds for any input. Until then, {listed(list(gap.flips), 2)} proves nothing."
        return "Make the code do the same in a test as anywhere else."


def section(report: Report, room: Room) -> Section:
    blocks = [*gaps(report, room), *map(Paragraph, _unmeasured(report)[: room.entries])]
    return Section("strength", "What the checks would miss", blocks)


def gaps(report: Report, room: Room) -> list[Block]:
    """List the gaps. An agent is not told of those that a person has approved."""
    found = [each for each in findings(report) if not (room.for_agent and each.gap.approved)]
    edits = {edit.digest for edit in report.edits}
    entries = [_entry(report, each, room, is_edit=each.gap.digest in edits) for each in found[: room.entries]]
    return [*entries, *more(len(found) - room.entries, "gap")]


def _entry(report: Report, stretch: GapRange, room: Room, *, is_edit: bool) -> Entry:
    gap = stretch.gap
    text, mutant = one_line(gap.text, room.width), one_line(gap.mutant, room.width)
    body: list[Block] = [
        Diff([f"- {text}", f"+ {mutant}"], added="warn", path=gap.path) if mutant else Quote([text]),
        Paragraph(f"{stretch.what} {stretch.advice}"),
    ]
    if gap.kind == "special_case" and not gap.approved and not room.for_agent:
        option = f"{overview.option(report, 'approve')}={gap.digest}"
        body.append(Fact("If it is a real special case, a person approves it with", option))
    if room.is_page and any(each.path == gap.path for each in report.changes):
        body.append(Footer([Link("In the patch", f"/line/{gap.path}:{gap.line}")]))
    return Entry(
        stretch.label,
        "bad" if gap.flips and not gap.approved else "warn",
        stretch.place,
        "approved" if gap.approved else "",
        body=body,
        gist=stretch.what,
        level="" if gap.approved or is_edit else "warning",  # an edit has its own annotation
        at=Place(file=posixpath.relpath(f"/{gap.path}", f"/{report.project}"), line=gap.line),
        kind="line",
        anchor=f"/gap/{gap.digest}",
    )


def findings(report: Report) -> list[GapRange]:
    """Return the gaps, gravest first."""
    strength = report.strength
    others = [GapRange(gap, gap.line) for gap in strength.gaps if gap.kind != "not_run" or gap.part]
    return [*(f for f in others if not f.gap.mutant), *_stretches(report), *(f for f in others if f.gap.mutant)]


def _stretches(report: Report) -> Iterator[GapRange]:
    gaps = {(gap.path, gap.line): gap for gap in report.strength.gaps if gap.kind == "not_run"}
    for (path, ran), lines in groupby(report.strength.changed_lines, key=lambda each: (each.path, each.ran)):
        stretch: list[int] = []
        for number in () if ran else (each.line for each in lines if (path, each.line) in gaps):
            if stretch and number > stretch[-1] + 3:
                yield GapRange(gaps[path, stretch[0]], stretch[-1])
                stretch = []
            stretch.append(number)
        if stretch:
            yield GapRange(gaps[path, stretch[0]], stretch[-1])


def headline(report: Report) -> str:
    """Sum the strength up in one sentence, or return nothing if there is nothing to say."""
    strength, is_proven = report.strength, report.result is Result.PROVEN
    depth, untried = report.options.depth(report.gate.policy), strength.mutants.untried
    if not strength.changed_lines and not strength.gaps:
        is_worth_saying = is_proven and depth.strength != "off" and strength.reason
        return one_line(f"Proven, with unknown strength. {strength.reason}", 400) if is_worth_saying else ""
    facts = ", and ".join(_weaknesses(report) if strength.gaps else _strengths(report))
    limits = [
        "only changed tests ran" if strength.gaps and report.tests and depth.tests == "changed" else "",
        f"{counted(untried, 'mutant')} untried" if untried else "",
        f"{counted(len(strength.unmeasured), 'file')} not measured" if strength.unmeasured else "",
    ]
    said = facts + (f" ({', '.join(filter(None, limits))})." if any(limits) else ".")
    # Checks that notice every mutant do not make a patch right, so a good grade gets no praise.
    opening = {"weak": "Proven, weakly", "unknown": "Proven, with unknown strength"}.get(strength.grade)
    return f"{opening}: {said}" if is_proven and opening else said[0].upper() + said[1:]


def _weaknesses(report: Report) -> Iterator[str]:
    gaps, lines = report.strength.gaps, report.strength.lines
    kinds = Counter(gap.kind for gap in gaps if not gap.unconfirmed)
    suspected = {gap.kind for gap in gaps} - kinds.keys()
    if kinds["test_aware"]:
        yield "the code behaves differently under test"
    if kinds["special_case"]:
        yield "the fix singles out a check's own values"
    if "test_aware" in suspected:
        yield "the code may behave differently under test"
    if "special_case" in suspected:
        yield "the fix may single out a check's own values"
    in_part = sum(bool(gap.part) for gap in gaps)
    if never := kinds["not_run"] - in_part:
        yield f"{never:,} of {counted(lines.changed, 'changed line')} never ran"
    if in_part:
        yield f"{counted(in_part, 'changed line')} ran only in part"
    if kinds["survived"]:
        yield f"{kinds['survived']} of {counted(report.strength.mutants.tried, 'mutant')} survived"


def _strengths(report: Report) -> Iterator[str]:
    lines, tried = report.strength.lines.changed, report.strength.mutants.tried
    changed = "measured" if report.strength.unmeasured else "changed"
    yield f"the {changed} line was executed" if lines == 1 else f"all {lines:,} {changed} lines were executed"
    if tried:
        yield "the checks caught " + ("its mutant" if lines == 1 else f"{tried} of {counted(tried, 'mutant')}")


def _unmeasured(report: Report) -> list[str]:
    """A sentence for each reason why a file was not measured, or a mutant not tried."""
    places: dict[tuple[str, str], list[str]] = {}
    for path, reason in report.strength.unmeasured.items():
        places.setdefault(("Not measured", reason), []).append(path)
    for each in report.strength.changed_lines:
        if each.fate == "untried":
            places.setdefault(("Mutant not tried", each.reason), []).append(f"{each.path}:{each.line}")
    return [one_line(f"{what}: {listed(where)}. {reason}", 600) for (what, reason), where in places.items()]
