"""Keeps a side's processes from changing the checkout and the project's environment, whatever paths they use.

On Linux they get a mount namespace. There the checkout's own path shows the side's files, laid over the ignored files
that only the checkout has, and all that is written to it goes to a private layer. Where the system refuses that, the
probes stop Python's and Node's writes instead.
"""

import contextlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.installs import is_environment, point_back, site_folders
from pytest_agentproof.runtime.probing import FOLDER_VARIABLE

if TYPE_CHECKING:
    from pytest_agentproof.runtime.shield.namespace import Namespace

SWITCH = "AGENTPROOF_NAMESPACE"
# A line of a .pth file. It does what PYTHONPATH would, in a Python that -I or -E makes ignore that variable.
_FIND_PROBES = (
    f"import os, sys; probes = sys.flags.ignore_environment and os.environ.get({FOLDER_VARIABLE!r}); "
    "probes and probes not in sys.path and sys.path.insert(0, probes)\n"
)


class Shield:
    def __init__(
        self, folder: CopyFolder, python: Path, tools: Iterable[Path], absent: Callable[[], list[str]]
    ) -> None:
        """`tools` are folders such as package caches. `absent` names the checkout's files that the side lacks."""
        self._folder, self._python, self._absent = folder, python, absent
        self._checkout, self._prefix = folder.repository.top, python.parent.parent.resolve()
        shared = [*tools, folder.repository.cache, folder.path, Path(tempfile.gettempdir())]
        self._shared = [path.resolve() for path in (*shared, *filter(is_environment, [self._prefix]))]
        self._layers = folder.path / "layers"
        self._environment: Path | None = None
        self._namespace: Namespace | None = None
        self.is_refused = sys.platform != "linux" or os.environ.get(SWITCH) == "off"
        self._lock = threading.Lock()
        remove(self._layers)

    def cover_environment(self) -> None:
        """Protect the interpreter's environment too.

        Until this call it is shared, so that `setup` can install there.
        """
        holds_project = any(top.is_relative_to(self._prefix) for top in (self._folder.top, self._checkout))
        if is_environment(self._prefix) and not holds_project and not self._prefix.is_relative_to(self._folder.path):
            self._environment = self._prefix
            for site in site_folders(self._python):
                inside = site.relative_to(self._python.parent.parent)
                write_atomically(self._layers / "added" / inside / "agentproof.pth", _FIND_PROBES)
        self.refresh()

    def brings_probes_to(self, python: Path) -> bool:
        """Whether this interpreter loads the probes even under -I and -E."""
        is_covered = python.parent.parent.resolve() == self._environment and (self._layers / "added").exists()
        return is_covered and not self.is_refused

    def variables(self) -> dict[str, str]:
        """Return the variables that make the probes refuse writes to the checkout, if there is no namespace."""
        if self.namespace():
            return {}
        inside = [path for path in self._shared if self._checkout in path.parents]
        return {"AGENTPROOF_WRITES": json.dumps(list(map(str, [self._checkout, *inside])))}

    def namespace(self) -> "Namespace | None":
        """Return the namespace for the next process to enter, or None if the system refuses one."""
        with self._lock:
            if not self._namespace and not self.is_refused:
                self._namespace = self._mount()
                self.is_refused = not self._namespace
            return self._namespace

    def _mount(self) -> "Namespace | None":
        from pytest_agentproof.runtime.shield.namespace import Overlay, new_namespace

        repository = self._folder.repository
        overlays = [Overlay(repository.top, self._layers / "checkout", self._folder.top, list(self._absent()))]
        # The side's own .git would otherwise replace the list of places from which the checkout borrows objects.
        if (objects := repository.common_dir / "objects").is_relative_to(repository.top):
            overlays.append(Overlay(objects, self._layers / "objects"))
        if self._environment:
            added = self._layers / "added"
            overlays.append(Overlay(self._environment, self._layers / "environment", added if added.exists() else None))
        return new_namespace(overlays, self._shared, self._layers / "mounts")

    def refresh(self) -> None:
        """Call this when the copy has changed: an overlay remembers the files that it has looked up."""
        with self._lock:
            self._namespace = None

    @property
    def was_written_to(self) -> bool:
        written = (path for name in ("checkout", "environment") for path in (self._layers / name).rglob("*"))
        return any(path.suffix != ".pyc" and not path.is_dir() for path in written)

    def close(self) -> None:
        self.refresh()
        if self._environment:
            _keep_bytecode(self._layers / "environment", self._environment)
        remove(self._layers)
        if not self._prefix.is_relative_to(self._folder.path):
            point_back(self._python, self._folder.top, self._checkout)


def _keep_bytecode(layer: Path, environment: Path) -> None:
    """Keep the bytecode that a side wrote. uv installs none, so every proof would compile the packages anew."""
    for compiled in layer.rglob("__pycache__/*.pyc"):
        place = environment / compiled.relative_to(layer)
        with contextlib.suppress(OSError):
            if compiled.is_file() and place.parent.parent.is_dir():
                write_atomically(place, compiled.read_bytes())
