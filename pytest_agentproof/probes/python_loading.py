"""The one patch of Python's source loader. It logs a side's module, instruments it if asked, and keeps its bytecode."""

from __future__ import annotations

import builtins
import hashlib
import marshal
import os
import sys
from importlib import machinery, util

from .python_log import report
from .python_side import HERE, SIDE, is_own, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

NOTES, KEEPING, FLAGS = "__agentproof_notes__", "__agentproof_keeping__", "__agentproof_lines__"
"""The names in `builtins` that instrumented code uses."""
# These translate or ship a function's bytecode.
_COMPILERS = rb"\b(numba|torch|triton|taichi|cloudpickle|dill|ray|pyspark|pony|__code__)\b"
_PACKAGE = sys.modules[__package__]
_usual_get_code = machinery.SourceFileLoader.get_code

askers: dict[str, Callable[[str, bytes], Any]] = {}
"""By parameter of python_instrumenting.instrumented: gives its value for a file and its source, if it has one."""


def _get_code(loader: machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    file = loader.get_filename(fullname)
    source = read(file) if is_own(os.path.abspath(file)) else None
    if source is None:
        return _usual_get_code(loader, fullname)
    report("module", os.path.abspath(file), source)
    if type(loader) is not machinery.SourceFileLoader:  # a subclass may transform the source
        return loader.source_to_code(source, file)
    wishes = {name: wish for name, ask in askers.items() if (wish := ask(file, source))}

    def make() -> CodeType:
        code = loader.source_to_code(source, file)  # in any case, for its errors and warnings
        if not wishes:
            return code
        sys.modules.setdefault(_PACKAGE.__name__, _PACKAGE)  # a test may have emptied that
        from .python_instrumenting import instrumented

        return compile(instrumented(source, file, **wishes), file, "exec", dont_inherit=True)

    instrumenter = read(os.path.join(HERE, "python_instrumenting.py")) if wishes else b""
    # Code that another process has compiled would spare this one a warning that it takes for an error.
    errors = [each for each in getattr(sys.modules.get("warnings"), "filters", ()) if each[0] == "error"]
    return _cached(f"{file} {sorted(wishes)} {errors}", repr((wishes, instrumenter)).encode() + source, make)


def takes_stores(source: bytes) -> bool:
    import re

    return not re.search(_COMPILERS, source)


def _cached(name: str, made_of: bytes, make: Callable[[], CodeType]) -> CodeType:
    """Return the code that `make` returns, cached by a hash of what it is made of, so that it cannot be stale."""
    key = hashlib.sha256(util.MAGIC_NUMBER + bytes([sys.flags.optimize]) + made_of).digest()
    cached = os.path.join(SIDE["bytecode"], hashlib.sha256(os.fsencode(name)).hexdigest()[:24])
    stored = read(cached)
    if stored and stored[:32] == key:
        code: CodeType = marshal.loads(stored[32:])
        return code
    code = make()
    try:
        with open(os.fsencode(f"{cached}.{os.getpid()}"), "wb") as draft:
            draft.write(key + marshal.dumps(code))
        os.replace(draft.name, os.fsencode(cached))
    except OSError:
        pass
    return code


def after_import(name: str, act: Callable[[ModuleType], None]) -> None:
    """Call `act` with the module of this name once it has been executed, and before its importer gets it."""
    execute = machinery.SourceFileLoader.exec_module

    def watched(loader: machinery.SourceFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        if loader.name == name:
            act(module)

    # `warnings` skips importlib's frames by their file's name. Under any other name, a warning that a module gives on
    # import would be put down to this frame, and would miss a filter that makes it an error in the importer.
    watched.__code__ = watched.__code__.replace(co_filename="<frozen importlib._bootstrap_external>")
    machinery.SourceFileLoader.exec_module = watched  # type: ignore[assignment,method-assign]


def install() -> None:
    # Traced functions store into this, also where joblib has sent one to another process by value.
    vars(builtins).setdefault(NOTES, {})
    machinery.SourceFileLoader.get_code = _get_code  # type: ignore[assignment]
