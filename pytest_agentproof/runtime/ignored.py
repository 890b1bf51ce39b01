"""The checkout's ignored files that its tests may need: data, `.env`, generated code and build output."""

import contextlib
import fnmatch
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from pytest_agentproof.git.repository import Repository
from pytest_agentproof.paths import within, within_any
from pytest_agentproof.runtime.borrowing import outermost
from pytest_agentproof.runtime.inventory import Stamp, stamp_of
from pytest_agentproof.runtime.mirror import Scan, walk

MOST_BYTES = 500 * 2**20
MOST_FILES = 10_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


_NEVER_NEEDED = _any_of(
    *("node_modules", "__pycache__", "*.py[co]", "*.log", "*.tsbuildinfo", ".DS_Store", "*.sw[op]", ".*cache"),
    *(".agentproof", ".schema", ".idea", ".vscode", ".claude", ".codex", ".cursor", ".direnv", ".devenv"),
    *(".coverage", ".coverage.*", "coverage", "htmlcov", ".nyc_output", "test-results", "playwright-report"),
    *(".hypothesis", ".tox", ".nox", ".eggs", ".pixi", ".next", ".turbo", ".nx", ".angular", ".gradle", ".terraform"),
    *(".pnpm-store", ".npm", ".m2", "target"),
)
# Tests and what they expect come from git alone, or an ignored file could change them without an edit.
_EXPECTATIONS = _any_of(
    *("conftest.py", "test_*.py", "*_test.py", "*_test.go", "*.test.[cmjt]*s*", "*.spec.[cmjt]*s*", "__snapshots__"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", "jest.config.*", "vitest.config.*", ".mocharc.*"),
)
# A folder with one of these is an environment, a cache, another checkout, or a build tree tied to the checkout's path.
_MARKS = _any_of(
    *("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", ".git", "CMakeCache.txt", "build.ninja", "bdist.*", "temp.*-*")
)


class Ignored:
    """Paths are from the repository's top. `apart` has those to leave out, with any folder that holds one."""

    def __init__(self, repository: Repository, apart: Iterable[str]) -> None:
        self.top = repository.top
        self.folders: dict[str, Scan] = {}
        self._stamps: dict[str, Stamp] = {}
        self.paths: list[str] = []
        """The files and folders to lend, which are the smallest that fit within the limits."""
        self.too_large: list[str] = []
        listed = outermost(path.removesuffix("/") for path in repository.ignored())
        apart = list(apart)
        wanted = [path for path in listed if may_be_needed(path) and not any(within(each, path) for each in apart)]
        sizes = {path: measured for path in wanted if not within_any(path, apart) and (measured := self._measure(path))}
        files = size = 0
        for path in sorted(sizes, key=sizes.__getitem__):
            size, files = size + sizes[path][0], files + sizes[path][1]
            (self.paths if size <= MOST_BYTES and files <= MOST_FILES else self.too_large).append(path)

    def _measure(self, path: str) -> tuple[int, int] | None:
        """Its bytes and files, counted no further than the limit. None if it is not to be lent."""
        source = self.top / path
        if _is_marked(source):
            return None
        if source.is_symlink() or not source.is_dir():
            with contextlib.suppress(OSError):
                self._stamps[path] = stamp_of(status := source.lstat())
                return status.st_size, 1
            return None
        scan: Scan = {}
        size = files = 0
        for folder, listing in walk(source):
            if any(map(_MARKS.match, listing)):
                return None
            scan[folder] = listing
            size, files = size + sum(stamp[0] for stamp in listing.values() if stamp), files + len(listing)
            if files > MOST_FILES:
                break
        # Git lists a folder as ignored when all in it is, such as the bytecode of a package that was removed.
        if all(stamp is None or name.endswith(".pyc") for each in scan.values() for name, stamp in each.items()):
            scan = {"": {}}
            if any(source.rglob("*.pyc")):
                return None
        self.folders[path] = scan
        return size, files

    def fingerprint(self) -> str:
        files = {path: self.folders.get(path) or self._stamps[path] for path in self.paths}
        return hashlib.sha256(ascii(files).encode()).hexdigest()

    def files_in(self, path: str) -> list[str]:
        if path not in self.folders:
            return [path]
        scan = self.folders[path]
        return [f"{path}/{folder}{name}" for folder in scan for name, stamp in scan[folder].items() if stamp]


def may_be_needed(path: str) -> bool:
    return not any(_NEVER_NEEDED.match(name) or _EXPECTATIONS.match(name) for name in path.split("/"))


def _is_marked(folder: Path) -> bool:
    """Also through a link: a worktree's `.venv` is often the main checkout's."""
    with contextlib.suppress(OSError):
        return any(_MARKS.match(entry.name) for entry in folder.iterdir())
    return False
