"""The files of a project that may have no settings, no commit and no repository yet."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_agentproof.errors import Unreadable
from pytest_agentproof.files import encoding_of
from pytest_agentproof.git.command import Git

_MARKERS = (".git", "pyproject.toml", "setup.py", "package.json", "manage.py", "requirements.txt")
_NOT_THE_PRODUCT = frozenset(
    "node_modules site-packages venv env vendor third_party build dist htmlcov coverage __pycache__ "  # noqa: SIM905
    "test tests testing fixtures example examples demo demos samples benchmarks scripts tools migrations".split()
)
_ENVIRONMENTS = ("*/pyvenv.cfg", "*/*/pyvenv.cfg", "*/conda-meta")
_DEEPEST = 4
_MOST_FILES = 2000
_LONGEST = 1_000_000


def project_around(start: Path, folder: str) -> Path:
    """The nearest folder upwards that looks like a project's root. Outside a repository, `start` itself."""
    upwards = [start, *start.parents]
    top = next((n for n, each in enumerate(upwards) if (each / ".git").exists()), 0)
    marked = (each for each in upwards[: top + 1] if any((each / name).exists() for name in (folder, *_MARKERS)))
    return next(marked, start)


class ProjectSurvey:
    """Reads a project's files without running any. Paths are POSIX text from the project's root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.git = Git(root)
        top = self.git.ask("rev-parse", "--show-toplevel")
        self.top = Path(top).resolve() if top else None

    @cached_property
    def files(self) -> list[str]:
        """The files that both sides of a proof will have, the shallowest first."""
        installed = tuple(self.unignored_installations)
        listed = self.git.unignored() if self.top else self._walk()
        kept = {path for path in listed if not path.startswith(installed)}
        return sorted(kept, key=lambda path: (path.count("/"), path))

    @cached_property
    def unignored_installations(self) -> list[str]:
        """Folders of installed packages that the next `git add -A` would take in. Each ends in a slash."""
        environments = [mark.parent for pattern in _ENVIRONMENTS for mark in self.root.glob(pattern)]
        found = [*environments, *self.root.glob("node_modules"), *self.root.glob("*/node_modules")]
        folders = sorted({f"{each.relative_to(self.root).as_posix()}/" for each in found})
        outermost = [each for each in folders if not any(each != other and each.startswith(other) for other in folders)]
        return list(filter(self._would_be_added, outermost))

    @cached_property
    def ignored(self) -> list[str]:
        """The paths that git ignores. A wholly ignored folder is one entry, which ends in a slash."""
        return self.git.records("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory") if self.top else []

    @cached_property
    def product(self) -> list[str]:
        """The files that may be the project itself: no tests, examples, dependencies or build output."""
        return [path for path in self.files if all(map(may_hold_the_product, PurePosixPath(path).parts[:-1]))]

    def named(self, name: str) -> list[str]:
        return [path for path in self.product if PurePosixPath(path).name == name and path.count("/") <= _DEEPEST]

    def has(self, path: str) -> bool:
        return (self.root / path).exists()

    def ignores(self, path: str) -> bool:
        return bool(self.git.ask("check-ignore", "--no-index", "--", path))

    def text(self, path: str) -> str:
        """A file's text. Empty if it is missing, unreadable, or far too long to be written by hand."""
        with suppress(OSError):
            if (file := self.root / path).is_file() and file.stat().st_size <= _LONGEST:
                content = file.read_bytes()
                return content.decode(encoding_of(content), errors="replace").replace("\r\n", "\n")
        return ""

    def texts(self, pattern: str) -> dict[str, str]:
        """The product's files in whose paths this regular expression is found."""
        paths = [path for path in self.product if re.search(pattern, path)]
        return {path: self.text(path) for path in paths[:_MOST_FILES]}

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """A mapping inside a JSON or TOML file; empty where there is none."""
        text = self.text(path)
        try:
            value = tomllib.loads(text) if path.endswith(".toml") else json.loads(text.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"{path} cannot be read: {error}. Fix it, and run this again.") from None
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, dict) else {}

    def _would_be_added(self, folder: str) -> bool:
        if not self.top:
            return not self.has(f"{folder}.gitignore") and PurePosixPath(folder).name not in self.text(".gitignore")
        inside = ("--", f":(literal){folder}")
        return not self.git.ask("ls-files", *inside) and bool(
            self.git.ask("ls-files", "-o", "--exclude-standard", *inside)
        )

    def _walk(self) -> Iterable[str]:
        for folder, inside, names in os.walk(self.root):
            here = Path(folder).relative_to(self.root)
            inside[:] = filter(may_hold_the_product, inside) if len(here.parts) < _DEEPEST else []
            yield from ((here / name).as_posix() for name in names)


def may_hold_the_product(folder: str) -> bool:
    return not folder.startswith(".") and folder.lower() not in _NOT_THE_PRODUCT


def folder_of(path: str) -> str:
    """The folder of a path. Empty for a file in the root."""
    return path.rpartition("/")[0]
