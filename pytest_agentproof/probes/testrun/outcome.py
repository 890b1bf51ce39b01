"""What became of the running test and its subtests, whatever runs it."""

from __future__ import annotations

import re
import traceback
from collections import Counter
from collections.abc import Mapping
from types import ModuleType, TracebackType
from typing import Any

from .request import relative, repeatable, write

_RED = ("failed", "error")
_UNBOUND = re.compile(r"\(\) (missing \d+ required|takes |got (an unexpected keyword|multiple values|some positional))")


class Outcome:
    def __init__(self, name: str) -> None:
        self.name = name
        self.facts: dict[str, Any] = {}
        self.retries: list[str] = []
        self._labels: Counter[str] = Counter()
        self._has_red_subtest = False

    def note(self, **facts: Any) -> None:
        """Note a result. The first failure stands, and otherwise the last result does."""
        if self.facts.get("status") not in _RED:
            self.facts = facts

    def retry(self, error: str) -> None:
        self.retries.append(error)
        self.facts, self._has_red_subtest = {}, False
        self._labels.clear()

    def subtest(self, title: str | None, parameters: Mapping[str, str], **facts: Any) -> None:
        words = [*filter(None, [title]), *(f"{name}={value}" for name, value in parameters.items())]
        label = " ".join(repeatable(", ".join(words)).split())[:200] or "subtest"
        self._labels[label] += 1
        self._has_red_subtest |= facts["status"] in _RED
        number = f" ({self._labels[label]})" if self._labels[label] > 1 else ""
        write("subtest", id=self.name, label=label + number, **facts)

    def end(self, **more: Any) -> str:
        """Write the test's result, and return its status."""
        if self._has_red_subtest:
            self.note(status="failed", message="One or more of its subtests failed.")
        facts = self.facts or {
            "status": "not_run",
            "message": "Its fixtures were set up, but the test itself never ran.",
        }
        write("ended", id=self.name, **facts, retries=self.retries, **more)
        return str(facts["status"])


def is_of_something_missing(error: BaseException) -> bool:
    """Whether an error says that a module, a name or a signature is not there."""
    if isinstance(error, AttributeError):
        owner = getattr(error, "obj", re)  # of None or a list, it shows a wrong result
        is_namespace = isinstance(owner, (type, ModuleType)) or type(owner).__module__ != "builtins"
        return is_namespace or "does not have" in str(error)
    return isinstance(error, ImportError) or (isinstance(error, TypeError) and bool(_UNBOUND.search(str(error))))


def failing_line(trace: TracebackType | None, files: tuple[str, ...]) -> str:
    """The text of the test's own lines that led to an error. `files` are the ones that hold the test."""
    lines = [frame.line for frame in traceback.extract_tb(trace) if relative(frame.filename) in files]
    return "\n".join(dict.fromkeys(filter(None, lines)))
