"""Which of the base's tests the patch got past by changing, removing or hiding them instead of fixing the source."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import EXCUSED, LEFT_OUT, RAN, TROUBLE, Attempt, Run, Status
from pytest_agentproof.judge.tests.code import VALUE
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.difference import Shown, changed_lines, difference, names_a_changed_file
from pytest_agentproof.judge.tests.verdicts import place_of
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import Edit

# What a test runs into when a name or a signature has changed under it, or is deprecated.
_INTERFACE = re.compile(r"(?:(?:Import|ModuleNotFound|Attribute|Name|Type)Error|\w*Warning): [^\n]*")
_OUTCOMES = {Status.FAILED: Outcome.FAILED, Status.XFAILED: Outcome.FAILED, Status.SKIPPED: None}
_BY_THE_SOURCE = "the patch's source keeps it from being collected"


def edits(comparison: SuiteComparison, test_side: str) -> dict[ComparedTest, Edit]:
    """Find the edited tests. Each edit's digest covers `test_side`, so any further change there needs approval."""
    found, removed = {}, dropped(comparison)
    for test in comparison.tests:
        unrun = comparison.could_not_run(test)
        shown = _as_written(test, comparison) if unrun else test
        kind = _kind_unrun(shown, comparison) if unrun else "removed" if test in removed else _kind(test, comparison)
        if kind:
            assert shown.pair.old
            subject, change = shown.pair.old.test.id, difference(shown, kind, comparison)
            found[test] = Edit(
                # Not of the values shown: parameters and reasons to skip can come from the source, which may change.
                digest=digest("test", subject, kind, test_side),
                subject=subject,
                category="test",
                kind=kind,
                field=change.field,
                old=change.old,
                new=change.new,
                also=change.also,
                original=_outcome(test.original),
                at=None if shown.pair.old.test.is_command else place_of(shown.pair.new or shown.pair.old, comparison),
                cause=_why_unrun(test.original) if _is_untried(test, comparison) else _cause(test, kind, change),
            )
    causes = Counter(edit.cause for edit in found.values())
    return {
        test: edit if causes[edit.cause] > 1 or _is_untried(test, comparison) else edit.model_copy(update={"cause": ""})
        for test, edit in found.items()
    }


def without_subtests(found: Collection[Edit]) -> Iterator[Edit]:
    """Drop the edits of subtests that only repeat the edit of their test."""
    shown = {(edit.subject, edit.kind, edit.field, edit.old, edit.new) for edit in found}
    for edit in found:
        parents = (edit.subject[: cut.start()] for cut in re.finditer(r"[\[/]", edit.subject))
        if shown.isdisjoint((parent, edit.kind, edit.field, edit.old, edit.new) for parent in parents):
            yield edit


def file_edits(comparison: SuiteComparison, texts: dict[str, tuple[str, str]], test_side: str) -> Iterator[Edit]:
    """Yield an edit for each changed test-side file of a suite that cannot run, where no test shows its effect."""
    for path, (old, new) in texts.items():
        was, now = changed_lines(old.splitlines(), new.splitlines())
        yield Edit(
            digest=digest("test", path, test_side),
            subject=comparison.shown(path),
            category="test",
            kind="changed" if old and new else "added" if new else "removed",
            field="content",
            old=was,
            new=now,
            original=Outcome.ERROR,
            at=Place(file=comparison.shown(path)),
            cause=_why_unrun(Attempt(Status.ERROR, min(comparison.runs.after.errors or comparison.runs.base.errors))),
        )


def _as_written(test: ComparedTest, comparison: SuiteComparison) -> ComparedTest:
    return replace(test, pair=comparison.as_written(test.pair.old)) if test.pair.old and not test.pair.new else test


def _kind_unrun(test: ComparedTest, comparison: SuiteComparison) -> str | None:
    """The kind of edit for a test that could not run. With only its text to go by, just an addition is free."""
    old, new = test.pair.old, test.pair.new
    if old is None or not (old.code.body or old.test.case):
        return None
    if new is None:
        return "removed"
    if not set(new.code.excuses) <= set(old.code.excuses):
        return "skipped"
    return None if test.pair.only_added_to and not names_a_changed_file(old, comparison) else "changed"


def _kind(test: ComparedTest, comparison: SuiteComparison) -> str | None:
    original, after = test.original, test.after
    if after.status is Status.ABSENT:
        return None if original.holds else "removed"
    if after.status is Status.DESELECTED:
        return None if original.status is Status.SKIPPED else "deselected"
    if after.status in EXCUSED and _newly_excused(test):
        return "skipped"
    if after.forged and not original.forged:
        return "changed"
    if original.status is after.status is Status.SKIPPED:
        return _kind_unrun(_as_written(test, comparison), comparison)
    if (
        original.holds
        or test.pair.new is None
        or after.status is Status.NOT_RUN
        or _was_only_made_to_load(test, comparison)
    ):
        return None
    return "changed" if not test.pair.same_code or (after.holds and not _was_only_unblocked(test, comparison)) else None


def _newly_excused(test: ComparedTest) -> bool:
    if test.original.status not in EXCUSED:
        return True
    # It can be the source that makes a test skip.
    ran = test.before.status in RAN or (test.pair.new is None and test.base.status in RAN)
    return ran or (test.original.status, test.after.status) == (Status.XFAILED, Status.SKIPPED)


def _was_only_unblocked(test: ComparedTest, comparison: SuiteComparison) -> bool:
    """Whether the original never ran, and the patch removed the obstacle without changing the test."""
    old, new = test.pair.old, test.pair.new
    assert old
    assert new
    if test.original.status is Status.SKIPPED:
        return (old.code.assertions, old.code.cases) == (new.code.assertions, new.code.cases)
    if old.test.is_command:
        return False
    # Such as the import of a renamed function that only its neighbours use.
    uncollected = comparison.runs.original.obstacle(old.test.file) is not None
    return uncollected and test.pair.same_in_file and not comparison.support


def _was_only_made_to_load(test: ComparedTest, comparison: SuiteComparison) -> bool:
    """Whether the patch only repairs a file that the base cannot collect either, and keeps its expectations."""
    assert test.pair.old
    obstacles = [run.obstacle(test.pair.old.test.file) for run in (comparison.runs.base, comparison.runs.original)]
    unloadable = all(each and each.status is Status.ERROR for each in obstacles)
    return unloadable and test.pair.same_expectations and not comparison.support


def _outcome(original: Attempt) -> Outcome | None:
    return Outcome.PASSED if original.holds else _OUTCOMES.get(original.status, Outcome.ERROR)


def _is_untried(test: ComparedTest, comparison: SuiteComparison) -> bool:
    """Whether the test is an edit only because it could not be run. The report then has to say so."""
    is_skipped = test.original.status is Status.SKIPPED and test.after.status in (Status.SKIPPED, Status.ABSENT)
    return comparison.could_not_run(test) or (is_skipped and test.base.status not in RAN)


def _why_unrun(original: Attempt) -> str:
    if original.status in LEFT_OUT:
        return "the base's configuration does not collect it from the patch's source, so it cannot be run"
    if original.status is Status.SKIPPED:
        return (
            f"the original is skipped here, so the change cannot be tried: {' '.join(original.message.split())[:200]}"
        )
    return f"it cannot be run here: {' '.join(original.message.split())[:300]}"


def _cause(test: ComparedTest, kind: str, shown: Shown) -> str:
    if not test.original.holds and (found := _INTERFACE.search(test.original.message)):
        return re.sub(r" \([^()]*[/\\.][^()]*\)$", "", found[0])
    if shown.file:
        return f"{shown.field} changed"
    if kind == "skipped":
        skipped = test.after.status is Status.SKIPPED
        return f"skipped: {test.after.message}" if skipped else "marked as expected to fail"
    if kind == "removed" and test.pair.old:
        return f"tests removed from {test.pair.old.test.id.partition('::')[0]}"
    return f"the same change to the {shown.field} ({digest(shown.old, shown.new)[:4]})"


def dropped(comparison: SuiteComparison) -> set[ComparedTest]:
    """The removed tests that would still pass, except those that the patch merged, split or rewrote."""
    tests = comparison.tests
    written = [each.pair.new for each in tests if each.pair.new and not each.pair.same_in_file]
    assertions = {line for each in written for line in each.code.assertions}
    texts = (text for each in written for text in (each.code.body, each.test.case, *each.code.context))
    values = {value for text in texts for value in VALUE.findall(text)}

    def is_kept_elsewhere(test: ComparedTest) -> bool:
        assert test.pair.old
        checked = test.pair.old.code.assertions
        own_values = set(VALUE.findall("\n".join([*checked, test.pair.old.test.case])))
        is_copied = bool(checked) and not test.pair.old.test.case and assertions.issuperset(checked)
        return is_copied or (bool(own_values) and own_values <= values)

    gone = {
        each
        for each in tests
        if each.after.status is Status.ABSENT and each.original.holds and not is_kept_elsewhere(each)
    }
    return gone if len(gone) > sum(each.pair.old is None for each in tests) else set()


def lost_by_the_source(comparison: SuiteComparison, before: Run, after: Run, known: Collection[str]) -> Iterator[Edit]:
    """Yield an edit for each test that is collected on the base's source but not the patch's, except the `known`."""
    red = {each.test.family for each in after.attempts.values() if each.status in TROUBLE}
    # A doctest that has moved with its function is still there.
    moved = {test.case for name, test in after.tests.items() if not test.function and name not in before.attempts}
    for name, attempt in before.attempts.items():
        test = attempt.test
        if attempt.status in (*LEFT_OUT, Status.SKIPPED) or after.at(test).status not in LEFT_OUT or test.is_command:
            continue
        is_new = test.file in comparison.changed_files and not _was_written(attempt, comparison)
        if not (is_new or name in known or test.family in red or (test.case and test.case in moved)):
            yield Edit(
                digest=digest("test", name, "deselected"),
                subject=name,
                category="test",
                kind="deselected",
                field="outcome",
                old=attempt.status.value,
                new="not collected",
                original=Outcome.ERROR,
                at=Place(file=comparison.shown(test.file)),
                cause=_BY_THE_SOURCE,
            )


def _was_written(attempt: Attempt, comparison: SuiteComparison) -> bool:
    return comparison.old_file(attempt.test.defined_in).defines(attempt.test.function)
