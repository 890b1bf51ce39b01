"""Contracts as display blocks: the first that block are told in full, and the others get a line each."""

import re
from collections.abc import Iterator, Sequence

from pytest_agentproof.excerpt import cells
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord, SideRecord, Status, StepRecord
from pytest_agentproof.record.verdicts import ContractRecord, Verdict
from pytest_agentproof.report import advice, findings, glossary, overview, pairs
from pytest_agentproof.report.blocks import Block, Entry, Fact, Paragraph, Quote, Room, Table, message, more
from pytest_agentproof.report.plain import ends, lines_of, listed, one_line, tail

_MOST_ROWS = 8
_PASSING_DETAIL = re.compile(r"(?<![\w/.-])\d[\d.:,-]*|[0-9a-f]{8,}|\btmp\w+|\b(?:before|after)\d+\b")
"""Ports, times and temporary names, which differ from one attempt to the next."""


def errors(report: Report, room: Room, *, blocking: bool) -> Iterator[Block]:
    """Each reason for which a side could not run, once, with the contracts that it stopped. The after side's block."""
    on_the_patch = _by_error(report, "after")
    side = "after" if blocking else "before"
    found = on_the_patch if blocking else _by_error(report, "before") if overview.has_patch(report) else {}
    for gist, (text, ids) in list(found.items())[: room.stories]:
        said = text if blocking or gist not in on_the_patch else "The reason is the same as on the after side."
        lead = f"The {side} side could not run {listed(ids)}:"
        yield from message(lead, said, room.lines * 3 // 5, "bad" if blocking else "warn")
    yield from more(len(found) - room.stories, "error")


def _by_error(report: Report, name: str) -> dict[str, tuple[str, list[str]]]:
    found: dict[str, tuple[str, list[str]]] = {}
    for contract in report.contracts:
        if (side := getattr(contract, name)) and side.error:
            found.setdefault(_PASSING_DETAIL.sub("#", side.error), (side.error, []))[1].append(contract.id)
    return found


def entries(report: Report, room: Room, *, blocking: bool) -> Iterator[Block]:
    notable = (each for each in report.contracts if each.verdict is not Verdict.HELD or each.notes)
    chosen = overview.by_urgency(each for each in notable if each.blocks == blocking)
    # A failure that can be told in full says more than one whose side could not run.
    stories = [each for each in chosen if blocking and has_steps(each) and not each.held_out][: room.stories]
    stories = [] if room.is_page else stories  # the page has a template for a contract's steps
    told = {each.id for each in stories}
    chosen.sort(key=lambda each: each.id not in told)
    said: set[str] = set()
    for contract in chosen[: room.entries]:
        fresh = [note for note in contract.notes if note.message not in said][: room.entries]
        said.update(note.message for note in fresh)
        notes = [block for note in fresh for block in message("Note:", overview.worded(note), 6)]
        place, gist = f"{contract.file}:{contract.line}", findings.gist(contract, 60)
        if contract.id in told:
            yield entry(contract, place, [*_story(report, contract, room), *notes])
            continue
        in_a_note = any(one_line(note.message).startswith(gist.rstrip("…")) for note in fresh)
        is_told_elsewhere = in_a_note or (contract.after and contract.after.error)
        yield entry(contract, place if is_told_elsewhere else gist, [*_page_error(contract), *notes])
    if rest := chosen[room.entries :]:
        yield Paragraph(f"… and more contracts: {overview.tally(rest)}", "plain")


def has_steps(contract: ContractRecord) -> bool:
    return contract.after is not None and not contract.after.error


def entry(contract: ContractRecord, detail: str = "", body: Sequence[Block] = ()) -> Entry:
    is_news = contract.verdict in (Verdict.FIXED, Verdict.ADDED) and not contract.held_out
    return Entry(
        contract.verdict,
        overview.tone(contract),
        contract.id,
        detail,
        caption=contract.requirement,
        body=body,
        gist=findings.gist(contract),
        level="error" if contract.blocks else "notice" if is_news else "",
        advice=advice.NEXT_STEPS.get(contract.verdict, ""),
        at=None if contract.held_out else Place(file=contract.file, line=contract.line),
        kind="verdict",
        anchor=findings.anchor_of(contract),
    )


def _page_error(contract: ContractRecord) -> list[Block]:
    thrown = dict(findings.clues(contract.after)).get("page error") if contract.blocks else None
    return [Quote(lines_of(thrown)[:1], "page error")] if thrown and not contract.held_out else []


def _story(report: Report, contract: ContractRecord, room: Room) -> Iterator[Block]:
    fault = findings.fault_of(contract.after)
    if room.tables:
        rows = [("", "before", "after"), *_rows(contract, overview.added_or_removed(report))]
        yield Table(rows if overview.has_patch(report) else [(label, after) for label, _, after in rows])
    else:
        yield from _failed_checks(contract, fault)
    if fault and fault.step.error:
        yield Quote(ends(fault.step.error, 6), f"{findings.title_of(fault.step)} did not complete")
    yield from clues(contract.after, room.lines // 3)


def clues(side: SideRecord | None, most: int) -> Iterator[Quote]:
    """What was said where a side stopped. A log has its reason at the end; on a page the first error is the cause."""
    for title, text in findings.clues(side):
        yield Quote(tail(text, most) if title in ("stderr", "app log") else ends(text, most), title)


def _failed_checks(contract: ContractRecord, fault: findings.Fault | None) -> Iterator[Block]:
    if contract.after and contract.after.unstable:
        yield Fact("runs:", ", ".join(contract.after.runs))
    if fault is None:
        yield Paragraph(glossary.VERDICTS[contract.verdict])
        return
    for check in fault.checks[:3]:
        line = f" (line {check.at.line})" if check.at and check.at.file == contract.file else ""
        yield Fact(f"{findings.title_of(fault.step)}, {check.subject}{line}:", findings.mismatch(check))


def _rows(contract: ContractRecord, one_sided: set[str]) -> list[tuple[str, str, str]]:
    """The steps that ran, the checks that failed on either side, and what was loaded."""
    before, after = contract.before, contract.after
    rows = []
    for step in pairs.steps(before, after):
        if all(side is None or side.status is Status.NOT_RUN for side in step.sides):
            continue
        rows.append((findings.title_of(step.either), _step_cell(step.before), _step_cell(step.after)))
        rows += [
            (check.either.subject, _check_cell(check.before), _check_cell(check.after))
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
        paths = pairs.differing(pairs.files(before, after), one_sided)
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
        return f"✗ {findings.mismatch(check)}"
    value = findings.seen(check)
    return f"✓ {value if cells(value) <= 30 else 'holds'}"


def _build_cell(side: SideRecord | None) -> str:
    return f"build {side.build[:6]}" if side and side.loaded else "nothing"
