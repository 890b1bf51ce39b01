"""The plugin that the environment adds to a side's own pytest. PYTEST_DONT_REWRITE

Its hooks are wrappers of the old style, which every pluggy that pytest 7 allows understands.
"""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Generator
from typing import Any

import pytest

if int(pytest.__version__.partition(".")[0]) < 7:
    sys.exit(f"ERROR: agentproof needs pytest 7 or newer, and {sys.executable} has {pytest.__version__}. Upgrade it.")

from ..python_log import reported
from ..python_side import counterpart, is_own
from . import request, tracing
from .pytest_journal import JournalWriter, Uses
from .pytest_load_tests import LoadTests
from .pytest_rewrites import KeptRewrites
from .pytest_selection import Narrowing
from .pytest_watchdog import Watchdog
from .request import REQUEST, TOP, write

# Options of pytest and its plugins that hide failures: they stop early, wait for a person or rewrite expectations.
STRICT = {
    "maxfail": 0,
    "stepwise": False,
    "stepwise_skip": False,
    "lf": False,
    "usepdb": False,
    "trace": False,
    "looponfail": False,
    "continue_on_collection_errors": True,
    **dict.fromkeys(("update_snapshots", "snapshot_update", "force_regen", "regen_all"), False),
}
ONE_PROCESS = {"numprocesses": 0, "dist": "no", "distload": False, "tx": []}
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook: no conftest has been loaded yet."""
    if not IS_WORKER:
        write("began", plugins=plugins_to_preload(pluginmanager))
        request.report_the_exit()
    selection, uses = Narrowing(), None
    plugins: list[object] = [StrictOptions(), ExitCode(), KeptRewrites(), selection, Watchdog()]
    if REQUEST["load_tests"]:
        plugins.append(LoadTests())
    if REQUEST["trace"]:
        plugins.append(uses := Uses(tracing.Tracer(TOP)))
        uses.tracer.install()
    for plugin in (*plugins, JournalWriter(selection, uses)):
        pluginmanager.register(plugin)
    if REQUEST["seeded"]:
        random.seed(0)  # parameters that are drawn at random must be the same on each side


def plugins_to_preload(manager: pytest.PytestPluginManager) -> list[str | None] | None:
    """The installed plugins, which a warm process may load for both sides. None if they have loaded the project."""
    if any(kind == "module" and (is_own(path) or counterpart(path)) for kind, path in list(reported)):
        return None
    return [manager.get_name(plugin) for plugin, _ in manager.list_plugin_distinfo()]


class StrictOptions:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> Generator[None, Any, None]:
        args[:] = [arg for arg in args if arg != "--agent-proof"]
        # pytest-cov starts in this hook, before the options are parsed for good.
        early = vars(early_config.known_args_namespace)
        early.update(self._changes(early))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        options = vars(config.option)
        options.update(self._changes(options))
        yield

    @staticmethod
    def _changes(options: dict[str, Any]) -> dict[str, Any]:
        changes: dict[str, Any] = dict(STRICT)
        if not REQUEST["everything"]:  # a part of the tests cannot reach the coverage floor
            changes["no_cov"] = True
            changes.update(no_header=True, no_summary=True)  # nobody reads them, and they are slow
        if REQUEST["only"] is not None or REQUEST["stop_at"]:
            changes.update(ONE_PROCESS)
        elif REQUEST["workers"] > 1 and not options.get("numprocesses") and not IS_WORKER:
            changes["numprocesses"] = REQUEST["workers"]
        if REQUEST["seeded"] and options.get("randomly_seed") == "default":
            changes["randomly_seed"] = 1
        if REQUEST["seeded"] and str(options.get("random_order_seed")).startswith("default:"):
            changes["random_order_seed"] = "default:1"
        if REQUEST["seeded"] and REQUEST["hypothesis"] and options.get("hypothesis_seed") is None:
            changes["hypothesis_seed"] = 1
        return {name: value for name, value in changes.items() if name in options}

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if session.config.pluginmanager.hasplugin("dsession"):  # xdist's controller, whose workers must report
            write("fanned-out")
        else:
            request.begin()


class ExitCode:
    """Leaves in pytest's exit code only what no test explains, such as a coverage floor that was not reached."""

    def __init__(self) -> None:
        self.failures = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self.failures += report.failed

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        session.testsfailed = max(0, session.testsfailed - self.failures)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        if not IS_WORKER:
            write("finished")
        yield
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:  # the judge counts the tests itself
            session.exitstatus = pytest.ExitCode.OK
        if session.testsfailed and not session.exitstatus:  # a hook has cleared it
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
