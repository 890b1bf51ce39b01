"""The project that the MCP tools work in, and which of its paths they may touch."""

import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path

from pytest_agentproof.agent.readers.simple import MCP_LOGS
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.errors import Refusal
from pytest_agentproof.git.command import Git
from pytest_agentproof.git.env_files import masker_for
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.proof.run_folders import evidence_folder
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.interpreters import project_interpreter
from pytest_agentproof.runtime.pool import Pool

_NOT_THE_PROJECT = {".git", ".agentproof"}


class OutOfBounds(Refusal):
    pass


class Workspace:
    def __init__(self, root: Path, actions_of: Callable[[Path], Vocabulary] = lambda _: vocabulary()) -> None:
        self.actions_of = actions_of
        self.root = root.resolve()
        self.repository = Repository.around(self.root)
        self.git = Git(self.root)
        self.session = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.mask = masker_for(Tree(self.repository, "HEAD"))
        """Masks secrets. Once a patch has been read, it also knows those that the contracts declare."""

    @property
    def log(self) -> Path:
        return evidence_folder(self.root) / MCP_LOGS.name / f"{self.session}.jsonl"

    def locate(self, name: str) -> Path:
        """Resolve a path through any links, and refuse it unless it is part of the project."""
        try:
            path = (self.root / name).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise Refusal(f"{name!r} is not a usable path: {error}.") from None
        if not path.is_relative_to(self.root):
            raise OutOfBounds(f"{name!r} leads outside the project. Name a path from its root, as list_files does.")
        parts = path.relative_to(self.root).parts
        # In any case and with trailing dots, since macOS and Windows take those for the same name.
        if _NOT_THE_PROJECT & {part.lower().rstrip(". ") for part in parts}:
            raise OutOfBounds(f"{name!r} is in git's or agentproof's own folder, which no tool touches.")
        if parts and self.git.ask("check-ignore", "--", "/".join((".", *parts))):
            raise OutOfBounds(f"git ignores {name!r}, so it is not part of the patch, and may hold secrets.")
        return path

    def patch(self, *, base_optional: bool = False) -> Patch:
        with redirect_stdout(sys.stderr):  # the project's conftest may print, and standard output is the protocol's
            actions = self.actions_of(self.root)
        patch = Patch(self.repository, locate(self.repository, self.root, base_optional=base_optional), actions)
        patch.require_readable()
        self.mask = patch.mask
        return patch

    @contextmanager
    def side(self) -> Iterator[Copy]:
        """Yield a private copy of the files as they are now, not yet built."""
        patch = self.patch(base_optional=True)
        with Pool(patch, project_interpreter(patch).path).new_copy(patch.after, patch.after.tree.id, "tools") as copy:
            yield copy

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def files(self) -> list[str]:
        listed = self.git.records("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return sorted(name for name in set(listed) if os.path.lexists(self.root / name))
