"""Tells a real pass from one that a hook reports, and a failure from a test that never reached the code."""

from __future__ import annotations

import contextlib
import dis
import os
import sys
import threading
from collections.abc import Generator, Iterator
from types import CodeType, FrameType
from typing import Any

import pytest

from .outcome import failing_line, is_of_something_missing
from .request import REQUEST, relative, repeatable

NOT_FINISHED = "A hook reported a pass, but the test's function did not run to its end."
OVERRULED = "A hook reported a pass, but the test failed: "


class Watchdog:
    """Sees each result before any conftest does, and marks a report that should not say `passed`."""

    def __init__(self) -> None:
        self.code: dict[pytest.Item, CodeType | None] = {}
        self.unfinished: set[pytest.Item] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.code[item] = getattr(getattr(item, "function", None), "__code__", None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.unfinished.discard(item)
        code = self.code.get(item)
        if code is None or not REQUEST["watch"] or sys.getprofile():
            yield
            return
        with entry_of(code) as frames:
            result = yield
        if not result.excinfo and not (frames and returned(frames[0])):
            self.unfinished.add(item)
        frames.clear()  # or the test's objects would live on into later tests, until the next garbage collection

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            files = (str(item.path), getattr(self.code.get(item), "co_filename", ""))
            report.agentproof_where = failing_line(call.excinfo and call.excinfo.tb, tuple(map(relative, files)))
            report.agentproof_blocked = call.excinfo is not None and failed_on_missing_symbol(call.excinfo, item)
            report.agentproof_doubt = OVERRULED + message_of(report)
        else:
            report.agentproof_doubt = NOT_FINISHED if report.when == "call" and item in self.unfinished else ""


def failed_on_missing_symbol(raised: pytest.ExceptionInfo[BaseException], item: pytest.Item) -> bool:
    """Whether the test itself asked for a module, name or signature that is not there."""
    error, place = raised.value, str(raised.traceback[-1].path)
    if place != str(item.path) and os.path.basename(place) not in ("conftest.py", "mock.py", "monkeypatch.py"):
        return isinstance(error, ImportError) and "importlib" in place
    return is_of_something_missing(error)


@contextlib.contextmanager
def entry_of(code: CodeType) -> Iterator[list[FrameType]]:
    """Catches the frame in which `code` first runs. Profiling stops there, so the test runs at full speed."""
    frames: list[FrameType] = []

    def stop() -> None:
        if sys.getprofile() is look:
            sys.setprofile(None)
        threading.setprofile(None)

    def look(frame: FrameType, _event: str, _argument: object) -> None:
        if not frames and frame.f_code is code:
            frames.append(frame)
        if frames:
            stop()

    threading.setprofile(look)
    sys.setprofile(look)
    try:
        yield frames
    finally:
        stop()


def returned(frame: FrameType) -> bool:
    """Whether a frame returned, and did not raise. A finished frame still points at its last instruction."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("RETURN_VALUE", "RETURN_CONST")


def message_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        text = report.longrepr[2].removeprefix("Skipped: ")
    elif crash := getattr(report.longrepr, "reprcrash", None):
        text = crash.message
    else:
        lines = str(report.longrepr).splitlines()
        text = "\n".join([line[1:].strip() for line in lines if line.startswith("E ")][-1:] or lines)
    return str(repeatable(text.removeprefix("Failed: ")))[:1000]
