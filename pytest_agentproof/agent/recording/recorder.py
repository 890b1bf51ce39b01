"""Writing a run into its journal as it happens."""

import base64
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from pytest_agentproof.agent.recording import journal
from pytest_agentproof.agent.recording.checkpoints import CheckpointStore
from pytest_agentproof.agent.recording.entries import Answered, Asked, Checkpoint, Ended, Entry, RequestHistory, Segment
from pytest_agentproof.agent.recording.exchange import ModelReply, ModelRequest
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.errors import Refusal


class Recorder:
    """Writes the journal on one thread, in the order of the calls, while the upstream is answering.

    A failure to write never stops the agent. Nothing more is written, and `close` raises the failure.
    """

    def __init__(self, folder: Path, keeper: CheckpointStore, secrets: Secrets) -> None:
        self.folder = folder
        self.exit_code: int | None = None
        """The agent's exit code, once it has ended."""
        self._keeper = keeper
        self._secrets = secrets
        self._history = RequestHistory()
        self._ids = count(1)
        self._worker = ThreadPoolExecutor(1, "agentproof-scribe")
        self._failure: Exception | None = None

    def asked(self, request: ModelRequest) -> tuple[int, Future[None]]:
        """Record a request. Returns its id, and a future that must be done before the agent gets any reply."""
        number = next(self._ids)
        return number, self._write(partial(self._asked, number, request, time.time()))

    def answered(self, number: int, request: ModelRequest, reply: ModelReply, first_byte: float) -> Future[None]:
        return self._write(partial(self._answered, number, request, reply, first_byte, time.time()))

    def close(self) -> None:
        self._write(lambda: Ended(time=time.time(), exit_code=self.exit_code, checkpoint=self._checkpoint()))
        self._worker.shutdown()
        if isinstance(self._failure, OSError):
            cause = self._failure.strerror
            raise Refusal(f"The recording in {self.folder} stops early: {cause}. Fix that, and record again.")
        if self._failure:
            raise self._failure

    def _write(self, entry: Callable[[], Entry]) -> Future[None]:
        def write() -> None:
            try:
                if self._failure is None:
                    journal.append(self.folder, entry())
            except Exception as failure:
                self._failure = failure

        return self._worker.submit(write)

    def _checkpoint(self) -> Checkpoint | None:
        # A file can vanish while git reads it, and a merge with conflicts has no tree at all.
        for _ in range(2):
            try:
                return self._keeper.take()
            except Refusal:
                continue
        return None

    def _asked(self, number: int, request: ModelRequest, moment: float) -> Asked:
        checkpoint = self._checkpoint() if request.dialect else None
        keys = self._secrets.learn_from(request.target, request.headers)
        fields = self._history.fold(number, request.body)
        return Asked(
            id=number,
            time=moment,
            method=request.method,
            target=self._secrets.target(request.target),
            headers=self._secrets.headers(request.headers),
            keys=keys,
            fields={
                field: self._masked(segments) if isinstance(segments, Segment) else tuple(map(self._masked, segments))
                for field, segments in fields.items()
            },
            sha256=request.sha256,
            checkpoint=checkpoint,
        )

    def _masked(self, segment: Segment) -> Segment:
        return Segment(new=tuple(map(self._secrets.hider.value, segment.new))) if segment.new else segment

    def _answered(
        self, number: int, request: ModelRequest, reply: ModelReply, first_byte: float, moment: float
    ) -> Answered:
        content = reply.rewritten(self._secrets.hider, request.dialect).content
        try:
            body, binary = content.decode(), False
        except UnicodeDecodeError:
            body, binary = base64.b64encode(content).decode(), True
        return Answered(
            id=number,
            first_byte=first_byte,
            time=moment,
            source=reply.source,
            stands_for=reply.stands_for,
            status=reply.status,
            headers=self._secrets.headers(reply.headers),
            body=body,
            base64=binary,
            ending=reply.ending(request.dialect),
        )
