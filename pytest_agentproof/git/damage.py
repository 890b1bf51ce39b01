"""Removing damaged objects from the private store. Git never writes an object again while a file has its name."""

import contextlib
import hashlib
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.files import remove, write_atomically

_HASHES = {40: "sha1", 64: "sha256"}
_CLOCK_SLACK = 2
"""Seconds. Some file systems keep coarse times."""


def remove_damaged(objects: Path) -> None:
    """Check only the files that changed since the last call. Git touches each file that it meant to write."""
    mark, now = objects / "info" / "verified", time.time()
    since = 0.0
    with contextlib.suppress(OSError, ValueError):
        since = float(mark.read_bytes()) - _CLOCK_SLACK
    for file in _changed(objects, since):
        with contextlib.suppress(FileNotFoundError):
            if file.suffix in (".pack", ".idx") and not _is_whole_pack(file):
                for part in file.parent.glob(f"{file.stem}.*"):
                    remove(part)
            elif len(name := file.parent.name + file.name) in _HASHES and not _is_whole_object(file, name):
                remove(file)
    write_atomically(mark, str(now))


def _changed(objects: Path, since: float) -> Iterator[Path]:
    for folder in (*objects.glob("??/"), objects / "pack"):
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
            finished = (entry for entry in entries if not entry.name.startswith(("tmp", ".tmp")))
            yield from [Path(entry) for entry in finished if entry.stat().st_mtime >= since]


def _is_whole_object(file: Path, name: str) -> bool:
    try:
        return hashlib.new(_HASHES[len(name)], zlib.decompress(file.read_bytes())).hexdigest() == name
    except zlib.error:
        return False


def _is_whole_pack(file: Path) -> bool:
    """Whether the file ends in the hash of all that comes before, as a pack and its index do."""
    digest = hashlib.new(_HASHES.get(len(file.stem.removeprefix("pack-")), "sha1"))
    content = file.read_bytes()
    digest.update(memoryview(content)[: -digest.digest_size])
    return content.endswith(digest.digest())
