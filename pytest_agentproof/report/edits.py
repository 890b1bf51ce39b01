"""Edits as display blocks: everything that an approval lets through, as the lines that go and the lines that come."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from posixpath import commonprefix

from pytest_agentproof.excerpt import shown
from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import advice, differences, findings, overview, pages, pairs, tracebacks
from pytest_agentproof.report.blocks import (
    Block,
    Diff,
    Entry,
    Fact,
    Footer,
    Link,
    OriginalRun,
    Paragraph,
    Pictures,
    Quote,
    Room,
    Section,
    Sides,
    Verbatim,
    more,
)
from pytest_agentproof.report.plain import clip, counted, ends, exactly, first_line, lines_of, listed, spread

_ON_ONE_LINE = 100
_FATES = {
    Outcome.PASSED: "still passes",
    Outcome.FAILED: "fails",
    Outcome.BLOCKED: "cannot complete its actions",
    Outcome.ERROR: "could not run",
}


def _shown_here(edits: Iterable[Edit]) -> list[Edit]:
    """Return the edits that have no section of their own, with those that wait first."""
    others = (it for it in edits if not (overview.is_known_failure(it) or differences.is_one(it) or pages.is_one(it)))
    return sorted(others, key=lambda edit: edit.approved)


def section(report: Report, room: Room) -> Section:
    """Edits with one cause share an entry, so that one rename does not crowd out an edit with a cause of its own.

    On the page each has an entry, with its own digest, but only the first of a cause is on the first screen.
    """
    every = _shown_here(report.edits)
    by_cause = grouped(every, lambda edit: (edit.cause, edit.approved) if edit.cause else id(edit))
    groups, excerpts = list(by_cause.values()), _Excerpts(room)
    tests = _redefined_tests(report)
    blocks = []
    for group in groups[: room.entries]:
        parts = [[edit] for edit in group] if room.is_page else [group]
        first, *others = (_entry(part, excerpts, tests.get(part[0].subject), report) for part in parts)
        blocks += [first, *(replace(entry, level="") for entry in others)]
    left_out = [edit for group in groups[room.entries :] for edit in group]
    is_cut = excerpts.is_cut or any(not edit.approved for edit in left_out)
    rest = [*more(len(left_out), "edit"), *([Paragraph(advice.READ_THE_REST)] if is_cut else [])]
    return Section("to-approve", f"{counted(len(every), 'edit')} to what is expected", [*blocks, *rest])


def _entry(group: list[Edit], excerpts: "_Excerpts", test: OrdinaryTestRecord | None, report: Report) -> Entry:
    (edit, *alike), room = group, excerpts.room
    standing = advice.standing(report, edit, for_agent=room.for_agent)
    failure = tracebacks.without_hints(test.message) if test else ""
    body = list(excerpts.of(group))
    if room.is_page:
        body += _outcome_in_full(report, edit, failure, standing)
    else:
        likewise = f"with the same cause: {listed([each.subject for each in alike], room.stories)}" if alike else ""
        body.append(Paragraph("; ".join(filter(None, [original_of(edit), edit.cause, standing]))))
        body += [*([Quote(ends(failure, 3))] if failure else []), Paragraph(likewise)]
    others = f", with {counted(len(edit.also), 'other change')}" if edit.also else ""
    original = f"; {original_of(edit)}" if edit.original_run else ""
    return Entry(
        "approved" if edit.approved and room.is_page else edit.kind,
        "good" if edit.approved else "warn",
        edit.subject,
        str(edit.at or ""),
        body=body,
        gist=f"{_in_short(edit)}{others}{original}",
        level="warning" if overview.waits(report, edit) else "",
        advice=f"{advice.READ_THE_REST if excerpts.is_cut else ''} {advice.how_to_approve(report)}",
        at=edit.at,
        kind="edit",
        anchor=f"/edit/{edit.digest}",
        is_folded=edit.approved,
    )


def _outcome_in_full(report: Report, edit: Edit, failure: str, standing: str) -> Iterator[Block]:
    if fate := original_of(edit):
        yield Paragraph(f"{fate[0].upper()}{fate[1:]}.", "warn")
    yield Verbatim("", failure)
    if edit.original_run:
        yield OriginalRun(edit)
    yield Paragraph(edit.cause)
    has_steps = any(each.id == edit.subject for each in report.contracts)
    yield Footer([standing, Link("The contract's steps", edit.subject) if has_steps else ""])


def _in_short(edit: Edit) -> str:
    if edit.kind == "skipped":
        return first_line(str(edit.new), 80)
    return f"{edit.field}: {' → '.join(findings.edited_values(edit, 80))}"


def original_of(edit: Edit) -> str:
    """What became of the earlier version. Empty where there was nothing to run."""
    if edit.original is None:
        return ""
    fate = f"the original {_FATES[edit.original]} on the patched code"
    if edit.original_run is None:
        return fate
    page = fault.step.page if (fault := findings.fault_of(edit.original_run)) else None
    size = f" at {page.width}x{page.height}" if page and page.width else ""
    return f"{fate}{size} ({findings.trouble(edit.original_run, 80)})"


def _redefined_tests(report: Report) -> dict[str, OrdinaryTestRecord]:
    """Return the redefined tests by the subject of their edit. Each one's message says how its original fails."""
    return {test.id.partition("[")[0]: test for test in report.tests if test.verdict is Verdict.REDEFINED}


def first_edits(report: Report) -> dict[str, Edit]:
    """For each subject, the edit to read first: the one that shows its original's steps, or one that waits."""
    ordered = sorted(report.edits, key=lambda edit: (edit.original_run is not None, not edit.approved))
    return {edit.subject: edit for edit in ordered}


@dataclass(frozen=True)
class EditPart:
    """One part of an edit, such as a test's assertion, its set-up or a conftest."""

    field: str
    gone: tuple[str, ...]
    come: tuple[str, ...]
    stays: tuple[str, ...] = ()

    @property
    def diff(self) -> list[str]:
        return [*(f"- {line}" for line in self.gone), *(f"+ {line}" for line in self.come), *self.context]

    @property
    def context(self) -> list[str]:
        return [f"  {line}" for line in self.stays]


def _own_change(edit: Edit) -> EditPart | None:
    """Return an edit's changed lines, or None for a small value, which reads best as `old → new`."""
    values = (edit.old, edit.new)
    if edit.kind == "skipped":  # the mark is new, and the assertions are still there
        return EditPart("no longer checked", (), *(tuple(lines_of(str(value or ""))) for value in reversed(values)))
    if edit.category == "test" and all(isinstance(value, str | None) for value in values):
        return _as_given(edit.field, edit.old, edit.new)
    is_small = max(len(shown(value, _ON_ONE_LINE + 1)) for value in values) <= _ON_ONE_LINE
    has_lines = any(isinstance(value, str) and "\n" in value.strip() for value in values)
    if not has_lines and (is_small or not any(isinstance(value, dict | list | tuple) for value in values)):
        return None
    old, new = ([] if findings.is_absent(edit, value) else _lines(value) for value in values)
    spans = [span for span in SequenceMatcher(None, old, new).get_opcodes() if span[0] != "equal"]
    gone = tuple(line for _, start, end, _, _ in spans for line in old[start:end])
    come = tuple(line for _, _, _, start, end in spans for line in new[start:end])
    return EditPart(edit.field, gone, come) if spans else None


def _other_changes(edit: Edit) -> list[EditPart]:
    return [_as_given(each.field, each.old, each.new) for each in edit.also]


def _as_given(field: str, old: str | None, new: str | None) -> EditPart:
    return EditPart(field, tuple(lines_of(old or "")), tuple(lines_of(new or "")))


def _lines(value: object) -> list[str]:
    return lines_of(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str))


class _Excerpts:
    """Cuts changes to the room of one form of the report. It shows each once, and knows whether it left any out."""

    def __init__(self, room: Room) -> None:
        self.room = room
        self.is_cut = False
        self._lines_each = min(room.lines, room.entries + 2)
        self._lines_left = 10 * room.entries
        self._shown_with: dict[EditPart, Edit] = {}

    def of(self, group: list[Edit]) -> Iterator[Block]:
        """The first edit's main change, then every other change that these edits with one cause let through."""
        first = group[0]
        self._shown_with[_whole(first)] = first
        yield self._main_change(first)
        if self.room.is_page and first.also:
            yield Paragraph("Its approval also lets this through:")
        shown_above: dict[EditPart, Edit] = {}
        for edit in group:
            for change in (_whole(edit), *_other_changes(edit)):
                holder = self._shown_with.get(change)
                if holder is None and self._lines_left > 0:
                    self._shown_with[change] = first
                    yield self._cut(change, change.field if edit is first else f"{edit.subject}: {change.field}", edit)
                elif holder is None:
                    self.is_cut = True
                elif holder is not first:
                    shown_above[change] = holder
        for subject, changes in grouped(shown_above, lambda change: shown_above[change].subject).items():
            said = f"the same change as {subject} to {', '.join(change.field for change in changes)}"
            link = Link(said, f"/edit/{shown_above[changes[0]].digest}")
            yield Footer([link]) if self.room.is_page else Paragraph(f"with {said}")

    def _main_change(self, edit: Edit) -> Block:
        old, new = edit.old, edit.new
        if self.room.is_page and edit.images:
            return Pictures(edit.images)
        are_texts = edit.category != "test" and isinstance(old, str) and isinstance(new, str)
        if self.room.is_page and are_texts and "\n" in (old + new).strip() and (lines := pairs.lines(old, new)):
            return Diff(lines, edit.field)  # such as a snapshot, whose unchanged lines say where the change is
        return self._cut(change, change.field, edit) if (change := _own_change(edit)) else self._values(edit)

    def _values(self, edit: Edit) -> Block:
        if self.room.is_page:
            old, new = ("nothing" if findings.is_absent(edit, it) else spread(it) for it in (edit.old, edit.new))
            return Sides(Verbatim(f"Old {edit.field}", old, "bad"), Verbatim(f"New {edit.field}", new, "good"))
        limit = self.room.width - 4
        self.is_cut |= any(len(shown(value, limit + 1)) > limit for value in (edit.old, edit.new))
        old, new = (exactly(value, limit) for value in findings.edited_values(edit, limit))
        fits = len(f"{edit.field}: {old} → {new}") <= self.room.width
        return Fact(f"{edit.field}:", f"{old} → {new}") if fits else Diff([f"- {old}", f"+ {new}"], edit.field)

    def _cut(self, change: EditPart, title: str, edit: Edit) -> Diff:
        if self.room.is_page:
            is_in_the_test = edit.at and edit.category == "test" and "." not in change.field
            return Diff(change.diff, title, path=edit.at.file if edit.at and is_in_the_test else change.field)
        gone, come, width = list(change.gone), list(change.come), self.room.width
        for at, pair in enumerate(zip(gone, come, strict=False)):
            # Clipped, two long lines would look the same.
            if (same := len(commonprefix(pair))) > width - 20:
                gone[at], come[at] = (f"…{line[same - width // 3 :]}" for line in pair)
        lines = []
        for sign, side in (("-", gone), ("+", come)):
            self.is_cut |= len(side) > self._lines_each or any(clip(line, width) != line for line in side)
            lines += [f"{sign} {clip(line, width)}" for line in side[: self._lines_each]]
            if (left := len(side) - self._lines_each) > 0:
                lines.append(f"{sign} … and {counted(left, 'more line')}")
        lines += [clip(line, width) for line in change.context[:3]]
        self._lines_left -= len(lines) + 1
        return Diff(lines, title)


def _whole(edit: Edit) -> EditPart:
    old, new = findings.edited_values(edit, 10_000)
    return _own_change(edit) or EditPart(edit.field, (old,), (new,))
