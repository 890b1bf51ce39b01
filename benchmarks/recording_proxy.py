"""What the recording proxy adds to a model call, and how a recording grows.

    python -m benchmarks.recording_proxy

The upstream answers at once, so none of the proxy's work is hidden behind the model's own time.
"""

import http.client
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from pytest_agentproof.agent.recording import record
from pytest_agentproof.agent.recording.checkpoints import CheckpointStore
from pytest_agentproof.agent.recording.entries import Checkpoint
from pytest_agentproof.agent.recording.wire import MESSAGES
from pytest_agentproof.agent.recording.wire.dialect import Turn
from tests.agent.recording.model import server, streamed
from tests.harness import Workspace

CALLS = 200
STREAM = streamed(MESSAGES, Turn("assistant", "word " * 200), size=20).encode()


def bodies() -> list[bytes]:
    """A conversation that grows by 2 kB a call, under a system prompt of 20 kB."""
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"{n:9} " * 100} for n in range(2 * CALLS)]
    asked = ({"model": "m", "system": "rule " * 4000, "messages": turns[: 2 * n + 1]} for n in range(CALLS))
    return [json.dumps(body).encode() for body in asked]


def milliseconds(url: str, requests: list[bytes]) -> list[float]:
    connection, times = http.client.HTTPConnection(url.removeprefix("http://")), []
    for body in requests:
        began = time.perf_counter()
        connection.request("POST", "/v1/messages", body, {"x-api-key": "dummy-key-1"})
        connection.getresponse().read()
        times.append(1000 * (time.perf_counter() - began))
    connection.close()
    return times


def main() -> None:
    requests = bodies()
    with (
        tempfile.TemporaryDirectory() as scratch,
        server(lambda h: h.reply(STREAM, headers={"Content-Type": "text/event-stream"})) as upstream,
    ):
        project = Workspace(Path(scratch).resolve())
        project.write({f"src/{n // 50}/{n}.py": f"x = {n}\n" for n in range(1000)}).commit()
        os.environ["AGENTPROOF_CACHE_DIR"] = project.env["AGENTPROOF_CACHE_DIR"]
        time.sleep(1)  # git reads again any file that is as new as its index
        project.git("status")
        direct = milliseconds(upstream.url, requests)

        def added(name: str) -> str:
            with record(name, upstream=upstream.url, folder=project.root) as proxy:
                extra = [a - b for a, b in zip(milliseconds(proxy.anthropic_base_url, requests), direct, strict=True)]
            cuts = statistics.quantiles(extra, n=20)
            return f"median {cuts[9]:.1f} ms, 95th percentile {cuts[18]:.1f} ms"

        sizes = [len(body) // 1000 for body in (requests[0], requests[-1], STREAM)]
        print("{} calls of {} to {} kB, replies of {} kB".format(CALLS, *sizes))
        with patch.object(
            CheckpointStore, "take", return_value=Checkpoint(tree=project.git("rev-parse", "HEAD^{tree}"))
        ):
            print("added, checkpoints apart:", added("apart"))
        print("added, with a checkpoint of 1,000 files:", added("whole"))
        kept = (project.root / ".agentproof/recordings/whole/journal.jsonl").stat().st_size
        print(f"{(sum(map(len, requests)) + CALLS * len(STREAM)) / 1e6:.1f} MB relayed, {kept / 1e6:.1f} MB kept")


if __name__ == "__main__":
    main()
