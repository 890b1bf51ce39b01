"""Sizes and times of files, by which a change is seen without reading them."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int] | None
"""Size, times and mode; None for a folder."""
Listing: TypeAlias = dict[str, Stamp]
"""One folder's entries by name."""


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


def size_and_time(file: Path) -> tuple[int, int] | None:
    """Return the part of a stamp that a copy of the file shares, or None if there is no such file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def listing_of(folder: str) -> Listing:
    """List a folder without following links."""
    with ExitStack() as opened:
        place: str | int = folder
        if os.scandir in os.supports_fd:  # which saves resolving the whole path of each file
            place = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, place)
        return {
            entry.name: None if entry.is_dir(follow_symlinks=False) else stamp_of(entry.stat(follow_symlinks=False))
            for entry in opened.enter_context(os.scandir(place))
        }


def listings_below(top: Path, is_wanted: Callable[[str, str, Stamp], bool]) -> Iterator[tuple[str, Listing | None]]:
    """Parents first, by paths such as "" and "a/b/". None for a folder that has vanished or is locked.

    `is_wanted` is given each entry's folder, name and stamp.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            whole = listing_of(f"{top}/{folder}")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            yield folder, None
            continue
        listing = {name: stamp for name, stamp in whole.items() if is_wanted(folder, name, stamp)}
        yield folder, listing
        folders += [f"{folder}{name}/" for name, stamp in listing.items() if stamp is None]
