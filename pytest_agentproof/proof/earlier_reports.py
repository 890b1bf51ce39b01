"""When the whole report of an earlier proof of the identical trees stands, so that no suite has to run."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_agentproof.events import ContractJudged
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.verdicts import RED
from pytest_agentproof.proof.run_folders import complete_runs
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.report import Report


class EarlierReport(NamedTuple):
    folder: Path
    report: Report

    def copied_to(self, folder: Path) -> Report:
        """Copy the evidence into a new run's folder, and return the report with its runs marked as reused."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("report.*", ".lock"))
        return self.report.as_reused()


class EarlierReports:
    def __init__(self, patch: Patch, options: Options, environment: str | None) -> None:
        """`environment` is a hash of all that a result depends on besides the trees. With None, nothing is reused."""
        self._patch, self._options, self._environment = patch, options, environment

    @cached_property
    def approved(self) -> EarlierReport | None:
        """The report that showed the edits which are now approved, if nothing else has changed since."""
        if not self._options.approve or not (newest := next(self._of_these_trees(), None)):
            return None
        has_digests = newest.report.edits or newest.report.strength.gaps
        return newest if has_digests and not any(each.blocks for each in newest.report.judged) else None

    @cached_property
    def approved_contracts(self) -> dict[str, ContractJudged]:
        contracts = self.approved.report.contracts if self.approved else ()
        return {each.id: ContractJudged(contract=each) for each in contracts}

    def reusable(self, contracts: Sequence[ContractJudged]) -> EarlierReport | None:
        """Return the approved report, or one in which nothing was red if no contract had to run again either."""
        sides = (side for each in contracts for side in (each.contract.before, each.contract.after))
        if self.approved or not all(side and side.reused for side in sides):
            return self.approved
        if not (newest := next(self._of_these_trees(), None)):
            return None
        report = newest.report
        is_green = all(each.verdict not in RED for each in report.judged) and len(report.contracts) == len(contracts)
        is_same = report.after == self._patch.location.after and not report.options.approve
        return newest if is_green and is_same else None

    def _of_these_trees(self) -> Iterator[EarlierReport]:
        """Yield the reports with the same options and environment, newest first."""
        options, location = self._options, self._patch.location
        if self._environment is None or options.url or options.holdout:
            return
        for folder, report in complete_runs(self._patch.root, location.after.tree):
            same = report.options.model_copy(update={"approve": options.approve, "format": options.format}) == options
            if same and (report.before, report.environment.key) == (location.before, self._environment):
                yield EarlierReport(folder, report)
