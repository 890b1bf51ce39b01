"""Record an agent's run, replay it, bisect it and fork it. Only the proxy needs the `record` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.installation import require_extra

if TYPE_CHECKING:
    from pytest_agentproof.agent.recording.launching import BaseUrls

__all__ = ["record"]


def require_proxy(purpose: str) -> None:
    require_extra("record", "aiohttp", purpose=purpose)


@contextmanager
def record(name: str, *, upstream: str | None = None, folder: Path | str = ".") -> Iterator["BaseUrls"]:
    """Record the model calls of SDK clients that are made inside the block, and the files at each call.

    `folder` is where the agent works. When this program itself runs under `agentproof record`, `replay` or `fork`,
    that command's proxy serves it and no second recording is made.
    """
    require_proxy("Recording")
    from pytest_agentproof.agent.recording.session import recording_this_program

    with recording_this_program(name, upstream, Path(folder).resolve()) as addresses:
        yield addresses
