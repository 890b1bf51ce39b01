"""A side's own copy of a large folder of the checkout, kept in the cache and brought up to date by stat."""

# Making a Path costs more than copying a small file.
# ruff: noqa: PTH101, PTH102, PTH116, PTH123
import contextlib
import marshal
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.runtime.relocation import Relocation
from pytest_agentproof.runtime.stamps import Listing, Stamp, listing_of, listings_below, stamp_of

Scan: TypeAlias = dict[str, Listing]
"""The listings of a folder and all below it, parents first, by paths such as "" and "a/b/"."""

# Tools keep compiled project code here, which would be the patch's on both sides.
_NODE_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro"})


def scan(source: Path) -> Scan:
    return dict(walk(source))


def walk(source: Path) -> Iterator[tuple[str, Listing]]:
    """Yield each folder's listing. Links are not followed. Sockets, pipes and node_modules' caches are left out."""

    def is_wanted(folder: str, name: str, stamp: Stamp) -> bool:
        is_cache = name in _NODE_CACHES and f"{source}/{folder}".endswith("node_modules/")
        return not is_cache and (stamp is None or stat.S_ISREG(stamp[3]) or stat.S_ISLNK(stamp[3]))

    # A locked folder, such as a container's volume, counts as empty: no test can read it either.
    return ((folder, listing or {}) for folder, listing in listings_below(source, is_wanted))


def mirror(source: Path, wanted: Scan, place: Path, memory: Path, relocation: Relocation) -> bool:
    """Make `place` equal to `source`, whose scan is `wanted`. False if it was so already.

    `memory` is a file with the stamps that both folders had after the last time. A file is copied again if either
    has changed since, so whatever a side wrote is undone.
    """
    remembered = _recall(memory)
    if place.is_symlink() or not place.is_dir():
        remove(place)
        place.mkdir(parents=True)
    stamps = {}
    for folder, theirs in wanted.items():
        here = f"{place}/{folder}"
        ours, (last_theirs, last_ours) = listing_of(here), remembered.get(folder, ({}, {}))
        if (theirs, ours) != (last_theirs, last_ours):
            current = {
                name
                for name in theirs.keys() & ours.keys()
                if (theirs[name], ours[name]) in ((None, None), (last_theirs.get(name), last_ours.get(name)))
            }
            for name in ours.keys() - current:
                remove(Path(here, name))
            for name in theirs.keys() - current:
                with contextlib.suppress(FileNotFoundError):  # it has gone from the checkout since the scan
                    _copy_entry(f"{source}/{folder}{name}", here + name, theirs[name], relocation)
            ours = listing_of(here)
        stamps[folder] = theirs, ours
    if stamps != remembered:
        write_atomically(memory, marshal.dumps(stamps))
    return stamps != remembered


def copy_path(source: Path, place: Path, relocation: Relocation) -> None:
    """Copy a file or a folder to a place that is free."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not source.is_dir():
        _copy_entry(str(source), str(place), stamp_of(source.stat()), relocation)
        return
    place.mkdir()
    for folder, listing in walk(source):
        for name, stamp in listing.items():
            _copy_entry(f"{source}/{folder}{name}", f"{place}/{folder}{name}", stamp, relocation)


def _recall(memory: Path) -> dict[str, tuple[Listing, Listing]]:
    try:
        return dict(marshal.loads(memory.read_bytes()))
    except (OSError, EOFError, ValueError, TypeError):
        return {}


def _copy_entry(source: str, place: str, stamp: Stamp, relocation: Relocation) -> None:
    if stamp is None:
        os.mkdir(place)
    elif stat.S_ISLNK(stamp[3]):
        relocation.copy_link(Path(source), Path(place))
    elif stat.S_ISREG(stamp[3]):
        try:
            _copy_file(source, place, relocation)
        except PermissionError as error:
            if error.filename != source:
                raise
            Path(place).touch(0)  # such as a container's data, which no test can read in the checkout either


def _copy_file(source: str, place: str, relocation: Relocation) -> None:
    """Copy a file with its mode and time. A hard link would let a side write to the checkout."""
    status, (folder, name) = os.stat(source), os.path.split(source)
    # pnpm's scripts and dotenv files may hold absolute paths.
    if status.st_size < 2**16 and (folder.endswith("node_modules/.bin") or name.startswith(".env")):
        Path(place).write_bytes(os.fsencode(relocation.text(os.fsdecode(Path(source).read_bytes()))))
    else:
        _copy_content(source, place)
    os.chmod(place, stat.S_IMODE(status.st_mode))
    os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_content(source: str, place: str) -> None:
    """Linux's copy_file_range shares the blocks where the file system can. It refuses to cross file systems."""
    if hasattr(os, "copy_file_range"):
        with contextlib.suppress(OSError), open(source, "rb", 0) as original, open(place, "wb", 0) as copy:
            while os.copy_file_range(original.fileno(), copy.fileno(), 2**30):
                pass
            return
    shutil.copyfile(source, place)
