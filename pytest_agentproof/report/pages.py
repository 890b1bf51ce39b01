"""What the patch did to the pages that contracts open, as display blocks."""

import posixpath
from collections.abc import Iterator

from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.pages import PageFinding, Pages
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.report import advice, overview
from pytest_agentproof.report.blocks import (
    Block,
    Entry,
    Footer,
    Link,
    Paragraph,
    Pictures,
    Room,
    Section,
    Sides,
    Verbatim,
    more,
)
from pytest_agentproof.report.plain import counted, listed, one_line

_FOR_AGENT = "Repair each piece of damage that the task did not ask for. report.html shows both sides."
_MOST_CHANGES = 5
_VERBS = {"overflow": "overflows", "error": "has an error"}


def section(report: Report, room: Room) -> Section:
    pages = report.pages
    return Section("pages", "Pages", list(_blocks(report, pages, room)) if pages else [])


def _blocks(report: Report, pages: Pages, room: Room) -> Iterator[Block]:
    if not (pages.compared or pages.found or pages.skipped):
        return
    yield Paragraph(f"{summary(pages)}.")
    waiting, harmed = {edit.digest for edit in overview.unapproved(report)}, damage(report)
    groups = list(grouped(pages.found, _cause).values())
    most = room.entries if room.is_page else min(room.entries, sum(each[0].damage for each in groups) + _MOST_CHANGES)
    yield from (_entry(report, group, room, waits=group[0].digest in waiting) for group in groups[:most])
    left_out = [each for group in groups[most:] for each in group]
    yield from more(len(left_out), "finding")
    is_cut = any(len(group) > room.stories + 1 and group[0].digest in waiting for group in groups)
    if is_cut or any(each.digest in waiting for each in left_out):
        yield Paragraph(advice.READ_THE_REST)
    yield from (Paragraph(f"Not compared: {one_line(each, 300)}") for each in pages.skipped[: room.stories])
    yield from more(len(pages.skipped) - room.stories, "skipped page")
    if room.for_agent and harmed:
        yield Paragraph(_FOR_AGENT)


def _cause(finding: PageFinding) -> object:
    """Return a key that is equal for the damage that one changed rule does, as when it widens every table."""
    return (finding.kind, finding.rule, finding.at) if finding.rule and finding.at else id(finding)


def _entry(report: Report, group: list[PageFinding], room: Room, *, waits: bool) -> Entry:
    finding, *alike = group
    cause = f"; {finding.rule}" * bool(finding.rule) + f" ({finding.at})" * bool(finding.at)
    others = f"; likewise {listed([each.element for each in alike], room.stories)}" if alike else ""
    return Entry(
        finding.kind,
        "bad" if finding.damage else "plain",
        finding.element,
        f"{_change(finding)} at {finding.width} px wide on {finding.url}{cause}{others}",
        body=list(_evidence(report, group)) if room.is_page else (),
        level="warning" if finding.damage else "",
        advice=advice.how_to_approve(report) if waits else "",
        at=finding.at,
        kind="page",
        anchor=f"/page/{finding.digest}",
        is_folded=not finding.damage,
    )


def _evidence(report: Report, group: list[PageFinding]) -> Iterator[Block]:
    for finding in group:
        if len(group) > 1:
            yield Paragraph(f"{finding.element}, at {finding.width} px wide on {finding.url}:")
        yield Sides(
            Verbatim("Before", finding.before), Verbatim("After", finding.after, "bad" if finding.damage else "")
        )
        yield Pictures(finding.images)
        line = finding.at and Link(
            f"{finding.at} in the patch", f"/line/{posixpath.join(report.project, str(finding.at))}"
        )
        yield Footer([line or "", Link(finding.contract, finding.contract), advice.standing_of(report, finding.digest)])


def _change(finding: PageFinding) -> str:
    if finding.damage or finding.kind in ("added", "removed"):
        return one_line(finding.after)
    return f"{one_line(finding.before, 100)} → {one_line(finding.after, 100)}"


def in_a_clause(finding: PageFinding) -> str:
    verb = _VERBS.get(finding.kind, f"is {finding.kind}")
    return f"{finding.element} {verb} at {finding.width} px wide: {finding.after}"


def summary(pages: Pages) -> str:
    if not pages.compared:
        return "No page could be compared"
    harmed = sum(each.damage for each in pages.found)
    found = f"{counted(harmed, 'piece')} of damage" if harmed else "No damage"
    others = f"; {counted(len(pages.found) - harmed, 'other change')}" if len(pages.found) > harmed else ""
    return f"{found} in {counted(pages.compared, 'page view')}{others}"


def damage(report: Report) -> list[PageFinding]:
    return [each for each in report.pages.found if each.damage] if report.pages else []


def unapproved_damage(report: Report) -> list[PageFinding]:
    approved = {edit.digest for edit in report.edits if edit.approved}
    return [each for each in damage(report) if each.digest not in approved]


def is_one(edit: Edit) -> bool:
    """Whether an edit is damage to a page, which is shown among the pages and not again among the edits."""
    return edit.category == "page"
