"""Which two trees a proof compares, and where the project lies in them. Resolved once, then shared with workers."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import DEFAULT_FOLDER, Layout, Role
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import encoding_of
from pytest_agentproof.git.base import Base, choose_base
from pytest_agentproof.git.expectations import entries_in, files_in
from pytest_agentproof.git.package_roots import MARKS, is_root
from pytest_agentproof.git.repository import SYMLINK, Entry, Repository
from pytest_agentproof.git.submodules import require_submodules
from pytest_agentproof.paths import joined, within
from pytest_agentproof.record.base import Record
from pytest_agentproof.record.report import Revision

OPTION = "agentproof_dir"


class Location(Record):
    top: str
    project: str
    """The project's folder, from the repository's top. It is empty for the top itself."""
    before: Revision
    after: Revision
    base_tree: str
    """The base's tree, with the project where the patch has it."""
    moved_from: str | None = None
    """The project's folder on the base, if the patch moves it."""
    merge_queue: bool = False
    before_folder: str = DEFAULT_FOLDER
    after_folder: str = DEFAULT_FOLDER

    @property
    def root(self) -> Path:
        return Path(self.top, self.project)


def locate(
    repository: Repository,
    start: Path,
    *,
    base: str | None = None,
    head: str | None = None,
    folder: str | None = None,
    fallback: Path | None = None,
    base_optional: bool = False,
) -> Location:
    """Find the two trees and the project. `folder` is a typed `agentproof_dir`, and `fallback` is pytest's rootdir."""
    after = _named_head(repository, head) if head else _working_tree(repository, base_optional=base_optional)
    try:
        chosen = choose_base(repository, base, after.commit, os.environ)
    except WrongUsage:
        if not base_optional:
            raise
        chosen = Base(after.commit, "HEAD")
    before = Revision(commit=chosen.commit, tree=repository.tree_of(chosen.commit), reason=chosen.reason)
    if not base_optional and os.environ.get("CI", "").lower() not in ("", "0", "false"):
        require_submodules(repository, before.tree, after.tree)
    whole = Location(
        top=str(repository.top),
        project="",
        before=before,
        after=after,
        base_tree=before.tree,
        merge_queue=chosen.merge_queue,
    )
    here = start.resolve().relative_to(repository.top).as_posix()
    return project_at(repository, whole, here, folder=folder, fallback=fallback)


def project_at(
    repository: Repository, trees: Location, here: str, *, folder: str | None = None, fallback: Path | None = None
) -> Location:
    """Locate the project around the folder `here`, between the same two trees."""
    upwards = [joined("", str(place)) for place in (PurePosixPath(here), *PurePosixPath(here).parents)]
    found = _project_in(
        repository, trees.model_copy(update={"base_tree": trees.before.tree}), upwards, folder, fallback
    )
    if (former := _former_folder(repository, found)) is None:
        return found
    moved = {"moved_from": former, "base_tree": _base_tree_after_move(repository, found, former)}
    return _project_in(repository, found.model_copy(update=moved), upwards, folder, fallback)


def _project_in(
    repository: Repository, location: Location, upwards: list[str], folder: str | None, fallback: Path | None
) -> Location:
    trees = (location.base_tree, location.after.tree)
    files = repository.read(f"{t}:{joined(p, name)}" for t in trees for p in upwards for name in pytest_config.FILES)
    before_folder, after_folder = (
        folder
        or _configured_folder((n, content) for n, content in files.items() if n.startswith(tree))
        or DEFAULT_FOLDER
        for tree in trees
    )
    folders = {f"{t}:{joined(p, name)}": p for p in upwards for t in trees for name in (before_folder, after_folder)}
    there = repository.read(folders)
    project = folders[next(iter(there))] if there else _rootdir(repository, fallback, upwards, trees)
    is_left_behind = (
        after_folder != before_folder and f"{location.after.tree}:{joined(project, before_folder)}" in there
    )
    if is_left_behind and _holds_contracts(repository, location.base_tree, project, Layout(before_folder)):
        after_folder = before_folder  # a patch may move the contracts, but not look away from them
    return location.model_copy(
        update={"project": project, "before_folder": before_folder, "after_folder": after_folder}
    )


def _holds_contracts(repository: Repository, tree: str, project: str, layout: Layout) -> bool:
    """Whether the folder holds settings or a contract. One of that name may hold OpenAPI files, say."""
    files = files_in(repository, entries_in(repository, tree, project, layout), layout)
    return any(
        layout.role(path) is not Role.CONTRACT
        or re.search(r"\brequirement\W*:", content.decode(encoding_of(content), "replace"))
        for path, content in files.items()
        if layout.role(path) is not Role.DATA
    )


def _former_folder(repository: Repository, location: Location) -> str | None:
    """Return the project's folder on the base if the patch moved it: the one that lost what this one gained."""
    project, tree = location.project, location.before.tree
    marks = [location.before_folder, *pytest_config.FILES]
    has = repository.read(f"{tree}:{joined(project, name)}" for name in ("", *marks))
    if tree == location.after.tree or f"{tree}:{joined(project, marks[0])}" in has:
        return None
    changes = repository.changes(tree, location.after.tree)
    added = (change.path for change in changes if change.status == "added" and within(change.path, project))
    gained = {posixpath.relpath(path, project or ".") for path in added}
    if has:  # The folder was there already, so only the arrival of the project's own marks shows a move.
        wanted = marks[:1] if len(has) > 1 else marks
        gained = {path for path in gained if any(within(path, mark) for mark in wanted)}
    removed = [change.path.split("/") for change in changes if change.status == "removed"]
    losers = Counter(
        "/".join(parts[:n]) for parts in removed for n in range(len(parts)) if "/".join(parts[n:]) in gained
    )
    return next((folder for folder, _ in losers.most_common(1)), None)


def _base_tree_after_move(repository: Repository, location: Location, former: str) -> str:
    changes = repository.changes(location.before.tree, location.after.tree)
    gone = [change for change in changes if change.status == "removed" and within(change.path, former)]
    files: dict[str, Entry | None] = dict.fromkeys(change.path for change in gone)
    files |= {joined(location.project, posixpath.relpath(change.path, former or ".")): change.old for change in gone}
    if not repository.read([f"{location.after.tree}:{former}"]):
        # The rest of the base still names the old folder.
        target = posixpath.relpath(location.project or ".", posixpath.dirname(former) or ".")
        files[former] = Entry(SYMLINK, repository.store(os.fsencode(target)))
    return repository.tree_with(location.before.tree, files)


def conftests(repository: Repository, location: Location) -> tuple[bytes | None, bytes | None]:
    """Return the contracts' conftest.py as the base has it and as the patch has it."""
    sides = ((location.base_tree, location.before_folder), (location.after.tree, location.after_folder))
    old, new = (f"{tree}:{joined(location.project, Layout(folder).conftest)}" for tree, folder in sides)
    found = repository.read([old, new])
    return found.get(old), found.get(new)


def _working_tree(repository: Repository, *, base_optional: bool) -> Revision:
    head = repository.commit("HEAD") if base_optional else repository.head
    tree = repository.working_tree()
    head = head or repository.commit_tree(tree, None)  # a contract can be tried before the first commit
    return Revision(commit=head, tree=tree, dirty=tree != repository.tree_of(head), reason="working tree")


def _named_head(repository: Repository, name: str) -> Revision:
    if not (commit := repository.commit(name)):
        raise WrongUsage(f"There is no commit '{name}' to check. Correct --head, or run `git fetch`.")
    return Revision(commit=commit, tree=repository.tree_of(commit), reason="commit" if name == commit else name)


def _rootdir(repository: Repository, fallback: Path | None, upwards: list[str], trees: Iterable[str]) -> str:
    if fallback and fallback.resolve().is_relative_to(repository.top):
        return joined("", fallback.resolve().relative_to(repository.top).as_posix())
    marks = {
        f"{tree}:{joined(place, name)}": (place, name) for place in upwards[:-1] for tree in trees for name in MARKS
    }
    roots = {marks[key][0] for key, content in repository.read(marks).items() if is_root(marks[key][1], content)}
    return next((place for place in upwards if place in roots), upwards[-1])


def _configured_folder(configurations: Iterable[tuple[str, bytes]]) -> str | None:
    """Return `agentproof_dir` from the first of pytest's configuration files that sets it."""
    for name, content in configurations:
        if value := (pytest_config.section(name.rpartition(":")[2], content) or {}).get(OPTION):
            return PurePosixPath(str(value).replace("\\", "/")).as_posix()
    return None


def on_disk(start: Path) -> tuple[Path, str]:
    """Return the project's root and its contracts folder, going by the files on disk and not by git."""
    places = [start, *start.parents]
    places = places[: next((n + 1 for n, place in enumerate(places) if (place / ".git").exists()), None)]
    files = [file for place in places for name in pytest_config.FILES if (file := place / name).is_file()]
    folder = _configured_folder((file.name, file.read_bytes()) for file in files) or DEFAULT_FOLDER
    marks = (file for place in places for name in MARKS if (file := place / name).is_file())
    root = next((place for place in places if (place / folder).is_dir()), None)
    root = root or next((file.parent for file in marks if is_root(file.name, file.read_bytes())), None)
    return root or (places[-1] if (places[-1] / ".git").exists() else start), folder
