"""Writing a tree into a folder as the user's own git would, and making that folder a repository of its own."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.git.command import Git, null_separated
from pytest_agentproof.git.repository import Change, Repository, submodules_in
from pytest_agentproof.git.secret_files import is_env_file, is_placeholder

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})")
_WHOLE_AND_EXACT = (
    # Large files come from the checkout's own store, and are never downloaded.
    *("filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.clean=", "filter.lfs.required=false"),
    *("core.sparseCheckout=false", "index.sparse=false"),
    *("core.ignoreStat=false", "core.checkStat=default", "core.trustctime=true"),
    f"core.fileMode={os.name != 'nt'}",
    *("checkout.workers=0", "checkout.thresholdForParallelism=2000"),
)
_CONVERSIONS = r"^(core\.(autocrlf|eol|symlinks)|filter\..*)$"
_OURS = "agentproof"
_MAY_BE_ENV = re.compile(rb"\t([^\0]*\.(?:env|dev)[^\0]*)")
_LINK = re.compile(rb"\x00120000 \w+ 0\t([^\0]+)")


class Incomplete(Refusal):
    """The checkout lacks something that the tree needs."""


class Checkout:
    """A folder that holds a tree. Git writes it with the user's filters, attributes and promised objects."""

    def __init__(self, repository: Repository, top: Path) -> None:
        self.repository = repository
        self.top = top
        # Our own index. Commands in the copy get another, since they may do anything to it.
        self._index = top / ".git" / _OURS / "index"
        self._written_as = self._index.with_name("written-as")
        places = {"GIT_DIR": repository.git_dir, "GIT_WORK_TREE": top, "GIT_INDEX_FILE": self._index}
        self.links: list[Path] = []
        """The symbolic links that `write` wrote, in submodules too."""
        self.env_files: set[Path] = set()
        """The files whose secrets were copied from the checkout, since the tree has only a placeholder."""
        self.git = Git(top, {**repository.git.env, **{name: str(at) for name, at in places.items()}}, _WHOLE_AND_EXACT)

    def write(self, tree: str, commit: str, keep: Iterable[str] = ()) -> None:
        if self._index.with_suffix(".lock").exists():  # the git of a killed run may be writing still
            remove(self.top)
        conversions = self.repository.git.ask("config", "-z", "--get-regexp", _CONVERSIONS) or ""
        self._make_repository(commit, conversions)
        last = self._last_tree(tree, conversions)
        if last != tree or self.git.ask("diff-index", "--quiet", "--ignore-submodules=dirty", tree, "--") is None:
            self.git("read-tree", "--reset", "-u", tree)
        literal = [re.sub(r"([*?\[\\ !#])", r"\\\1", path) for path in keep]
        self.git("clean", "-ffdxq", *(f"--exclude=/{path}" for path in literal))
        shutil.copy2(self._index, self.top / ".git" / "index")
        listed = self.git.raw("ls-files", "-z", "--stage")
        self.links = [self.top / os.fsdecode(path) for path in _LINK.findall(b"\0" + listed)]
        for path, wanted in submodules_in(listed).items():
            self._write_submodule(path, wanted)
        self._fill_env_files(map(os.fsdecode, _MAY_BE_ENV.findall(listed)))
        self._fill_large_files(commit)

    def restore(self, paths: list[str]) -> None:
        self.git("checkout-index", "--force", "-z", "--stdin", stdin=null_separated(paths))
        self._fill_env_files(paths)
        self._fill_large_files("HEAD")

    def exchange(self, changes: list[Change]) -> None:
        """Write just these changes, and leave all else as it is."""
        for change in changes:
            remove(self.top / change.path)
        rows = [f"{change.new.mode} {change.new.blob}\t{change.path}" for change in changes]
        self.git("update-index", "--replace", "-z", "--index-info", stdin=null_separated(rows))
        for change in changes:  # Python would import an emptied folder as a package
            with contextlib.suppress(OSError):
                os.removedirs((self.top / change.path).parent)
        if written := [change.path for change in changes if change.status != "removed"]:
            self.restore(written)

    def untracked(self) -> list[str]:
        """Return untracked and ignored paths. A wholly untracked folder stands for its contents."""
        return [path.removesuffix("/") for path in self.git.records("ls-files", "-z", "--others", "--directory")]

    def modified(self) -> list[str]:
        return self.git.records("ls-files", "-z", "--modified")

    def _make_repository(self, commit: str, conversions: str) -> None:
        """Write the copy's `.git` afresh, since an app may have committed, configured or locked anything in it."""
        repository, dot_git = self.repository, self.top / ".git"
        for entry in dot_git.iterdir() if dot_git.is_dir() else [dot_git]:
            if entry.name != _OURS:
                remove(entry)
        (dot_git / "refs").mkdir(parents=True)
        sha256 = repository.object_format == "sha256"
        config = ["[core]", f"repositoryformatversion = {int(sha256)}", f"filemode = {os.name != 'nt'}"]
        config += [f"{key} = {value}" for key, value in re.findall(r"(?:^|\0)core\.(\w+)\n(\w+)", conversions)]
        config += ["[extensions]", "objectformat = sha256"] if sha256 else []
        write_atomically(dot_git / "config", "\n".join([*config, ""]))
        write_atomically(dot_git / "HEAD", f"{commit}\n")
        write_atomically(dot_git / "objects" / "info" / "alternates", os.fsencode(repository.objects) + b"\n")
        # Builds take their version from tags.
        tags = repository.git.raw("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        write_atomically(dot_git / "packed-refs", tags)
        if repository.shallow:
            shutil.copyfile(repository.common_dir / "shallow", dot_git / "shallow")

    def _last_tree(self, tree: str, conversions: str) -> str | None:
        """Return the tree that was last written here, or None if line ends or filters have changed since.

        Git would rewrite no file for such a change, so the index is then dropped.
        """
        attributes = self.repository.common_dir / "info" / "attributes"
        rules = os.fsencode(conversions) + (attributes.read_bytes() if attributes.is_file() else b"")
        how = hashlib.sha256(rules).hexdigest()
        written_as = self._written_as.read_text(errors="replace") if self._written_as.exists() else ""
        last, _, last_how = written_as.partition(" ")
        if last_how != how or (last != tree and self.repository.differ(last, tree, ":(glob)**/.gitattributes")):
            remove(self._index)
        write_atomically(self._written_as, f"{tree} {how}")
        return last if self._index.exists() else None

    def _write_submodule(self, path: str, commit: str) -> None:
        repository = self.repository
        if module := repository.submodule_with(path, commit):
            inner = Checkout(module, self.top / path)
            inner.write(module.tree_of(commit), commit)
            self.links += inner.links
            self.env_files |= inner.env_files
        elif repository.submodule(path):
            raise Incomplete(
                f"The submodule {path} lacks commit {commit[:7]}. Run: git -C {path} fetch origin {commit}"
            )
        elif path in submodules_in(repository.git.raw("ls-files", "-z", "--stage", "--", f":(literal){path}")):
            remove(self.top / path)  # the user has not checked it out either
            (self.top / path).mkdir()
        else:
            # Left empty, it would make the base fail for a reason that is not the base's.
            raise Incomplete(
                f"{path} was a submodule, and its commit {commit[:7]} is not here. "
                "To fetch it, run `git submodule update --init` once with the base checked out."
            )

    def _fill_env_files(self, paths: Iterable[str]) -> None:
        for path in filter(is_env_file, paths):
            if is_placeholder(self.top / path) and (self.repository.top / path).is_file():
                self.env_files.add(self.top / path)
                shutil.copyfile(self.repository.top / path, self.top / path)

    def _fill_large_files(self, commit: str) -> None:
        """Replace each LFS pointer with its content. One that the user's checkout leaves a pointer stays one."""
        repository, attributes = self.repository, self.top / ".gitattributes"
        mentioned = attributes.is_file() and b"filter=lfs" in attributes.read_bytes()
        if not mentioned and not (repository.common_dir / "lfs").exists():
            return
        for path in self.git.records("ls-files", "-z", ":(attr:filter=lfs)"):
            if oid := _pointer_in(self.top / path):
                stored, theirs = Path("lfs", "objects", oid[:2], oid[2:4], oid), repository.top / path
                places = (repository.common_dir / stored, repository.cache / stored, theirs)
                if content := next((place for place in places if place.is_file() and sha256_of(place) == oid), None):
                    shutil.copyfile(content, self.top / path)
                elif theirs.is_file() and not _pointer_in(theirs):
                    raise Incomplete(f"This version of {path} is not here. Run: git lfs fetch origin {commit}")


def _pointer_in(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > 1024:
        return None
    pointer = _LFS_POINTER.match(file.read_bytes())
    return pointer[1].decode() if pointer else None


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
