"""Running git, always on the repository that is meant."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.git.cache import MAKE_ROOM

# Inside a git hook these point every git command, ours or an app's, at the user's repository.
HOOK_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
    # Editors set these for the hooks that they run. Patterns would then find no contract.
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_DIFF_OPTS",
)
# Nothing that we run may write beside the user's index, start a daemon or call their hooks.
_QUIET = (
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.longpaths=true",
    f"core.hooksPath={os.devnull}",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)


class GitFailed(Refusal):
    pass


class DiskFull(Refusal):
    """Not a `GitFailed`, because callers may take that for git's way of saying no."""


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    config: tuple[str, ...] = ()

    def raw(self, *args: str, stdin: bytes | None = None) -> bytes:
        try:
            import git  # GitPython looks for the program as it is imported
        except ImportError:
            raise WrongUsage("git was not found on PATH. Install it, and run this again.") from None

        for name in HOOK_VARIABLES:
            os.environ.pop(name, None)
        options = [word for setting in (*_QUIET, *self.config) for word in ("-c", setting)]
        # A file, since a pipe would fill up while git's answers wait to be read.
        with tempfile.TemporaryFile() as given:
            given.write(stdin or b"")
            given.seek(0)
            code, out, err = git.Git(self.folder).execute(
                ["git", "--no-optional-locks", "--no-replace-objects", *options, *args],
                istream=given if stdin is not None else subprocess.DEVNULL,
                env=self.env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if code and "No space left on device" in err:
            raise DiskFull(f"git {args[0]} failed in {self.folder}, because a disk is full. {MAKE_ROOM}")
        if code:
            raise GitFailed(f"git {args[0]} failed in {self.folder}: {err.strip() or f'exit code {code}'}")
        return bytes(out)

    def __call__(self, *args: str, stdin: bytes | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def ask(self, *args: str, stdin: bytes | None = None) -> str | None:
        """Return git's output, or None if the command fails."""
        try:
            return self(*args, stdin=stdin)
        except GitFailed:
            return None

    def records(self, *args: str) -> list[str]:
        """Return the records that a command with -z prints."""
        return os.fsdecode(self.raw(*args)).split("\0")[:-1]

    def unignored(self) -> list[str]:
        """Return the files in this folder that git tracks or would add."""
        return self.records("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def ignores(self, path: str) -> bool:
        return self.ask("check-ignore", "--quiet", "--", f"./{path}") is not None

    def leaves_out(self, folder: str) -> bool:
        """Whether a sparse checkout leaves this folder out."""
        return (self.ask("ls-files", "-t", "--", f":(literal){folder}") or "").startswith("S ")


def null_separated(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
