"""Refuses this process's changes to the checkout. Loaded only where no mount namespace keeps them from it."""

from __future__ import annotations

import errno
import json
import os
import sys
from typing import Any

from .python_log import report

_CHECKOUT, *_SHARED = (os.path.normcase(path + os.sep) for path in json.loads(os.environ["AGENTPROOF_WRITES"]))
_PATHS_AT = {
    **dict.fromkeys(("open", "os.remove", "os.rmdir", "os.truncate", "os.chmod", "shutil.rmtree"), (0,)),
    "sqlite3.connect": (0,),
    "os.rename": (0, 1),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _PATHS_AT or (event == "open" and not _overwrites(arguments[2])):
        return
    for given in (arguments[position] for position in _PATHS_AT[event]):
        if isinstance(given, (str, bytes, os.PathLike)):
            folder, name = os.path.split(os.path.abspath(os.fsdecode(given)))
            path = os.path.join(os.path.realpath(folder), name)
            whole = os.path.normcase(path + os.sep)
            if whole.startswith(_CHECKOUT) and not whole.startswith(tuple(_SHARED)) and "__pycache__" not in path:
                report("wrote", path)
                raise PermissionError(errno.EACCES, "A proof may not change the checkout", path)


def _overwrites(flags: int) -> bool:
    """Whether these flags may overwrite a file. Appending, as to a log, loses nothing."""
    return bool(flags & (os.O_WRONLY | os.O_RDWR) and not flags & os.O_APPEND)


sys.addaudithook(_audit)
