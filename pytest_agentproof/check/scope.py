"""Notes that say what was judged, when a proof starts in one folder of a larger repository."""

from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.package_roots import MARKS
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.record.base import Note


def scope_notes(patch: Patch, start: Path) -> Iterator[Note]:
    if patch.project:
        said = f"Only {patch.project}/ was judged, though its copies held the whole patch."
        if outside := [change.path for change in patch.changes if patch.inside(change.path) is None]:
            said += f" The patch also changes {listed(outside)}. Run from the repository's top to judge the rest."
        yield Note(kind="scope", message=said)
    here = start.resolve()
    below = (place for place in (here, *here.parents) if patch.root in place.parents)
    if package := next((place for place in below if any((place / name).is_file() for name in MARKS)), None):
        whole = f"All of {patch.project}/" if patch.project else "The whole repository"
        folder = patch.after.expectations.layout.folder
        why = f"its {folder}/ folder applies there too" if (patch.root / folder).is_dir() else "it is tested from there"
        name = package.relative_to(patch.repository.top).as_posix()
        yield Note(kind="scope", message=f"{whole} was judged, and not {name}/ alone, since {why}.")
