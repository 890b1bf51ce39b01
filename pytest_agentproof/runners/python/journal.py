"""Reading what probes/testrun writes down, as it is written. Several processes may write, at once or in turn."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.runners.silence import OUTSIDE_TESTS, Point, Silence

PROCESS = "process"
_NOT_REACHED = "The run ended before this test."
_MISSING = ("ImportError", "ModuleNotFoundError", "AttributeError")
_NOTHING = Attempt(Status.PASSED)
_RED = (Status.FAILED, Status.ERROR)


class Journal:
    def __init__(self, runner: str, is_test_side: Callable[[str], bool], silence: Silence) -> None:
        self._runner = runner
        self._is_test_side = cache(is_test_side)
        self._silence = silence
        self.began = self.has_collected = self.has_workers = False
        self.obstacles: list[str] = []
        self._attempts: dict[str, Attempt] = {}
        self._running: dict[str, list[str]] = {}
        """The tests that have started, the earliest first, each with its subtests so far."""
        self._shared: set[str] = set()
        self._read_early: dict[str, Attempt] = {}
        """What each file of tests read as it was imported."""

    def add(self, event: dict[str, Any]) -> Iterator[Attempt]:
        point = Point(f"{self._runner} to go on")
        match event.pop("event"):
            case "began":
                self.began, point = True, Point(f"{self._runner} to start")
            case "loading":
                point = Point(f"{event['file']} to load", event["file"])
            case "finished":
                point = Point(f"{self._runner} to exit")
            case "exited":
                point = OUTSIDE_TESTS
            case "fanned-out":
                self.has_workers = True
            case kind:
                yield from self._attempts_in(kind, event)
        if name := next(iter(self._running), ""):
            point = Point(name, self._attempts[name].test.file, name)
        self._silence.reached(point)

    def _attempts_in(self, kind: str, event: dict[str, Any]) -> Iterator[Attempt]:
        if kind == "collected":
            self.has_collected = True
            yield from filter(None, map(self._collected, event["tests"]))
        elif kind == "uncollected":
            status, file = Status(event.pop("status")), event.pop("file")
            self.obstacles += [event["message"]] if status is Status.ERROR else []
            yield Attempt(status, test=Test("", file), blocked=event["message"].startswith(_MISSING), **event)
        elif (name := event.pop("id")) not in self._attempts:
            return
        elif kind == "started":
            self._running[name] = []
        elif kind == "subtest":
            parent, label = self._attempts[name].test, event.pop("label")
            test = replace(parent, id=f"{name}[{label}]", case=", ".join(filter(None, [parent.case, label])))
            self._running.get(name, []).append(test.id)
            self._attempts[test.id] = Attempt(Status(event.pop("status")), test=test, **event)
            yield self._attempts[test.id]
        else:
            yield from self._ended(name, event)

    def _collected(self, about: dict[str, Any]) -> Attempt | None:
        is_selected, earlier = about.pop("selected"), self._attempts.get(about["id"])
        if earlier and earlier.status is not Status.DESELECTED:
            return None
        test = Test(**about)
        attempt = Attempt(Status.NOT_RUN, _NOT_REACHED, test) if is_selected else Attempt(Status.DESELECTED, test=test)
        self._attempts[test.id] = attempt
        return attempt

    def _ended(self, name: str, event: dict[str, Any]) -> Iterator[Attempt]:
        earlier, subtests = self._attempts[name], self._running.pop(name, [])
        used, shared, retries = event.pop("used", None), event.pop("shared", ()), tuple(event.pop("retries", ()))
        attempt = Attempt(Status(event.pop("status")), test=earlier.test, retries=retries, **event)
        if used is not None:
            attempt = self._with_trace(attempt, used, shared)
        # A test that runs twice, as in two of tox's environments, keeps its failure, and a skip hides no pass.
        if earlier.status in _RED or (earlier.holds and attempt.status is Status.SKIPPED):
            return
        self._attempts[name] = attempt
        yield attempt
        yield from (replace(self._attempts[each], used=attempt.used, read=attempt.read) for each in subtests)

    def _with_trace(self, attempt: Attempt, used: list[str], shared: list[str]) -> Attempt:
        if shared:
            for_all, kept = with_uses(_NOTHING, shared, self._is_test_side)
            self._shared.update(for_all.used or (), kept)
        for file, notes in groupby(sorted((note for note in shared if "\0" in note), key=_reader), key=_reader):
            self._read_early[file] = with_uses(self._read_early.get(file, _NOTHING), notes, self._is_test_side)[0]
        early = self._read_early.get(attempt.test.file, _NOTHING)
        attempt, kept = with_uses(replace(attempt, used=early.used, read=early.read), used, self._is_test_side)
        self._shared |= kept
        return attempt

    def end(self, how: str) -> Iterator[Attempt]:
        """Finish the run. `how` says how the process ended, for the tests that were still running."""
        hung = self._silence.hung
        for name in self._running:
            message = self._silence.message if hung else f"While this test ran, {how}"
            is_culprit = not hung or name == self._silence.point.test
            if is_culprit and self._attempts[name].status not in _RED:
                yield Attempt(Status.NOT_RUN, message, self._attempts[name].test, overdue=hung, crashed=not hung)
        yield Attempt(Status.PASSED, used=frozenset(self._shared))


def _reader(note: str) -> str:
    return note.partition("\0")[2]


def with_uses(attempt: Attempt, notes: Iterable[str], is_test_side: Callable[[str], bool]) -> tuple[Attempt, set[str]]:
    """Add a trace to an attempt.

    Also returns the part that affects all tests, as the source may cache what it reads.
    """
    used, read, shared = set(), set(), set()
    for note, separator, reader in (note.partition("\0") for note in notes):
        used.add(sys.intern(note))
        if separator and reader and is_test_side(reader):
            read.add(note.removeprefix("read:"))
        elif separator:
            shared |= {note, f"source {note}"}
    all_read = attempt.read | read if read else attempt.read  # thousands of tests may share one set
    return replace(attempt, used=(attempt.used or frozenset()) | used, read=all_read), shared
