"""Reading contracts, settings, snapshots and data out of a git tree, or out of a folder of held-out contracts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.contract.expectations import Expectations, load_expectations
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.git.repository import SUBMODULE, SYMLINK, Entry, Repository
from pytest_agentproof.git.tree import Tree

HELD_OUT = "held-out"


def pathspecs(project: str, layout: Layout) -> list[str]:
    prefix = f"{project}/" if project else ""
    beside = [f":(icase){prefix}*.contract.{ending}" for ending in ("yaml", "yml")]
    return [f":(literal){prefix}{layout.folder}", *beside]


def entries_in(repository: Repository, tree: str, project: str, layout: Layout) -> dict[str, Entry]:
    """Return the contracts, settings, snapshots and data of a tree, by path from the project's root.

    A file behind a link is listed where the link makes it appear.
    """
    listed = repository.files(tree, *pathspecs(project, layout))
    if links := [path for path, entry in listed.items() if entry.mode == SYMLINK]:
        targets = Tree(repository, tree).links
        for link in filter(targets.__contains__, links):
            behind = repository.files(tree, f":(literal){targets[link]}")
            listed |= {link + path[len(targets[link]) :]: entry for path, entry in behind.items()}
    prefix = f"{project}/" if project else ""
    inside = {path.removeprefix(prefix): entry for path, entry in listed.items() if entry.mode != SUBMODULE}
    return {path: entry for path, entry in inside.items() if layout.role(path)}


def files_in(repository: Repository, entries: Mapping[str, Entry], layout: Layout) -> dict[str, bytes]:
    """Read the entries. A data file may be large, so its mode and id stand in for its content."""
    data = {path: f"{e.mode} {e.blob}".encode() for path, e in entries.items() if layout.role(path) is Role.DATA}
    contents = repository.read(entry.blob for path, entry in entries.items() if path not in data)
    return {path: data.get(path) or contents[entry.blob] for path, entry in entries.items()}


def earlier_expectations(
    files: Mapping[str, bytes], layout: Layout, vocabulary: Vocabulary, later: Expectations
) -> Expectations:
    """Load an earlier tree's files. If its settings are unreadable, use the later ones so that its contracts count."""
    if (files, layout) == (later.files, later.layout):
        return later
    earlier = load_expectations(files, layout, vocabulary, like=later)
    if broken := earlier.unreadable.intersection(earlier.paths(Role.SETTINGS)):
        readable = {path: content for path, content in files.items() if path not in broken}
        earlier = load_expectations(readable, layout, vocabulary, settings=replace(later.settings, node=None))
        return replace(earlier, files=files, unreadable=earlier.unreadable | broken)
    return earlier


def held_out_expectations(folder: Path, vocabulary: Vocabulary, like: Expectations) -> Expectations:
    if not folder.is_dir():
        raise WrongUsage(f"There is no folder {folder} of held-out contracts. Correct the path.")
    layout = Layout(HELD_OUT)
    paths = {f"{HELD_OUT}/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*") if file.is_file()}
    wanted = (Role.CONTRACT, Role.SNAPSHOT)
    files = {
        path: file.read_bytes() for path, file in paths.items() if layout.role(path) in wanted and "/." not in path
    }
    held_out = load_expectations(files, layout, vocabulary, settings=like.settings)
    if held_out.mistakes:
        # Without the source lines, which hold the values.
        places = dict.fromkeys(f"{m.at.file.removeprefix(f'{HELD_OUT}/')}:{m.at.line}" for m in held_out.mistakes)
        raise Unreadable(
            f"The held-out contracts have mistakes at {', '.join(places)}. See them with: agentproof lint {folder}"
        )
    if not held_out.contracts:
        raise WrongUsage(f"{folder} holds no contract. Correct the path, or leave the option out.")
    return held_out
