"""Installed as `sitecustomize` in a side's Python processes: they import that side's code, and say what they loaded.

It runs in the project's interpreter, which may be as old as 3.8.
"""

from __future__ import annotations

import builtins
import hashlib
import marshal
import os
import sys
from importlib import machinery, util

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import CodeType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
SIDE: dict[str, Any] = {}  # filled in as this file is installed
LOG_VARIABLE = "AGENTPROOF_LOADED"
_CARRIED = [
    f"AGENTPROOF_{name}"
    for name in (
        "LOADED",
        "PROBES",
        "PROCESS",
        "HOSTS",
        "CLOCK",
        "TIME_MACHINE",
        "LINES",
        "COVERAGE",
        "TESTS",
        "WRITES",
    )
]
_SOURCE_FOLDERS = ("", "src", "lib", "python")
_VERSION_MODULES = ("_version.py", "__version__.py", "version.py")
_BINARY = getattr(os, "O_BINARY", 0)

_log = os.environ.get(LOG_VARIABLE)
_inherited = {name: os.environ[name] for name in _CARRIED if name in os.environ}
_copies: dict[str, dict[str, str]] = {}
_reported: set[tuple[str, str]] = set()
_files_read: dict[str, tuple[int, str]] = {}


def _below(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(folder.rstrip(os.sep) + os.sep))


def _is_installed(path: str, project: str = "") -> bool:
    """Part of an interpreter or of its packages. An interpreter's folder may hold the project, as /usr does."""
    rest = path[len(project) :]
    if "site-packages" in rest or "dist-packages" in rest or "node_modules" in rest:
        return True
    return any(_below(path, folder) and not _below(project, folder) for folder in _INTERPRETER)


def _is_own(path: str) -> bool:
    return _below(path, SIDE["top"]) and not _is_installed(path, SIDE["top"])


def _counterpart(path: str) -> str | None:
    """Where this side has a file of the user's checkout, or of another side."""
    if _below(path, SIDE["top"]) or _below(path, HERE) or "site-packages" in path or _below(path, _STANDARD_LIBRARY):
        return None
    path = os.path.realpath(path)
    for other in SIDE["others"]:
        if _below(path, other) and not _below(path, SIDE["top"]):
            if _is_installed(path, other) or any(_below(path, folder) for folder in SIDE["exempt"]):
                return None
            return str(SIDE["top"] + path[len(other) :])
    return None


def _report(kind: str, path: str, content: bytes | None = None) -> None:
    """Written at once, because apps get killed."""
    if not _log or (kind, path) in _reported:
        return
    _reported.add((kind, path))
    if kind == "module":
        _reported.add(("file", path))
    digest = "" if content is None else hashlib.sha256(content).hexdigest()
    if kind == "file":
        _files_read[path] = _contracts_served(), digest
    _write(f"{kind}\t{digest}\t{path}\0")


def _report_again(path: str) -> None:
    """An app that serves several contracts tells each one of the files that it read for it."""
    served, digest = _files_read[path]
    if served != (now := _contracts_served()):
        _files_read[path] = now, digest
        _write(f"file\t{digest}\t{path}\0")


def _contracts_served() -> int:
    try:
        return os.path.getsize(f"{_log}.served")
    except OSError:
        return 0


def _write(row: str) -> None:
    try:
        with open(os.open(_log or "", os.O_WRONLY | os.O_APPEND | _BINARY), "wb", buffering=0) as log:
            log.write(os.fsencode(row))
    except OSError:  # its run is over, or the disk is full, which the run sees for itself
        return


def _read(path: str) -> bytes | None:
    try:
        descriptor = os.open(os.fsencode(path), os.O_RDONLY | _BINARY)
        with open(descriptor, "rb") as file:
            return file.read()
    except OSError:
        return None


def _saw(kind: str, path: str) -> None:
    if (kind, path) in _reported:
        return
    whole = os.path.abspath(path)
    if _is_own(whole) or _counterpart(whole):
        if os.path.isfile(whole) and (kind == "module" or os.path.getsize(whole) < 2**24):
            _report(kind, whole, _read(whole))
        return
    if kind == "module" and not _below(whole, SIDE["top"]) and (original := _original(whole)):
        if _read(original) != _read(whole):
            _report("bypassed", whole)
    elif kind == "module" and _has_a_twin(whole):
        _report("twin", whole, _read(whole))
    if whole == path:
        _reported.add((kind, path))


def _has_a_twin(path: str) -> bool:
    """A module from elsewhere whose path ends as one of this side's does. It may be of a clone or a deployment."""
    if _is_installed(path, SIDE["top"]) or _below(path, SIDE["top"]) or _below(path, HERE):
        return False
    parts = path.split(os.sep)[1:]
    return any(os.path.isfile(os.path.join(SIDE["top"], *parts[n:])) for n in range(len(parts)))


def _installed_copies(site: str) -> dict[str, str]:
    """The files that installing the project put into a site-packages folder, each with the project's folder."""
    if site not in _copies:
        copies = {}
        for entry in os.listdir(site) if os.path.isdir(site) else ():
            project = SIDE["distributions"].get(entry.partition("-")[0].lower().replace(".", "_"))
            if project and entry.endswith(".dist-info"):
                rows = os.fsdecode(_read(os.path.join(site, entry, "RECORD")) or b"").splitlines()
                copies.update({os.path.normpath(row.partition(",")[0]): project for row in rows})
        _copies[site] = copies
    return _copies[site]


def _project_of(path: str) -> tuple[str, str] | None:
    """For a file that installing the project put into site-packages: the project's folder, and its path there."""
    site, found, rest = path.rpartition(f"-packages{os.sep}")
    project = _installed_copies(f"{site}-packages").get(rest) if found and SIDE["distributions"] else None
    # An editable install brings a module or two of its own.
    is_helper = rest.startswith(("__editable__", "_editable_")) or rest.endswith(
        ("_editable.py", "_editable_loader.py")
    )
    return None if project is None or is_helper else (project, rest)


def _original(path: str) -> str | None:
    """Where this side has a module that was installed as a copy, which no patch reaches."""
    project, rest = _project_of(path) or ("", "")
    places = [os.path.join(project, folder, rest) for folder in _SOURCE_FOLDERS] if project else []
    return next(filter(os.path.isfile, places), None)


def _is_compiled(path: str) -> bool:
    return path.endswith(tuple(machinery.EXTENSION_SUFFIXES))


def _built_here(name: str) -> machinery.ModuleSpec | None:
    spec = _usual_find_spec(name, [os.path.join(SIDE["extensions"], *name.split(".")[:-1])])
    return spec if spec and spec.has_location else None


def _compiled_elsewhere(spec: machinery.ModuleSpec) -> machinery.ModuleSpec:
    """For a module that scikit-build or meson keeps outside the tree: this side's own build, or else that one."""
    if own := _built_here(spec.name):
        return own
    _report("compiled", spec.origin or "")
    _reported.add(("module", spec.origin or ""))
    return spec


def _in_a_build_tree(path: str) -> bool:
    folder = os.path.dirname(path)
    marks = (os.path.join(folder, name) for name in ("build.ninja", "CMakeCache.txt"))
    return folder != path and (any(map(os.path.exists, marks)) or _in_a_build_tree(folder))


def _made_by_installing(name: str) -> machinery.ModuleSpec | None:
    """A compiled or version module that only this side's build, or the installed copy, has."""
    package = name.split(".")[:-1]
    if own := _built_here(name):
        return own
    sites = [os.path.join(site, *package) for site in sys.path if site.endswith("-packages")]
    spec = _usual_find_spec(name, sites) if package and package[0] in SIDE["packages"] else None
    if spec and spec.origin and _project_of(spec.origin):
        if _is_compiled(spec.origin):
            return _compiled_elsewhere(spec)
        return spec if os.path.basename(spec.origin) in _VERSION_MODULES else None
    return None


def _spec_at(name: str, file: str, *, is_package: bool) -> machinery.ModuleSpec:
    # By its file first: an editable install may give a folder another name than its package's.
    spec = util.spec_from_file_location(name, file) if os.path.isfile(file) else None
    folder = os.path.dirname(os.path.dirname(file) if is_package else file)
    if spec := spec or _usual_find_spec(name, [folder]):
        return spec
    _report("absent", file)
    raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _shipped(name: str, instead_of: str | None = None) -> machinery.ModuleSpec | None:
    """The project's own package, where it is not installed or is installed from another clone."""
    folder, certain = SIDE["packages"].get(name, (None, False))
    if folder is None or name in getattr(sys, "stdlib_module_names", ()):
        return None
    if not certain and (instead_of is None or _is_installed(instead_of)):
        return None
    return _usual_find_spec(name, [folder])


def _note_if_ignored(name: str, folders: Sequence[str]) -> None:
    """An import that finds nothing may want a file that only the checkout has, such as a compiled module."""
    for folder in filter(_is_own, map(os.path.abspath, folders)):
        stem = os.path.join(folder, name.rpartition(".")[2])
        for ending in (*machinery.SOURCE_SUFFIXES, *machinery.EXTENSION_SUFFIXES, f"{os.sep}__init__.py"):
            if os.path.isfile(SIDE["checkout"] + stem[len(SIDE["top"]) :] + ending):
                _report("absent", stem + ending)


class SideFinder:
    """First on sys.meta_path: asks the other finders, then moves what they found onto this side."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None = None, target: Any = None) -> machinery.ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :] if cls in sys.meta_path else []
        for finder in later:
            find = _usual_find_spec if finder is machinery.PathFinder else getattr(finder, "find_spec", None)
            if find and (spec := find(name, path, target)):
                if spec.has_location and spec.origin:
                    return cls._module(spec, spec.origin, None if finder is machinery.PathFinder else path)
                return cls._namespace(spec)
        if spec := _shipped(name) or _made_by_installing(name):
            return spec
        _note_if_ignored(name, sys.path if path is None else path)
        return None

    @staticmethod
    def _module(spec: machinery.ModuleSpec, origin: str, bypassed: Sequence[str] | None) -> machinery.ModuleSpec:
        """`bypassed` has the folders of its package, if it was found by another way than by searching them."""
        name = spec.name
        if _is_own(origin):
            return spec
        real = origin if "." in name else os.path.realpath(origin)  # an install may be a link
        mapped = _counterpart(real) or _original(origin)
        # Inside the copy, the side's own setup or build installed it.
        is_installed_copy = not mapped and _project_of(origin) and not _below(origin, SIDE["top"])
        if _is_compiled(origin) and (
            is_installed_copy or (mapped and not os.path.exists(mapped) and _in_a_build_tree(real))
        ):
            return _compiled_elsewhere(spec)
        if mapped:
            return _spec_at(name, mapped, is_package=bool(spec.submodule_search_locations))
        if is_installed_copy and os.path.basename(origin) not in _VERSION_MODULES:
            _report("installed", origin)
        if bypassed and all(map(_is_own, bypassed)) and not _is_installed(origin):
            # An editable install of another clone offers what this side's package lacks.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return _shipped(name, instead_of=origin) or spec

    @staticmethod
    def _namespace(spec: machinery.ModuleSpec) -> machinery.ModuleSpec:
        places = list(spec.submodule_search_locations or ())
        mapped = list(map(_onto_side, places))
        if mapped != places:
            spec.submodule_search_locations = mapped
        return spec


def _find_on_path(finder: type, fullname: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
    """The import hooks of pytest and typeguard put themselves before SideFinder, and ask PathFinder directly."""
    spec: machinery.ModuleSpec | None = _usual_find_spec.__func__(finder, fullname, path, target)  # type: ignore[attr-defined]
    if spec and spec.has_location and spec.origin and (mapped := _original(spec.origin)):
        return _spec_at(fullname, mapped, is_package=bool(spec.submodule_search_locations))
    return spec


def _onto_side(folder: str) -> str:
    """A folder that this side lacks stays, such as setuptools' tree of links: what is found there is moved later."""
    mapped = _counterpart(folder) if folder else None
    return mapped if mapped and os.path.exists(mapped) else folder


def _get_code(loader: machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    """A side's bytecode is found by the hash of its source, so it cannot be stale."""
    path = loader.get_filename(fullname)
    source = _read(path) if _is_own(os.path.abspath(path)) else None
    if source is None:
        return _usual_get_code(loader, fullname)
    _report("module", os.path.abspath(path), source)
    if type(loader) is not machinery.SourceFileLoader:  # a subclass may transform the source
        return loader.source_to_code(source, path)
    return compiled(path, source, lambda: loader.source_to_code(source, path))


def compiled(name: str, made_of: bytes, make: Callable[[], CodeType]) -> CodeType:
    """What `make` returns, kept under a name for as long as it is made of the same."""
    key = hashlib.sha256(util.MAGIC_NUMBER + bytes([sys.flags.optimize]) + made_of).digest()
    cached = os.path.join(SIDE["bytecode"], hashlib.sha256(os.fsencode(name)).hexdigest()[:24])
    stored = _read(cached)
    if stored and stored[:32] == key:
        code: CodeType = marshal.loads(stored[32:])
        return code
    code = make()
    try:
        with open(f"{cached}.{os.getpid()}", "wb") as draft:
            draft.write(key + marshal.dumps(code))
        os.replace(draft.name, cached)
    except OSError:
        pass
    return code


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _AUDITED:
        return
    try:
        _AUDITED[event](*arguments)
    except (OSError, ValueError, TypeError):  # an audit hook's exception would become the app's
        return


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
        elif path.endswith(".py") and _is_own(whole := os.path.abspath(path)):
            _report("text", whole)


def _on_spawn(_executable: Any, arguments: Any, _cwd: Any, env: Any) -> None:
    """A child that is given an environment of its own must still run this side's code."""
    _report("program", "")
    if not isinstance(arguments, (str, bytes)) and arguments:
        _note_if_blind(*map(os.fsdecode, arguments))
    env = os.environ if env is None else env
    # A proof that runs inside a side brings a probe of its own.
    if not all(isinstance(name, str) for name in env) or env.get(LOG_VARIABLE, _log) != _log:
        return
    env.update({name: value for name, value in _inherited.items() if name not in env})
    for name, ours, separator in (("PYTHONPATH", HERE, os.pathsep), ("NODE_OPTIONS", SIDE["preload"], " ")):
        if ours not in (theirs := os.fspath(env.get(name, ""))):
            env[name] = f"{ours}{separator}{theirs}" if theirs else ours


def _carrying(start: Any) -> Any:
    """These read the child's environment before they tell an audit hook, so it could add nothing."""

    def with_probes(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        env = dict(os.environ if env is None else env)
        _audit("subprocess.Popen", (path, argv, None, env))
        return start(path, argv, env, **options)

    return with_probes


def _note_if_blind(program: str, *words: str) -> None:
    for word in words if os.path.basename(program).startswith("python") else ():
        if word[:1] != "-" or word[1:2] in "-cmWX":
            return
        if {"I", "E"} & set(word[1:4]):
            _report("blind", f"{program} {word}")


def _run_probe(name: str) -> None:
    spec = util.spec_from_file_location(f"agentproof_{name}", os.path.join(HERE, f"python_{name}.py"))
    if spec and spec.loader:
        sys.modules[spec.name] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _run_their_sitecustomize() -> None:
    # A proof that runs inside a side has the outer proof's probe on its path.
    folders = [folder for folder in sys.path if not os.path.exists(os.path.join(folder, "node.cjs"))]
    spec = _usual_find_spec("sitecustomize", folders)
    if spec and spec.loader and spec.origin:
        sys.modules["agentproof_probe"] = sys.modules["sitecustomize"]
        sys.modules["sitecustomize"] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


_AUDITED: dict[str, Any] = {
    "exec": _on_exec,
    "import": _on_import,
    "open": _on_open,
    **dict.fromkeys(("os.system", "os.spawn"), lambda *_: _report("program", "")),
    "ctypes.dlopen": _on_dlopen,
    "subprocess.Popen": _on_spawn,
}
_INTERPRETER = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)} | {sys.prefix}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_usual_find_spec = machinery.PathFinder.find_spec
_usual_get_code = machinery.SourceFileLoader.get_code

if __name__ == "sitecustomize":
    # Traced functions store into this, also where joblib has sent one to another process by value.
    vars(builtins).setdefault("__agentproof_notes__", {})
    sys.path[:] = [_onto_side(entry) for entry in sys.path if entry != HERE]
    sys.meta_path.insert(0, SideFinder)
    machinery.SourceFileLoader.get_code = _get_code  # type: ignore[assignment]
    machinery.PathFinder.find_spec = classmethod(_find_on_path)  # type: ignore[assignment]
    sys.addaudithook(_audit)
    for _name in {"execve", "posix_spawn", "posix_spawnp"}.intersection(vars(os)):
        setattr(os, _name, _carrying(getattr(os, _name)))
    for _module in list(sys.modules.values()):  # a .pth file may have imported the project already
        _audit("import", ("", getattr(_module, "__dict__", {}).get("__file__")))
    for _name in ("writes", "crashes", "hosts", "clock", "lines", "tests", "calls"):
        if os.environ.get(f"AGENTPROOF_{_name.upper()}"):
            _run_probe(_name)
    _run_their_sitecustomize()
