"""The checkout's ignored files that its tests may need: data, `.env`, generated code and build output."""

import contextlib
import fnmatch
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pytest_agentproof.git.repository import Repository
from pytest_agentproof.paths import outermost, within
from pytest_agentproof.places import TEST_FILE
from pytest_agentproof.runtime.mirror import Scan, walk
from pytest_agentproof.runtime.stamps import Stamp, stamp_of

MOST_BYTES = 500 * 2**20
MOST_FILES = 10_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


_NEVER_NEEDED = _any_of(
    *("node_modules", "__pycache__", "*.py[co]", "*.log", "*.tsbuildinfo", ".DS_Store", "*.sw[op]", ".*cache"),
    *(".agentproof", ".schema", ".idea", ".vscode", ".claude", ".codex", ".cursor", ".direnv", ".devenv"),
    *(".coverage", ".coverage.*", "coverage", "htmlcov", ".nyc_output", "test-results", "playwright-report"),
    *(".hypothesis", ".tox", ".nox", ".eggs", ".pixi", ".next", ".turbo", ".nx", ".angular", ".gradle", ".terraform"),
    *(".pnpm-store", ".npm", ".m2"),
)
# Tests and what they expect come from git alone, or an ignored file could change them without an edit.
_EXPECTATIONS = _any_of(
    *("conftest.py", "__snapshots__", "*.[cmjt]*s*.snap", "*.[cmjt]*s*.snapshot"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", "jest.config.*", "vitest.config.*", ".mocharc.*"),
)
# A folder with one of these is an environment, another checkout, or a build tree of setuptools.
_MARKS = _any_of("pyvenv.cfg", "conda-meta", ".git", "bdist.*", "temp.*-*")
# These mark a cache, or a build tree that is tied to the checkout's path. Only its finished files are of use.
_BUILD_MARKS = _any_of("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja", "maven-status")
_SHARED_LIBRARY = _any_of("lib*.so", "lib*.so.*[0-9]", "*.dylib", "*.dll")


class Ignored:
    """The ignored files to lend, by path from the top.

    Paths in `apart` are left out, with any folder that holds one.
    """

    def __init__(self, repository: Repository, apart: Iterable[str]) -> None:
        self.top = repository.top
        self.paths: list[str] = []
        """The files and folders to lend, which are the smallest that fit within the limits."""
        self.too_large: list[str] = []
        self.folders: dict[str, Scan] = {}
        self.sizes: dict[str, int] = {}
        self._files: dict[str, Stamp] = {}
        apart = list(apart)
        for path in outermost(path.removesuffix("/") for path in repository.ignored()):
            if may_be_needed(path) and not any(within(each, path) or within(path, each) for each in apart):
                with contextlib.suppress(OSError):  # it has gone since git listed it
                    self._look_at(path)
        size = count = 0
        for path in sorted(self.sizes, key=lambda path: self.sizes[path] / MOST_BYTES + self._count(path) / MOST_FILES):
            size, count = size + self.sizes[path], count + self._count(path)
            (self.paths if size <= MOST_BYTES and count <= MOST_FILES else self.too_large).append(path)

    def _look_at(self, path: str) -> None:
        source = self.top / path
        # Also through a link: a worktree's `.venv` is often the main checkout's.
        if source.is_dir() and any(_MARKS.match(entry.name) for entry in source.iterdir()):
            return
        if source.is_symlink() or not source.is_dir():
            self._files[path], self.sizes[path] = stamp_of(source.lstat()), source.lstat().st_size
        elif scan := _scan_to_lend(source):
            self.folders[path] = scan
            self.sizes[path] = sum(stamp[0] for listing in scan.values() for stamp in listing.values() if stamp)

    def _count(self, path: str) -> int:
        return sum(map(len, self.folders[path].values())) if path in self.folders else 1

    def fingerprint(self) -> str:
        stamps = {path: self.folders.get(path) or self._files[path] for path in self.paths}
        return hashlib.sha256(ascii(stamps).encode()).hexdigest()

    def files_in(self, path: str) -> list[str]:
        if path not in self.folders:
            return [path]
        scan = self.folders[path]
        return [f"{path}/{folder}{name}" for folder in scan for name, stamp in scan[folder].items() if stamp]


def _scan_to_lend(source: Path) -> Scan | None:
    """List a folder, stopping at the limit of files. Return None if the folder is not to be lent."""
    scan: Scan = {}
    count = 0
    for folder, listing in walk(source):
        if any(map(_MARKS.match, listing)):
            return None
        if any(map(_BUILD_MARKS.match, listing)):
            return _finished_files(source)
        scan[folder] = listing
        if (count := count + len(listing)) > MOST_FILES:
            break
    # Git lists a folder as ignored when all in it is, such as the bytecode of a package that was removed.
    files = [name for listing in scan.values() for name, stamp in listing.items() if stamp]
    return None if files and all(name.endswith(".pyc") for name in files) else scan


def _finished_files(source: Path) -> Scan | None:
    """List the libraries and programs near a build tree's top. Tests often skip when these are absent."""
    scan: Scan = {"": {}}
    is_cargos = (source / "CACHEDIR.TAG").exists()  # its programs are large, and `cargo test` makes them
    for file in (file for pattern in ("*", "*/*", "*/*/*") for file in sorted(source.glob(pattern))):
        *folders, name = file.relative_to(source).parts
        is_wanted = _SHARED_LIBRARY.match(name) or (not is_cargos and is_program(file))
        if is_wanted and file.is_file() and {"CMakeFiles", "deps"}.isdisjoint(folders):
            way = ""
            for folder in folders:
                scan[way][folder] = None
                scan.setdefault(way := f"{way}{folder}/", {})
            scan[way][name] = stamp_of(file.lstat())
    return scan if scan[""] else None


def is_program(file: Path) -> bool:
    return file.suffix == ".exe" or (not file.suffix and os.access(file, os.X_OK))


def may_be_needed(path: str) -> bool:
    is_unwanted = any(_NEVER_NEEDED.match(name) or _EXPECTATIONS.match(name) for name in path.split("/"))
    return not (is_unwanted or TEST_FILE.search(path))
