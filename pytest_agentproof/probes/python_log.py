"""Logs the project's files that this process imports or reads, with their hashes. runtime/provenance.py reads it."""

from __future__ import annotations

import hashlib
import os
import sys

from .python_side import HERE, SIDE, below, counterpart, is_installed, is_own, is_standard, original_of, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

LOG_VARIABLE = "AGENTPROOF_LOADED"
LOG = os.environ.get(LOG_VARIABLE)
_BINARY = getattr(os, "O_BINARY", 0)
reported: set[tuple[str, str]] = set()
_files_read: dict[str, tuple[int, str]] = {}
_listeners: dict[str, list[Callable[[str, tuple[Any, ...]], None]]] = {}


def report(kind: str, path: str, content: bytes | None = None) -> None:
    """Log a loaded file at once, since the app may be killed at any time."""
    if not LOG or (kind, path) in reported:
        return
    reported.add((kind, path))
    if kind == "module":
        reported.add(("file", path))
    digest = "" if content is None else hashlib.sha256(content).hexdigest()
    if kind == "file":
        _files_read[path] = _contracts_served(), digest
    _write(f"{kind}\t{digest}\t{path}\0")


def _report_again(path: str) -> None:
    """Log a file again for each contract that makes a reused app read it."""
    served, digest = _files_read[path]
    if served != (now := _contracts_served()):
        _files_read[path] = now, digest
        _write(f"file\t{digest}\t{path}\0")


def _contracts_served() -> int:
    try:
        return os.path.getsize(f"{LOG}.served")
    except OSError:
        return 0


def _write(row: str) -> None:
    try:
        with open(os.open(LOG or "", os.O_WRONLY | os.O_APPEND | _BINARY), "wb", buffering=0) as log:
            log.write(os.fsencode(row))
    except OSError:  # its run is over, or the disk is full, which the run sees for itself
        return


def _saw(kind: str, path: str) -> None:
    if (kind, path) in reported:
        return
    whole = os.path.abspath(path)
    if is_own(whole) or counterpart(whole):
        if os.path.isfile(whole) and (kind == "module" or os.path.getsize(whole) < 2**24):
            report(kind, whole, read(whole))
        return
    if kind == "module" and not below(whole, SIDE["top"]) and (original := original_of(whole)):
        if read(original) != read(whole):
            report("bypassed", whole)
    elif kind == "module" and _has_a_twin(whole):
        report("twin", whole, read(whole))
    if whole == path:
        reported.add((kind, path))


def _has_a_twin(path: str) -> bool:
    """Whether an outside module's path ends as one of this side's does. It may belong to a clone or a deployment."""
    if is_installed(path, SIDE["top"]) or below(path, SIDE["top"]) or below(path, HERE):
        return False
    parts = path.split(os.sep)[1:]
    return any(os.path.isfile(os.path.join(SIDE["top"], *parts[n:])) for n in range(len(parts)))


def _on_exec(code: Any) -> None:
    name = getattr(code, "co_filename", "<")
    if not name.startswith("<"):
        _saw("module", name)


def _on_import(_name: str, compiled: str | None, *_: Any) -> None:
    if compiled:
        _saw("module", compiled)


def _on_dlopen(library: Any) -> None:
    if library:
        _saw("module", os.fsdecode(library))


def _on_open(path: Any, _mode: Any, flags: int) -> None:
    # The probe's own reads name their file in bytes.
    if not isinstance(path, (int, bytes)) and not flags & (os.O_WRONLY | os.O_RDWR):
        path = os.fspath(path)
        if _files_read and (whole := os.path.abspath(path)) in _files_read:
            _report_again(whole)
        elif not path.endswith((".py", ".pyc")):
            _saw("file", path)
        elif path.endswith(".py") and is_own(whole := os.path.abspath(path)):
            report("text", whole)


HANDLERS: dict[str, Any] = {"exec": _on_exec, "import": _on_import, "open": _on_open, "ctypes.dlopen": _on_dlopen}
"""The handler of each audit event."""


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    try:
        HANDLERS[event](*arguments)
    except (OSError, ValueError, TypeError):  # an audit hook's exception would become the app's
        return


def listen(events: Iterable[str], listener: Callable[[str, tuple[Any, ...]], None]) -> None:
    """The probes share one audit hook, since Python calls each hook even for `id()`."""
    for event in events:
        _listeners.setdefault(event, []).append(listener)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, arguments)


def install() -> None:
    listen(HANDLERS, audit)
    sys.addaudithook(_hook)
    for module in list(sys.modules.values()):  # a .pth file may have imported the project already
        if not is_standard(file := str(getattr(module, "__dict__", {}).get("__file__") or "")):
            audit("import", ("", file))
