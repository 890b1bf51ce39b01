"""The child processes of a proof: what one is told, how it starts, and how its events come back."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, STDOUT, Popen
from typing import Annotated

import psutil
from pydantic import Field, TypeAdapter

from pytest_agentproof.events import TICK_SECONDS, Announced, ContractJudged, Event, Finished, Progressed
from pytest_agentproof.git.cache import cache_root
from pytest_agentproof.git.location import Location
from pytest_agentproof.record.base import Json, Note, Record
from pytest_agentproof.record.options import Options

EVENTS = "events.jsonl"
WITHHELD = ("PYTHONPATH", "PYTHONUTF8", "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")


class Handover(Record):
    location: Location
    options: Options
    rootdir: str = ""
    """Where pytest collects. It stands in for the project's root, and holds nothing of the patch's."""
    cwd: str = ""
    parent: int = Field(default_factory=os.getpid)
    withheld: dict[str, str | None] = Field(default_factory=lambda: {name: os.environ.get(name) for name in WITHHELD})
    """The user's values of `WITHHELD`, which are for the copies and must not reach pytest itself."""
    notes: tuple[Note, ...] = ()
    diagnosis: Json = None

    @property
    def environ(self) -> dict[str, str]:
        """The environment that the user had."""
        return {name: value for name, value in {**os.environ, **self.withheld}.items() if value is not None}

    def take_over(self) -> None:
        """Give subprojects the user's PYTHONPATH, and end with the process that started us."""
        os.environ.update({"PYTHONPATH": path} if (path := self.withheld.get("PYTHONPATH")) else {})

        def watch(parent: psutil.Process) -> None:
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)

        def end_with_parent() -> None:
            with contextlib.suppress(psutil.Error):
                watch(psutil.Process(self.parent))
            os._exit(2)  # the reapers end the rest

        threading.Thread(target=end_with_parent, daemon=True).start()


def sealed_environ() -> dict[str, str]:
    """Return the environment for a child that must load nothing of the patch."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}
    fixed = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONIOENCODING": "utf-8", "PYTHONUTF8": "1"}
    return env | fixed | {"AGENTPROOF_CACHE_DIR": str(cache_root())}


def relay(event: Event, file: Path) -> None:
    """In a child: pass an event on to the parent, which makes its own `Finished`."""
    if not isinstance(event, Finished):
        with file.open("ab") as events:
            events.write(event.model_dump_json().encode() + b"\n")


class ChildProof:
    """A process that relays its events through `events.jsonl` in a folder of its own."""

    def __init__(self, command: Sequence[str], folder: Path, cwd: Path, env: Mapping[str, str] | None) -> None:
        self._output = folder / "output.txt"
        (folder / EVENTS).touch()
        self._events, self._unread = (folder / EVENTS).open("rb"), b""
        with self._output.open("wb") as output:
            # In a session of its own, or Ctrl-C would reach it twice, and interrupt its cleaning up.
            self.process = Popen(
                command, cwd=cwd, env=env, stdin=DEVNULL, stdout=output, stderr=STDOUT, start_new_session=True
            )

    @property
    def output(self) -> str:
        return self._output.read_text(encoding="utf-8", errors="replace").strip()

    def new_events(self) -> list[Event]:
        *lines, self._unread = (self._unread + self._events.read()).split(b"\n")
        return [_event_reader().validate_json(line) for line in lines]

    def close(self) -> None:
        self.process.terminate()  # it takes that for Ctrl-C, and ends its apps in good order
        self.process.wait()
        self._events.close()


def follow(children: Sequence[ChildProof]) -> Iterator[Event]:
    """Yield the children's events until all have ended. While no event comes, repeat the latest progress."""
    state, is_running = Progressed(), True
    while is_running:
        is_running = any(child.process.poll() is None for child in children)
        events = [event for child in children for event in child.new_events()]
        state = next((event for event in reversed(events) if isinstance(event, Progressed)), state)
        yield from events or [state]
        time.sleep(TICK_SECONDS / 5 if is_running else 0)


@cache
def _event_reader() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Announced | Progressed | ContractJudged, Field(discriminator="kind")])
