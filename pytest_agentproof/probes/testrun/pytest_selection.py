"""Which of the collected tests run."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any

import pytest

from .request import REQUEST, TOP, chosen_ids, ignored, in_project, relative, rootless


class Narrowing:
    """Narrows the project's own collection. Naming files as arguments would overrule what it ignores."""

    def __init__(self) -> None:
        self.paths = {os.path.normpath(os.path.join(TOP, path)) for path in REQUEST["paths"]}
        self.ways = {folder for path in self.paths for folder in self.upwards(path)}
        self.collected: list[pytest.Item] = []
        self.wanted: list[pytest.Item] = []
        """The wanted items, including those that the project deselects."""

    @cached_property
    def ignored(self) -> set[str]:
        """The paths to ignore. They are asked for as collection begins, by when pytest-cov has started."""
        return {os.path.normpath(os.path.join(TOP, path)) for path in ignored()}

    @staticmethod
    def upwards(path: str) -> Iterator[str]:
        yield path
        while (parent := os.path.dirname(path)) != path:
            yield (path := parent)

    def covers(self, path: str) -> bool:
        places = set(self.upwards(path))
        return not self.paths.isdisjoint(places) and self.ignored.isdisjoint(places)

    def choose(self, items: list[pytest.Item]) -> list[pytest.Item]:
        files = {path for path in {str(item.path) for item in items} if self.covers(path)}
        names = {item: name_of(item) for item in items if str(item.path) in files}
        chosen = chosen_ids(set(names.values()))
        return [item for item, name in names.items() if name in chosen]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: os.PathLike[str]) -> bool | None:
        path = os.fspath(collection_path)
        return None if path in self.ways or self.covers(path) else True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        self.wanted = self.choose(list(dict.fromkeys([*self.collected, *items])))
        items[:] = filter(set(self.wanted).__contains__, items)
        if REQUEST["unskip"]:
            for node in {node for item in items for node in item.listchain()}:
                node.own_markers[:] = [mark for mark in node.own_markers if mark.name not in ("skip", "skipif")]


def name_of(item: pytest.Item) -> str:
    """Return an item's node id with a path from the project's root, wherever pytest's rootdir is."""
    _, separator, rest = item.nodeid.partition("::")
    return in_project(relative(str(item.path))) + separator + rootless(rest)
