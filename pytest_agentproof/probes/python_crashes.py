"""Loaded into the Python processes of a `run` step: says what ended them, wherever their stderr goes."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FILE = os.environ["AGENTPROOF_CRASHES"]
_DEPTH = "inner" if os.environ.get("AGENTPROOF_INNER") else "outer"
_LOADERS = ("python_loading.py", "runpy.py", "<frozen importlib._bootstrap>", "<frozen importlib._bootstrap_external>")


def _report(kind: str, text: str) -> None:
    try:
        with open(_FILE, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{kind} {_DEPTH} {' '.join(text.split())[:500]}\n")
    except OSError:  # its step is over
        return


def _kind(error: BaseException) -> str:
    """Classify an uncaught error. A SyntaxError from parsing the program's input is a result like any other."""
    frames, link = [], error.__traceback__
    while link:
        frames.append(link.tb_frame)
        link = link.tb_next
    from_a_loader = not frames or frames[-1].f_code.co_filename.endswith(_LOADERS)
    if isinstance(error, ImportError) or (isinstance(error, SyntaxError) and from_a_loader):
        return "load"
    modules = (frame.f_globals.get("__name__") for frame in frames if frame.f_code.co_name == "<module>")
    return "import" if any(name not in (None, "__main__") for name in modules) else "uncaught"


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "sys.excepthook" and isinstance(error := arguments[2], Exception):
        _report(_kind(error), f"{type(error).__name__}: {error}")
    elif event == "cpython.run_file" and not os.path.exists(arguments[0]):
        _report("load", f"can't open file '{os.path.basename(arguments[0])}'")


os.environ["AGENTPROOF_INNER"] = "1"
sys.addaudithook(_audit)
