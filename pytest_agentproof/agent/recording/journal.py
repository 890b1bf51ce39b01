"""A recording on disk: a folder with an append-only journal, and the git objects of its checkpoints."""

import base64
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from pytest_agentproof.agent.recording import entries
from pytest_agentproof.agent.recording.entries import Answered, Asked, Checkpoint, Ended, Entry, Proved, Started, unfold
from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply, ModelRequest
from pytest_agentproof.agent.recording.wire.bodies import Object
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.excerpt import shown
from pytest_agentproof.files import make_ignored_folder, reading
from pytest_agentproof.record.base import first_problem

RECORDINGS = Path(".agentproof", "recordings")
JOURNAL = "journal.jsonl"

_NAME = re.compile(r"\w([\w.-]{0,78}\w)?")


def new_folder(root: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise WrongUsage(f"{shown(name)} cannot name a recording. Use up to 80 letters and digits, with - _ . between.")
    folder = root / RECORDINGS / name
    try:
        make_ignored_folder(root / RECORDINGS.parent)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700)
    except OSError as error:
        if folder.exists():
            raise WrongUsage(f"The recording {name} exists. Choose another --name, or delete {folder}.") from None
        raise WrongUsage(f"{folder} cannot be made: {error.strerror}.") from None
    return folder


def folder_of(root: Path, name: str) -> Path:
    """Find a recording by its name, or by the path of its folder."""
    for folder in (root / RECORDINGS / name, Path(name)):
        if (folder / JOURNAL).is_file():
            return folder.resolve()
    names = sorted(journal.parent.name for journal in (root / RECORDINGS).glob(f"*/{JOURNAL}"))
    if not names:
        raise WrongUsage(f"{root} has no recordings. Make one with: agentproof record --name NAME -- COMMAND")
    likely = get_close_matches(name, names, n=10, cutoff=0)
    raise WrongUsage(f"There is no recording {shown(name)}. Name one of these: {', '.join(likely)}.")


def write_privately(path: Path, content: bytes, mode: str) -> None:
    with open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


def append(folder: Path, entry: Entry) -> None:
    stated = {"type": entry.type} | ({"agentproof_recording": entries.FORMAT} if isinstance(entry, Started) else {})
    # Not pydantic's own JSON, which refuses the lone surrogates that a tool's cut output can hold.
    line = json.dumps(stated | entry.model_dump(exclude_defaults=True), separators=(",", ":"))
    write_privately(folder / JOURNAL, f"{line}\n".encode(), "ab")


@dataclass(frozen=True)
class Recording:
    folder: Path
    started: Started
    exchanges: tuple[Exchange, ...]
    checkpoints: tuple[Checkpoint, ...]
    keys: frozenset[str]
    """The environment variables from which the agent took its credentials."""
    ended: Ended | None
    """The journal's closing entry. None if the recorder was killed."""
    proved: Proved | None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def calls(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.number]

    @property
    def first_tree(self) -> str:
        return self.started.checkpoint.tree

    @property
    def last_tree(self) -> str:
        return self.checkpoints[-1].tree

    @property
    def whole(self) -> bool:
        """Whether `last_tree` is what the agent left."""
        return bool(self.ended and self.ended.checkpoint)

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls.read(folder / JOURNAL)

    @classmethod
    def read(cls, journal: Path) -> Self:
        lines = list(_entries(journal))
        if not lines or not isinstance(started := lines[0][1], Started):
            raise Unreadable(f"{journal}:1: this is not a recording: it does not begin with a `started` entry.")
        found = [entry for _, entry in lines]
        taken = [entry.checkpoint for entry in found if isinstance(entry, Started | Asked | Ended)]
        return cls(
            journal.parent,
            started,
            _exchanges(journal, lines),
            tuple(checkpoint for checkpoint in taken if checkpoint),
            frozenset(key for entry in found if isinstance(entry, Asked) for key in entry.keys),
            next((entry for entry in found if isinstance(entry, Ended)), None),
            next((entry for entry in reversed(found) if isinstance(entry, Proved)), None),
        )


def _entries(journal: Path) -> Iterator[tuple[int, Entry]]:
    with reading(journal), journal.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and (entry := _entry(line, f"{journal}:{number}")):
                yield number, entry


def _entry(line: bytes, place: str) -> Entry | None:
    """Parse a line. Returns None for a kind that a later version added, and for a last line that was cut off."""
    try:
        written = json.loads(line)
    except (ValueError, RecursionError):
        if not line.endswith(b"\n"):
            return None
        written = None
    if not isinstance(written, dict):
        raise _damaged(place, "this line is not a JSON object")
    if isinstance(version := written.get("agentproof_recording"), int) and version > entries.FORMAT:
        raise Unreadable(f"{place}: this recording has format {version}. Upgrade pytest-agentproof to read it.")
    kind = entries.KINDS.get(str(written.get("type")))
    try:
        return kind.model_validate(written) if kind else None
    except ValidationError as error:
        raise _damaged(place, first_problem(error)) from None


def _exchanges(journal: Path, lines: list[tuple[int, Entry]]) -> tuple[Exchange, ...]:
    exchanges: dict[int, Exchange] = {}
    bodies: dict[int, Object] = {}
    calls = 0
    for number, entry in lines:
        try:
            if isinstance(entry, Asked):
                bodies[entry.id] = unfold(entry.fields, bodies)
                request = ModelRequest(entry.method, entry.target, entry.headers, bodies[entry.id], entry.sha256)
                calls += bool(request.dialect)
                tree = entry.checkpoint.tree if entry.checkpoint else None
                exchanges[entry.id] = Exchange(calls if request.dialect else 0, request, entry.time, tree)
            elif isinstance(entry, Answered):
                exchanges[entry.id] = _answered(exchanges[entry.id], entry)
        except LookupError:
            raise _damaged(f"{journal}:{number}", "this line refers to a request that is not there") from None
        except ValueError:
            raise _damaged(f"{journal}:{number}", "the body cannot be decoded") from None
    return tuple(exchanges.values())


def _answered(exchange: Exchange, entry: Answered) -> Exchange:
    content = base64.b64decode(entry.body) if entry.base64 else entry.body.encode()
    reply = ModelReply(
        entry.status, entry.headers, content, entry.source, entry.stands_for, dropped=entry.ending == "dropped"
    )
    return replace(exchange, reply=reply, ending=entry.ending, first_byte=entry.first_byte, answered=entry.time)


def _damaged(place: str, cause: str) -> Unreadable:
    return Unreadable(f"{place}: the recording is damaged: {cause}. To keep the calls before it, cut the file there.")
