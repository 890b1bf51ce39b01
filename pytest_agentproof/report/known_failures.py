"""Tests that are red with and without the patch, as display blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_agentproof.grouping import grouped
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import advice, overview, tracebacks
from pytest_agentproof.report.blocks import Block, Entry, Footer, Paragraph, Quote, Room, Section, Verbatim, more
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
    tests = {test.id: test for test in report.tests}
    for group in found[: room.entries]:
        cures = [each for each in group.cures if each not in cured][: room.stories]
        cured.update(cures)
        blocks.append(_entry(report, group, [tests[name] for name in group.ids if name in tests], cures, room))
    blocks += more(sum(len(group.failures) for group in found[room.entries :]), "known failure")
    blocks += [Paragraph(said)] if (said := by_policy(report)) else []
    blocks += [_accepted(test) for test in report.tests if test.accepted and room.is_page]
    return Section("known", counted(len(ids(report)), "known failure"), blocks)


def _entry(report: Report, group: Group, tests: list[OrdinaryTestRecord], cures: list[str], room: Room) -> Entry:
    # An agent is given only the run's digest.
    alone = advice.alone(report, group.first) if len(group.failures) == 1 and not room.for_agent else ""
    cured = list(map(cure, cures))
    # On the page, the cure would be lost below the tracebacks.
    told = [*cured, *_in_full(group, tests)] if room.is_page else [Quote(ends(group.how, 4)), *cured]
    return Entry(
        group.verb,
        "plain" if group.acceptance else "warn",
        listed(group.ids, 1),
        group.acceptance,
        body=[*told, Paragraph(alone)],
        gist=first_line(group.how),
        level="warning" if overview.waits(report, group.first) else "",
        advice=f"{NOT_TO_BLAME} {advice.how_to_approve(report)} {advice.FOR_GOOD}",
        at=group.first.at,
        kind="known failure",
        anchor=f"/known/{group.first.digest}",
        verdict=tests[0].verdict if tests else Verdict.FAILING,
        is_folded=bool(group.acceptance),
    )


def cure(words: str) -> Paragraph:
    return Paragraph(words and f"Cure: {words}")


def _in_full(group: Group, tests: list[OrdinaryTestRecord]) -> Iterator[Block]:
    """Yield each distinct failure of a group, and then the names of all its tests."""
    told = [test for test in tests if test.message or test.traceback or test.output]
    for test, *_ in grouped(told, lambda test: test.traceback).values():
        yield Footer([f"`{test.id}`" if len(tests) > 1 else ""])
        yield from tracebacks.in_full(test)
    if not told:
        yield Verbatim("How it fails", group.how)
    if len(group.failures) > 1:
        yield Verbatim(f"All {counted(len(group.failures), 'test')}", "\n".join(group.ids))


def _accepted(test: OrdinaryTestRecord) -> Entry:
    return Entry(
        test.verdict,
        "plain",
        test.id,
        "accepted by the policy",
        body=list(tracebacks.in_full(test)),
        kind="verdict",
        anchor=f"/known/{test.id}",
        verdict=test.verdict,
        is_folded=True,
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
