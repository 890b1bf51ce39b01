"""Giving one side the checkout's ignored files, with its own build of those whose sources differ."""

import hashlib
import os
import posixpath
import shutil
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_agentproof.files import remove
from pytest_agentproof.git.repository import Change
from pytest_agentproof.paths import within, within_any
from pytest_agentproof.runtime.borrowing import is_free, stays_inside
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.ignored import may_be_needed
from pytest_agentproof.runtime.mirror import copy_path, mirror
from pytest_agentproof.runtime.packages import replace_installed_copies
from pytest_agentproof.runtime.products import Product, Products
from pytest_agentproof.runtime.provenance import Loads
from pytest_agentproof.runtime.recipes import Recipe, Run, build_extensions, compiles
from pytest_agentproof.runtime.stamps import size_and_time

_LONG_AGO = 10**18
"""The time that an outdated file is given. A tool such as make then builds it again, which also clears the mark."""
_WORTH_SHELVING = 2**20


class Lending:
    """Compiled modules and built packages stay in the copy. Other ignored files are there only while tests run.

    An outdated build that cannot be replaced is lent all the same, and loading it is the wrong code. Without it a
    test might skip, or a fallback take over.
    """

    def __init__(self, products: Products, folder: CopyFolder, tree: str) -> None:
        self.code: list[str] = []
        """The lent paths that stay in the copy."""
        self._products, self._folder, self._tree = products, folder, tree
        self._top, self._checkout = folder.top, products.top
        self._lock = threading.Lock()
        self._lent: list[str] | None = None
        self._outdated = {each: why for each in products.all if (why := products.why_outdated(each, tree))}
        self._failures: dict[Recipe | None, str] = {}
        self._loaded: set[Product] = set()
        remove(folder.extensions)
        (folder.path / "shelf").mkdir(exist_ok=True)
        for unwanted in set(folder.path.glob("shelf/*")) - set(map(self._shelf, products.for_tests)):
            remove(unwanted)

    def mark_outdated(self) -> None:
        """Give the time `_LONG_AGO` to the outdated files in the copy that are still the checkout's."""
        for file in (file for product in self._outdated for file in self._products.ignored.files_in(product.path)):
            if (time := _time_of(self._top / file)) and time == _time_of(self._checkout / file):
                os.utime(self._top / file, ns=(_LONG_AGO, _LONG_AGO))

    def lend_code(self, python: str, run: Run) -> None:
        """Lend the built code, and rebuild what is outdated. Call this after the settings' own `build`."""
        self.code = [path for path in self._products.for_all if self._may_lend(path)]
        for path in self.code:
            copy_path(self._checkout / path, self._top / path, self._folder.relocation)
        self.mark_outdated()
        for recipe, products in self._due().items():
            try:
                self._install(recipe, products, self._built(recipe, products, python, run))
            except SideError as error:
                self._failures[recipe] = str(error)
        patch = self._products.patch
        if self._products.packages:
            self.follow([*patch.changes, *patch.repository.changes(patch.after.tree.id, self._tree)])

    def _may_lend(self, path: str) -> bool:
        """Whether a path may be lent: not into a package that this side lacks, nor over a file that the side has."""
        owner = self._products.by_path.get(path)
        package = owner and owner.package
        home = self._top / package.folder / "package.json" if package else (self._top / path).parent
        return home.exists() and is_free(self._top, path)

    def _due(self) -> dict[Recipe, list[Product]]:
        """Return what this side must build, dependencies first."""
        products = self._products
        due = {recipe: list[Product]() for recipe in products.wheels if compiles(self._top / recipe.folder)}
        for product in sorted(self._outdated, key=products.depth_of):
            will_be_lent = product.path in products.for_tests and self._may_lend(product.path)
            is_there = any(map(self._is_marked, products.ignored.files_in(product.path)))
            if product.recipe and (will_be_lent or is_there):
                due.setdefault(product.recipe, []).append(product)
        return due

    def _is_marked(self, file: str) -> bool:
        return _time_of(self._top / file) == _LONG_AGO

    def _built(self, recipe: Recipe, products: list[Product], python: str, run: Run) -> Path:
        """Return a folder with the recipe's output.

        The last one is kept, which spares later proofs the base's build.
        """
        kept = self._folder.path / "builds" / _short_hash(recipe)
        built = kept / _short_hash([self._tree, python, [product.path for product in products]])
        if built.is_dir():
            return built
        remove(kept)
        draft, checkout = kept / "draft", self._folder.checkout
        draft.mkdir(parents=True)
        untracked, modified = set(checkout.untracked()), set(checkout.modified())
        try:
            if recipe.kind == "wheel":
                (kept / "wheel").mkdir()
                build_extensions(self._top / recipe.folder, python, run, kept / "wheel", draft)
            else:
                self._build_package(recipe, products, run, draft)
                # What the checkout lacks, such as the output of a file that the patch removes.
                for path in filter(may_be_needed, set(checkout.untracked()) - untracked):
                    if not (draft / path).exists():
                        copy_path(self._top / path, draft / path, self._folder.relocation)
        finally:
            for path in set(checkout.untracked()) - untracked:
                remove(self._top / path)
            self._folder.restore([path for path in checkout.modified() if path not in modified])
            remove(kept / "wheel")
        return draft.rename(built)

    def _build_package(self, recipe: Recipe, products: list[Product], run: Run, into: Path) -> None:
        present = [product.path for product in products if (self._top / product.path).exists()]
        self.lend_data()  # the build may need generated files or .env
        try:
            for product in products:
                remove(self._top / product.path)
            run([shutil.which("npm") or "npm", "run", "build"], self._top / recipe.folder)
            for path in (product.path for product in products if (self._top / product.path).exists()):
                copy_path(self._top / path, into / path, self._folder.relocation)
        finally:
            self.withdraw_data()
            for path in present:
                remove(self._top / path)
                copy_path(self._checkout / path, self._top / path, self._folder.relocation)
            self.mark_outdated()

    def _install(self, recipe: Recipe, products: list[Product], built: Path) -> None:
        if recipe.kind == "wheel":
            shutil.copytree(built, self._folder.extensions, dirs_exist_ok=True)
        for product in products:
            # A wheel's paths start at the package, which may lie below src/.
            parts = product.path.split("/")
            ways = (built.joinpath(*parts[start:]) for start in range(len(parts) if recipe.kind == "wheel" else 1))
            if made := next(filter(Path.exists, ways), None):
                remove(self._top / product.path)
                copy_path(made, self._top / product.path, self._folder.relocation)
                self.code += [] if product.path in self.code else [product.path]
            else:
                self._failures[recipe] = f"Building {recipe.folder or 'the project'} did not make {product.path}."
        for file in filter(Path.is_file, built.rglob("*")) if recipe.kind == "npm" else ():
            if is_free(self._top, path := file.relative_to(built).as_posix()):
                copy_path(file, self._top / path, self._folder.relocation)

    def follow(self, changes: Iterable[Change]) -> None:
        """Bring the installed copies of the packages with these changes up to date."""
        paths, packages = [change.path for change in changes], self._products.packages
        for package in packages:
            if any(package.name in other.dependencies for other in packages) and any(
                within(path, package.folder) for path in paths
            ):
                replace_installed_copies(self._top, package, packages)

    def lend_data(self) -> None:
        with self._lock:
            if self._lent is None:
                self._lent = []
                for path in filter(self._may_lend, self._products.for_tests):
                    self._lent.append(path)
                    self._take_from_shelf(path)
                # Left empty, so that a test which needs one fails. If it were absent, the test might skip.
                for path in filter(self._may_lend, self._products.ignored.too_large):
                    self._lent.append(path)
                    (self._top / path).mkdir() if (self._checkout / path).is_dir() else (self._top / path).touch()
                self.mark_outdated()
                self._keep_sources_newer()

    def _keep_sources_newer(self) -> None:
        """Touch the sources, since make goes by times and this copy's files may be much older than the lent ones."""
        for path, time in self._products.source_times.items():
            if (_time_of(self._top / path) or time) < time:
                os.utime(self._top / path, ns=(time, time))

    def _take_from_shelf(self, path: str) -> None:
        source, place, shelved = self._checkout / path, self._top / path, self._shelf(path)
        if path in self._products.ignored.folders:
            scan = self._products.ignored.folders[path]
            mirror(source, scan, shelved, self._folder.memory(f"{path}/"), self._folder.relocation)
            shelved.rename(place)
        elif source.is_symlink():
            self._folder.relocation.copy_link(source, place)
        elif shelved.is_file() and size_and_time(shelved) == size_and_time(source):
            shelved.rename(place)
        elif source.exists():
            copy_path(source, place, self._folder.relocation)

    def withdraw_data(self) -> None:
        """Take the lent data back.

        What is large is shelved beside the copy, and the rest, such as `.env`, is removed.
        """
        with self._lock:
            lent, self._lent = self._lent or [], None
            for path in (path for path in lent if stays_inside(self._top, path)):
                place, shelved = self._top / path, self._shelf(path)
                remove(shelved)
                self._remove_secrets(path)
                is_large = self._products.ignored.sizes[path] > _WORTH_SHELVING and path in self._products.for_tests
                if is_large and place.exists() and not place.is_symlink():
                    place.rename(shelved)
                else:
                    remove(place)

    def _remove_secrets(self, folder: str) -> None:
        """Remove the private files from an ignored folder that is about to be shelved."""
        for path in self._products.patch.mask.private_files:
            if within(path, folder) and stays_inside(self._top, path):
                remove(self._top / path)

    def _shelf(self, path: str) -> Path:
        return self._folder.path / "shelf" / _short_hash(path)

    def would_be_stale(self, changes: Iterable[Change]) -> bool:
        """Whether these changes touch the sources of a build that this side has been seen to load."""
        return any(product.is_source(change.path) for change in changes for product in self._loaded)

    def wrong_builds(self, loads: Loads, tree: str) -> Iterator[str]:
        """Yield a message for each loaded file that was not built from `tree`, which the copy holds now."""
        products = self._products
        for file in loads.installed_extensions:
            product = products.compiled(file)
            why = products.why_outdated(product, tree)
            yield from [self._message(file, why, next(iter(products.wheels), None))] if why else []
        by_path = products.by_path
        changes = products.patch.repository.changes(self._tree, tree) if by_path and tree != self._tree else []
        folders = [path for path, product in by_path.items() if product.package]
        for file in (file for file in loads.touched if file in by_path or within_any(file, folders)):
            product = by_path.get(file) or next(by_path[path] for path in folders if within(file, path))
            self._loaded.add(product)
            if self._is_marked(file):
                yield self._message(file, self._outdated.get(product, "is outdated"), product.recipe)
            elif source := next((change.path for change in changes if product.is_source(change.path)), None):
                yield self._message(file, f"was built from another {source}", product.recipe)

    def missed(self, loads: Loads) -> Iterator[str]:
        """Yield a message for each ignored module that a run wanted and that was not lent.

        Its tests may have skipped.
        """
        patch = self._products.patch
        for path in (
            path for path in loads.absent if (self._checkout / path).exists() and patch.repository.git.ignores(path)
        ):
            named = posixpath.relpath(path, patch.project or ".")
            yield (
                f"The code imports {path}, which git ignores and this side lacks. "
                f"Add `copy: [{named}]` to {patch.after.expectations.layout.settings}, or make it in `build`."
            )

    def _message(self, file: str, why: str, recipe: Recipe | None) -> str:
        patch = self._products.patch
        can_say = recipe and (recipe.kind == "npm" or (self._top / recipe.folder / "setup.py").exists())
        line = (
            f"`build: {recipe.setting(patch.project)}`"
            if recipe and can_say
            else "`build: COMMAND`, with the command that makes it,"
        )
        advice = f"Add {line} to {patch.after.expectations.layout.settings}, so that each side builds its own."
        return f"The wrong code ran: {file} {why}. {advice}\n{self._failures.get(recipe, '')}".rstrip()


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _time_of(file: Path) -> int | None:
    """Return a plain file's time of change, or None for anything else."""
    return file.stat().st_mtime_ns if file.is_file() and not file.is_symlink() else None
