"""Loaded into a side's Python processes under `app.clock`: the time of day follows the contract's."""

from __future__ import annotations

import functools
import importlib
import mmap
import os
import struct
import sys
import time
from importlib import machinery, util
from typing import Any

_FILE = os.environ["AGENTPROOF_CLOCK"]
_real_sleep = time.sleep


def _time_machine() -> Any:
    """Import the project's time-machine, or else the one that the proof runs with."""
    # It would import pytest, which some apps take for a sign that they are under test.
    kept_out = [name for name in ("pytest", "dateutil") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(kept_out))  # type: ignore[arg-type]
    try:
        version, _, folder = os.environ.get("AGENTPROOF_TIME_MACHINE", "").partition(" ")
        if util.find_spec("time_machine") is None and version == sys.implementation.cache_tag:
            for name in ("_time_machine", "time_machine"):
                if (spec := machinery.PathFinder.find_spec(name, [folder])) and spec.loader:
                    sys.modules[name] = util.module_from_spec(spec)
                    spec.loader.exec_module(sys.modules[name])
        return importlib.import_module("time_machine")
    finally:
        for name in kept_out:
            del sys.modules[name]


def _offset() -> float:
    return float(struct.unpack_from("<d", _shared)[0])


def _elapsed() -> float:
    return time.monotonic() + float(struct.unpack_from("<d", _shared, 8)[0])


def _sleep(seconds: float) -> None:
    """Sleep, but wake when the clock is moved past the end, as a worker that waits for its next round must."""
    end = _elapsed() + seconds
    _real_sleep(min(seconds, 0.05))
    while (left := end - _elapsed()) > 0:
        _real_sleep(min(left, 0.05))


def _follow() -> str:
    try:
        time_machine = _time_machine()
    except ImportError:
        return f"lacks {sys.executable}"
    traveller = time_machine.travel(time.time()).start()
    real_time = time_machine.escape_hatch.time.time_ns
    traveller.time_ns = lambda: real_time() + round(_offset() * 1e9)
    time.sleep = functools.partial(_sleep)  # as a built-in function, it must not become a method in a class
    return "python"


with open(_FILE, "rb") as _file:
    _shared = mmap.mmap(_file.fileno(), 0, access=mmap.ACCESS_READ)
with open(f"{_FILE}.followers", "a", encoding="utf-8") as _followers:
    _followers.write(f"{_follow()}\n")
