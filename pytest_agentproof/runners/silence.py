"""Telling a run that hangs from one that makes progress."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    """What a run is waiting for. It must be the same in both sides' copies, so that their runs can be compared."""

    what: str
    """The words that follow "waiting for": a test's id, `tests/test_cart.py to load`, `pytest to exit`."""
    file: str = ""
    """The file of tests that it belongs to, from the repository's top. Running that file reaches the point again."""
    test: str = ""
    """The id of the test that it belongs to."""


OUTSIDE_TESTS = Point("the command")
"""No test runner is at work, as during a build or a lint step. Only here does output count as progress."""


class Silence:
    def __init__(self, limit_at: Callable[[Point], float] = lambda _: math.inf) -> None:
        self._limit_at = limit_at
        self._since = time.monotonic()
        self.point = OUTSIDE_TESTS
        self.longest: dict[Point, float] = {}
        """For each point that the run got past, the longest that it was silent there."""
        self.hung = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since

    def begin(self) -> None:
        """A process is about to start. The time since the last one ended is not its silence."""
        self.point, self._since = OUTSIDE_TESTS, time.monotonic()

    def reached(self, point: Point) -> None:
        """The run made progress. Where several tests run at once, name the one that has run longest."""
        if not self.hung:
            self.longest[self.point] = max(self.longest.get(self.point, 0), self.seconds)
            self.point, self._since = point, time.monotonic()

    def is_too_long(self) -> bool:
        self.hung = self.hung or self.seconds > self._limit_at(self.point)
        return self.hung

    @property
    def message(self) -> str:
        """The message for a hang. It names no duration, so that the same hang reads the same in every run."""
        return f"It hung while waiting for {self.point.what}, and was stopped. If it is only slow, raise timeouts.test."
