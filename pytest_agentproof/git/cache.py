"""The user's cache folder, where each checkout has its private objects, copies and earlier results."""

import errno
import functools
import hashlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import make_ignored_folder, write_atomically
from pytest_agentproof.git.damage import remove_damaged

CHECKOUT_MARK = "checkout"
MAKE_ROOM = "Make room (`agentproof clean --all` frees some), and run again."


def remedy_for(error: OSError, otherwise: str = "Fix that, and run again.") -> str:
    return MAKE_ROOM if error.errno in (errno.ENOSPC, errno.EDQUOT) else otherwise


def cache_root() -> Path:
    chosen = os.environ.get("AGENTPROOF_CACHE_DIR")
    root = (Path(chosen).expanduser() if chosen else _usable(user_cache_path("agentproof", appauthor=False))).resolve()
    if os.pathsep in str(root):  # PYTHONPATH could not name the probes
        raise WrongUsage(f"The cache folder {root} has a '{os.pathsep}' in its path. Set AGENTPROOF_CACHE_DIR.")
    return root


@functools.cache
def _usable(usual: Path) -> Path:
    """Return the usual folder, or a temporary one where it is read-only, as it often is in an agent's sandbox."""
    if _is_writable(usual):
        return usual
    return _own_folder(tempfile.gettempdir(), "agentproof-cache") or usual


def _own_folder(temporary: str, name: str) -> Path | None:
    """Return a folder in `temporary` that only this user owns, since code that is kept there will be run."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    folder = Path(temporary, f"{name}-{user}")
    return folder if _is_writable(folder) and folder.lstat().st_uid == user else None


def copies_of(cache: Path) -> Path:
    """Return the folder for a checkout's copies, with no hidden folder in its path if possible.

    Tools such as Jest match their ignore patterns against the absolute path, and find no test below `.cache`.
    """
    if _is_hidden(cache) and (visible := visible_root()):
        return visible / hashlib.sha256(os.fsencode(cache)).hexdigest()[:12]
    return cache / "copies"


@functools.cache
def visible_root() -> Path | None:
    """Return a folder for copies that is not hidden. /var/tmp comes first, since it outlasts a restart."""
    for temporary in filter(os.path.isdir, ("/var/tmp", tempfile.gettempdir())):
        runs_programs = not hasattr(os, "ST_NOEXEC") or not os.statvfs(temporary).f_flag & os.ST_NOEXEC
        if (
            runs_programs
            and not _is_hidden(Path(temporary))
            and (folder := _own_folder(temporary, "agentproof-copies"))
        ):
            return folder.resolve()
    return None


def _is_hidden(folder: Path) -> bool:
    return any(name.startswith(".") or name == "node_modules" for name in folder.parts)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def common_folder() -> Path:
    """Return the folder for marks and locks that belong to no one checkout."""
    return make_ignored_folder(cache_root() / "common")


def cache_of(checkout: Path, objects: Path) -> Path:
    """Prepare and return a checkout's cache folder, with a private object store that extends its `objects`."""
    # Short, because Windows limits the length of the paths inside the copies.
    folder = cache_root() / hashlib.sha256(os.fsencode(checkout)).hexdigest()[:12]
    try:
        make_ignored_folder(folder)  # some CI systems can cache only inside the checkout
        write_atomically(folder / CHECKOUT_MARK, os.fsencode(checkout))  # its time tells when it was last used
        write_atomically(folder / "objects" / "info" / "alternates", os.fsencode(objects) + b"\n")
        (folder / "objects" / "pack").mkdir(exist_ok=True)
        remove_damaged(folder / "objects")
    except OSError as error:
        remedy = remedy_for(error, "Set AGENTPROOF_CACHE_DIR to another folder.")
        raise WrongUsage(f"The cache folder {folder} cannot be written: {error.strerror}. {remedy}") from None
    return folder
