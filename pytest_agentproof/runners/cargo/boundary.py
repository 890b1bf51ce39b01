"""The test side of Rust code, much of which lies inside source files."""

import posixpath
import re
from functools import cache, cached_property

from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.runners.cargo.file import RustFile
from pytest_agentproof.runners.files import Suite, SuiteFiles


class RustFiles(SuiteFiles):
    """For any suite that may hold Rust."""

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.parsed = cache(RustFile)

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        return (self.suite.folder,) if self.test_side else ()

    def test_part(self, path: str, content: bytes) -> str:
        return self.parsed(content).test_text if path.endswith(".rs") else ""

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        return content and self.parsed(content).with_tests_of(self.parsed(other))

    def is_rust_test_side(self, path: str) -> bool:
        """A module that only tests have, or a page whose examples are run as part of the documentation."""
        is_old = path in self.patch.before.tree.named(posixpath.basename(path))
        side = self.patch.before if is_old else self.patch.after
        if path.endswith(".md"):
            return posixpath.basename(path) in self._included_pages
        return path.endswith(".rs") and self._is_test_module(side, path.removesuffix(".rs").removesuffix("/mod"))

    def _is_test_module(self, side: Side, module: str) -> bool:
        folder, name = posixpath.split(module)
        parents = [f"{folder}.rs", *(posixpath.join(folder, file) for file in ("mod.rs", "lib.rs", "main.rs"))]
        contents = side.tree.read(parents).values()
        if any(b"test" in content and self.parsed(content).is_test_module(name) for content in contents):
            return True
        return "/" in folder and self._is_test_module(side, folder)

    @cached_property
    def _included_pages(self) -> set[str]:
        trees = (self.patch.before.tree, self.patch.after.tree)
        contents = (
            c for t in trees for c in t.read(t.mentioning(["include_str"], self.suite.folder, ["*.rs"])).values()
        )
        pattern = re.compile(r'doc\s*=\s*include_str!\(\s*"(?:[^"]*/)?([^"/]+)"')
        return {name for content in contents for name in pattern.findall(content.decode(errors="replace"))}
