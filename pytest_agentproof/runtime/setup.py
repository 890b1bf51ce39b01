"""The result of a side's `setup` commands, which stays in its copy until their inputs change."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Sequence

from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.git import dependencies
from pytest_agentproof.paths import joined
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.copy_spec import CopySpec
from pytest_agentproof.runtime.products import NATIVE_SOURCES

# Installing a project compiles its native sources.
_USUAL_INPUTS = (*dependencies.PATHSPECS, *(f":(glob)**/*{ending}" for ending in NATIVE_SOURCES))


class Setup:
    def __init__(self, spec: CopySpec, folder: CopyFolder) -> None:
        self._folder, self._commands = folder, spec.settings.config.setup
        self._key = _key_of(spec) if self._commands else ""
        self.made: list[str] = []
        """The files and folders that it has left in the copy, perhaps in an earlier proof."""
        self._is_done = False
        with contextlib.suppress(OSError, ValueError):
            stamp = json.loads(folder.setup_stamp.read_bytes())
            if stamp["key"] == self._key:
                self.made, self._is_done = list(stamp["kept"]), True
        if not self._is_done:
            remove(folder.setup_stamp)

    def forget(self) -> None:
        remove(self._folder.setup_stamp)
        self.made, self._is_done = [], False

    def run_if_due(self, run: Callable[[str | Sequence[str]], None]) -> None:
        if self._is_done or not self._commands:
            return
        there = set(self._folder.checkout.untracked())
        for command in self._commands:
            run(command)
        self.made = [path for path in self._folder.checkout.untracked() if path not in there]
        write_atomically(self._folder.setup_stamp, json.dumps({"key": self._key, "kept": self.made}))


def _key_of(spec: CopySpec) -> str:
    config = spec.settings.config
    patterns = [f":(glob){joined(spec.project, pattern) or '.'}" for pattern in config.setup_inputs]
    inputs = spec.repository.files(spec.tree, *(patterns or _USUAL_INPUTS))
    facts = [config.setup, config.python, spec.python, spec.project, inputs]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
