"""A mount namespace in which some folders are overlays. Linux only: see mount_namespaces(7) and overlayfs."""

import contextlib
import ctypes
import os
import stat
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from pytest_agentproof.runtime.libc import checked, libc
from pytest_agentproof.runtime.shield.privileged import stand_ins

_NEW_MOUNTS, _NEW_USER = 0x00020000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000


class Overlay(NamedTuple):
    folder: Path
    written: Path
    """Takes all that is written to the folder."""
    laid_over: Path | None = None
    """A folder whose files are shown in place of the folder's own."""
    hidden: Sequence[str] = ()


class Namespace:
    """A mount namespace, which lasts while this object exists or a process is in it."""

    def __init__(self, pid: int) -> None:
        kinds = ("user", "mnt") if os.geteuid() else ("mnt",)  # root needs no user namespace, and so keeps every right
        self.descriptors = [os.open(f"/proc/{pid}/root", os.O_PATH)]
        """Its root folder, and then the namespaces to enter."""
        self.descriptors += [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in kinds]
        for descriptor in self.descriptors:
            weakref.finalize(self, os.close, descriptor)

    def enter(self, cwd: Path) -> None:
        """Runs in a new process, between fork and exec."""
        root, *namespaces = self.descriptors
        for descriptor in namespaces:
            checked(libc.setns(descriptor, 0))
        # Entering has led to the namespace's own root, which in a chroot is not ours.
        os.fchdir(root)
        os.chroot(".")
        os.chdir(cwd)


def new_namespace(overlays: Sequence[Overlay], shared: Sequence[Path], scratch: Path) -> Namespace | None:
    """Make a namespace, or return None if the system refuses, as Docker and Ubuntu 24.04 do, or has no overlays."""
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=scratch))
        layers = {each.folder: _layers_of(each, scratch / str(number)) for number, each in enumerate(overlays)}
        kept = [path for path in (*shared, *_mounts_and_sockets()) if not layers.keys().isdisjoint(path.parents)]
        binds = {path: path for path in kept if path.exists() and path not in layers}
        binds |= stand_ins(scratch) if os.geteuid() else {}
        with subprocess.Popen(
            ["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE, preexec_fn=lambda: _unshare(layers, binds)
        ) as holder:
            return Namespace(holder.pid)
    except (OSError, subprocess.SubprocessError):
        return None


def _layers_of(overlay: Overlay, scratch: Path) -> list[Path]:
    """Return the upper layer, its work folder, and the lower layers from the top down."""
    work, hiding = scratch / "work", scratch / "hiding"
    for folder in (overlay.written, work, hiding):
        folder.mkdir(parents=True, exist_ok=True)
    for path in overlay.hidden:
        with contextlib.suppress(FileExistsError, NotADirectoryError):  # a folder around it is hidden already
            (hiding / path).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(hiding / path, stat.S_IFCHR)  # a whiteout
    return [overlay.written, work, *filter(None, [overlay.laid_over]), hiding, overlay.folder]


def _mounts_and_sockets() -> list[Path]:
    """Return all mounts and sockets. An overlay hides a mount below it, and no server answers at a socket in it."""
    with Path("/proc/net/unix").open("rb") as table:
        sockets = [os.fsdecode(row[row.index(b" /") + 1 : -1]) for row in table if b" /" in row]
    return list(map(Path, {*sockets, *(each.mountpoint for each in psutil.disk_partitions(all=True))}))


def _unshare(overlays: dict[Path, list[Path]], binds: dict[Path, Path]) -> None:
    """Runs in a new process, between fork and exec."""
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(_NEW_MOUNTS | (_NEW_USER if user else 0)))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    _mount("none", "/", _RECURSIVE | _SLAVE)  # or the mounts below could spread to the whole system
    # All is opened first, since one mount changes what a path means for the next.
    sources = {*binds.values(), *(layer for layers in overlays.values() for layer in layers)}
    opened = {path: f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in sources}
    for target in sorted([*overlays, *binds]):
        if target in overlays:
            upper, work, *lower = map(opened.__getitem__, overlays[target])
            options = f"upperdir={upper},workdir={work},lowerdir={':'.join(lower)},index=off"
            _mount("overlay", target, 0, options + (",userxattr" if user else ""))
        else:
            _mount(opened[binds[target]], target, _BIND | _RECURSIVE)


def _mount(source: str, target: Path | str, flags: int, options: str = "") -> None:
    checked(libc.mount(source.encode(), os.fsencode(target), b"overlay", ctypes.c_ulong(flags), options.encode()))
