"""The Node packages of a tree: what they build, and where a package manager has installed copies of them."""

import contextlib
import glob
import json
import posixpath
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_agentproof.files import remove
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.paths import joined, within

_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRY_KEYS = ("main", "module", "exports", "bin", "types", "browser")
_USUAL_OUTPUTS = ("dist", "build", "lib", "out")


@dataclass(frozen=True)
class Package:
    folder: str
    name: str
    dependencies: frozenset[str]
    entry_points: frozenset[str]
    """From the repository's top."""
    has_build: bool

    def builds(self, path: str) -> bool:
        """Whether an ignored path is this package's output."""
        usual = self.has_build and path in (joined(self.folder, name) for name in _USUAL_OUTPUTS)
        return usual or any(within(entry, path) for entry in self.entry_points)


def packages_in(repository: Repository, tree: str) -> list[Package]:
    manifests = repository.files(tree, ":(glob)**/package.json")
    contents, packages = repository.read(entry.blob for entry in manifests.values()), []
    for path, entry in manifests.items():
        with contextlib.suppress(ValueError, AttributeError, TypeError, KeyError):  # a fixture may be anything
            packages.append(_package(posixpath.dirname(path), json.loads(contents[entry.blob])))
    return packages


def _package(folder: str, manifest: dict[str, Any]) -> Package:
    return Package(
        folder,
        name=str(manifest.get("name", "")),
        dependencies=frozenset(name for key in _DEPENDENCY_KEYS for name in manifest.get(key, ())),
        entry_points=frozenset(joined(folder, path) for key in _ENTRY_KEYS for path in _texts(manifest.get(key))),
        has_build="build" in manifest.get("scripts", ()),
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def with_dependencies(package: Package, packages: list[Package]) -> list[Package]:
    """The package, and all in the repository that it depends on, directly or not."""
    found = [package]
    for each in found:
        found += [other for other in packages if other.name in each.dependencies and other not in found]
    return found


def replace_installed_copies(top: Path, package: Package, packages: list[Package]) -> None:
    """A `file:` or injected dependency is installed as a copy, which has the checkout's code. Give it the side's."""
    if not (top / package.folder).is_dir():
        return
    for installed in _installed_copies(top, package, packages):
        for entry in installed.iterdir():
            if entry.name != "node_modules":
                remove(entry)
        ignore = shutil.ignore_patterns("node_modules", ".git")
        shutil.copytree(top / package.folder, installed, symlinks=True, ignore=ignore, dirs_exist_ok=True)


def _installed_copies(top: Path, package: Package, packages: list[Package]) -> set[Path]:
    name, copies = glob.escape(package.name), set[Path]()
    for user in packages if package.name else ():
        modules = top / user.folder / "node_modules"
        copies.update(modules.glob(f".pnpm/*@file+*/node_modules/{name}"))
        with contextlib.suppress(OSError, ValueError):
            manifest = json.loads((top / user.folder / "package.json").read_bytes())
            wanted = [str(manifest.get(key, {}).get(package.name, "")) for key in _DEPENDENCY_KEYS]
            if any(spec[:5] == "file:" and joined(user.folder, spec[5:]) == package.folder for spec in wanted):
                copies.add(modules / package.name)
    return {copy for copy in copies if copy.is_dir() and copy.resolve() == copy}
