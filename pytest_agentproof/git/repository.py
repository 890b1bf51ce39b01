"""The user's repository, which is only ever read, and a private object store that extends it."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.cache import cache_of
from pytest_agentproof.git.command import Git, GitFailed, null_separated
from pytest_agentproof.git.retention import limit_objects
from pytest_agentproof.git.secret_files import is_env_file, placeholder_for
from pytest_agentproof.git.worktrees import worktrees

SUBMODULE = "160000"
SYMLINK = "120000"
_INSTALLATION = re.compile(r"((?:.*?/)??node_modules/)|(.*?/)(?:pyvenv\.cfg$|conda-meta/)")
_STATUS: dict[str, Literal["added", "changed", "removed"]] = {"A": "added", "D": "removed"}


class Entry(NamedTuple):
    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    status: Literal["added", "changed", "removed"]
    old: Entry
    new: Entry


class Repository:
    """Paths are POSIX text from the repository's top, as git has them."""

    def __init__(self, top: Path, git_dir: Path, common_dir: Path, object_format: str) -> None:
        self.top = top
        self.git_dir = git_dir
        self.common_dir = common_dir
        self.object_format = object_format
        self.cache = cache_of(top, common_dir / "objects")
        self.objects = self.cache / "objects"
        self.git = Git(top, {"GIT_OBJECT_DIRECTORY": str(self.objects)}, (f"lfs.storage={self.cache / 'lfs'}",))
        """Reads the user's objects and the private ones, and writes only private ones."""
        self._changes: dict[tuple[str, str], list[Change]] = {}

    @classmethod
    def around(cls, folder: Path) -> Self:
        try:
            answer = Git(folder)(
                "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format"
            )
        except GitFailed as failure:
            if "not a git repository" not in str(failure):
                raise WrongUsage(str(failure)) from None
            raise WrongUsage(
                f"{folder} is not in a git repository, so there is no 'before' to compare with. "
                'Run: git init && git add -A && git commit -m "Start"'
            ) from None
        top, git_dir, common_dir, object_format = answer.split("\n")
        return cls(Path(top).resolve(), Path(git_dir), (folder / common_dir).resolve(), object_format)

    @cached_property
    def head(self) -> str:
        if commit := self.commit("HEAD"):
            return commit
        raise WrongUsage(
            "This repository has no commit yet, so there is no 'before' to compare with. "
            'Run: git add -A && git commit -m "Start"'
        )

    @property
    def shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def commit(self, name: str) -> str | None:
        return self.git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def worktrees(self) -> list[Path]:
        """Return this checkout and every other that shares its repository."""
        if not (self.common_dir / "worktrees").is_dir():
            return [self.top]
        return list(dict.fromkeys([self.top, *(worktree.top for worktree in worktrees(self.top))]))

    @contextmanager
    def _private_index(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(dir=self.cache, prefix="index-") as folder:
            yield Git(self.top, {**self.git.env, "GIT_INDEX_FILE": str(Path(folder, "index"))}, self.git.config)

    def working_tree(self) -> str:
        """Return the tree id of the files as they are: staged, unstaged and untracked, without ignored ones."""
        try:
            tree = self._working_tree()
        except GitFailed:  # a file may have gone as git read it, such as an editor's draft
            tree = self._working_tree()
        limit_objects(self.git, self.cache, tree)
        return tree

    def _working_tree(self) -> str:
        with self._private_index() as git:
            if (index := self.git_dir / "index").exists():
                # With its time, or git would miss an edit of the same size made in the same second.
                shutil.copy2(index, git.env["GIT_INDEX_FILE"])
            listed = git.raw("ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard")
            unusual = [os.fsdecode(row) for row in re.findall(rb"\0([^H\0][^\0]*)", b"\0" + listed)]
            self._look_at_every_file(git, [row for row in unusual if row[0] != "?"])
            untracked = [row[2:] for row in unusual if row[0] == "?"]
            apart = _installations(untracked, listed)
            nested = [path[:-1] for path in untracked if path.endswith("/") and not path.startswith(tuple(apart))]
            apart += [path for path in nested if not self._is_part_of_patch(path)]
            apart += self._withhold_env_files(git, [path for path in untracked if not path.startswith(tuple(apart))])
            git("add", "--all", "--sparse", "--no-warn-embedded-repo", *(f":(exclude,literal){path}" for path in apart))
            for path in {*submodules_in(listed), *nested}.difference(apart):
                self._add_submodule_work(git, path)
            return git("write-tree")

    def _withhold_env_files(self, git: Git, untracked: list[str]) -> Iterator[str]:
        """Add a placeholder for each env file with secrets, so that they reach neither the cache nor a recording."""
        for path in filter(is_env_file, untracked):
            if placeholder := placeholder_for(self.top / path):
                git("update-index", "--add", "--replace", "--cacheinfo", f"100644,{self.store(placeholder)},{path}")
                yield path

    def _is_part_of_patch(self, path: str) -> bool:
        """Whether an untracked repository inside this one belongs to the patch. An agent's worktree does not."""
        folder = self.top / path
        return folder.resolve() not in self.worktrees() and bool(Git(folder).ask("rev-parse", "--verify", "HEAD"))

    def _look_at_every_file(self, git: Git, flagged: list[str]) -> None:
        """Refuse conflicts, and clear the flags by which git would overlook an edit."""
        paths = [(row[0], row.partition("\t")[2]) for row in flagged]
        if conflicts := [path for flag, path in paths if flag in "Mm"]:
            raise WrongUsage(
                f"A merge is unfinished: {conflicts[0]} has conflicts. "
                "Resolve them and run `git add`, or go back with `git merge --abort` (or `git rebase --abort`)."
            )
        # Files that a sparse checkout left out keep their flag, and so stay in the tree.
        present = [path for flag, path in paths if flag not in "Ss" or os.path.lexists(self.top / path)]
        if present:
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                git("update-index", flag, "-z", "--stdin", stdin=null_separated(present))

    def _add_submodule_work(self, git: Git, path: str) -> None:
        if (module := self.submodule(path)) and (tree := module.working_tree()) != module.tree_of(module.head):
            git("update-index", "--cacheinfo", f"{SUBMODULE},{module.commit_tree(tree, module.head)},{path}")

    def submodule(self, path: str) -> "Repository | None":
        return Repository.around(self.top / path) if (self.top / path / ".git").exists() else None

    @cached_property
    def submodules(self) -> dict[str, "Repository"]:
        """The submodules that are checked out, by path."""
        listed = self.git.raw("ls-files", "-z", "--stage") if (self.top / ".gitmodules").exists() else b""
        return {path: module for path in submodules_in(listed) if (module := self.submodule(path))}

    def submodule_with(self, path: str, commit: str) -> "Repository | None":
        """Return the submodule that has this commit. Git keeps one that the patch moved or removed in `modules`."""
        if (module := self.submodule(path)) and module.commit(commit):
            return module
        for store in dict.fromkeys([self.git_dir / "modules", self.common_dir / "modules"]):
            for folder in _repositories_in(store):
                # Its settings name a work tree that may be gone.
                kept = Repository(folder, folder, folder, self.object_format)
                kept.git = Git(folder, {**kept.git.env, "GIT_DIR": str(folder), "GIT_WORK_TREE": str(folder)})
                if kept.commit(commit):
                    return kept
        return None

    def commit_tree(self, tree: str, parent: str | None) -> str:
        """Make a private commit whose id depends only on the tree and the parent."""
        same = {"NAME": "agentproof", "EMAIL": "agentproof@invalid", "DATE": "1000000000 +0000"}
        identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in same.items()}
        git = Git(self.top, {**self.git.env, **identity})
        return git("commit-tree", "--no-gpg-sign", *(["-p", parent] if parent else []), "-m", "Uncommitted work", tree)

    def tree_with(self, tree: str, files: dict[str, Entry | None]) -> str:
        """Make a private tree from this one, with files replaced, added or (for None) removed."""
        absent = Entry("0", "0" * len(tree))
        # Removals first, since a file may give way to a folder of the same name.
        ordered = sorted(files.items(), key=lambda item: item[1] is not None)
        rows = [f"{(entry or absent).mode} {(entry or absent).blob}\t{path}" for path, entry in ordered]
        with self._private_index() as git:
            git("read-tree", "--no-sparse-checkout", tree)
            git("update-index", "--replace", "-z", "--index-info", stdin=null_separated(rows))
            return git("write-tree")

    def commits_between(self, base: str, head: str, patterns: Iterable[str]) -> list[str]:
        """Return the commits that touch files matching the git pathspecs, oldest first and without merges."""
        options = ("--reverse", "--topo-order", "--no-merges", "--full-history")
        return self.git("rev-list", *options, f"{base}..{head}", "--", *patterns).split()

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return self.git.ask("merge-base", "--is-ancestor", "--end-of-options", earlier, later) is not None

    def ignored(self) -> list[str]:
        """Return the checkout's ignored paths. A wholly ignored folder stands for its contents, and ends in /."""
        own = self.git.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [*own, *(f"{path}/{inner}" for path, module in self.submodules.items() for inner in module.ignored())]

    def pack(self, wanted: Iterable[str], known: str) -> bytes:
        """Pack the objects of `wanted` that a repository with the commit `known` lacks."""
        revisions = "\n".join([*wanted, f"^{known}", ""]).encode()
        return self.git.raw("pack-objects", "--revs", "--stdout", "--quiet", stdin=revisions)

    def unpack(self, pack: bytes) -> None:
        self.git("unpack-objects", "-q", stdin=pack)

    def store(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", "--no-filters", stdin=content)

    def files(self, tree: str, *patterns: str) -> dict[str, Entry]:
        """Return a tree's files, or only those that match the git pathspecs."""
        nothing = hashlib.new(self.object_format, b"tree 0\0").hexdigest()  # the empty tree, which git always has
        return {change.path: change.new for change in self._differences(nothing, tree, patterns)}

    def changes(self, before: str, after: str) -> list[Change]:
        """Return what differs between two trees, also inside submodules."""
        if (before, after) not in self._changes:
            outer = self._differences(before, after, ())
            self._changes[before, after] = [inner for change in outer for inner in self._with_inner_changes(change)]
        return self._changes[before, after]

    def differ(self, before: str, after: str, pattern: str) -> bool:
        """Whether two trees differ in the files that match a git pathspec. A missing tree differs from any other."""
        return self.git.ask("diff-tree", "-r", "--quiet", before, after, "--", pattern) is None

    def _with_inner_changes(self, change: Change) -> list[Change]:
        if change.old.mode == change.new.mode == SUBMODULE and (module := self.submodule(change.path)):
            try:
                inside = module.changes(change.old.blob, change.new.blob)
            except GitFailed:  # one of its commits was never fetched
                return [change]
            return [change, *(inner._replace(path=f"{change.path}/{inner.path}") for inner in inside)]
        return [change]

    def _differences(self, before: str, after: str, patterns: Iterable[str]) -> Iterator[Change]:
        rows = self.git.records(
            "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after, "--", *patterns
        )
        for summary, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old, new, letter = summary[1:].split()
            yield Change(path, _STATUS.get(letter, "changed"), Entry(old_mode, old), Entry(new_mode, new))

    def read(self, blobs: Iterable[str]) -> dict[str, bytes]:
        """Read blobs by id or as `TREE:PATH`, in one git process. Links are followed, and missing ones are left out."""
        wanted, contents, start = list(dict.fromkeys(blobs)), {}, 0
        for blob in [blob for blob in wanted if "\n" in blob or "\r" in blob]:  # a batch has one name on each line
            wanted.remove(blob)
            with suppress(GitFailed):
                contents[blob] = self.git.raw("cat-file", "blob", blob)
        asked = os.fsencode("\n".join([*wanted, ""]))
        output = self.git.raw("cat-file", "--batch", "--follow-symlinks", stdin=asked) if wanted else b""
        for blob in wanted:
            end = output.index(b"\n", start)
            header, start = output[start:end], end + 1
            if not header.endswith(b" missing"):
                size = int(header.split()[-1])
                if header.count(b" ") == 2:  # or else it tells of a link that leads nowhere
                    contents[blob] = output[start : start + size]
                start += size + 1
        return contents

    def diffs(self, before: str, after: str, *, context: int = 3) -> dict[str, str]:
        """Return each changed file's hunks in unified form. A binary file has none."""
        options = ("-r", "-p", f"-U{context}", "--no-renames", "--no-ext-diff", "--no-textconv", "--submodule=short")
        patch = b"\n" + self.git.raw("diff-tree", *options, "--ignore-submodules=none", before, after)
        sections = iter(patch.split(b"\ndiff --git ")[1:])
        diffs = {}
        for change in self._differences(before, after, ()):
            # git shows a file that became a link as one removed and one added.
            retyped = change.status == "changed" and change.old.mode[:2] != change.new.mode[:2]
            parts = [next(sections, b"").partition(b"\n@@") for _ in range(2 if retyped else 1)]
            hunks = [b"@@" + body.removesuffix(b"\n") + b"\n" for _, found, body in parts if found]
            diffs[change.path] = b"".join(hunks).decode(errors="replace")
        return diffs


def submodules_in(listed: bytes) -> dict[str, str]:
    """Return each submodule's commit by its path, from the output of `git ls-files -z --stage`."""
    rows = re.findall(rb"\0(?:. )?160000 (\w+) 0\t([^\0]+)", b"\0" + listed) if b"160000 " in listed else []
    return {os.fsdecode(path): commit.decode() for commit, path in rows}


def _installations(untracked: list[str], listed: bytes) -> list[str]:
    """Return untracked folders of installed packages. Somebody forgot to ignore them, so they are not in the patch."""
    folders = {found[1] or found[2] for path in untracked if (found := _INSTALLATION.match(path))}
    return [folder for folder in sorted(folders) if b"\t" + os.fsencode(folder) not in listed]


def _repositories_in(store: Path) -> Iterator[Path]:
    for folder in store.glob("*/"):
        yield from [folder] if (folder / "HEAD").is_file() else _repositories_in(folder)
