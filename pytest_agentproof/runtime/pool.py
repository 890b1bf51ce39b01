"""A proof's copies. Each side is built once, and lent to whatever differs from it only in files that need no build."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from weakref import WeakSet

from pytest_agentproof.contract import diff, meaning
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.errors import Refusal
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime.borrowing import Scans, installs_packages
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.copy_spec import CopySpec
from pytest_agentproof.runtime.lines import WatchedLines
from pytest_agentproof.runtime.processes import Stopped
from pytest_agentproof.runtime.products import Products
from pytest_agentproof.runtime.warm import WarmProcesses


class Pool:
    def __init__(
        self,
        patch: Patch,
        python: str | None = None,
        environ: Mapping[str, str] | None = None,
        *,
        watch_lines: bool = False,
    ) -> None:
        self.patch = patch
        self.python = python or sys.executable
        self.environ = environ
        """What the copies' processes inherit, if not this process's environment."""
        self.lines = WatchedLines(patch)
        self.scans = Scans()
        self.warm = WarmProcesses()
        self.shared_manifests = patch.changed_dependencies
        """The manifests that the patch changes, for as long as the base runs with the patch's packages."""
        self.why_shared = ""
        self._base_setup: tuple[str, ...] = ()
        self._watches_lines = watch_lines
        self._cached: dict[tuple[str, str, str], Copy] = {}
        self._made = WeakSet[Copy]()
        self._borrowed: Copy | None = None
        self._lock = threading.Lock()
        self._closed = False

    def new_copy(self, side: Side, tree: str, role: str) -> Copy:
        """Return a new copy with the side's settings, which the caller must close. `role` names its folder."""
        patch, side = self.patch, self._with_own_packages(side)
        spec = CopySpec(
            patch.repository,
            patch.project,
            tree,
            side.commit,
            replace(side.settings, config=side.settings.config.model_copy(update={"link": self.links(side)})),
            role,
            self.python,
            self.environ,
            side.name,
            self.lines if self._watches_lines and side.name == "after" else None,
            self.scans,
            self.products,
            self.warm,
        )
        copy = Copy(spec)
        self._made.add(copy)
        return copy

    def _with_own_packages(self, side: Side) -> Side:
        if side.name == "after" or not self._base_setup:
            return side
        config = side.settings.config.model_copy(update={"setup": self._base_setup})
        return replace(side, settings=replace(side.settings, config=config))

    @property
    def has_own_packages(self) -> bool:
        return bool(self._base_setup)

    def give_base_its_packages(self, announce: Callable[[str], None]) -> None:
        """Give the base's copies the packages that its manifests declare. If that fails, `why_shared` says why."""
        base = self.patch.before
        if not self.shared_manifests or self.why_shared or base.settings.config.setup:
            return
        from pytest_agentproof.runtime.base_packages import Unknown, install_commands  # slow to import

        try:
            self._base_setup = tuple(install_commands(self.patch, self.cached_copy(self.patch.after).python))
            if self._base_setup:
                announce(
                    f"{', '.join(self.shared_manifests)} changed, so the base gets its own packages. "
                    "Later runs reuse them."
                )
                self.cached_copy(base).prepare()
        except (SideError, Unknown) as error:
            self._base_setup, self.why_shared = (), str(error)
        else:
            self.shared_manifests = []

    @cached_property
    def products(self) -> Products:
        return Products(self.patch)

    def links(self, side: Side) -> tuple[str, ...]:
        """Return the folders to link: those in the settings, and node_modules unless the side may install its own."""
        config = side.settings.config
        unasked = () if installs_packages(config) else self._node_modules
        return (*config.link, *(path for path in unasked if path not in (*config.link, *config.copy_)))

    @cached_property
    def _node_modules(self) -> list[str]:
        patch = self.patch
        folders = (patch.repository.top / package.folder / "node_modules" for package in self.products.packages)
        return [Path(os.path.relpath(folder, patch.root)).as_posix() for folder in folders if folder.is_dir()]

    def cached_copy(self, side: Side, tree: str | None = None) -> Copy:
        """Return the copy that the whole proof shares. Its tree defaults to the side's, with the patch's data files."""
        tree = tree or self.patch.with_data(side, self.patch.after.expectations)
        role = "installed" if side.name == "before" and self._base_setup else side.name
        key = (role, tree, how_it_runs(side.settings))
        with self._lock:
            if self._closed:
                raise Stopped
            if key not in self._cached:
                self._cached[key] = self.new_copy(side, tree, role)
            return self._cached[key]

    def borrow(self, copy: Copy) -> None:
        """Use a copy that outlasts this proof, and that its owner closes."""
        copy.renew(self.products, self.warm)
        self._borrowed = self._cached[copy.spec.side, copy.spec.tree, how_it_runs(copy.settings)] = copy

    @contextmanager
    def copy_of(self, tree: str, side: Side, *, rebuild: bool = False) -> Iterator[Copy]:
        """A built and clean copy of any tree that is made from a side's. Raises SideError if it cannot be built.

        It is the side's own copy with some files exchanged, unless its build depends on those or `rebuild` says
        that it may. Nothing else may be running there.
        """
        own = self.cached_copy(side)
        builds = bool(own.config.build or own.config.setup)
        if (tree == own.spec.tree or not (rebuild and builds)) and own.switch_to(tree):
            yield own
            own.switch_to(own.spec.tree)
        else:
            with self.new_copy(side, tree, "other") as copy:
                copy.prepare()
                yield copy

    @property
    def builds(self) -> dict[str, tuple[Output, ...]]:
        """What building each side printed."""
        first = {copy.spec.side: copy for copy in reversed(list(self._cached.values())) if copy.builds}
        return {name: self.patch.mask(tuple(copy.builds)) for name, copy in first.items()}

    def changed_in_checkout(self) -> Iterator[Note]:
        """Note changes to a checkout that no namespace protected.

        The user may have made them, so this does not block.
        """
        patch, shields = self.patch, (copy.supervisor.shield for copy in self._cached.values())
        if any(shield and shield.is_refused for shield in shields):
            with suppress(Refusal):
                if changes := patch.repository.changes(patch.checkout_tree, patch.repository.working_tree()):
                    message = (
                        f"The checkout changed during the proof: {', '.join(each.path for each in changes[:5])}. "
                        "If that was not you, a check writes there by an absolute path. Give it a relative one."
                    )
                    yield Note(kind="checkout-changed", message=message)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            copies, self._cached = self._cached, {}
        for closing in [in_background(copy.close) for copy in copies.values() if copy is not self._borrowed]:
            closing.result()
        for copy in set(self._made) - {self._borrowed}:  # its user may be on another thread, which then closes it
            copy.supervisor.close()
        self.warm.close()


def how_it_runs(settings: Settings) -> str:
    """Return a key that is equal for settings that build and start a copy in the same way."""
    stated = diff.config_meaning(settings)
    config = {key: value for key, value in stated.items() if key not in ("policy", "timeouts", "suites")}
    return meaning.canonical([config, list(settings.config.services), meaning.of_steps(settings.reset)])
