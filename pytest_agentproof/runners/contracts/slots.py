"""How many attempts may run at once, and whose turn is next."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pytest_agentproof.git.patch import SideName

_MOST_WAITING = 16
"""Attempts that have given up their slots. Each still holds an app, and perhaps a page."""


@dataclass(eq=False)
class _Claim:
    side: SideName
    is_urgent: Callable[[], bool]
    granted: threading.Event = field(default_factory=threading.Event)


class Slots:
    """Where the sides share slots, the base gets all but one, and so runs ahead.

    A fix fails there only once a timeout has passed, and that time is then filled by the patch's attempts.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._lock = threading.Lock()
        self._queued: list[_Claim] = []
        self._holding: set[_Claim] = set()
        self._waiting: set[_Claim] = set()

    @contextmanager
    def slot(self, side: SideName, is_urgent: Callable[[], bool]) -> Iterator[Callable[[], None]]:
        """Wait for a slot. Yields a function that gives it up early, for an attempt that is only waiting."""
        claim = _Claim(side, is_urgent)

        def give_up() -> None:
            with self._changing():
                if len(self._waiting) < _MOST_WAITING:
                    self._holding.discard(claim)
                    self._waiting.add(claim)

        try:
            with self._changing():
                self._queued.append(claim)
            claim.granted.wait()
            yield give_up
        finally:
            with self._changing():
                self._queued = [each for each in self._queued if each is not claim]
                self._holding.discard(claim)
                self._waiting.discard(claim)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            while self._queued and len(self._holding) < self._count:
                on_base = sum(each.side == "before" for each in self._holding)
                due = "before" if on_base < self._count - 1 else "after"
                claim = min(self._queued, key=lambda each: (not each.is_urgent(), each.side != due))
                self._queued.remove(claim)
                self._holding.add(claim)
                claim.granted.set()
