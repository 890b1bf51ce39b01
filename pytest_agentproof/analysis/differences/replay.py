"""A process on each side that makes calls: probes/python_replay.py."""

import contextlib
import json
import queue
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self, TypeAlias

from pytest_agentproof.analysis.differences.comparing import unplaced
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import confined
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import Child, Stopped

Answer: TypeAlias = dict[str, Any]
_IMPORT_SECONDS = 120
_MOST_RESTARTS = 8


@dataclass(frozen=True)
class Setting:
    """What a side's process needs to know. Paths are from the repository's top."""

    copy: Copy
    changed: Mapping[str, list[tuple[int, int]]]
    edited: Mapping[str, list[int]]
    folders: Sequence[str]
    django: str
    subjects: Sequence[str]


class Replay:
    def __init__(self, setting: Setting, hash_seed: int, other: Copy) -> None:
        self._setting, self._hash_seed = setting, hash_seed
        self._copy = copy = setting.copy
        self._log = copy.new_log()
        # An argument that a check passed on one side may hold that side's path.
        self._places = {str(copy.top): "<root>", str(other.top): "<root>"}
        self._child: Child | None = None
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._restarts = 0

    def ask(self, kind: str, requests: Sequence[Any], seconds: float) -> list[Answer]:
        """The process is ended if an answer takes longer, as in compiled code that heeds no timer."""
        answers: list[Answer] = []
        while len(answers) < len(requests) and self._restarts < _MOST_RESTARTS:
            self._send([[kind, request] for request in requests[len(answers) :]])
            while len(answers) < len(requests) and self._child:
                answers.append(self._next(seconds))
        return answers + [{"invalid": "not tried"}] * (len(requests) - len(answers))

    def _send(self, rows: list[Any]) -> None:
        child = self._child or self._start()
        content = "".join(json.dumps(row) + "\n" for row in rows).encode()
        in_background(lambda: _write(child.popen.stdin, content))

    def _start(self) -> Child:
        setting, copy = self._setting, self._copy
        with confined(copy) as confinement:
            self._child = child = copy.supervisor.start(
                [copy.python, str(copy.probes.folder / "python_replay.py")],
                cwd=copy.root,
                env=copy.environment({"PYTHONHASHSEED": str(self._hash_seed)}, self._log),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        self._places[confinement.env["TMPDIR"]] = "<state>"
        self._lines = lines = queue.SimpleQueue[bytes]()
        in_background(lambda: _read(child.popen.stdout, lines))
        folders = [*(copy.top / folder for folder in setting.folders), copy.root, copy.root / "src"]
        asked = {
            "changed": {str(copy.top / path): spans for path, spans in setting.changed.items()},
            "edited": {str(copy.top / path): lines for path, lines in setting.edited.items()},
            "folders": [confinement.env["TMPDIR"], str(copy.top)],
            "refusals": str(confinement.log),
            "path": list(dict.fromkeys(map(str, folders))),
            "django": setting.django,
            "subjects": setting.subjects,
        }
        self._send([asked])
        if self._next(_IMPORT_SECONDS):
            raise SideError(f"importing it on the {copy.spec.side} side ends the process, or never ends")
        return child

    def _next(self, seconds: float) -> Answer:
        try:
            if line := self._lines.get(timeout=seconds):
                answer: Answer = json.loads(unplaced(line.decode(), self._places))
                return answer
            answer = {"raises": "the process ends", "message": ""}
        except queue.Empty:
            answer = {"hangs": True}
        except (ValueError, RecursionError):
            answer = {"invalid": "unreadable"}
        if self._copy.supervisor.stopping.is_set():
            raise Stopped
        self._restarts += 1
        self.close()
        return answer

    def require_own_code(self) -> None:
        if wrong := self._copy.loads(self._log).wrong_code:
            raise SideError(wrong)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()
            with contextlib.suppress(OSError):
                assert child.popen.stdin
                child.popen.stdin.close()


def _write(pipe: IO[bytes] | None, content: bytes) -> None:
    assert pipe
    pipe.write(content)
    pipe.flush()


def _read(pipe: IO[bytes] | None, lines: "queue.SimpleQueue[bytes]") -> None:
    assert pipe
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(b"")


class Pair:
    """Its processes start with the first request."""

    def __init__(self, settings: Sequence[Setting], hash_seed: int) -> None:
        before, after = settings
        self.before, self.after = Replay(before, hash_seed, after.copy), Replay(after, hash_seed, before.copy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.before.close()
        self.after.close()

    def ask(self, kind: str, requests: Sequence[Any], seconds: float = 30) -> list[tuple[Answer, Answer]]:
        before = in_background(lambda: self.before.ask(kind, requests, seconds))
        try:
            after = self.after.ask(kind, requests, seconds)
        finally:
            earlier = before.result()
        return list(zip(earlier, after, strict=True))
