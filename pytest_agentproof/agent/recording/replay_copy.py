"""The private copy in which a recorded agent runs again."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.paths import mover, ways_to_spell
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.contract.expectations import load_expectations
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.command import Git
from pytest_agentproof.git.repository import SUBMODULE, Repository
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.copy_spec import CopySpec
from pytest_agentproof.runtime.probing import NO_OUTER_PROBES
from pytest_agentproof.runtime.processes import Supervisor

# These name the installed tools, which the copy does not have.
_TOOL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "_")


@dataclass(frozen=True)
class ReplayCopy:
    top: Path
    cwd: Path
    tops: tuple[str, ...]
    """The paths that stand for `top`: the recorded checkout's and, if it has moved, today's."""
    redirection: Mapping[str, str]
    """Variables that keep an editable install from importing the checkout's code."""
    supervisor: Supervisor

    def command(self, argv: Sequence[str], checkout: Path) -> list[str]:
        """Move a command's paths into the copy. A program that only the checkout has, as in `.venv`, stays there."""
        move = mover(self.tops, str(self.top)).change
        moved = [self._outside(word, checkout) or move(word) for word in argv]
        program = self.cwd / moved[0]
        if Path(argv[0]).name != argv[0] and program.is_relative_to(self.top) and not program.exists():
            moved[0] = str(checkout / program.relative_to(self.top))
        return moved

    def _outside(self, word: str, checkout: Path) -> str | None:
        """Resolve a word such as `--config=../agent.yaml`, which starts from the checkout and not from the copy."""
        if found := re.fullmatch(r"([\w-]+=)?(\.\.[/\\].*)", word):
            path = Path(os.path.normpath(checkout / self.cwd.relative_to(self.top) / found[2]))
            inside = path.is_relative_to(checkout)
            return f"{found[1] or ''}{self.top / path.relative_to(checkout) if inside else path}"
        return None

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        move = mover(self.tops, str(self.top)).change
        moved = {name: move(value) for name, value in inherited.items() if not name.startswith("AGENTPROOF_")}
        for name in (name for name in _TOOL_VARIABLES if name in inherited):
            entries = inherited[name].split(os.pathsep)
            moved[name] = os.pathsep.join(move(entry) if Path(move(entry)).exists() else entry for entry in entries)
        return {**inherited, **moved, **self.redirection, "PWD": str(self.cwd)}


@contextmanager
def staged(project: Project, recording: Recording) -> Iterator[ReplayCopy]:
    repository, started = project.repository, recording.started
    # Not built: a build that fails may be the very thing that the agent was asked to fix.
    config = _settings(project).config.model_copy(update={"build": ()})
    spec = CopySpec(repository, project.prefix, recording.first_tree, started.commit, Settings(config), "agent")
    with Copy(spec) as side:
        try:
            side.prepare()
        except SideError as error:
            raise Refusal(f"The copy for the agent could not be made. {error}") from None
        _ignore(repository, side.top, side.folder.checkout.untracked())
        _restore_git_state(repository, side.top, recording)
        cwd = side.top / started.folder
        cwd.mkdir(parents=True, exist_ok=True)
        today = ways_to_spell(repository.top, Path.cwd(), os.environ.get("PWD", ""))
        probed = side.environment({}, side.new_log())
        redirection = {name: probed[name] for name in ("PYTHONPATH", "NODE_OPTIONS")} | NO_OUTER_PROBES
        yield ReplayCopy(side.top, cwd, tuple(dict.fromkeys([*started.tops, *today])), redirection, side.supervisor)


def _settings(project: Project) -> Settings:
    """Load today's settings, so that a user can add what a replay lacks without recording again."""
    found = (project.root / project.layout.folder).glob("agentproof.y*ml")
    files = {file.relative_to(project.root).as_posix(): file.read_bytes() for file in found}
    return load_expectations(files, project.layout, vocabulary()).settings


def _ignore(repository: Repository, top: Path, borrowed: list[str]) -> None:
    """Make the copy ignore what the checkout ignores, and its borrowed links, which `.venv/` does not match."""
    theirs = repository.common_dir / "info" / "exclude"
    ours = "".join("\n/" + re.sub(r"([*?\[\\ ])", r"\\\1", path) for path in borrowed if (top / path).is_symlink())
    write_atomically(top / ".git/info/exclude", (theirs.read_bytes() if theirs.is_file() else b"") + os.fsencode(ours))


def _restore_git_state(repository: Repository, top: Path, recording: Recording) -> None:
    """Restore the branch, index and identity, since agents read `git status` and make commits."""
    git, started = Git(top), recording.started
    if started.branch:
        git("update-ref", f"refs/heads/{started.branch}", started.commit)
        git("symbolic-ref", "HEAD", f"refs/heads/{started.branch}")
    if started.staged:
        git("read-tree", "--reset", "--no-sparse-checkout", started.staged.tree)
    for change in repository.changes(started.commit, recording.first_tree):
        if change.new.mode == SUBMODULE and (top / change.path / ".git").is_dir():
            module = Git(top / change.path)
            # Uncommitted work in a submodule is stored as a private commit, and must be uncommitted again.
            if module("log", "-1", "--format=%ce") == "agentproof@invalid":
                module("reset", "--quiet", "HEAD^")
    for key in ("user.name", "user.email", "core.excludesFile"):
        if value := repository.git.ask("config", "--local", key):
            git("config", "--", key, value)
