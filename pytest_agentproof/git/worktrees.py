"""The checkouts that share one repository."""

from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.git.command import Git


@dataclass(frozen=True)
class Worktree:
    top: Path
    commit: str

    def differs_from(self, other: "Worktree") -> bool:
        return self.commit != other.commit or bool(Git(self.top).ask("status", "--porcelain"))


def worktrees(folder: Path) -> list[Worktree]:
    """Return the worktrees of the repository around this folder that are still on disk."""
    entries = Git(folder)("worktree", "list", "--porcelain").split("\n\n")
    facts = [dict(line.partition(" ")[::2] for line in entry.split("\n")) for entry in entries]
    found = [Worktree(Path(each["worktree"]).resolve(), each["HEAD"]) for each in facts if "HEAD" in each]
    return [worktree for worktree in found if (worktree.top / ".git").exists()]


def worktree_around(folder: Path, among: list[Worktree]) -> Worktree | None:
    """Return the innermost worktree around a folder. Agents make theirs inside the main one."""
    around = (worktree for worktree in among if folder.is_relative_to(worktree.top))
    return max(around, key=lambda worktree: len(worktree.top.parts), default=None)
