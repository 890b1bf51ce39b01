"""The Node packages of a tree: what they build, and where a package manager has installed copies of them."""

import glob
import json
import posixpath
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_agentproof.files import remove
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import joined, within

_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRY_KEYS = ("main", "module", "exports", "bin", "types", "browser")
_USUAL_OUTPUTS = ("dist", "build", "lib", "out")


class Package:
    """A package.json. One that is no JSON object reads as an empty one: the package manager will say what is wrong."""

    def __init__(self, content: bytes | None, folder: str = "") -> None:
        self.content, self.folder = content or b"{}", folder
        try:
            parsed = json.loads(self.content)
        except (ValueError, RecursionError):
            parsed = {}
        self.keys: dict[str, Any] = parsed if isinstance(parsed, dict) else {}
        self.name = str(self.keys.get("name", ""))
        self.scripts = self._table("scripts")
        self.has_build = "build" in self.scripts
        self.dependencies = {name: spec for key in _DEPENDENCY_KEYS for name, spec in self._table(key).items()}

    def _table(self, key: str) -> dict[str, str]:
        table = self.keys.get(key)
        return {name: text for name, text in table.items() if isinstance(text, str)} if isinstance(table, dict) else {}

    @cached_property
    def _entry_points(self) -> set[str]:
        return {joined(self.folder, path) for key in _ENTRY_KEYS for path in _texts(self.keys.get(key))}

    def builds(self, path: str) -> bool:
        """Whether an ignored path is this package's output."""
        usual = self.has_build and path in (joined(self.folder, name) for name in _USUAL_OUTPUTS)
        return usual or any(within(entry, path) for entry in self._entry_points)


def packages_in(tree: Tree) -> list[Package]:
    manifests = tree.read(tree.named("package.json"))
    return [Package(content, posixpath.dirname(path)) for path, content in sorted(manifests.items())]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def with_dependencies(package: Package, packages: list[Package]) -> list[Package]:
    """Return the package and the repository's packages that it depends on, directly or not."""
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
        spec = user.dependencies.get(package.name, "")
        if spec.startswith("file:") and joined(user.folder, spec.removeprefix("file:")) == package.folder:
            copies.add(modules / package.name)
    return {copy for copy in copies if copy.is_dir() and copy.resolve() == copy}
