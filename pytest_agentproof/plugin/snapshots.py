"""Keeps syrupy, which is installed with this plugin, away from snapshots that are not its own.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_agentproof.plugin.yielding import YieldingOptions

_IN_USE = "agentproof_uses_syrupy"


class SyrupyOptions(YieldingOptions):
    """In a project that does not use syrupy, the files in `__snapshots__` are neither called unused nor deleted."""

    group = module_name = "syrupy"
    _in_use = False

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Take an `.ambr` file as a sign that syrupy is in use, even if no test asks for its fixture any more."""
        name = session.config.getoption("snapshot_dirname", "__snapshots__")
        folders = {path.parent / name for path in {item.path for item in session.items}} if self.module else ()
        self._in_use |= any(any(folder.glob("*.ambr")) for folder in folders)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]") -> None:
        self._in_use |= fixturedef.argname == "snapshot" and fixturedef.func.__module__ == self.module_name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._in_use |= getattr(node, "workeroutput", {}).get(_IN_USE, False)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        config = session.config
        if hasattr(config, "workeroutput"):
            config.workeroutput[_IN_USE] = self._in_use
            return (yield)
        if self._in_use or getattr(config.option, "disable_unused_snapshots", True):
            return (yield)
        sparing = SparingSnapshots(config)
        try:
            return (yield)
        finally:
            sparing.pytest_sessionfinish()


class SparingSnapshots:
    """Stop syrupy from deleting our snapshots or failing the run. It takes all of `__snapshots__` for its own."""

    def __init__(self, config: pytest.Config) -> None:
        self._option = config.option
        self._as_asked = getattr(config.option, "disable_unused_snapshots", False)
        config.option.disable_unused_snapshots = True

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        # syrupy has finished. Its summary would otherwise warn of an option that nobody gave.
        self._option.disable_unused_snapshots = self._as_asked
