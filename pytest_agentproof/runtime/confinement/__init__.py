"""Confines code that nobody wrote, such as a mutant, to its own copy, state and servers.

It guards against accidents in any language. It is no defence against code that means to get out.
"""

import functools
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.files import remove
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.paths import within_any
from pytest_agentproof.runtime.confinement.calls import MACHINES

if TYPE_CHECKING:
    from pytest_agentproof.runtime.confinement.limits import Confinement
    from pytest_agentproof.runtime.copy import Copy


@functools.cache
def why_unavailable() -> str:
    """Return why this machine cannot confine a process, or nothing if it can."""
    if sys.platform != "linux" or platform.machine() not in MACHINES or sys.maxsize < 2**32:
        return "Confinement needs Linux on x86-64 or ARM64."
    from pytest_agentproof.runtime.confinement import kernel

    if kernel.landlock_version() < 2:  # the first version forbids every move between folders
        return "Confinement needs Linux 5.19 or later, with Landlock turned on."
    try:
        os.close(in_background(lambda: kernel.restrict_thread([])).result())
    except OSError as error:
        return f"Confinement needs seccomp notifications, which this system refuses ({error.strerror})."
    return ""


@contextmanager
def confined(copy: "Copy", writable: Sequence[Path] = ()) -> Iterator["Confinement"]:
    """Confine every process that the copy starts meanwhile. Ask `why_unavailable` first."""
    from pytest_agentproof.runtime.confinement.limits import Confinement

    supervisor, own_folder = copy.supervisor, copy.supervisor.folder()
    confinement = Confinement([copy.folder.path, own_folder.parent, *writable], own_folder, copy.folder.path / "caches")
    supervisor.confinement = confinement
    copy.folder.confined_mark.touch()
    try:
        yield confinement
    finally:
        supervisor.confinement = None
        if any(within_any(path, copy.installed) for path in confinement.left_changed(copy.top)):
            remove(copy.folder.setup_stamp)  # or later proofs would use what a mutant has damaged
        remove(copy.folder.confined_mark)
