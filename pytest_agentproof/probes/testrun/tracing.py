"""Notes which of a copy's functions run and which of its files are read, for the test that is running.

Each function gets one dictionary store as it is imported, which costs far less than a trace function. The notes:

    PATH::NAME          a function ran, or one nested in it
    import:PATH         a module was imported, with those stores
    import:PATH\\0USER    the project's file that first imported it, if one did
    exec:PATH           a file was executed without them
    read:PATH\\0READER   a file was read; READER is the project's file that did so itself, if one did
    list:PATH           a folder was listed
    line:…              a changed line ran, in any process: see python_lines.py
    process             another process may have done anything
"""

from __future__ import annotations

import builtins
import contextlib
import linecache
import os
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .. import python_loading
from ..python_log import listen
from ..python_side import is_standard

# These read source only to show it, or walk folders only to find tests and modules.
_ONLOOKERS = frozenset({"_pytest", "coverage", "doctest", "hypothesis", "logging", "traceback", "warnings", "unittest"})
# These hand over what they read, and keep nothing.
_PARSERS = frozenset({"PIL", "numpy", "pandas", "py", "yaml", "ruamel", "syrupy", "pytest_regressions", "anyio"})
# The standard library starts these to learn about the machine.
_HARMLESS = frozenset({"uname", "ldconfig", "gcc", "cc", "ld", "objdump", "file", "lsb_release", "sysctl", "ver"})
_NOT_THE_PROJECT = re.compile(r"site-packages|__pycache__|\.hypothesis|\.pytest_cache")
_SPAWNS = ("os.system", "os.exec", "os.fork", "os.forkpty", "os.spawn", "os.startfile")


class _Keeping:
    """Around statements whose work is kept: for the callers of the function `users`, or if that is empty, for all."""

    def __init__(self, flush: Callable[[], None], entered: list[str], users: str) -> None:
        self._flush, self._entered, self._users = flush, entered, users

    def __enter__(self) -> None:
        self._flush()
        self._entered.append(self._users)

    def __exit__(self, *_: object) -> None:
        self._flush()
        self._entered.remove(self._users)


class Tracer:
    def __init__(self, top: str) -> None:
        self.top = top + os.sep
        self.notes: dict[str, None] = {}
        self.shared: set[str] = set()
        """What was used where the result may be kept: by an import, a cache or a store to a global."""
        self._own: set[str] = set()
        self._keeping: list[str] = []
        self._kept: dict[str, set[str]] = {}
        self._imported: set[str] = set()
        self.in_a_test = False
        self._lines: Any = sys.modules.get("agentproof_probes.python_lines")
        self._has_spawned = False
        self._child_seconds = os.times()[2:4]

    def install(self) -> None:
        vars(builtins).update({python_loading.NOTES: self.notes, python_loading.KEEPING: self._keeper})
        python_loading.askers["path"] = self._path_to_trace
        for module in list(sys.modules.values()):
            if path := self._relative(getattr(module, "__dict__", {}).get("__file__") or ""):
                self.shared.add(f"exec:{path}")
        listen(_AUDITED, self._audit)

    def take(self, times: Any = os.times) -> set[str]:
        """What was used since the last call."""
        self._flush()
        own, self._own = self._own, set()
        for file in [file for file in list(linecache.cache) if str(file).startswith(self.top)]:
            del linecache.cache[file]  # or the next test would not be seen to read it
        earlier, self._child_seconds = self._child_seconds, times()[2:4]
        # No audit event tells of multiprocessing's children.
        children = getattr(sys.modules.get("multiprocessing.process"), "_children", None)
        if children or (earlier != self._child_seconds and "multiprocessing.popen_fork" in sys.modules):
            own.add("process")
        return self.with_kept(own)

    def with_kept(self, notes: set[str]) -> set[str]:
        """Return these notes, and what the functions among them used when they filled a cache."""
        while fresh := set().union(*(self._kept[note] for note in self._kept.keys() & notes)) - notes:
            notes |= fresh
        return notes

    def _flush(self) -> None:
        noted = self._lines.take() if self._lines else []
        noted += list(self.notes)
        if not noted:
            return
        for note in noted:  # one at a time, since other threads may be adding
            self.notes.pop(note, None)
        self._own.update(noted)
        for users in list(self._keeping):
            (self._kept.setdefault(users, set()) if users else self.shared).update(noted)

    def _keeper(self, users: str) -> _Keeping:
        return _Keeping(self._flush, self._keeping, users)

    def _relative(self, path: str) -> str:
        whole = os.path.abspath(path) if isinstance(path, str) and path and path[0] != "<" else ""
        rest = (whole + os.sep)[len(self.top) : -1] if (whole + os.sep).startswith(self.top) else None
        if rest is None or _NOT_THE_PROJECT.search(rest):
            return ""
        return rest.replace(os.sep, "/") or "."

    def _path_to_trace(self, file: str, source: bytes) -> str:
        if not ((path := self._relative(file)) and python_loading.takes_stores(source)):
            return ""
        self._imported.add(path)
        self.shared |= {f"import:{path}", f"import:{path}\0{self._importer()}"}
        return path

    def _importer(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame and not (path := self._relative(frame.f_code.co_filename)):
            frame = frame.f_back
        return path

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        with contextlib.suppress(OSError, ValueError, TypeError, IndexError):  # it would become the test's
            if event == "open":
                if not isinstance(arguments[0], (int, bytes)) and not arguments[2] & os.O_WRONLY:
                    self._opened("read", os.fspath(arguments[0]))
            elif event in ("os.listdir", "os.scandir"):
                self._opened("list", os.fsdecode(arguments[0] or "."))
            elif event in ("exec", "import"):
                path = self._relative(arguments[1] if event == "import" else getattr(arguments[0], "co_filename", ""))
                self.shared.update([f"exec:{path}"] if path and path not in self._imported else [])
            elif self._has_spawned if event == "socket.connect" else _program(event, arguments) not in _HARMLESS:
                # Plugins and packages ask these for a version as they load. Only a test could make more of them.
                asks_version = _program(event, arguments) in ("git", "hg")
                self._has_spawned |= not asks_version
                self.notes.update({} if asks_version and not self.in_a_test else {"process": None})

    def _opened(self, how: str, file: str) -> None:
        if not (path := self._relative(file)):
            return
        is_lookup = how == "list" or path.endswith(".py")
        frame: FrameType | None = sys._getframe(3)  # above the audit hook
        itself = True
        while frame and not (reader := self._relative(frame.f_code.co_filename)):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if is_lookup and (package in _ONLOOKERS or "importlib._bootstrap" in frame.f_code.co_filename):
                return
            standard = is_standard(frame.f_code.co_filename) or frame.f_code.co_filename.startswith("<frozen")
            itself = itself and (package in _PARSERS or standard)
            frame = frame.f_back
        if how == "list":
            self.shared.update([f"list:{path}"] if frame else [])
        else:
            self.notes[f"read:{path}\0{reader if frame and itself else ''}"] = None


def _program(event: str, arguments: tuple[Any, ...]) -> str:
    is_named = event in ("subprocess.Popen", "os.posix_spawn")
    return os.path.basename(os.fsdecode(arguments[0] or arguments[1][0])) if is_named else event


_AUDITED = frozenset(
    {
        "open",
        "os.listdir",
        "os.scandir",
        "exec",
        "import",
        "socket.connect",
        "subprocess.Popen",
        "os.posix_spawn",
        *_SPAWNS,
    }
)
