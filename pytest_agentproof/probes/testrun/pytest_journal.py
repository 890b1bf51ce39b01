"""Writes down what each of pytest's tests did. A test with no line in the journal did not pass."""

from __future__ import annotations

import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from . import tracing
from .outcome import Outcome
from .pytest_selection import Narrowing, name_of
from .pytest_watchdog import NOT_FINISHED, message_of
from .request import REQUEST, end_of, family_of, relative, shown, write


class Uses:
    """Gives each test what it used, and what the fixtures that it shares with others did."""

    def __init__(self, tracer: tracing.Tracer) -> None:
        self.tracer = tracer
        self.of_fixtures: dict[str, set[str]] = {}
        self.so_far: set[str] = set()
        self.fixtures: Sequence[str] = ()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.tracer.shared |= self.tracer.take()
        self.tracer.in_a_test = True
        self.so_far, self.fixtures = set(), getattr(item, "fixturenames", ())
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        self.so_far |= self.tracer.take()
        yield
        # One that was asked for as the test ran may be asked for by any.
        declared = fixturedef.argname in self.fixtures
        used = self.of_fixtures.setdefault(fixturedef.argname, set()) if declared else self.tracer.shared
        used |= self.tracer.take()

    def of_test(self) -> list[str]:
        names = self.of_fixtures if "request" in self.fixtures else self.fixtures
        return [*self.so_far.union(self.tracer.take(), *(self.of_fixtures.get(name, ()) for name in names))]

    def news(self) -> list[str]:
        """Return the notes that have come to apply to all tests since the last call."""
        news, self.tracer.shared = self.tracer.with_kept(self.tracer.shared), set()
        return [*news]


class JournalWriter:
    def __init__(self, selection: Narrowing, uses: Uses | None) -> None:
        self.selection = selection
        self.uses = uses
        self.names: dict[str, str] = {}
        """Each test's name by its node id. Empty in xdist's controller, which leaves the writing to its workers."""
        self.outcome: Outcome | None = None
        self.unreported = ""
        """A failure that a plugin has kept from being reported, as it does before a retry."""
        self.session: pytest.Session | None = None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        path = str(collector.path)
        if isinstance(collector, pytest.File):
            write("loading", file=relative(path))
        result = yield
        if result.excinfo:  # a conftest that cannot be imported
            write("uncollected", file=relative(path), status="error", message=str(result.excinfo[1]))
            return
        report = result.get_result()
        if not report.passed and (path in self.selection.ways or self.selection.covers(path)):
            facts = {"status": "error", **details_of(report)} if report.failed else {"status": "skipped"}
            write("uncollected", file=relative(path), message=message_of(report), **facts)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.session = session
        if sys.exc_info()[0] is not None:  # pytest calls this hook also when collection was cut short
            return
        self.names = {item.nodeid: name_of(item) for item in session.items}
        selected = set(session.items)
        # One case stands for a test that is deselected whole, which may have thousands.
        running = {family_of(item.nodeid) for item in selected}
        left_out = {
            item.nodeid if family_of(item.nodeid) in running else family_of(item.nodeid): item
            for item in reversed(self.selection.wanted)
            if item not in selected
        }
        found = [*session.items, *reversed(list(left_out.values()))]
        write("collected", tests=[{**described(item), "selected": item in selected} for item in found])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if (name := self.names.get(nodeid)) and not (self.outcome and self.outcome.name == name):
            self.outcome, self.unreported = Outcome(name), ""
            write("started", id=name)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self.outcome and self.unreported and report.when == "setup":
            self.outcome.retry(self.unreported)
            self.unreported = ""
        if report.failed:
            self.unreported = message_of(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (outcome := self.outcome):
            return
        self.unreported = self.unreported if report.passed else ""
        facts = facts_in(report, was_retried=bool(outcome.retries))
        if not (report.passed or report.failed or report.skipped):  # `rerun`, or another plugin's word for it
            outcome.retry(message_of(report))
        elif hasattr(subtest := getattr(report, "context", None), "kwargs") and subtest:
            parameters = {name: each if isinstance(each, str) else shown(each) for name, each in subtest.kwargs.items()}
            outcome.subtest(subtest.msg and str(subtest.msg), parameters, **facts)
        elif facts:
            outcome.note(**facts)
        if report.when == "teardown":
            status = outcome.end(**({"used": self.uses.of_test(), "shared": self.uses.news()} if self.uses else {}))
            if self.session and status in REQUEST["stop_at"]:
                self.session.shouldstop = "enough is known"
            self.outcome = None


def facts_in(report: pytest.TestReport, *, was_retried: bool) -> dict[str, Any]:
    """What a report says of its test. A set-up that passed says nothing."""
    excused = hasattr(report, "wasxfail")
    if report.failed:
        message = message_of(report)
        return {
            "status": "failed" if report.when == "call" else "error",
            "message": message,
            "xpassed": message.startswith(("[XPASS(", "Unexpected success")),
            "blocked": getattr(report, "agentproof_blocked", False),
            "where": getattr(report, "agentproof_where", ""),
            **details_of(report),
        }
    if report.skipped:
        return {"status": "xfailed" if excused else "skipped", "message": message_of(report)}
    doubt = getattr(report, "agentproof_doubt", NOT_FINISHED if REQUEST["watch"] else "")
    if doubt and not was_retried:
        return {"status": "error", "message": doubt, "forged": True}
    if report.when != "call":
        return {}
    if excused:
        return {"status": "xfailed", "message": "It is marked xfail, and passed.", "xpassed": True}
    return {"status": "passed"}


def details_of(report: pytest.TestReport | pytest.CollectReport) -> dict[str, str]:
    output = "\n".join(f"--- {title} ---\n{text.rstrip()}" for title, text in report.sections)
    return {"traceback": end_of(report.longreprtext), "output": end_of(output)}


def described(item: pytest.Item) -> dict[str, Any]:
    """Where a test is, and which case of its function. An inherited test is defined in another file."""
    about: dict[str, Any] = {"id": name_of(item), "file": relative(str(item.path))}
    function = getattr(item, "function", None)
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    about["defined_in"] = relative(getattr(module, "__file__", None) or str(item.path))
    about["function"] = getattr(function, "__qualname__", "")
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    about["case"] = ", ".join(f"{name}={shown(value)}" for name, value in sorted(parameters.items()))
    if example := getattr(item, "dtest", None):
        about["case"] = "".join(f">>> {each.source}{each.want}" for each in example.examples)
    return about
