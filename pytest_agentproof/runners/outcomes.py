"""What all runners do to the outcomes that they read: keep the worst of each test, and keep its texts short."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Status, Test
from pytest_agentproof.runtime.commands import tail

_WEIGHT = {Status.SKIPPED: 1, Status.PASSED: 2, Status.NOT_RUN: 3, Status.FAILED: 4, Status.ERROR: 4}
_MOST_MESSAGE = 2000
MOST_LINES = 200
MOST_TEXT = 20_000
_KEPT_LINES = 2000
_COLOURS = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def last_lines() -> deque[str]:
    """An empty buffer for a test's output. It drops the earliest lines, since a test may print for ever."""
    return deque(maxlen=_KEPT_LINES)


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def shortened(message: str) -> str:
    return message if len(message) <= _MOST_MESSAGE else f"{message[:_MOST_MESSAGE].rpartition(' ')[0]} …"


def end_of(output: str) -> str:
    """As much of some output as a report keeps."""
    return tail(output, MOST_LINES, MOST_TEXT)


def keeping_failures(attempts: Iterable[Attempt]) -> Iterator[Attempt]:
    """A test that one command runs several times, as under two configurations, keeps its worst outcome."""
    worst: dict[Test, Attempt] = {}
    for attempt in attempts:
        key = Test(attempt.test.id, attempt.test.file)
        earlier = worst.get(key) if attempt.test.id else None
        if earlier is None or _weight(attempt) > _weight(earlier):
            worst[key] = attempt
            yield attempt
        elif attempt.status in TROUBLE and attempt.message not in ("", earlier.message, *earlier.retries):
            worst[key] = replace(earlier, retries=(*earlier.retries, attempt.message))
            yield worst[key]


def _weight(attempt: Attempt) -> tuple[int, bool]:
    return _WEIGHT.get(attempt.status, 0), attempt.holds and bool(attempt.retries)
