"""Tells the side's own files from those of the checkout, of other sides and of installed packages."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
SIDE: dict[str, Any] = {}  # filled in as this file is installed
_SOURCE_FOLDERS = ("", "src", "lib", "python")
_INTERPRETER = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)} | {sys.prefix}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_copies: dict[str, dict[str, str]] = {}


def read(path: str) -> bytes | None:
    """Read a file unseen. It is named in bytes, which tells every probe to ignore this read."""
    try:
        with open(os.fsencode(path), "rb") as file:
            return file.read()
    except OSError:
        return None


def below(path: str, folder: str) -> bool:
    path, folder = path + os.sep, folder.rstrip(os.sep) + os.sep
    return os.path.normcase(path).startswith(os.path.normcase(folder)) if os.name == "nt" else path.startswith(folder)


def is_installed(path: str, project: str = "") -> bool:
    """Whether a path is part of an interpreter or its packages. An interpreter's folder may hold the project."""
    rest = path[len(project) :]
    if "site-packages" in rest or "dist-packages" in rest or "node_modules" in rest:
        return True
    return any(below(path, folder) and not below(project, folder) for folder in _INTERPRETER)


def is_standard(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY + os.sep) and "-packages" not in path


def is_own(path: str) -> bool:
    return below(path, SIDE["top"]) and not is_installed(path, SIDE["top"])


def counterpart(path: str) -> str | None:
    """Return this side's path for a file of the user's checkout, or of another side."""
    if below(path, SIDE["top"]) or below(path, HERE) or "site-packages" in path or below(path, _STANDARD_LIBRARY):
        return None
    path = os.path.realpath(path)
    for other in SIDE["others"]:
        if below(path, other) and not below(path, SIDE["top"]):
            return None if is_installed(path, other) else str(SIDE["top"] + path[len(other) :])
    return None


def onto_side(folder: str) -> str:
    """Move a folder onto this side. One that the side lacks stays, and what is found there is moved later."""
    mapped = counterpart(folder) if folder else None
    return mapped if mapped and os.path.exists(mapped) else folder


def _installed_copies(site: str) -> dict[str, str]:
    """The files that installing the project put into a site-packages folder, each with the project's folder."""
    if site not in _copies:
        copies = {}
        for entry in os.listdir(site) if os.path.isdir(site) else ():
            project = SIDE["distributions"].get(entry.partition("-")[0].lower().replace(".", "_"))
            if project and entry.endswith(".dist-info"):
                rows = os.fsdecode(read(os.path.join(site, entry, "RECORD")) or b"").splitlines()
                copies.update({os.path.normpath(row.partition(",")[0]): project for row in rows})
        _copies[site] = copies
    return _copies[site]


def project_of(path: str) -> tuple[str, str] | None:
    """For a file that installing the project put into site-packages: the project's folder, and its path there."""
    site, found, rest = path.rpartition(f"-packages{os.sep}")
    project = _installed_copies(f"{site}-packages").get(rest) if found and SIDE["distributions"] else None
    # An editable install brings a module or two of its own.
    is_helper = rest.startswith(("__editable__", "_editable_")) or rest.endswith(
        ("_editable.py", "_editable_loader.py")
    )
    return None if project is None or is_helper else (project, rest)


def original_of(path: str) -> str | None:
    """Return this side's path for a module that was installed as a copy, which no patch reaches."""
    project, rest = project_of(path) or ("", "")
    places = [os.path.join(project, folder, rest) for folder in _SOURCE_FOLDERS] if project else []
    return next(filter(os.path.isfile, places), None)
