"""A repository's branches, and which of them is the default one."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from pytest_agentproof.git.repository import Repository

_USUAL_DEFAULTS = ("main", "master", "trunk", "default", "develop", "development")
# Other remotes may be anybody's fork, whose `main` already holds the patch.
_USUAL_REMOTES = ("origin", "upstream")


@dataclass(frozen=True)
class Branch:
    remote: str
    """Empty for a local branch."""
    name: str
    commit: str
    points_at: str
    """For a remote's HEAD: the branch that it names."""

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name

    @classmethod
    def parse(cls, row: str) -> Self:
        ref, commit, target = row.split(" ")
        _, kind, name = ref.split("/", 2)
        remote, _, name = name.partition("/") if kind == "remotes" else ("", "", name)
        return cls(remote, name, commit, target.removeprefix(f"refs/remotes/{remote}/"))


class Branches:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        rows = repository.git(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes"
        )
        listed = [Branch.parse(row) for row in rows.split("\n") if row]
        remotes = {branch.remote for branch in listed} - {""}
        trusted = ["", *([name for name in _USUAL_REMOTES if name in remotes] or sorted(remotes))]
        self._all = [branch for remote in trusted for branch in listed if branch.remote == remote]

    def versions(self, name: str) -> list[Branch]:
        """Return the local branch of this name, and then the remote ones."""
        return [branch for branch in self._all if branch.name == name]

    def default(self) -> str | None:
        if stated := [branch.points_at for branch in self._all if branch.remote and branch.points_at]:
            return stated[0]
        names = {branch.name for branch in self._all}
        configured = self._repository.git.ask("config", "init.defaultBranch")
        if usual := [name for name in (configured, *_USUAL_DEFAULTS) if name in names]:
            return usual[0]
        return names.pop() if len(names) == 1 and self._all_were_fetched() else self._first_branch()

    def _first_branch(self) -> str | None:
        """Return the branch that got the first commit, by its current name. A clone has no such branch."""
        if any(branch.remote for branch in self._all):
            return None
        logs = self._repository.git.ask("log", "--walk-reflogs", "--branches", "--format=%gD %gs") or ""
        born = re.findall(r"^(?:refs/heads/)?(\S+)@\{\d+\} commit \(initial\)", logs, re.MULTILINE)
        return born[0] if len(born) == 1 else None

    def _all_were_fetched(self) -> bool:
        """Whether all branches were fetched. If not, the only one here need not be the default."""
        refspecs = self._repository.git.ask("config", "--get-regexp", r"^remote\..*\.fetch$")
        return not self._repository.shallow and (refspecs is None or "*" in refspecs)


def parents_of(repository: Repository, commit: str) -> list[str]:
    """Read the parents from the commit object, because a shallow clone hides them from `rev-parse`."""
    header = takewhile(bool, repository.git("cat-file", "commit", commit).split("\n"))
    return [line.removeprefix("parent ") for line in header if line.startswith("parent ")]
