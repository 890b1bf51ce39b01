"""Flags the patch's changed lines as they run: one byte for each line, in a file that all processes map.

A changed statement gets one store put before it as its file is imported, and no other code is slowed. The flags
outlive a process that is killed, and no trace function is taken from the project's own coverage tool or debugger.
See runtime/lines.py for the plan, and for who clears the flags.
"""

from __future__ import annotations

import builtins
import marshal
import os
import sys
from types import CodeType, FrameType
from typing import Any

from .python_loading import FLAGS, askers, takes_stores
from .python_log import listen
from .python_side import SIDE

_RERUN = os.environ.get("AGENTPROOF_COVERAGE")
_FILE = os.path.join(_RERUN, "lines") if _RERUN else f"{os.environ.get('AGENTPROOF_LOADED')}.lines"
with open(os.fsencode(os.environ["AGENTPROOF_LINES"]), "rb") as _plan:
    _SIZE, _ROWS = marshal.load(_plan)
_WATCHED = {os.path.normpath(os.path.join(SIDE["top"], row[0])): row[1:] for row in _ROWS}
_flags: Any = None


def flags() -> Any:
    global _flags
    if _flags is None:
        import mmap

        try:
            with open(os.open(os.fsencode(_FILE), os.O_RDWR | os.O_CREAT), "r+b") as file:
                if os.fstat(file.fileno()).st_size < _SIZE:
                    file.truncate(_SIZE)
                _flags = mmap.mmap(file.fileno(), _SIZE)
        except OSError:  # its run is over
            _flags = bytearray(_SIZE)
        setattr(builtins, FLAGS, _flags)
    return _flags


def take() -> list[str]:
    """Return notes for the lines that ran since the last call, in any process."""
    notes, now, index = [], flags(), -1
    while (index := now.find(b"\1", index + 1)) >= 0:
        _flags[index] = 0
        _, prefix, start, *_ = next(row for row in reversed(_ROWS) if row[2] <= index)
        notes.append(f"{prefix}{index - start}")
    return notes


def watches(file: str) -> bool:
    return os.path.abspath(file) in _WATCHED


def _lines_to_flag(file: str, source: bytes) -> tuple[int, list[int], Any] | None:
    if not (watches(file) and takes_stores(source)):
        return None
    flags()
    _, start, changed, parts = _WATCHED[os.path.abspath(file)]
    return start, sorted(changed), parts


def _on_exec(_event: str, arguments: tuple[Any, ...]) -> None:
    """Trace a script or a module with its own loader, since these are not instrumented. Tracing is slow."""
    code = arguments[0]
    if not isinstance(code, CodeType) or FLAGS in code.co_names or not watches(code.co_filename):
        return
    _, start, _, parts = _WATCHED[os.path.abspath(code.co_filename)]
    _traced[code.co_filename] = start
    for flag in parts.values():  # a trace function sees only whole lines
        flags()[flag] = 1
    if (_RERUN or (sys.argv[:1] and watches(sys.argv[0]))) and sys.gettrace() in (None, _trace_call):
        import threading

        flags()
        threading.settrace(_trace_call)
        sys.settrace(_trace_call)
    else:
        flags()[start] = 1  # line 0: the file ran unwatched


def _trace_call(frame: FrameType, _event: str, _argument: object) -> Any:
    return _trace_line if frame.f_code.co_filename in _traced else None


def _trace_line(frame: FrameType, event: str, _argument: object) -> Any:
    if event == "line" and frame.f_lineno and (index := _traced[frame.f_code.co_filename] + frame.f_lineno) < _SIZE:
        _flags[index] = 1
    return _trace_line


_traced: dict[str, int] = {}
askers["lines"] = _lines_to_flag
listen(["exec"], _on_exec)
