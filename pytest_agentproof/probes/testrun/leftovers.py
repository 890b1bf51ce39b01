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
from ..python_log import listen
from ..python_side import below
from .request import REQUEST, TOP, family_of, relative, within, write

_THROWN_AWAY = re.compile(r"__pycache__|\.hypothesis|\.pytest_cache|\.coverage|:memory:|^/dev/|^nul$")
_MAKING_TEMPORARY = frozenset({"tempfile.mkstemp", "tempfile.mkdtemp"})
_REACHING_OUT = frozenset({"socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn"})
_CHANGING_A_FILE = frozenset({"open", "os.rename", "os.remove", "sqlite3.connect"})
_OF_UNITTEST = ("tearDown_exceptions", "_classSetupFailed")
"""unittest sets these on a class of tests as it runs them."""
_ABSENT = object()
_MOST_STRETCHES = 50
"""Each stretch of changed tests costs a copy of the state. After this many, whole files are blamed."""


class State:
    """A shallow copy of what code can leave behind in this process."""

    def __init__(self, *, with_changed_files: bool) -> None:
        self._with_changed_files = with_changed_files
        self._modules: dict[str, Any] = {}
        self._saved: list[tuple[Any, Any, bool]] = []
        """Namespaces and containers, each with a shallow copy, and whether it is the project's."""
        self.process: object = None
        self.add_imports(is_first=True)

    def add_imports(self, *, is_first: bool = False) -> None:
        """Take in what an import has done, which it does for whoever imports it."""
        self.process = _process_state()
        for name, module in list(sys.modules.items()):
            file = _file_of(module)
            if name in self._modules or (not is_first and _is_stand_in(name, module)):
                continue
            self._modules[name] = module
            is_own = below(file, TOP) and "-packages" not in file
            is_left_out = is_own and not self._with_changed_files and within(relative(file), REQUEST["changed"])
            if isinstance(module, ModuleType) and not is_left_out:
                self._saved += [(each, each.copy(), is_own) for each in _state_of(module, name, is_own)]

    def has_changed(self) -> bool:
        modules = dict(sys.modules)
        return (
            self.process != _process_state()
            or any(modules.pop(name, None) is not module for name, module in self._modules.items())
            or any(_is_stand_in(name, module) for name, module in modules.items())
            or any(_differs(*each) for each in self._saved)
        )


class Leftovers:
    """What a file leaves counts only if a changed test had a part in it, since its other tests did so on the base."""

    def __init__(self) -> None:
        self._file = ""
        """The changed file that is being loaded, or whose tests are running."""
        self._states: list[State] = []
        """The state before that file, and then the state before its changed tests while those run."""
        self._is_excused = False
        """A test is running that the patch leaves as it is."""
        self._has_a_part = False
        self._found = False
        self._as_before = set(REQUEST["unchanged"])
        self._stretches = 0
        self._temporary = [REQUEST["cache"], os.path.dirname(os.path.dirname(REQUEST["journal"]))]
        """The probes' own folders, which hold `tmp_path`, and what `tempfile` has made."""
        self._importing = 0

    def install(self) -> None:
        watch_imports(lambda loader, _: self._import_of(relative(loader.path)))
        listen([*_MAKING_TEMPORARY, *_REACHING_OUT, *_CHANGING_A_FILE], self._audit)

    def enter(self, file: str, test: str = "") -> None:
        """Blame this file, or a test in it, for what happens from now on. With an empty name, nobody is blamed."""
        is_excused = family_of(test) in self._as_before and self._stretches < _MOST_STRETCHES
        if (file, is_excused) == (self._file, self._is_excused) or self._found:
            return
        if len(self._states) > 1:
            self._has_a_part |= self._states.pop().has_changed()
        if file != self._file:
            if self._states and self._has_a_part and self._states[0].has_changed():
                self._is_excused = False
                self.found()
            self._file, self._states, self._has_a_part = "", [], not (test and self._as_before)
            if file and not self._found and within(file, REQUEST["changed"]):
                self._states, self._file = [State(with_changed_files=False)], file
        self._is_excused = is_excused
        if self._file and not is_excused and not self._has_a_part:
            self._stretches += 1
            self._states.append(State(with_changed_files=True))

    def found(self) -> None:
        """Report a leftover, if changed code is at work."""
        if self._file and not self._is_excused and not self._found:
            self._found = True
            write("leftovers")

    @contextlib.contextmanager
    def _import_of(self, file: str) -> Iterator[None]:
        is_changed_test = not self._file and within(file, REQUEST["changed"])
        if is_changed_test:
            self.enter(file)
        nested = bool(self._file) and not is_changed_test
        if nested and not self._importing and any(each.process != _process_state() for each in self._states):
            self.found()
        self._importing += nested
        try:
            yield
        finally:
            self._importing -= nested
            if is_changed_test:
                self.enter("")
            for state in self._states if nested and not self._importing else ():
                state.add_imports()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _MAKING_TEMPORARY:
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
    rebound = (key for key, value in saved.items() if now.get(key, _ABSENT) is not value and key not in _OF_UNITTEST)
    if any(is_own or (callable(saved[key]) and not re.match("_[^_]", str(key))) for key in rebound):
        return True
    added = (key for key in now if key not in saved and not str(key).startswith("__")) if is_own else ()
    return any(type(now[key]) is not ModuleType for key in added if key not in _OF_UNITTEST)
