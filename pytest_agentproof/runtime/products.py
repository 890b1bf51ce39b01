"""Which ignored files were built from which sources, and so whether the checkout's may serve a side."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import joined, within
from pytest_agentproof.places import MAY_BE_A_TEST, TEST_FILE, TEST_FOLDER
from pytest_agentproof.runtime.borrowing import matching
from pytest_agentproof.runtime.ignored import Ignored, is_program
from pytest_agentproof.runtime.packages import Package, packages_in, with_dependencies
from pytest_agentproof.runtime.recipes import EXTENSION_SUFFIXES, Recipe

NATIVE_SOURCES = (
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".cu", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90"),
    *(".zig", ".cmake", "CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock", "binding.gyp"),
)
_LIBRARIES = (*EXTENSION_SUFFIXES, ".dylib", ".dll", ".node", ".wasm")
_SECOND = 10**9
_OBJECTS = (".o", ".obj", ".a")
_VERSION_MODULES = ("_version.py", "__version__.py", "version.py")
_WEB_SOURCE = re.compile(r"\.([cm]?[jt]sx?|vue|svelte|astro|coffee|s?css|less|html|json|graphql)$")
_NO_SOURCE = re.compile(
    rf"{TEST_FILE.pattern}|{TEST_FOLDER.pattern}|(^|/)(docs?|examples?|bench(mark|e)?s?|fixtures|\.[^/]+)/"
    r"|\.(stories|bench)\.\w+$|(^|/)(package(-lock)?\.json|(vitest|jest|eslint|playwright)\.config\.\w+)$"
)
# The ending of a generated file, and those of the source of the same name.
_GENERATED = {
    "_pb2.py": (".proto",),
    "_pb2_grpc.py": (".proto",),
    ".pb.go": (".proto",),
    ".js": (".ts", ".tsx", ".coffee"),
    ".c": (".pyx", ".y", ".l"),
    ".cpp": (".pyx",),
    ".css": (".scss", ".less"),
    ".mo": (".po",),
    ".py": (".py.in",),
}


@dataclass(frozen=True, eq=False)
class Product:
    """An ignored file or folder that is built from tracked files."""

    path: str
    is_source: Callable[[str], bool]
    recipe: Recipe | None = None
    package: Package | None = None


class Products:
    """One proof's ignored build output. Paths are from the top, and the checkout is taken to hold the patch's tree."""

    def __init__(self, patch: Patch) -> None:
        self.patch = patch
        self.top = patch.repository.top
        self.packages = packages_in(patch.after.tree)
        self.ignored = Ignored(patch.repository, self._not_to_lend())
        found = {path: list(self._products_in(path)) for path in self.ignored.paths}
        self.all = [product for products in found.values() for product in products]
        self.by_path = {product.path: product for product in self.all}
        self.unused = [each.path for each in self.all if self._is_changed_and_unused(each)]
        """Build output that neither side gets, which saves building it."""
        self.for_all = [path for path in found if path not in self.unused and self._is_code(path, found[path])]
        """The project's own code, which contracts need too."""
        self.for_tests = [path for path in found if path not in self.unused and path not in self.for_all]

    def _not_to_lend(self) -> Iterator[str]:
        """Yield the contracts, the cache, and the results of an earlier run, which would pass for a side's own."""
        patch = self.patch
        yield joined(patch.project, patch.location.after_folder)
        suites = [suite for side in (patch.before, patch.after) for suite in side.settings.config.suites or ()]
        results = [path for suite in suites for path in matching(patch.root / suite.cwd, suite.results)]
        inside = (path for path in (*results, patch.repository.cache.parent) if self.top in path.parents)
        yield from (path.relative_to(self.top).as_posix() for path in inside)

    def _products_in(self, path: str) -> Iterator[Product]:
        if package := next((package for package in self.packages if package.builds(path)), None):
            folders = [each.folder for each in with_dependencies(package, self.packages)]
            recipe = Recipe("npm", package.folder) if package.has_build else None
            is_native = any(file.endswith(_LIBRARIES) for file in self.ignored.files_in(path))
            native = self.compiled(path).is_source

            def is_source(source: str) -> bool:
                return self._is_web_source(source, folders) or (is_native and native(source))

            yield Product(path, is_source, recipe, package)
            return
        for file in self.ignored.files_in(path):
            if file.endswith((*_LIBRARIES, *_OBJECTS)) or ".so." in file or is_program(self.top / file):
                yield self.compiled(file)
            elif ending := next(filter(file.endswith, _GENERATED), None):
                stem = posixpath.basename(file).removesuffix(ending)
                # Only protoc is commonly told to write to another folder.
                folder = "" if "pb" in ending else f"/{posixpath.dirname(file)}".rstrip("/")
                yield Product(
                    file,
                    _ends_with(f"{folder}/{stem}{suffix}" for suffix in _GENERATED[ending]),
                    self._script_for(file),
                )

    def _script_for(self, file: str) -> Recipe | None:
        """Return the nearest package's `build` script, for a file that it may have compiled beside its source."""
        folders = [each.folder for each in self.packages if each.has_build and within(file, each.folder)]
        return Recipe("npm", max(folders, key=len)) if folders and file.endswith((".js", ".css")) else None

    def depth_of(self, product: Product) -> int:
        """Return a number that is greater for a package than for any that it depends on."""
        return len(with_dependencies(product.package, self.packages)) if product.package else 0

    def _is_web_source(self, path: str, folders: list[str]) -> bool:
        homes = (package.folder for package in self.packages if within(path, package.folder))
        home = max(homes, key=len, default=None)
        if home not in folders:  # a nested manifest may only set the type of a folder's modules
            home = next((f for f in folders if within(path, joined(f, "src"))), None)
        return home is not None and bool(_WEB_SOURCE.search(path)) and not _NO_SOURCE.search(path[len(home) :])

    def compiled(self, path: str) -> Product:
        """Describe a compiled file. Its sources are all native ones, and for Cython and mypyc the module beside it."""
        folder, name = posixpath.split(path)
        twin = joined(folder, f"{name.partition('.')[0]}.py")

        is_module = path.endswith(EXTENSION_SUFFIXES) and ("." in name[:-4] or not name.startswith("lib"))

        def is_source(source: str) -> bool:
            is_near = not _NO_SOURCE.search(source) or (bool(folder) and within(source, folder))
            return source == twin or (source.endswith(NATIVE_SOURCES) and is_near)

        return Product(path, is_source, self._wheel_around(path) if is_module else None)

    def _wheel_around(self, path: str) -> Recipe | None:
        folders = (joined(str(folder), ".") for folder in PurePosixPath(path).parents)
        manifests = (joined(folder, name) for folder in folders for name in ("pyproject.toml", "setup.py"))
        found = next((manifest for manifest in manifests if (self.top / manifest).is_file()), None)
        return None if found is None else Recipe("wheel", posixpath.dirname(found))

    @cached_property
    def wheels(self) -> list[Recipe]:
        """The wheels with changed native sources, whose modules the checkout has elsewhere or not at all."""
        changed = [each.path for each in self.patch.changes if self.compiled("").is_source(each.path)]
        near = [*changed, joined(self.patch.project, "setup.py")] if changed else []
        recipes = dict.fromkeys(filter(None, map(self._wheel_around, near)))
        in_tree = {product.recipe for product in self.all}
        return [recipe for recipe in recipes if recipe not in in_tree]

    def _is_code(self, path: str, products: list[Product]) -> bool:
        if path.endswith(".egg-info") or self._has_addon(path) or any(map(self._is_depended_on, products)):
            return True
        return path.endswith(_LIBRARIES) or posixpath.basename(path) in _VERSION_MODULES

    def _has_addon(self, path: str) -> bool:
        return any(file.endswith(".node") for file in self.ignored.files_in(path))

    def _is_depended_on(self, product: Product) -> bool:
        return product.package is not None and any(product.package.name in each.dependencies for each in self.packages)

    def _is_changed_and_unused(self, product: Product) -> bool:
        """Whether a package's output is outdated, and no test seems to load it.

        Most tests import the sources. If this guess is wrong, they fail on both sides and a note says why.
        """
        if not product.package or self._is_depended_on(product) or not self.changed_source(product):
            return False
        if self._has_addon(product.path):  # the sources load it
            return False
        name, folder = posixpath.basename(product.path), product.package.folder
        manifest = self.patch.after.tree.read([path := joined(folder, "package.json")]).get(path, b"")
        if re.search(rf'"(pre)?test[^"]*":\s*"[^"]*\b{re.escape(name)}/', manifest.decode(errors="replace")):
            return False  # the tests are compiled too
        users = self.patch.after.tree.mentioning(_mentions(name, product.package.name), folder, whole_words=False)
        # A Python test may serve or start the output, whatever its file is called.
        return not any(user.endswith(".py") or MAY_BE_A_TEST.search(user.removeprefix(folder)) for user in users)

    @cached_property
    def source_times(self) -> dict[str, int]:
        """The least time that a tracked file may have in a copy, so that no ignored file looks up to date wrongly.

        That is its time in the checkout. A file that the patch changes is newer than all ignored files, which were
        made from at most one of its versions.
        """
        made = [_written(self.top / file) for path in self.for_tests for file in self.ignored.files_in(path)]
        if not made:
            return {}
        oldest, times = min(made), {path: _written(self.top / path) for path in self.patch.after.tree.files()}
        later = max(made) + _SECOND
        changed = {change.path: max(later, times.get(change.path, 0)) for change in self.patch.changes}
        return {path: time for path, time in times.items() if time > oldest} | changed

    def changed_source(self, product: Product) -> str:
        return next((change.path for change in self.patch.changes if product.is_source(change.path)), "")

    def why_outdated(self, product: Product, tree: str) -> str:
        """Return why the checkout's build does not fit `tree`, or nothing if it does."""
        patched = self.patch.after.tree.id
        differences = self.patch.repository.changes(patched, tree) if tree != patched else []
        if source := next((change.path for change in differences if product.is_source(change.path)), None):
            return f"is the checkout's build, and this side has another {source}"
        sources = [change.path for change in self.patch.changes if product.is_source(change.path)]
        files = self.ignored.files_in(product.path) if sources else []
        built = min((_written(self.top / file) for file in files), default=0)
        return next((f"is older than {source}" for source in sources if _written(self.top / source) > built), "")


def _mentions(output: str, package: str) -> Iterator[str]:
    """Yield the texts by which a test names a package's output folder, or imports the package by its entry point."""
    yield from (f"{before}{output}{after}" for before, after in itertools.product("'\"`/", repeat=2))
    for start, quote in itertools.product(("from ", "require(", "import("), "'\""):
        names = (".", "./", "..", "../", "../..", "../../", package)
        yield from (f"{start}{quote}{name}{quote}" for name in names)
        yield from [f"{start}{quote}{package}/"] if package else []


def _ends_with(endings: Iterable[str]) -> Callable[[str], bool]:
    fixed = tuple(endings)
    return lambda path: f"/{path}".endswith(fixed)


def _written(path: Path) -> int:
    """Return when a file was written. For one that was removed, that is when its folder changed."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return _written(path.parent)
