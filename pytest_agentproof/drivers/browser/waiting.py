"""Waiting for an event that a listener collects."""

import asyncio
import contextlib
from collections.abc import Callable


async def until(condition: Callable[[], object], seconds: float) -> None:
    """Wait until the condition holds, or the time is up."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.01)
