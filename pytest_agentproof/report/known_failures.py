"""Tests that are red with and without the patch, as display blocks."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.report import advice, overview, tracebacks
from pytest_agentproof.report.blocks import Block, Entry, Paragraph, Quote, Room, Section, more
from pytest_agentproof.report.plain import counted, ends, first_line, listed

NOT_TO_BLAME = "The patch is not to blame: the same happens without it."
_VERBS = {
    "failing": ("fails", "fail"),
    "cannot_run": ("cannot run", "cannot run"),
    "not_run": ("did not run", "did not run"),
}


@dataclass(frozen=True)
class Group:
    """Known failures with one cause, such as a missing package."""

    failures: list[Edit]

    @property
    def first(self) -> Edit:
        return self.failures[0]

    @property
    def ids(self) -> list[str]:
        return [failure.subject for failure in self.failures]

    @property
    def verb(self) -> str:
        return _VERBS.get(self.first.kind, _VERBS["failing"])[len(self.failures) > 1]

    @property
    def how(self) -> str:
        return tracebacks.without_hints(str(self.first.new or self.first.cause))

    @property
    def acceptance(self) -> str:
        """Words for the group's acceptance. Empty while it waits for a person."""
        by = f" by {self.first.approved_by}" if self.first.approved_by else ""
        return f"accepted{by}" if self.first.approved else ""

    @property
    def cures(self) -> list[str]:
        return list(dict.fromkeys(failure.cure for failure in self.failures if failure.cure))


def section(report: Report, room: Room) -> Section:
    found = groups(report.edits)
    blocks: list[Block] = [Paragraph(NOT_TO_BLAME)] if found else []
    cured: set[str] = set()
    for group in found[: room.entries]:
        cures = [cure for cure in group.cures if cure not in cured][: room.stories]
        cured.update(cures)
        blocks.append(_entry(report, group, cures, room))
    blocks += more(sum(len(group.failures) for group in found[room.entries :]), "known failure")
    blocks += [Paragraph(said)] if (said := by_policy(report)) else []
    return Section("known", counted(len(ids(report)), "known failure"), blocks)


def _entry(report: Report, group: Group, cures: list[str], room: Room) -> Entry:
    # An agent is given only the run's digest.
    alone = advice.alone(report, group.first) if len(group.failures) == 1 and not room.for_agent else ""
    return Entry(
        group.verb,
        "plain" if group.acceptance else "warn",
        listed(group.ids, 1),
        group.acceptance,
        body=[Quote(ends(group.how, 4)), *(Paragraph(f"Cure: {cure}") for cure in cures), Paragraph(alone)],
        gist=first_line(group.how),
        level="warning" if overview.waits(report, group.first) else "",
        advice=f"{NOT_TO_BLAME} {advice.how_to_approve(report)} {advice.FOR_GOOD}",
        at=group.first.at,
        kind="known failure",
        anchor=f"/known/{group.first.digest}",
    )


def groups(edits: Iterable[Edit]) -> list[Group]:
    """Group known failures by their cause. The groups that wait for a person come first."""
    known = filter(overview.is_known_failure, edits)
    found = grouped(known, lambda edit: (edit.approved, edit.kind, edit.cause or edit.digest))
    return sorted(map(Group, found.values()), key=lambda group: group.first.approved)


def by_policy(report: Report) -> str:
    """Name the red tests that the policy accepts, if there are any."""
    accepted = [test.id for test in report.tests if test.accepted]
    return f"Red, and accepted by `policy.known_failures`: {listed(accepted)}." if accepted else ""


def ids(report: Report) -> set[str]:
    edits = filter(overview.is_known_failure, report.edits)
    return {*(edit.subject for edit in edits), *(test.id for test in report.tests if test.accepted)}
