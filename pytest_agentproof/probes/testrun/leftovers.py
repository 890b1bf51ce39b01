"""Watches whether the changed tests leave something behind, with which another file's test could be made to pass.

A false alarm costs one more run, of the base's tests. So anything that outlasts the changed file counts.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..python_loading import watch_imports
from ..python_side import below
from .request import REQUEST, TOP, relative, within, write

_THROWN_AWAY = re.compile(r"__pycache__|\.hypothesis|\.pytest_cache|\.coverage|:memory:|^/dev/|^nul$")
_REACHING_OUT = frozenset({"socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn"})
_CHANGING_A_FILE = frozenset({"open", "os.rename", "os.remove", "sqlite3.connect"})
_ABSENT = object()


class Leftovers:
    def __init__(self) -> None:
        self._file = ""
        """The changed file that is being loaded, or whose tests are running."""
        self._found = False
        self._modules: dict[str, Any] = {}
        self._saved: list[tuple[Any, Any, bool]] = []
        """Namespaces and containers, each with a shallow copy, and whether it is the project's."""
        self._process: object = None
        self._temporary = [REQUEST["cache"], os.path.dirname(os.path.dirname(REQUEST["journal"]))]
        """The probes' own folders, which hold `tmp_path`, and what `tempfile` has made."""
        self._importing = 0

    def install(self) -> None:
        watch_imports(lambda loader, _: self._import_of(relative(loader.path)))
        sys.addaudithook(self._audit)

    def enter(self, file: str) -> None:
        """Blame this file for what happens from now on. With an empty name, nobody is blamed."""
        if file == self._file or self._found:
            return
        if self._file and self._has_changed():
            self.found()
        self._file, self._modules, self._saved = "", {}, []
        if file and not self._found and within(file, REQUEST["changed"]):
            self._process = _process_state()
            self._save_new_modules()
            self._file = file

    def found(self) -> None:
        """Report a leftover, if a changed file is at work."""
        if self._file and not self._found:
            self._found = True
            write("leftovers")

    @contextlib.contextmanager
    def _import_of(self, file: str) -> Iterator[None]:
        is_changed_test = not self._file and within(file, REQUEST["changed"])
        if is_changed_test:
            self.enter(file)
        nested = bool(self._file) and not is_changed_test
        if nested and not self._importing and self._process != _process_state():
            self.found()
        self._importing += nested
        try:
            yield
        finally:
            self._importing -= nested
            if is_changed_test:
                self.enter("")
            elif nested and not self._importing:  # what an import does, it does for whoever imports it
                self._process = _process_state()
                self._save_new_modules()

    def _save_new_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            file = _file_of(module)
            if name in self._modules or (self._file and _is_stand_in(name, module)):
                continue
            self._modules[name] = module
            is_own = below(file, TOP) and "-packages" not in file
            if isinstance(module, ModuleType) and not (is_own and within(relative(file), REQUEST["changed"])):
                self._saved += [(each, each.copy(), is_own) for each in _state_of(module, name, is_own)]

    def _has_changed(self) -> bool:
        modules = dict(sys.modules)
        return (
            self._process != _process_state()
            or any(modules.pop(name, None) is not module for name, module in self._modules.items())
            or any(_is_stand_in(name, module) for name, module in modules.items())
            or any(_differs(*each) for each in self._saved)
        )

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._temporary.append(os.fsdecode(arguments[0]))
        if not self._file or self._importing:
            return
        if event in _REACHING_OUT or (event in _CHANGING_A_FILE and self._outlasts(event, *arguments)):
            self.found()

    def _outlasts(self, event: str, path: Any, *more: Any) -> bool:
        # A path in bytes is a probe's own. One beside a folder's descriptor is `shutil.rmtree` clearing up.
        if isinstance(path, (int, bytes)) or (event == "os.remove" and more[0] not in (-1, None)):
            return False
        if event == "open" and not more[1] & (os.O_WRONLY | os.O_RDWR):
            return False
        whole = os.path.abspath(path)
        return not (whole.startswith(tuple(self._temporary)) or _THROWN_AWAY.search(whole) or os.path.isdir(whole))


def _file_of(module: Any) -> str:
    return str(vars(module).get("__file__") or "") if type(module) is ModuleType else ""


def _is_stand_in(name: str, module: Any) -> bool:
    """Whether `import` would not have put this under that name. A package may name its own parts as it likes."""
    package = _file_of(sys.modules.get(name.partition(".")[0])) if "." in name else ""
    if package and (not below(package, TOP) or "-packages" in package):
        return type(module).__module__ == "unittest.mock"
    spec = vars(module).get("__spec__") if type(module) is ModuleType else None
    file = _file_of(module)
    return spec is None or spec.name != name or bool(file and name.rpartition(".")[2] not in file)


def _process_state() -> object:
    variables = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return variables, list(sys.meta_path), set(vars(sys.modules["builtins"])) - {"_"}


def _state_of(module: ModuleType, name: str, is_own: bool) -> Iterator[Any]:
    namespace = object.__getattribute__(module, "__dict__")  # which wakes no lazy module
    yield namespace
    for key, value in list(namespace.items()):
        kind = type(value)
        if issubclass(kind, type):
            if type.__getattribute__(value, "__dict__").get("__module__") == name:
                yield type.__getattribute__(value, "__dict__")
        elif is_own and not key.startswith("__"):
            if issubclass(kind, (dict, list, set)) and kind.__module__ in ("builtins", "collections"):
                yield value
            elif not issubclass(kind, ModuleType):
                with contextlib.suppress(AttributeError, TypeError):
                    yield object.__getattribute__(value, "__dict__")


def _differs(now: Any, saved: Any, is_own: bool) -> bool:
    """Whether something differs from its saved copy. Of a package, only public functions and classes count."""
    if isinstance(saved, (list, set)):
        return list(map(id, now)) != list(map(id, saved)) if isinstance(saved, list) else now != saved
    rebound = (key for key, value in saved.items() if now.get(key, _ABSENT) is not value)
    if any(is_own or (callable(saved[key]) and not re.match("_[^_]", str(key))) for key in rebound):
        return True
    added = (key for key in now if key not in saved and not str(key).startswith("__")) if is_own else ()
    return any(type(now[key]) is not ModuleType for key in added)
