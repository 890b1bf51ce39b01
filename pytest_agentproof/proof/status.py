"""Whether the evidence covers the tree as it is now."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.excerpt import printable
from pytest_agentproof.git.base import choose_base
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.proof.run_folders import complete_runs
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import Verdict

_LISTED = 20
_NEXT = "Run: agentproof check"


@dataclass(frozen=True)
class ProofStatus:
    covered: bool
    text: str


def shortfall(report: Report) -> str:
    """Why a complete run covers nothing, if it does not."""
    if weaker := report.options.depth(report.gate.policy).less_than(report.gate.policy):
        return f"ran with {', '.join(weaker)}, which is less than the policy asks for"
    if report.options.arguments:
        return "gave the test runner arguments of its own, which may leave tests out"
    known = {edit.subject for edit in report.edits if edit.category == "known_failure"}
    known |= {test.id for test in report.tests if test.accepted}
    if unknown := [each.id for each in report.judged if each.verdict is Verdict.UNKNOWN and each.id not in known]:
        return f"could not run {printable(unknown[0])}" + (f" and {len(unknown) - 1} more" if len(unknown) > 1 else "")
    return ""


def covering_run(root: Path, tree: str, base: str) -> tuple[Path, Report] | None:
    """The newest run of this very patch that is as good as a new one, passing or not."""
    runs = complete_runs(root, tree)
    return next(((folder, each) for folder, each in runs if each.before.commit == base and not shortfall(each)), None)


def status(root: Path) -> ProofStatus:
    repository = Repository.around(root)
    tree = repository.working_tree()
    refused = ""
    for folder, report in complete_runs(root, tree):
        page = folder.relative_to(root) / "report.html"
        about = f"against {report.before.commit[:7]}: {report.result}. Evidence: {page}"
        if report.result.blocks:
            why = " on known failures alone" if _only_known_failures_wait(report) else ""
            return ProofStatus(False, f"Not covered. The last run of this tree ({tree[:7]}) blocks{why}, {about}")
        if not (why := shortfall(report) or _hides_commits(repository, report)):
            return ProofStatus(True, f"Covered. This tree ({tree[:7]}) was checked {about}")
        refused = refused or f"Not covered. The last run of this tree ({tree[:7]}) {why}. Evidence: {page}\n{_NEXT}"
    if refused:
        return ProofStatus(False, refused)
    for folder, report in complete_runs(root):
        try:
            changes = repository.changes(report.after.tree, tree)
        except GitFailed:  # its tree went with the cache
            break
        lines = [f"  {change.status:8} {printable(change.path)!s}" for change in changes[:_LISTED]]
        lines += [f"  and {len(changes) - _LISTED} more"] if len(changes) > _LISTED else []
        return ProofStatus(
            False, "\n".join([f"Not covered. Since run {folder.name} ({report.result}):", *lines, _NEXT])
        )
    return ProofStatus(False, f"Not covered: there is no complete run of this tree. {_NEXT}")


def _only_known_failures_wait(report: Report) -> bool:
    waiting = {edit.category for edit in report.edits if not edit.approved}
    return report.result is Result.NEEDS_APPROVAL and waiting == {"known_failure"}


def _hides_commits(repository: Repository, report: Report) -> str:
    """Why a run against HEAD covers nothing, if it leaves the branch's earlier commits unjudged."""
    with contextlib.suppress(WrongUsage):  # then the base can only be named
        usual = choose_base(repository, None, repository.head, os.environ).commit if report.options.base else None
        named = report.before.commit
        if usual and usual != named == repository.head:
            return f"was against HEAD, which leaves out the commits since {usual[:7]}"
    return ""
