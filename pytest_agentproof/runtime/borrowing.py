"""`link` and `copy`: the ignored files that both sides take from the checkout."""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_agentproof.contract.settings import Config
from pytest_agentproof.files import remove
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.paths import outermost, within
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.mirror import Scan, copy_path, mirror, scan

_INSTALLS = re.compile(r"\b(p?npm|yarn|bun)\b.* (ci|i|install)\b|\byarn\s*($|[;&]|--)")
_SETS_UP_ANOTHER = re.compile(r"\S*\b(pip3?|uv|poetry|pdm|pipenv|python[\d.]* -m|go|cargo|bundle)\b")


def installs_packages(config: Config) -> bool:
    """Whether a command of the settings may install node_modules, so that the checkout's is not needed."""
    processes = (config.app, *config.services.values())
    others = [*config.build, *(command for each in processes for command in (each.start or "", *each.prepare))]
    setup, later = ([c if isinstance(c, str) else " ".join(c) for c in each] for each in (config.setup, others))
    return any(map(_INSTALLS.search, [*setup, *later])) or not all(map(_SETS_UP_ANOTHER.match, setup))


def matching(root: Path, patterns: Iterable[str]) -> Iterator[Path]:
    """Yield the paths that match and exist. A missing one is no mistake, since .env is often absent in CI."""
    for pattern in patterns:
        found = sorted(root.glob(pattern)) if "*" in pattern else [root / pattern]
        yield from (Path(os.path.normpath(path)) for path in found if path.exists())


class Scans:
    """The listings of the checkout's borrowed folders. A proof makes each once, for all its copies."""

    def __init__(self) -> None:
        self._scans: dict[Path, Scan] = {}
        self._lock = threading.Lock()

    def of(self, folder: Path) -> Scan:
        with self._lock:
            if folder not in self._scans:
                self._scans[folder] = scan(folder)
            return self._scans[folder]


class Borrowed:
    """A side has its own copy of all that it borrows, so nothing that it writes reaches the checkout.

    `link` folders are mirrored: they stay in the cache between proofs. The rest is copied afresh for each proof.
    """

    def __init__(self, folder: CopyFolder, scans: Scans, tree: str, link: Iterable[Path], copy: Iterable[Path]) -> None:
        self._folder, self._scans, self._checkout = folder, scans, folder.repository.top
        self._brought: list[str] = []
        linked, self.copied = (list(map(self._path_of, sources)) for sources in (link, copy))
        self.copied += [path for path in linked if not (self._checkout / path).is_dir()]
        folders = outermost(path for path in linked if path not in self.copied)
        tracked = folder.repository.files(tree, *(f":(literal){path}" for path in folders)) if folders else {}
        self.mirrored = [path for path in folders if not any(within(file, path) for file in tracked)]
        """The mirrored folders, from the top. A folder with files that the side tracks is not mirrored."""

    def _path_of(self, source: Path) -> str:
        if self._checkout not in source.parents:
            raise SideError(f"{source} is outside the repository. Name it by its absolute path where it is used.")
        return source.relative_to(self._checkout).as_posix()

    def bring(self) -> None:
        self.renew_mirrors()
        self._copy(self.copied)

    def add(self, sources: Iterable[Path]) -> None:
        paths = list(map(self._path_of, sources))
        self.copied += paths
        self._copy(paths)

    def _copy(self, paths: list[str]) -> None:
        for path in paths:
            if is_free(self._folder.top, path) and (self._checkout / path).exists():
                self._brought.append(path)
                copy_path(self._checkout / path, self._folder.top / path, self._folder.relocation)

    def remove_copies(self) -> None:
        for path in (path for path in self._brought if stays_inside(self._folder.top, path)):
            remove(self._folder.top / path)

    def renew_mirrors(self) -> bool:
        """Undo the side's writes to the mirrors and bring in what is new. Return whether anything changed."""
        folder, renewed = self._folder, False
        for path in (path for path in self.mirrored if stays_inside(folder.top, path)):
            source = self._checkout / path
            renewed |= mirror(source, self._scans.of(source), folder.top / path, folder.memory(path), folder.relocation)
        return renewed


def ignored_among(repository: Repository, paths: Iterable[Path]) -> list[Path]:
    """Return the paths that exist and that git ignores, and the journal of each SQLite database among them."""
    inside = [path for path in paths if repository.top in path.parents and os.path.lexists(path)]
    inside = [path for path in inside if not repository.cache.is_relative_to(path)]
    ignored = [path for path in inside if repository.git.ignores(path.relative_to(repository.top).as_posix())]
    return [*ignored, *filter(os.path.exists, (Path(f"{path}-wal") for path in ignored))]


def stays_inside(top: Path, path: str) -> bool:
    """Whether the path stays inside `top`, and does not leave it through a link."""
    return (top / path).parent.resolve().is_relative_to(top)


def is_free(top: Path, path: str) -> bool:
    return not os.path.lexists(top / path) and stays_inside(top, path)
