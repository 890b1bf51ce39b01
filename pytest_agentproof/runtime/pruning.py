"""Keeping the cache folder within bounds."""

import contextlib
import os
import time
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_agentproof.files import remove
from pytest_agentproof.git.cache import CHECKOUT_MARK, cache_root, common_folder, copies_of

_DAY = 24 * 3600
UNUSED_DAYS = 14
RESULT_DAYS = 1


def prune() -> None:
    """Remove what is old from every checkout's cache, at most once a day."""
    with contextlib.suppress(OSError):
        mark = common_folder() / "pruned"
        if mark.exists() and not _older(mark, 1):
            return
        mark.touch()
        outside = None
        for cache in caches():
            if not _checkout_of(cache).exists() or _older(cache / CHECKOUT_MARK, UNUSED_DAYS):
                clear(cache)
                continue
            _remove_copies(copies_of(cache), UNUSED_DAYS)
            aged = (
                ("results/*", RESULT_DAYS),
                ("index-*", 1),
                ("objects/??/*", UNUSED_DAYS),
                ("lfs/objects/*/*/*", UNUSED_DAYS),
            )
            for path in (path for pattern, days in aged for path in cache.glob(pattern) if _older(path, days)):
                remove(path)
            if (copies := copies_of(cache)).parent != cache:
                _remove_copies(cache / "copies", UNUSED_DAYS)
                outside = copies.parent
        # Their cache may have been deleted by hand.
        for copies in outside.iterdir() if outside else ():
            _remove_copies(copies, UNUSED_DAYS)


def caches() -> list[Path]:
    return [mark.parent for mark in cache_root().glob(f"{'[0-9a-f]' * 12}/{CHECKOUT_MARK}")]


def caches_of(root: Path) -> list[Path]:
    """Return the caches of a checkout and its submodules. This writes nothing, since the disk may be full."""
    root = root.resolve()
    top = next((place for place in (root, *root.parents) if (place / ".git").exists()), root)
    return [cache for cache in caches() if _checkout_of(cache).is_relative_to(top)]


def _checkout_of(cache: Path) -> Path:
    return Path(os.fsdecode((cache / CHECKOUT_MARK).read_bytes()))


def clear(cache: Path) -> bool:
    """Remove one checkout's cache, unless a run is using it."""
    if not _remove_copies(copies_of(cache), 0):
        return False
    remove(copies_of(cache))
    remove(cache)
    return True


def _remove_copies(copies: Path, days: float) -> bool:
    free = True
    for copy in (copy for copy in copies.glob("*/") if not days or _older(copy, days)):
        try:
            with FileLock(copy.with_suffix(".lock"), blocking=False):
                remove(copy)
        except Timeout:
            free = False
    return free


def _older(path: Path, days: float) -> bool:
    return path.lstat().st_mtime < time.time() - days * _DAY
