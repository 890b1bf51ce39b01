"""The run's story in a screenful."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_agentproof.excerpt import cells
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, SideRecord, Status, StepRecord
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import (
    advice,
    differences,
    edits,
    findings,
    headline,
    known_failures,
    overview,
    pairs,
    strength,
    tracebacks,
)
from pytest_agentproof.report.plain import clip, clip_middle, counted, ends, inert, lines_of, listed, one_line, pad

_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "31", "32", "33"
_RESULTS = {Result.FAILED: _RED, Result.NEEDS_APPROVAL: _YELLOW, Result.PROVEN: _GREEN, Result.UNPROVEN: _YELLOW}

_STORY_LINES = 18
"""Once this many lines tell blocking contracts in full, the others get one each."""
_MOST = 6
"""Of any list: contracts, tests, edits, hunks, notes."""
_MOST_ROWS = 8
_MOST_ERRORS = 3
_TRACEBACK_LINES = 20
_EDIT_LINES = 60


def render(report: Report, *, evidence: str, width: int, color: bool) -> str:
    screen = _Screen(report, max(40, width), color)
    paragraphs = ("\n".join(lines) for lines in screen.paragraphs(evidence))
    return inert("\n\n".join(filter(None, paragraphs)))


@dataclass(frozen=True)
class _Screen:
    report: Report
    width: int
    color: bool

    def paragraphs(self, evidence: str) -> Iterator[list[str]]:
        report = self.report
        caveats = [line for caveat in overview.caveats(report) for line in self.wrap(caveat, "")]
        yield [
            self.paint(f"agent-proof: {report.result.replace('_', ' ')}: {headline.worst(report)}", _BOLD),
            *(self.paint(line, _DIM) for line in (overview.sides(report), overview.interpreters(report)) if line),
            *([f"Arguments for the test runner: {given}"] if (given := overview.arguments(report)) else []),
            *self.wrap(strength.headline(report), ""),
            *caveats,
        ]
        yield from self.errors()
        yield from self.contracts()
        yield self.tests()
        yield self.gaps()
        yield self.differences()
        excerpts = edits.Excerpts(width=self.width - 4, lines_each=_MOST_ROWS, lines_in_all=_EDIT_LINES)
        yield self.edited(excerpts)
        yield self.hunks()
        yield [*self.notes(report.notes, ""), *self.unverified()]
        yield self.next_steps()
        yield self.known()
        yield self.approval(excerpts)
        result = self.paint(report.result, f"{_BOLD};{_RESULTS[report.result]}")
        yield [f"{overview.totals(report)}: {result}." + (f" Evidence: {one_line(evidence, 4096)}" if evidence else "")]

    def errors(self) -> Iterator[list[str]]:
        errors = overview.shared_errors(self.report)
        for error in errors[:_MOST_ERRORS]:
            title = self.paint(f"{error.headline}:", _RED if error.side == "after" else _YELLOW)
            said, *log = ends(error.message, 12 if error is errors[0] else 8) or [""]
            # A traceback reads better in its own lines, however long.
            yield [title, *self.wrap(said, "  ", most=10), *(f"  │ {clip(line, 400)}" for line in log)]
        yield self.more(len(errors) - _MOST_ERRORS, "error")

    def contracts(self) -> Iterator[list[str]]:
        told, brief = 0, []
        for contract in overview.by_urgency(self.report.contracts):
            if contract.blocks and told < _STORY_LINES and not contract.held_out and _has_story(contract):
                story = self.story(contract)
                told += len(story)
                yield story
            elif contract.verdict is not Verdict.HELD or contract.notes:
                brief.append(contract)
        blocking = [contract for contract in brief if contract.blocks]
        others = [contract for contract in brief if not contract.blocks]
        shown = blocking[:_MOST] + others[:_MOST]
        columns = max((len(each.verdict) for each in shown), default=0), min(40, _widest([each.id for each in shown]))
        said: set[str] = set()
        yield [
            line
            for group in (blocking, others)
            for line in (
                *(line for contract in group[:_MOST] for line in self.brief(contract, *columns, said)),
                *self.rest(group[_MOST:]),
            )
        ]

    def brief(self, contract: ContractRecord, verdicts: int, ids: int, said: set[str]) -> list[str]:
        name = pad(one_line(contract.id), ids)
        gist = findings.gist(contract)
        fresh = tuple(note for note in contract.notes if note.message not in said)
        said.update(note.message for note in fresh)
        in_a_note = any(one_line(note.message).startswith(gist.rstrip("…")) for note in fresh)
        if in_a_note or (contract.after and contract.after.error):
            gist = one_line(f"{contract.file}:{contract.line}")  # the reason is told in full elsewhere
        line = f"{self.verdict(contract, verdicts)}  {name}"
        fits = verdicts + cells(name) + cells(gist) + 4 <= self.width
        lines = [f"{line}  {gist}".rstrip()] if fits else [line.rstrip(), *self.wrap(gist, "  ", most=2)]
        thrown = dict(findings.clues(contract.after)).get("page error", "") if contract.blocks else ""
        return lines + self.quote("page error", lines_of(thrown)[:1]) + self.notes(fresh, "  ")

    def story(self, contract: ContractRecord) -> list[str]:
        place = self.paint(one_line(f"{contract.file}:{contract.line}"), _DIM)
        return [
            f"{self.verdict(contract)}  {self.paint(one_line(contract.id), _BOLD)}  {place}",
            *self.wrap(one_line(contract.requirement, 1000), "  ", most=3),
            *self.comparison(contract),
            *self.clues(contract.after),
            *self.notes(contract.notes, "  "),
        ]

    def comparison(self, contract: ContractRecord) -> list[str]:
        """The table of both sides, then in full whatever a cell about the after side had no room for."""
        rows = [("", "before", "after"), *_rows(contract, overview.added_or_removed(self.report))]
        if not overview.has_patch(self.report):
            rows = [(label, "", after) for label, _, after in rows[1:]]
        room = self.width - 8
        widths = [_widest(list(column)) for column in zip(*rows, strict=True)] or [0, 0, 0]
        labels = min(widths[0], max(room * 2 // 5, room - widths[1] - widths[2]))
        befores = min(widths[1], max((room - labels) // 2, room - labels - widths[2]))
        afters = room - labels - befores
        lines = []
        for label, before, after in rows:
            middle = f"{self.cell(before, befores)}   " if befores else ""
            name = pad(clip_middle(label, labels), labels)
            line = f"  {name}   {middle}{self.cell(after, afters, padded=False)}".rstrip()
            lines.append(line if label else self.paint(line, _DIM))
        if fault := findings.fault_of(contract.after):
            for check in fault.checks[:3]:
                repeated = check.subject == "page_errors" and fault.step.page and fault.step.page.page_errors
                if cells(_check_cell(check)) > afters and not repeated:
                    lines += self.wrap(f"{one_line(check.subject)}: {findings.mismatch(check, 200)}", "  ", most=5)
            lines += self.quote("why", ends(fault.step.error, 6))
        return lines

    def cell(self, text: str, width: int, *, padded: bool = True) -> str:
        text = clip(text, width)
        style = {"✗": _RED, "✓": _GREEN}.get(text[:1], "")
        return self.paint(text, style) + (" " * (width - cells(text)) if padded else "")

    def clues(self, side: SideRecord | None) -> list[str]:
        clues = findings.clues(side)
        labels = _widest([label for label, _ in clues])
        return [line for label, text in clues for line in self.quote(pad(label, labels), findings.cut(label, text, 6))]

    def quote(self, label: str, lines: list[str]) -> list[str]:
        rows = [row for line in lines for row in self.wrap(line, "", most=2, width=self.width - len(label) - 5)]
        return [f"  {self.paint(pad('' if n else label, len(label)) + ' │', _DIM)} {row}" for n, row in enumerate(rows)]

    def tests(self) -> list[str]:
        tests = overview.own_tests(self.report)
        idle = {test.id for test in tests if overview.is_idle(test)}
        tests = [test for test in tests if test.id not in idle]
        shown = tests[:_MOST]
        verdicts = max((len(test.verdict) for test in shown), default=0)
        lines = [self.paint("Ordinary tests", _BOLD)] if tests else []
        for at, test in enumerate(shown):
            sides = one_line(f"{test.before or 'not run'} → {test.after or 'not run'}")
            lines.append(f"{self.verdict(test, verdicts)}  {one_line(test.id)}  {self.paint(sides, _DIM)}")
            in_a_note = any(test.message.rstrip(".") in note.message for note in self.report.notes[:_MOST])
            is_said = (in_a_note and not test.blocks) or (at > 0 and test.message == shown[at - 1].message)
            is_repeated = at > 0 and _failure(test) == _failure(shown[at - 1])
            if test.blocks and at < _MOST_ERRORS and not is_repeated:
                lines += self.failure(test)
            elif test.verdict not in (Verdict.FIXED, Verdict.ADDED) and not is_said:
                message = (
                    ends(test.message, 3) if test.blocks else lines_of(test.message or "".join(test.retries[:1]))[:1]
                )
                lines += [f"  │ {clip(line, self.width - 4)}" for line in message]
        excused = f"Pending, as skipped or xfailed: {counted(len(idle), 'test')}"
        return lines + self.rest(tests[_MOST:]) + ([self.paint(excused, _DIM)] if idle else [])

    def failure(self, test: OrdinaryTestRecord) -> Iterator[str]:
        for label, lines in tracebacks.parts(test, _TRACEBACK_LINES):
            yield from [self.paint(f"  {label}", _DIM)] if label else []
            yield from (f"  │ {clip(line, max(200, self.width - 4))}" for line in lines)

    def known(self) -> list[str]:
        report = self.report
        groups = known_failures.groups(report.edits)
        lines = [f"{self.paint(known_failures.title(report), _BOLD)}. {known_failures.NOT_TO_BLAME}"] if groups else []
        for group in groups[:_MOST]:
            digest = f"digest {group.first.digest}" if len(group.failures) == 1 < len(report.edits) else ""
            verb = self.paint(group.verb.upper(), _GREEN if group.acceptance else _YELLOW)
            about = one_line(group.acceptance or digest)
            lines.append(f"{verb}  {listed(group.ids, 2)}" + (f"  {self.paint(about, _DIM)}" if about else ""))
            lines += [f"  │ {row}" for line in ends(group.how, 4) for row in self.wrap(line, "", width=self.width - 4)]
        lines += self.more(sum(len(group.failures) for group in groups[_MOST:]), "known failure")
        lines += self.wrap(known_failures.by_policy(report), "")
        cures = known_failures.cures(groups)[:_MOST_ERRORS]
        return lines + [line for cure in cures for line in self.wrap(f"Cure: {one_line(cure, 1000)}", "", most=10)]

    def approval(self, excerpts: edits.Excerpts) -> list[str]:
        report = self.report
        if not (waiting := overview.unapproved(report)):
            return []
        has_known = any(map(known_failures.is_one, waiting))
        scope = " for this patch" if has_known else ""
        return [
            *(self.wrap(edits.READ_THE_REST, "") if excerpts.is_cut else []),
            f"A person can {overview.approving(report)} {overview.what_is_approved(report)}{scope}:",
            f"  here, by running again with {self.paint(overview.approve_option(report), _BOLD)}",
            f"  in a pull request, by commenting {self.paint(overview.approve_comment(report), _BOLD)}",
            *(self.wrap(known_failures.FOR_GOOD, "") if has_known else []),
        ]

    def gaps(self) -> list[str]:
        found = strength.findings(self.report)
        lines = [self.paint("Strength", _BOLD)] if found else []
        for at, each in enumerate(found[:_MOST]):
            gap = each.gap
            lines.append(f"{self.paint(each.label.upper(), _YELLOW)}  {each.place}{'  approved' * gap.approved}")
            versions = [("-", gap.text, _RED), ("+", gap.mutant, _GREEN)] if gap.mutant else [("│", gap.text, "")]
            lines += [self.paint(f"  {sign} {one_line(text, self.width - 4)}", style) for sign, text, style in versions]
            if gap.kind != "not_run" or all(earlier.gap.kind != gap.kind for earlier in found[:at]):
                lines += self.wrap(one_line(f"{each.what} {each.advice}", 600), "  ")
            if gap.kind == "special_case" and not gap.approved:
                option = f"{overview.option(self.report, 'approve')}={gap.digest}"
                lines += self.wrap(one_line(f"If it is a real special case, a person approves it with {option}"), "  ")
        unmeasured = strength.unmeasured(self.report) if strength.headline(self.report) else []
        return (
            lines + self.more(len(found) - _MOST, "gap") + [row for each in unmeasured for row in self.wrap(each, "")]
        )

    def differences(self) -> list[str]:
        if not (compared := self.report.differences):
            return []
        lines = [self.paint(differences.summary(compared), _BOLD)]
        for each in differences.leading(compared):
            kind = self.paint(differences.label(each).upper(), _YELLOW if each.kind in ("value", "recovers") else _RED)
            where, change = differences.where(each), differences.change(each)
            fits = len(each.kind) + cells(where) + cells(change) + 4 <= self.width
            lines += [f"{kind}  {where}  {change}"] if fits else [f"{kind}  {where}", *self.wrap(change, "  ")]
        lines += self.more(differences.left_out(compared), "difference")
        skipped = differences.skipped(compared)
        lines += [line for each in skipped[:_MOST_ERRORS] for line in self.wrap(f"Skipped: {each}", "", most=2)]
        return lines + self.more(len(skipped) - _MOST_ERRORS, "skipped subject")

    def edited(self, excerpts: edits.Excerpts) -> list[str]:
        every = [edit for edit in self.report.edits if not known_failures.is_one(edit)]
        if not every:
            return []
        waiting = sum(not known_failures.is_one(edit) for edit in overview.unapproved(self.report))
        groups = overview.by_cause(overview.shown_as_edits(every))
        title = f"{counted(len(every), 'edit')} to what is expected"
        if shown_above := len(every) - sum(map(len, groups)):
            title += f" (for {counted(shown_above, 'difference')} that no check pins)"
        lines = [self.paint(f"{title}, {waiting:,} to approve" if 0 < waiting < len(every) else title, _BOLD)]
        for group in groups[:_MOST]:
            lines += self.edit(group, excerpts)
        left_out = [edit for group in groups[_MOST:] for edit in group]
        excerpts.leave_out(left_out)
        return lines + self.more(len(left_out), "edit")

    def edit(self, group: list[Edit], excerpts: edits.Excerpts) -> Iterator[str]:
        """The first of the edits with one cause, and whatever the others add to it."""
        edit, *alike = group
        kind = self.paint(one_line(edit.kind).upper(), _GREEN if edit.approved else _YELLOW)
        place = f"  {self.paint(one_line(str(edit.at)), _DIM)}" if edit.at else ""
        yield f"{kind}  {one_line(edit.subject)}{place}"
        yield from self.diff(edit.field, own) if (own := excerpts.own(edit)) else self.value_change(edit, excerpts)
        for title, lines in excerpts.further(group):
            yield from self.diff(title, lines)
        approval = f"approved by {edit.approved_by}" if edit.approved_by else "approved"
        digest = f"digest {edit.digest}" if len(self.report.edits) > 1 else ""  # to approve it alone
        facts = [overview.original_of(edit), edit.cause, approval if edit.approved else digest]
        yield from self.wrap(one_line("; ".join(filter(None, facts)), 400), "  ", most=3)
        if alike:
            yield from self.wrap(f"likewise: {listed([each.subject for each in alike], 2)}", "  ")

    def value_change(self, edit: Edit, excerpts: edits.Excerpts) -> list[str]:
        old, new = excerpts.values(edit, self.width - 8)
        change = f"  {one_line(edit.field)}: {old} → {new}"
        return (
            [change] if cells(change) <= self.width else [f"  {one_line(edit.field)}", f"  old {old}", f"  new {new}"]
        )

    def diff(self, title: str, lines: list[str]) -> list[str]:
        return [
            f"  {one_line(title)}",
            *(self.paint(f"  {line}", _RED if line[0] == "-" else _GREEN) for line in lines),
        ]

    def hunks(self) -> list[str]:
        hunks = overview.hunks_by_interest(self.report)
        places = [one_line(f"{hunk.file}:{hunk.line}") for hunk in hunks[:_MOST]]
        lines = [self.paint("Hunks", _BOLD)] if hunks else []
        for place, hunk in zip(places, hunks, strict=False):
            style = _RED if hunk.breaks else _GREEN if hunk.needed_by else _YELLOW
            lines.append(f"  {pad(place, _widest(places))}  {self.paint(overview.part_played(hunk), style)}")
        return lines + self.more(len(hunks) - _MOST, "hunk")

    def notes(self, notes: tuple[Note, ...], indent: str) -> list[str]:
        lines = []
        for note in notes[:_MOST]:
            first, *rest = ends(overview.worded(note), 6) or [""]
            lines += self.wrap(f"Note: {first}", indent, most=10)
            lines += [f"{indent}  │ {clip(line, self.width - 6)}" for line in rest]
        return lines + self.more(len(notes) - _MOST, "note")

    def unverified(self) -> list[str]:
        ran = any(map(_has_story, self.report.contracts))
        files = overview.unverified_files(self.report) if ran else []
        notes = [note.message for each in self.report.contracts for note in each.notes if note.kind == "wrong-file"]
        files = [file for file in files if not any(file in note for note in notes[:1])]
        if not files:
            return []
        said = f"Unverified, as no contract loaded them: {listed(files)}"
        return [*self.wrap(said, ""), *self.wrap(overview.by_way_of_the_build(self.report), "  ")]

    def next_steps(self) -> list[str]:
        return [line for step in advice.next_steps(self.report) for line in self.wrap(step, "")]

    def verdict(self, judged: ContractRecord | OrdinaryTestRecord, width: int = 0) -> str:
        style = {"bad": _RED, "good": _GREEN, "warn": _YELLOW, "plain": _DIM}[overview.tone(judged)]
        return self.paint(judged.verdict.upper().ljust(width), f"{_BOLD};{style}")

    def rest(self, judged: list[ContractRecord] | list[OrdinaryTestRecord]) -> list[str]:
        return [self.paint(f"… and more: {overview.tally(judged)}", _DIM)] if judged else []

    def more(self, number: int, noun: str) -> list[str]:
        return [self.paint(f"… and {counted(number, f'more {noun}')} in the evidence", _DIM)] if number > 0 else []

    def wrap(self, text: str, indent: str, *, most: int = 4, width: int = 0) -> list[str]:
        """Paths, digests and options are never split, so they can be copied."""
        width = (width or self.width) - len(indent)
        lines = textwrap.wrap(clip(text, most * width), width, break_long_words=False, break_on_hyphens=False)
        return [indent + line for line in lines]

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.color and style else str(text)


def _widest(texts: list[str]) -> int:
    return max(map(cells, texts), default=0)


def _failure(test: OrdinaryTestRecord) -> tuple[str, str, str]:
    return test.message, test.traceback, test.output


def _has_story(contract: ContractRecord) -> bool:
    """A side that could not run has been explained once, for every contract that it stopped."""
    return contract.after is not None and not contract.after.error


def _rows(contract: ContractRecord, one_sided: set[str]) -> list[tuple[str, str, str]]:
    """The steps that ran, the checks that failed on either side, and what was loaded."""
    before, after = contract.before, contract.after
    rows = []
    for step in pairs.steps(before, after):
        if all(side is None or side.status is Status.NOT_RUN for side in step.sides):
            continue
        rows.append((findings.title_of(step.either), _step_cell(step.before), _step_cell(step.after)))
        rows += [
            (one_line(check.either.subject), _check_cell(check.before), _check_cell(check.after))
            for check in pairs.checks(step)
            if any(side and side.outcome is CheckOutcome.FAILED for side in check.sides)
        ]
    if len(rows) > _MOST_ROWS:
        fault = next((n for n, row in enumerate(rows) if row[2].startswith("✗")), len(rows))
        start = max(0, min(fault - 3, len(rows) - _MOST_ROWS))
        gap = [("…", "", "")]
        rows = gap * (start > 0) + rows[start : start + _MOST_ROWS] + gap * (start + _MOST_ROWS < len(rows))
    if any(side and side.unstable for side in (before, after)):
        rows.append(("runs", ", ".join(before.runs if before else ()), ", ".join(after.runs if after else ())))
    if after and after.loaded:
        paths = pairs.differing(before, after, one_sided)
        differing = [path.rpartition("/")[2] or path for path in paths]
        which = f" ({listed(differing, 1)} {'differs' if len(differing) == 1 else 'differ'})" if differing else ""
        rows.append(("loaded", _build_cell(before), _build_cell(after) + which))
    return rows


def _step_cell(step: StepRecord | None) -> str:
    words = {Status.COMPLETED: "completed", Status.FAILED: "✗ did not complete", Status.NOT_RUN: "not run"}
    return words[step.status if step else Status.NOT_RUN]


def _check_cell(check: CheckRecord | None) -> str:
    if check is None or check.outcome is CheckOutcome.NOT_RUN:
        return "not run"
    if check.outcome is CheckOutcome.FAILED:
        return f"✗ {findings.mismatch(check, 200)}"
    value = findings.seen(check)
    return f"✓ {value if cells(value) <= 30 else 'holds'}"


def _build_cell(side: SideRecord | None) -> str:
    return f"build {one_line(side.build[:6])}" if side and side.loaded else "nothing"
