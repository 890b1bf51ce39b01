"""Contracts as pytest sees them: a file, and an item for each case."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_agentproof.contract.model import Case

Runner = Callable[["ContractItem", pytest.FixtureRequest], None]


class ContractFailed(Exception):
    pass


class ContractFile(pytest.File):
    def __init__(self, *, cases: Mapping[str, Case], runner: Runner, mistakes: str = "", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._cases, self._runner, self._mistakes = cases, runner, mistakes

    def collect(self) -> Iterator[pytest.Item]:
        if self._mistakes:
            raise self.CollectError(self._mistakes)
        for name, case in self._cases.items():
            # A Function, since a plain Item gets no fixtures.
            item = ContractItem.from_parent(self, name=name, callobj=self._function())
            item.case = case
            for tag in case.contract.tags:
                item.add_marker(tag)
            yield item

    def _function(self) -> Callable[[pytest.FixtureRequest], None]:
        def contract(request: pytest.FixtureRequest) -> None:
            self._runner(request.node, request)

        return contract


class ContractItem(pytest.Function):
    case: Case
    findings: object = None
    """The contract's result, until the item's report takes it to the controlling process."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.contract.at.line - 1, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        return str(excinfo.value) if isinstance(excinfo.value, ContractFailed) else super().repr_failure(excinfo)


def by_file(root: Path, cases: Mapping[str, Case]) -> dict[Path, dict[str, Case]]:
    files: dict[Path, dict[str, Case]] = {}
    for name, case in cases.items():
        files.setdefault(root / case.contract.at.file, {})[name] = case
    return files
