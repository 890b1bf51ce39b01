"""Reading a tree's files without making a copy of it."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.paths import within

_MOST_LINKS_IN_A_ROW = 8
_IN_NO_TREE = re.compile(r"^\.\.(/|$)|[\0\ud800-\udc7f\udd00-\udfff]")
"""A path that leaves the repository, or has a character that no file name can."""


class Tree:
    """Paths are from the repository's top."""

    def __init__(self, repository: Repository, tree: str) -> None:
        self.repository = repository
        self.id = tree
        self._contents: dict[str, bytes | None] = {}

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Read the files that exist among these, in one git process. Links are followed."""
        paths = [path for path in paths if not (_IN_NO_TREE.search(path) or os.path.isabs(path))]  # noqa: PTH117
        names = {path: f"{self.id}:{path}" for path in paths if path not in self._contents}
        found = self.repository.read(name for path, name in names.items() if self._may_have(path))
        self._contents.update({path: found.get(name) for path, name in names.items()})
        return {path: content for path in paths if (content := self._contents[path]) is not None}

    def _may_have(self, path: str) -> bool:
        """A listing that has been read already spares asking git about most files that are not there."""
        is_plain = "_listing" in vars(self) and not self._has_links
        return not is_plain or posixpath.basename(path) in self._names

    @cached_property
    def _has_links(self) -> bool:
        return "120000 blob" in self._listing

    @cached_property
    def _names(self) -> set[str]:
        """The names of all files and folders, without their paths."""
        return {"", ".", "..", *re.split(r"[\t/\0]", self._listing)}

    def content(self, path: str) -> bytes | None:
        return self.read([path]).get(path)

    @cached_property
    def _listing(self) -> str:
        return os.fsdecode(self.repository.git.raw("ls-tree", "-r", "-z", "--full-tree", self.id))

    @cached_property
    def _paths(self) -> list[str]:
        return re.findall(r"\t([^\0]*)\0", self._listing)

    def files(self, folder: str = "") -> list[str]:
        return [path for path in self._paths if within(path, folder)] if folder else self._paths

    def named(self, *names: str) -> list[str]:
        """Return the files that have one of these names, in any folder."""
        return sorted(path for name in set(names) for path in self._by_name.get(name, ()))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self._paths:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    @cached_property
    def links(self) -> dict[str, str]:
        """Each symbolic link that stays inside the repository, and where it leads in the end."""
        rows = re.findall(r"\x00120000 blob (\w+)\t([^\0]*)", f"\0{self._listing}")
        texts = self.repository.read(blob for blob, _ in rows)
        links = {
            path: posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(texts[blob])))
            for blob, path in rows
        }
        for _ in range(_MOST_LINKS_IN_A_ROW):
            links = {path: links.get(target, target) for path, target in links.items()}
        return {path: target for path, target in links.items() if not f"{target}/".startswith(("../", "/"))}

    def aliases(self, path: str) -> list[str]:
        """Return the other paths at which links make a file appear."""
        return [link + path[len(target) :] for link, target in self.links.items() if within(path, target)]

    def real_path(self, path: str) -> str:
        return next((target + path[len(link) :] for link, target in self.links.items() if within(path, link)), path)

    def mentioning(
        self, words: Iterable[str], folder: str = "", names: Iterable[str] = ("*",), *, whole_words: bool = True
    ) -> list[str]:
        """Return the text files in a folder that match `names` and contain one of the words."""
        patterns = [part for word in words for part in ("-e", word)]
        folder = "".join(f"\\{char}" if char in "*?[\\" else char for char in folder)
        places = [f":(glob){folder}/**/{name}".replace(")/", ")", 1) for name in names]
        flags = "-IlzwF" if whole_words else "-IlzF"
        try:
            rows = self.repository.git.records("grep", flags, "--no-color", *patterns, self.id, "--", *places)
        except GitFailed as failure:
            if str(failure).endswith("exit code 1"):  # git's way to say that there is none
                return []
            raise
        return [row.partition(":")[2] for row in rows]
