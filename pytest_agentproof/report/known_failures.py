"""Tests that are red with and without the patch, in words for every form of the report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pytest_agentproof.record.report import Report
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord
from pytest_agentproof.report.plain import counted, listed

NOT_TO_BLAME = "The patch is not to blame: the base has the same trouble."
FOR_GOOD = "To accept a failure for good, list its id under `policy.known_failures` in the settings."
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
        return str(self.first.new or self.first.cause)

    @property
    def acceptance(self) -> str:
        """Empty while it waits for a person."""
        by = f" by {self.first.approved_by}" if self.first.approved_by else ""
        return f"accepted{by}" if self.first.approved else ""

    def tests(self, by_id: Mapping[str, OrdinaryTestRecord]) -> list[OrdinaryTestRecord]:
        return [by_id[name] for name in self.ids if name in by_id]

    def sentence(self, most: int = 2) -> str:
        return f"{listed(self.ids, most)} {self.verb}"


def is_one(edit: Edit) -> bool:
    return edit.category == "known_failure"


def groups(edits: Iterable[Edit]) -> list[Group]:
    """Those that wait come first."""
    found: dict[tuple[bool, str, str], list[Edit]] = {}
    for edit in filter(is_one, edits):
        found.setdefault((edit.approved, edit.kind, edit.cause or edit.digest), []).append(edit)
    return sorted(map(Group, found.values()), key=lambda group: group.first.approved)


def cures(among: Iterable[Group]) -> list[str]:
    return list(dict.fromkeys(failure.cure for group in among for failure in group.failures if failure.cure))


def listed_in_policy(report: Report) -> list[str]:
    return [test.id for test in report.tests if test.accepted]


def by_policy(report: Report) -> str:
    """Empty where the policy accepts nothing that is red."""
    ids = listed_in_policy(report)
    return f"Red, and accepted by `policy.known_failures`: {listed(ids)}." if ids else ""


def records(report: Report) -> dict[str, OrdinaryTestRecord]:
    known = ids(report)
    return {test.id: test for test in report.tests if test.id in known}


def ids(report: Report) -> set[str]:
    return {*(edit.subject for edit in report.edits if is_one(edit)), *listed_in_policy(report)}


def title(report: Report) -> str:
    return counted(len(ids(report)), "known failure")
