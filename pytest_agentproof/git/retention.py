"""The bound on the private object store, which would otherwise keep every version of a changing file."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.git.command import Git

RECENT_TREES = 3
"""How many trees are kept whole, since a proof of an earlier tree may still be running."""
SPARE_BYTES = 32 * 2**20


def limit_objects(git: Git, cache: Path, tree: str) -> None:
    """Note `tree` as the newest. Of the objects that no recent tree needs, keep SPARE_BYTES."""
    mark = cache / "objects" / "info" / "recent"
    earlier = re.findall(r"[0-9a-f]{40,64}", mark.read_text(errors="replace")) if mark.exists() else []
    recent = list(dict.fromkeys([tree, *earlier]))[:RECENT_TREES]
    if recent == earlier:
        return
    write_atomically(mark, " ".join(recent))
    files = sorted(_object_files(cache))
    if sum(size for size, _ in files) <= SPARE_BYTES:
        return
    options = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any")
    needed, room = set(git("rev-list", *options, *recent).split()), SPARE_BYTES
    # The smallest stay, such as the trees of a running proof's mutants. LFS content is also in the checkout.
    for size, file in files:
        if file.parent.name + file.name not in needed and (room := room - size) < 0:
            remove(file)


def _object_files(cache: Path) -> Iterator[tuple[int, Path]]:
    for folder in (*cache.glob("objects/??/"), *cache.glob("lfs/objects/*/*/")):
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
            yield from [(entry.stat().st_size, Path(entry)) for entry in entries if not entry.name.startswith("tmp")]
