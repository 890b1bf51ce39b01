"""What a proof tells whoever started it. The engine yields these events, and prints nothing."""

import contextlib
import queue
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from pytest_agentproof.record.base import Record
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.steps import Output, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord, Edit

T = TypeVar("T")
TICK_SECONDS = 0.05
CONTRACTS = "contracts"
"""The title of the progress while contracts run."""


class Announced(Record):
    """Something that a person who is waiting should know, such as that packages are being installed."""

    kind: Literal["announced"] = "announced"
    text: str


class Progressed(Record):
    """What the proof is doing. It comes many times a second, so a consumer is never kept waiting."""

    kind: Literal["progressed"] = "progressed"
    title: str = ""
    done: int = 0
    total: int | None = None
    detail: str = ""


class ContractJudged(Record):
    """What was found of one case of a contract."""

    kind: Literal["judged"] = "judged"
    contract: ContractRecord
    is_final: bool = True
    """False for a flip that has yet to be confirmed."""
    originals: dict[str, SideRecord] = {}
    """The runs of its earlier versions on the patch, by their lineage's key."""
    edits: tuple[Edit, ...] = ()
    """The edits that only running shows: an `$unchanged` that now differs."""
    fixtures: dict[str, Any] = {}
    builds: dict[str, tuple[Output, ...]] = {}
    browser: str = ""
    lines: tuple[str, ...] | None = None
    """Notes of the changed lines of Python that it ran on the patch. None if an earlier run stood in for that."""
    page_lines: tuple[str, ...] = ()
    """The same for its page's scripts and style sheets, as far as they were counted."""


class Finished(Record):
    """The last event of a proof that was neither refused nor stopped."""

    report: Report
    folder: Path
    problem: str = ""
    """Why the run fails whatever its report says, as when its evidence could not be written."""

    @property
    def exit_code(self) -> int:
        return int(self.report.result.blocks or bool(self.problem))


Event: TypeAlias = Announced | Progressed | ContractJudged | Finished


class Channel:
    """Carries events from the threads that do the work to the one that yields them."""

    def __init__(self, mask: Callable[[str], str] = str) -> None:
        self._mask = mask
        self._queue = queue.SimpleQueue[Event | None]()
        self._states: list[Callable[[], Progressed]] = [Progressed]
        self._next_tick = 0.0

    def send(self, event: Event) -> None:
        self._queue.put(event)

    def announce(self, text: str) -> None:
        self.send(Announced(text=self._mask(text)))

    @contextlib.contextmanager
    def progress(self, state: Callable[[], Progressed]) -> Iterator[None]:
        """While the block runs, `state` is asked how far it has come."""
        self._states.append(state)
        try:
            yield
        finally:
            self._states.pop()

    def until(self, work: Future[T]) -> Generator[Event, None, T]:
        """Yield the events that come until some work is done, and return its result."""
        work.add_done_callback(lambda _: self._queue.put(None))
        while not (work.done() and self._queue.empty()):
            if time.monotonic() >= self._next_tick:
                state, self._next_tick = self._states[-1](), time.monotonic() + TICK_SECONDS
                yield state.model_copy(update={"detail": self._mask(state.detail)})
            with contextlib.suppress(queue.Empty):
                if event := self._queue.get(timeout=TICK_SECONDS):
                    yield event
        return work.result()
