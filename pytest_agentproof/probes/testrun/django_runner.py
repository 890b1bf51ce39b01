"""Has the project's own Django test runner write the journal, in whatever process `manage.py test` runs."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
import unittest
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ..python_loading import after_import
from . import request, tracing
from .outcome import Outcome, failing_line, is_of_something_missing
from .request import REQUEST, TOP, chosen_ids, end_of, ignored, in_project, relative, repeatable, shown, within, write
from .unittest_suites import tests_in

TRACER = tracing.Tracer(TOP) if REQUEST["trace"] else None


def file_of(module: str) -> str:
    """Return a module's file, even if the module could not be imported."""
    if file := getattr(sys.modules.get(module), "__file__", None):
        return relative(os.path.abspath(file))
    places = (os.path.join(folder, *module.split(".")) for folder in (os.getcwd(), *sys.path))
    files = (each for place in places for each in (f"{place}.py", place) if os.path.exists(each))
    return relative(os.path.abspath(next(files, os.getcwd())))


def is_covered(file: str) -> bool:
    is_named = within(file, REQUEST["paths"]) or any(within(path, [file]) for path in REQUEST["paths"])
    return is_named and not within(file, ignored())


def described(test: Any) -> dict[str, str]:
    if example := getattr(test, "_dt_test", None):  # all doctests are one method of one class
        file = relative(os.path.abspath(example.filename or "."))
        case = "".join(f">>> {each.source}{each.want}" for each in example.examples)
        return {"id": f"{in_project(file)}::{test.id()}", "file": file, "defined_in": file, "case": case}
    name, file = test._testMethodName, file_of(type(test).__module__)
    owner = next((each for each in type(test).__mro__ if name in vars(each)), type(test))
    # parameterized and ddt make test_put_01 of test_put, and only that is in the file.
    written = getattr(inspect.unwrap(getattr(test, name)), "__name__", name)
    return {
        "id": f"{in_project(file)}::{type(test).__qualname__}::{name}",
        "file": file,
        "defined_in": file_of(owner.__module__),
        "function": f"{owner.__qualname__}.{written if name.startswith(written) else name}",
    }


def chosen(suite: Any) -> list[Any]:
    found = []
    for test in tests_in(suite):
        if type(test).__module__ != "unittest.loader":
            found.append((test, described(test)))
        elif is_covered(file := file_of(test._testMethodName)):  # a module that failed or skipped as it loaded
            error = str(getattr(test, "_exception", "")).strip()
            facts = {"message": repeatable(error.splitlines()[-1]), "traceback": end_of(error)} if error else {}
            write("uncollected", **{"file": file, "status": "error" if error else "skipped", "message": "", **facts})
    ids = chosen_ids({about["id"] for _, about in found if is_covered(about["file"])})
    return [test for test, about in found if about["id"] in ids]


def unskip(test: Any) -> None:
    type(test).__unittest_skip__ = False
    method = getattr(type(test), test._testMethodName)
    if getattr(method, "__unittest_skip__", False) and hasattr(method, "__wrapped__"):
        setattr(type(test), test._testMethodName, method.__wrapped__)


def message_of(raised: Any) -> str:
    return repeatable(f"{raised[0].__name__}: {raised[1]}")[:1000]


def failure_of(test: Any, raised: Any) -> dict[str, Any]:
    frames = [frame.f_code for frame, _ in traceback.walk_tb(raised[2])]
    file = described(test)["defined_in"]
    in_test = bool(frames) and relative(frames[-1].co_filename) == file
    return {
        "status": "error" if any(code.co_name in ("setUp", "tearDown") for code in frames) else "failed",
        "message": message_of(raised),
        "where": failing_line(raised[2], (file,)),
        "blocked": in_test and is_of_something_missing(raised[1]),
    }


class JournalingResult(unittest.TextTestResult):
    tests: Sequence[Any] = ()
    outcome: Outcome | None = None
    unexplained = 0
    """Errors that belong to none of the tests."""

    def startTest(self, test: Any) -> None:  # noqa: N802
        super().startTest(test)
        name = described(test)["id"]
        if TRACER:  # what `setUpTestData` and the migrations ran bears on many tests
            TRACER.shared |= TRACER.take()
        self.outcome = Outcome(name)
        write("started", id=name)

    def stopTest(self, test: Any) -> None:  # noqa: N802
        super().stopTest(test)
        traced = {}
        if TRACER:
            traced, TRACER.shared = {"used": [*TRACER.take()], "shared": [*TRACER.shared]}, set()
        if self.outcome and self.outcome.end(**traced) in REQUEST["stop_at"]:
            self.stop()
        self.outcome = None

    def note(self, test: Any, **facts: Any) -> None:
        if self.outcome and hasattr(test, "params") and hasattr(test, "test_case"):
            title = test._message if isinstance(test._message, (str, int, tuple)) else None
            parameters = {name: shown(value) for name, value in test.params.items()}
            self.outcome.subtest(None if title is None else str(title), parameters, **facts)
        elif self.outcome:
            self.outcome.note(**facts)
        elif isinstance(test, unittest.TestCase):  # Django checks foreign keys once the test has stopped
            write("ended", id=described(test)["id"], **facts)
        else:  # such as `setUpClass (shop.tests.CartTests)`
            group = str(test).partition("(")[2].rstrip(")")
            members = [each for each in self.tests if f"{type(each).__module__}.{type(each).__qualname__}" == group]
            members = members or [each for each in self.tests if type(each).__module__ == group]
            self.unexplained += not members
            for member in members:
                write("ended", id=described(member)["id"], **facts)

    def note_failure(self, test: Any, raised: Any, owner: Any, text: str) -> None:
        is_test = isinstance(owner, unittest.TestCase)
        facts = failure_of(owner, raised) if is_test else {"status": "error", "message": message_of(raised)}
        self.note(test, **facts, traceback=end_of(text))

    def addSuccess(self, test: Any) -> None:  # noqa: N802
        super().addSuccess(test)
        self.note(test, status="passed")

    def addFailure(self, test: Any, err: Any) -> None:  # noqa: N802
        super().addFailure(test, err)
        self.note_failure(test, err, test, self.failures[-1][1])

    def addError(self, test: Any, err: Any) -> None:  # noqa: N802
        super().addError(test, err)
        self.note_failure(test, err, test, self.errors[-1][1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:  # noqa: N802
        super().addSubTest(test, subtest, err)
        if err:
            shown_in = self.failures if issubclass(err[0], test.failureException) else self.errors
            self.note_failure(subtest, err, test, shown_in[-1][1])
        else:
            self.note(subtest, status="passed")

    def addSkip(self, test: Any, reason: str) -> None:  # noqa: N802
        super().addSkip(test, reason)
        if self.outcome and hasattr(test, "test_case"):  # unittest then says nothing more of the subtest's test
            self.outcome.note(status="passed")
        self.note(test, status="skipped", message=str(reason))

    def addExpectedFailure(self, test: Any, err: Any) -> None:  # noqa: N802
        super().addExpectedFailure(test, err)
        self.note(test, status="xfailed", message=message_of(err))

    def addUnexpectedSuccess(self, test: Any) -> None:  # noqa: N802
        super().addUnexpectedSuccess(test)
        self.note(test, status="failed", message="Unexpected success", xpassed=True)


def reporting(runner: Any) -> type:
    class Reporting(runner):  # type: ignore[misc]
        def __init__(self, *given: Any, **options: Any) -> None:
            write("began")
            request.begin()
            request.report_the_exit()
            super().__init__(*given, **{**options, "parallel": 0, "failfast": False, "interactive": False})

        def build_suite(self, *given: Any, **options: Any) -> Any:
            JournalingResult.tests = chosen(super().build_suite(*given, **options))
            for test in JournalingResult.tests if REQUEST["unskip"] else ():
                unskip(test)
            return self.test_suite(JournalingResult.tests)

        def run_suite(self, *given: Any, **options: Any) -> Any:
            # Only now, so that a database that cannot be made is the whole suite's error.
            write("collected", tests=[{**described(test), "selected": True} for test in JournalingResult.tests])
            result = super().run_suite(*given, **options)
            write("finished")
            if isinstance(result, JournalingResult) and not result.unexplained:
                # What is left in the exit code is then what no test explains.
                result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            return result

        def get_resultclass(self) -> type:
            return JournalingResult

    return Reporting


def _new_runner(runner: type, *_: Any, **__: Any) -> Any:
    """The first runner reports, however the project gets hold of its class. A later one is some test's subject."""
    return object.__new__(reporting(runner) if request.is_awaited() else runner)


def _wrap_the_runner(module: ModuleType) -> None:
    module.DiscoverRunner.__new__ = staticmethod(_new_runner)


def install() -> None:
    if "test" in sys.argv[1:2]:
        sys.argv += REQUEST["arguments"]
    if TRACER:
        TRACER.install()
    after_import("django.test.runner", _wrap_the_runner)
