"""The files at each model call, as git trees that outlive the cache folder and the user's `git gc`."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.agent.recording.entries import Checkpoint, Pack
from pytest_agentproof.agent.recording.journal import Recording, write_privately
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.git.branches import Branches
from pytest_agentproof.git.command import Git, GitFailed
from pytest_agentproof.git.repository import SUBMODULE, Repository

_OBJECTS = "objects"
_EMPTY = bytes(4)  # a pack's count of objects


class CheckpointStore:
    """Packs what each tree adds into the recording's folder."""

    def __init__(self, repository: Repository, folder: Path, lasting: str) -> None:
        """`lasting` is a commit that will stay in the user's repository, so its objects need not be packed."""
        self._repository = repository
        self._folder = folder / _OBJECTS
        self._lasting = lasting
        self._latest = repository.tree_of(lasting)
        self._kept = {self._latest}

    def take(self) -> Checkpoint:
        return self.keep(self._repository.working_tree())

    def keep(self, tree: str, *, commit: str = "") -> Checkpoint:
        if tree in self._kept and commit in ("", self._lasting):
            return Checkpoint(tree=tree)
        revisions = [tree, f"^{self._latest}", *([commit, f"^{self._lasting}"] if commit else [])]
        packs = (
            *self._pack(self._repository, "", revisions),
            *self._pack_modules(self._repository, self._latest, tree),
        )
        self._latest = tree
        self._kept.add(tree)
        return Checkpoint(tree=tree, packs=packs)

    def _pack(self, repository: Repository, submodule: str, revisions: list[str]) -> Iterator[Pack]:
        wanted = "".join(f"{revision}\n" for revision in revisions).encode()
        content = repository.git.raw("pack-objects", "--revs", "--stdout", "--quiet", stdin=wanted)
        if content[8:12] != _EMPTY:
            name = f"{hashlib.sha256(content).hexdigest()[:16]}.pack"
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_privately(self._folder / name, content, "wb")
            yield Pack(file=name, submodule=submodule)

    def _pack_modules(self, repository: Repository, before: str, after: str) -> Iterator[Pack]:
        for change in repository.changes(before, after):
            module = repository.submodule(change.path) if change.old.mode == change.new.mode == SUBMODULE else None
            if module and module.commit(change.new.blob) and module.commit(change.old.blob):
                yield from self._pack(module, change.path, [change.new.blob, f"^{change.old.blob}"])


def lasting_commit(repository: Repository, commit: str) -> str:
    """The commit at which `commit` leaves the default branch. Later commits can vanish in a squash or rebase."""
    branches = Branches(repository)
    # The remotes' versions come last, and are the least likely to be rewritten.
    for branch in reversed(branches.versions(branches.default() or "")):
        if shared := repository.git.ask("merge-base", commit, branch.commit):
            return shared
    return commit


def staged_tree(repository: Repository) -> str | None:
    with tempfile.TemporaryDirectory(dir=repository.cache, prefix="index-") as folder:
        if not (repository.git_dir / "index").exists():
            return None
        index = shutil.copy2(repository.git_dir / "index", folder)
        return Git(repository.top, {**repository.git.env, "GIT_INDEX_FILE": str(index)}).ask("write-tree")


def restore(recording: Recording, repository: Repository) -> None:
    """Make the recording's trees readable through `repository`. They go into its private store."""
    checkpoints = [*recording.checkpoints, *filter(None, [recording.started.staged])]
    for pack in dict.fromkeys(pack for checkpoint in checkpoints for pack in checkpoint.packs):
        file = recording.folder / _OBJECTS / pack.file
        if holder := repository.submodule(pack.submodule) if pack.submodule else repository:
            try:
                holder.git("unpack-objects", "-q", stdin=file.read_bytes())
            except (OSError, GitFailed) as error:
                cause = getattr(error, "strerror", None) or error
                raise Unreadable(f"{file}: the recording is damaged: {cause}. Restore it, or record again.") from None
    commit = recording.started.commit
    trees = "".join(f"{name}\n" for name in {f"{commit}^{{tree}}", *(point.tree for point in checkpoints)})
    try:
        repository.git("rev-list", "--objects", "--quiet", "--stdin", stdin=trees.encode())
    except GitFailed:
        raise Unreadable(
            f"The recording {recording.name} starts from commit {commit[:7]}, whose history {repository.top} lacks. "
            f"Use the repository in which it was made, or run: git fetch origin {commit}"
        ) from None


def commit_of(repository: Repository, tree: str, parent: str) -> str:
    return parent if repository.tree_of(parent) == tree else repository.commit_tree(tree, parent)
