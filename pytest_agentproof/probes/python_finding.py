"""Moves imports onto the side: from the checkout, from another side, or from an installed copy of the project."""

from __future__ import annotations

import os
import sys
from importlib import machinery, util

from .python_log import report, reported
from .python_side import HERE, SIDE, below, counterpart, is_installed, is_own, onto_side, original_of, project_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_VERSION_MODULES = ("_version.py", "__version__.py", "version.py")
_MATURINS = 'from .{0} import * __doc__ = {0}.__doc__ if hasattr({0}, "__all__"): __all__ = {0}.__all__'
usual_find_spec = machinery.PathFinder.find_spec


def _is_compiled(path: str) -> bool:
    return path.endswith(tuple(machinery.EXTENSION_SUFFIXES))


def _is_maturins(path: str) -> bool:
    """Whether this is the `__init__.py` that maturin writes around the extension of a project with no Python source."""
    name = os.path.basename(os.path.dirname(path))
    with open(os.fsencode(path), "rb") as file:  # named in bytes, so that no probe notes it
        return file.read().split() == os.fsencode(_MATURINS.format(name)).split()


def _built_here(name: str) -> machinery.ModuleSpec | None:
    spec = usual_find_spec(name, [os.path.join(SIDE["extensions"], *name.split(".")[:-1])])
    return spec if spec and spec.has_location else None


def _compiled_elsewhere(spec: machinery.ModuleSpec) -> machinery.ModuleSpec:
    """Return this side's build of a module that scikit-build or meson keeps outside the tree, or else that one."""
    if own := _built_here(spec.name):
        return own
    report("compiled", spec.origin or "")
    reported.add(("module", spec.origin or ""))
    return spec


def _in_a_build_tree(path: str) -> bool:
    folder = os.path.dirname(path)
    marks = (os.path.join(folder, name) for name in ("build.ninja", "CMakeCache.txt"))
    return folder != path and (any(map(os.path.exists, marks)) or _in_a_build_tree(folder))


def _made_by_installing(name: str) -> machinery.ModuleSpec | None:
    """Find a compiled or version module that only this side's build, or the installed copy, has."""
    package = name.split(".")[:-1]
    if own := _built_here(name):
        return own
    sites = [os.path.join(site, *package) for site in sys.path if site.endswith("-packages")]
    spec = usual_find_spec(name, sites) if package and package[0] in SIDE["packages"] else None
    if spec and spec.origin and project_of(spec.origin):
        if _is_compiled(spec.origin):
            return _compiled_elsewhere(spec)
        return spec if os.path.basename(spec.origin) in _VERSION_MODULES else None
    return None


def _spec_at(name: str, file: str, *, is_package: bool) -> machinery.ModuleSpec:
    # By its file first: an editable install may give a folder another name than its package's.
    spec = util.spec_from_file_location(name, file) if os.path.isfile(file) else None
    folder = os.path.dirname(os.path.dirname(file) if is_package else file)
    if spec := spec or usual_find_spec(name, [folder]):
        return spec
    report("absent", file)
    raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _shipped(name: str, instead_of: str | None = None) -> machinery.ModuleSpec | None:
    """Find the project's own package, where it is not installed or is installed from another clone."""
    folder, certain = SIDE["packages"].get(name, (None, False))
    if folder is None or name in getattr(sys, "stdlib_module_names", ()):
        return None
    if not certain and (instead_of is None or is_installed(instead_of)):
        return None
    return usual_find_spec(name, [folder])


def _note_if_ignored(name: str, folders: Sequence[str]) -> None:
    """Log a failed import of a file that only the checkout has, such as a compiled module."""
    for folder in filter(is_own, map(os.path.abspath, folders)):
        stem = os.path.join(folder, name.rpartition(".")[2])
        for ending in (*machinery.SOURCE_SUFFIXES, *machinery.EXTENSION_SUFFIXES, f"{os.sep}__init__.py"):
            if os.path.isfile(SIDE["checkout"] + stem[len(SIDE["top"]) :] + ending):
                report("absent", stem + ending)


class SideFinder:
    """First on sys.meta_path: asks the other finders, then moves what they found onto this side."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None = None, target: Any = None) -> machinery.ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :] if cls in sys.meta_path else []
        for finder in later:
            find = usual_find_spec if finder is machinery.PathFinder else getattr(finder, "find_spec", None)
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
        if is_own(origin):
            return spec
        real = origin if "." in name else os.path.realpath(origin)  # an install may be a link
        mapped = counterpart(real) or original_of(origin)
        # Inside the copy, the side's own setup or build installed it.
        is_installed_copy = not mapped and project_of(origin) and not below(origin, SIDE["top"])
        if _is_compiled(origin) and (
            is_installed_copy or (mapped and not os.path.exists(mapped) and _in_a_build_tree(real))
        ):
            return _compiled_elsewhere(spec)
        if mapped:
            return _spec_at(name, mapped, is_package=bool(spec.submodule_search_locations))
        if is_installed_copy and os.path.basename(origin) not in _VERSION_MODULES and not _is_maturins(origin):
            report("installed", origin)
        if bypassed and all(map(is_own, bypassed)) and not is_installed(origin):
            # An editable install of another clone offers what this side's package lacks.
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return _shipped(name, instead_of=origin) or spec

    @staticmethod
    def _namespace(spec: machinery.ModuleSpec) -> machinery.ModuleSpec:
        places = list(spec.submodule_search_locations or ())
        mapped = list(map(onto_side, places))
        if mapped != places:
            spec.submodule_search_locations = mapped
        return spec


def _find_on_path(finder: type, fullname: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
    """Stand in for PathFinder, which the import hooks of pytest and typeguard ask directly, ahead of SideFinder."""
    spec: machinery.ModuleSpec | None = usual_find_spec.__func__(finder, fullname, path, target)  # type: ignore[attr-defined]
    if spec and spec.has_location and spec.origin and (mapped := original_of(spec.origin)):
        return _spec_at(fullname, mapped, is_package=bool(spec.submodule_search_locations))
    return spec


def install() -> None:
    sys.path[:] = [onto_side(entry) for entry in sys.path if entry != HERE]
    sys.meta_path.insert(0, SideFinder)
    machinery.PathFinder.find_spec = classmethod(_find_on_path)  # type: ignore[assignment]
