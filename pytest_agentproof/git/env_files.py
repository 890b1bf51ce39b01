"""The secrets around a checkout: in the environment, in env files that are not committed, and in ignored settings."""

import contextlib
import functools
import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_agentproof.errors import Refusal
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.secret_files import is_env_file, may_hold_settings, values_in
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.secrets import secrets_among

_MOST_ENTRIES = 30
"""An ignored folder with more than this holds packages or output, not settings."""


def masker_for(base: Tree, project: str = "", declared: Iterable[str] = ()) -> Masker:
    """Return a masker for the secrets around a checkout. `project` is a folder, from the repository's top."""
    top, is_public = base.repository.top, functools.cache(functools.partial(_is_in, base))
    secrets = {
        path: set(secrets_among(values_in(top / path), is_public, private=is_env_file(path)))
        for path in _private_files(base.repository)
    }
    found = set(secrets_among(os.environ.items(), is_public)).union(*secrets.values())
    files = [path for path in secrets if secrets[path] or is_env_file(path)]
    return Masker(declared, sorted(found), [*files, *(posixpath.relpath(path, project or ".") for path in files)])


def _is_in(tree: Tree, value: str) -> bool:
    # On standard input, since other users can read a command line.
    asked = value.encode(errors="surrogateescape")
    return "\n" not in value and tree.repository.git.ask("grep", "-qIF", "-f", "-", tree.id, stdin=asked) is not None


def _private_files(repository: Repository) -> Iterator[str]:
    """Yield the uncommitted env files, and the ignored files that may hold settings. Paths are from the top."""
    # Git does not enter the folders that it ignores as a whole, such as node_modules.
    options = ("--no-renames", "--ignore-submodules=all", "--untracked-files=all", "--ignored=matching")
    for row in repository.git.records("status", "-z", "--porcelain", *options):
        state, path = row[0], row[3:]
        inside = []
        if state == "!" and path.endswith("/") and not path.endswith(("__pycache__/", ".agentproof/")):
            with contextlib.suppress(OSError):
                inside = [path + entry.name for entry in (repository.top / path).iterdir()]
        for file in inside if 0 < len(inside) <= _MOST_ENTRIES else [path]:
            if (state in "?!A" and is_env_file(file)) or (state == "!" and may_hold_settings(repository.top / file)):
                yield file
    for path, module in repository.submodules.items():
        yield from (f"{path}/{file}" for file in _private_files(module))


def masker_around(folder: Path) -> Masker:
    """Return a masker for a command that also works outside a repository, where it knows only the environment."""
    try:
        return masker_for(Tree(Repository.around(folder), "HEAD"))
    except Refusal:
        return Masker((), secrets_among(os.environ.items(), lambda _: False))
