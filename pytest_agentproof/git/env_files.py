"""The secrets around a checkout: in the environment, and in env files that are not committed."""

import contextlib
import functools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_agentproof.files import encoding_of
from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.secrets import secrets_among

_NAME = re.compile(r"(^|/)(\.envrc|\.dev\.vars|[^/]*\.env|\.env[.-][^/]+)$")
_EXAMPLE = re.compile(r"(example|sample|template|dist)[^/]*$")
# Not python-dotenv: once that is installed beside the project, Flask starts to load env files by itself.
_ASSIGNMENT = re.compile(
    r"""^[ \t#]*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*?)(?:[ \t]+#.*)?\r?$)""",
    re.MULTILINE,
)


def masker_for(base: Tree, project: str = "", declared: Iterable[str] = ()) -> Masker:
    """`project` is its root, from the repository's top."""
    repository = base.repository
    files = _uncommitted_env_files(repository)
    is_public = functools.cache(functools.partial(_is_in, base))
    found = {
        *secrets_among(os.environ.items(), is_public),
        *secrets_among(_variables_in(repository.top / path for path in files), is_public, private=True),
    }
    return Masker(declared, sorted(found), [*files, *(posixpath.relpath(path, project or ".") for path in files)])


def _is_in(tree: Tree, value: str) -> bool:
    # On standard input, since other users can read a command line.
    with contextlib.suppress(GitFailed):  # which is also how git says that it found nothing
        tree.repository.git("grep", "-qIF", "-f", "-", tree.id, stdin=value.encode(errors="surrogateescape"))
        return "\n" not in value
    return False


def _uncommitted_env_files(repository: Repository) -> list[str]:
    """Those that git ignores, and those that nobody has added. Paths are from the repository's top."""
    # Git does not enter the folders that it ignores as a whole, such as node_modules.
    rows = repository.git.records(
        *("status", "-z", "--porcelain", "--no-renames", "--ignore-submodules=all"),
        *("--untracked-files=all", "--ignored=matching", "--", "*.env*", "*.dev.vars"),
    )
    paths = (row[3:] for row in rows if row[0] in "?!A")
    return [path for path in paths if _NAME.search(path) and not _EXAMPLE.search(path)]


def _variables_in(files: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Also those that are commented out, which often still work."""
    for file in filter(Path.is_file, files):  # a password manager may offer its file as a pipe
        with contextlib.suppress(OSError):
            content = file.read_bytes()
            for name, single, double, bare in _ASSIGNMENT.findall(content.decode(encoding_of(content), "replace")):
                yield name, single or double.replace("\\n", "\n").replace('\\"', '"') or bare
