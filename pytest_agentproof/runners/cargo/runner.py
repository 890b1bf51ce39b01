"""A crate's or a workspace's tests, with the examples in its documentation."""

import posixpath
import re
from collections.abc import Iterable
from types import MappingProxyType

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import joined, outermost, within
from pytest_agentproof.runners.cargo.files import MARKS, CargoFiles, CargoImpact
from pytest_agentproof.runners.cargo.session import CargoSession
from pytest_agentproof.runners.files import Suite
from pytest_agentproof.runners.wrapping import WrappedRunner
from pytest_agentproof.runtime.copy import Copy


class CargoRunner(WrappedRunner):
    name = "cargo"
    usual_command = "cargo test"
    files: CargoFiles
    files_class = CargoFiles
    impact_class = CargoImpact
    manifests = ("Cargo.toml", "Cargo.lock")
    offline = MappingProxyType({"CARGO_NET_OFFLINE": "true"})
    session = CargoSession
    program = "cargo"
    watched = r"([-+].*\n)*(test|t)\n"
    not_installed = "Cargo is not installed. Install Rust, put `cargo` on PATH, and run again."

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.names: dict[str, str] = {}
        """What libtest calls each test that has been seen, by its id."""

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """A crate without tests has to build too, unless it is a part of another language's package."""
        folders = outermost(posixpath.dirname(path) for path in tree.named("Cargo.toml") if within(path, project))
        is_alone = not tree.read(joined(project, name) for name in ("pyproject.toml", "setup.py", "package.json"))
        return [each for each in folders if (each == project and is_alone) or tree.mentioning(MARKS, each, ["*.rs"])]

    @property
    def command(self) -> str:
        """The command to run. Where a workspace's root is a package too, plain `cargo test` would test only that."""
        manifest = self.patch.before.tree.content(joined(self.suite.folder, "Cargo.toml")) or b""
        has_both = all(re.search(rb"(?m)^\[%s\]" % table, manifest) for table in (b"package", b"workspace"))
        is_wide = has_both and b"default-members" not in manifest
        return self.suite.command or self.usual_command + (" --workspace" if is_wide else "")

    def variables(self, copy: Copy) -> dict[str, str]:
        """Keep the build beside the copy, where it outlasts cleaning, unless a script may expect it in `target`."""
        if self.suite.run:
            return {}
        target = copy.folder.path / "cargo_tests" / self.suite.folder
        return {"CARGO_TARGET_DIR": str(target), "RUSTUP_AUTO_INSTALL": "0", **super().variables(copy)}
