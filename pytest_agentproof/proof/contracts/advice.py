"""What a verdict does not say by itself: why it came out so, and what to do next."""

from collections.abc import Iterator

from pytest_agentproof.contract.model import Case
from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.routes import why_no_proof
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import Verdict

_OF_LOOKS = ("inside", "clear_of", "box", "css", "screenshot")


def about(
    patch: Patch, case: Case, judged: Verdict, before: SideRecord, after: SideRecord, absent: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Yield the kind and the message of each note. `absent` has the ignored files that the code tried to import."""
    if absent and after.outcome is not Outcome.PASSED:
        yield "ignored-file", ignored_files(patch, absent)
    if judged is Verdict.FAILING and (untouched := _wrong_file_edited(patch, before, after)):
        yield "wrong-file", untouched
    if judged is Verdict.PENDING:
        yield "pending", f"Pending: {case.contract.pending}"
    elif case.contract.pending and after.outcome is Outcome.PASSED:
        yield "pending", "It passes now, so remove its 'pending'."
    flips = judged is Verdict.UNPROVEN and before.outcome in (Outcome.FAILED, Outcome.BLOCKED) and not before.unstable
    if flips and (reason := why_routes_void_flip(patch, before, after)):
        yield "routed", reason
    elif flips:
        yield (
            "dependencies",
            (
                f"The patch changes the dependencies in {', '.join(patch.changed_dependencies)}, and the sides share "
                "one environment, so the base may fail for that alone. Add 'setup' to give each side its own."
            ),
        )
    if judged is Verdict.VACUOUS and before.outcome is Outcome.ERROR:
        remedy = "If the patch is what lets the app build or start, drop `intent: fix`; otherwise fix the settings."
        yield "vacuous", f"The base could not run, so it cannot show the fault. {remedy}"
    missing = dict.fromkeys(name for step in after.steps if step.page for name in step.page.missing_styles)
    if missing and any(check.aspect in _OF_LOOKS for step in case.contract.steps for check in step.stated):
        remedy = "If it comes from another host, add a route that answers with `file:`."
        yield (
            "no-stylesheet",
            f"The page lacked the stylesheet {', '.join(missing)}, so users see another layout. {remedy}",
        )
    if before.unstable:
        yield (
            "unstable-base",
            f"On the base its runs disagree ({', '.join(before.runs)}), so the base's result is unknown.",
        )


def why_routes_void_flip(patch: Patch, before: SideRecord, after: SideRecord) -> str:
    return why_no_proof(before, after, (change.path for change in patch.code_changes))


def ignored_files(patch: Patch, absent: tuple[str, ...]) -> str:
    names = ", ".join(patch.shown(path) for path in absent[:3])
    return (
        f"The code imports {names}, which git ignores, so neither side has it. "
        f"Commit it, make it in 'build', or add `copy: [{names}]` to the settings."
    )


def _wrong_file_edited(patch: Patch, before: SideRecord, after: SideRecord) -> str:
    changed = [change.path for change in patch.code_changes]
    earlier, later = (
        {(item.source, item.sha256) for item in (*side.loaded, *side.inherited) if item.source}
        for side in (before, after)
    )
    # A built file differs when its sources do, although the patch does not name it.
    rebuilt = {source for source, _ in later - earlier} & {source for source, _ in earlier}
    renamed = bool(patch.after.settings.config.build) and earlier != later
    if not changed or not later or rebuilt or renamed or {source for source, _ in earlier | later} & set(changed):
        return ""
    return (
        f"The patch changes {listed(changed)}, which this contract never loads, so the wrong file was probably edited."
    )
