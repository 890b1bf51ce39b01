"""Which contracts may start before pytest reaches their items, so that they run while an earlier one waits."""

from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from pytest_agentproof.plugin.items import ContractItem


class Lookahead:
    """An item may start early if pytest has no fixture left to set up for it, and it has no mark that could skip it."""

    def __init__(self) -> None:
        self._queue: Sequence[pytest.Item] = ()
        self._positions: dict[pytest.Item, int] = {}
        self._settled = {"request"}

    def follow(self, items: Sequence[pytest.Item]) -> None:
        self._queue = items
        self._positions = {item: position for position, item in enumerate(items)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]") -> None:
        # pytest-playwright's fixtures concern its own pages, which contracts do not use.
        if fixturedef.scope == "session" or fixturedef.func.__module__.startswith("pytest_playwright"):
            self._settled.add(fixturedef.argname)

    def after(self, current: ContractItem, count: int) -> Iterator[ContractItem]:
        position = self._positions.get(current, len(self._queue))
        for item in self._queue[position + 1 : position + 1 + count] if self._is_ready(current) else ():
            if not (isinstance(item, ContractItem) and self._is_ready(item)):
                return
            yield item

    def _is_ready(self, item: ContractItem) -> bool:
        tags = item.case.contract.tags
        return self._settled.issuperset(item.fixturenames) and all(mark.name in tags for mark in item.iter_markers())
