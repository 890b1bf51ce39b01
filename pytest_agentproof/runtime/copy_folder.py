"""The folder that holds a copy. It is a repository of its own, and is brought up to date incrementally."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from pytest_agentproof.files import remove
from pytest_agentproof.git.cache import copies_of
from pytest_agentproof.git.checkout import Checkout
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.repository import Change, Repository
from pytest_agentproof.runtime.relocation import Relocation, make_link


class CopyFolder:
    """A folder that one run holds until `release`. The tree is in `top`, and the run's other files are in `path`."""

    def __init__(self, repository: Repository, folder: Path, lock: FileLock) -> None:
        self.repository = repository
        self.path = folder
        self.top = folder / "tree" / (repository.top.name or "project")
        self.extensions = folder / "extensions"
        """Compiled modules that the side has built, in place of those that are installed outside the tree."""
        self.backup = folder / "built"
        """Holds what a build has made, so that it can be put back."""
        self.setup_stamp = folder / "setup.json"
        """Says what `setup` has left in the copy. Without it, `setup` runs again."""
        self.confined_mark = folder / "confined"
        """Exists while code that nobody wrote is running, so a run that was killed meanwhile leaves it behind."""
        if self.confined_mark.exists():
            remove(self.setup_stamp)
            remove(self.confined_mark)
        self._lock = lock
        self.checkout = Checkout(repository, self.top)
        self.relocation = Relocation(repository.top, self.top)

    @classmethod
    def lease(cls, repository: Repository, role: str) -> Self:
        """Lock the first free folder for this role, which is likely to hold nearly the right tree already."""
        copies = copies_of(repository.cache)
        for number in itertools.count():
            folder = copies / f"{role}{number}"
            copies.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.with_suffix(".lock"), thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            folder.mkdir(exist_ok=True)
            os.utime(folder)
            return cls(repository, folder, lock)
        raise AssertionError

    def release(self) -> None:
        with contextlib.suppress(OSError):
            for file in self.checkout.env_files:
                remove(file)
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def check_out(self, tree: str, commit: str, *, keep: Iterable[str] = ()) -> None:
        """Make the copy exactly `tree`, with HEAD at `commit`. Untracked paths in `keep` survive, where they can."""
        try:
            self.checkout.write(tree, commit, keep)
        except GitFailed:  # a killed run can leave it in any state
            remove(self.top)
            self.checkout.write(tree, commit)
        self._relocate_links(self.checkout.links)

    def restore(self, paths: list[str]) -> None:
        """Write tracked files again."""
        if paths:
            self.checkout.restore(paths)
            self._relocate_links(self.top / path for path in paths)

    def exchange(self, changes: list[Change]) -> None:
        self.checkout.exchange(changes)
        self._relocate_links(self.top / change.path for change in changes)

    def _relocate_links(self, paths: Iterable[Path]) -> None:
        """A tracked link into the checkout would let the side read and write there."""
        for link in filter(Path.is_symlink, paths):
            target = str(link.readlink())
            moved = self.relocation.link_target(self.repository.top / link.relative_to(self.top), target)
            if moved != target:
                link.unlink()
                make_link(link, moved)

    def memory(self, path: str) -> Path:
        """Return the file that remembers the state of the mirror at this path."""
        return self.path / "mirrors" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    def siblings(self) -> list[Path]:
        """Return the other copies of this checkout. A `setup` that installs into a shared interpreter points at one."""
        names = {"before0", "after0", *(folder.name for folder in self.path.parent.iterdir() if folder.is_dir())}
        return [self.path.with_name(name) / "tree" / self.top.name for name in sorted(names - {self.path.name})]
