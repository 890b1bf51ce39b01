"""Imports this package without pytest's assertion rewriting, which would slow the start of every proof."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _PlainFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path, target) if name.startswith("pytest_agentproof.") else None


def skip_rewriting() -> None:
    if _PlainFinder in sys.meta_path:
        sys.meta_path.remove(_PlainFinder)
    sys.meta_path.insert(0, _PlainFinder)
