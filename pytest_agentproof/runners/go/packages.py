"""The packages that one `go test` names, as `go list` describes them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_agentproof.judge.attempts import Test
from pytest_agentproof.paths import joined

ANYTHING = "*"
FIELDS = "Dir,ImportPath,Match,TestGoFiles,XTestGoFiles,Imports,TestImports,XTestImports"
_REACHING_OUT = frozenset({"os/exec", "plugin", "go/parser", "golang.org/x/tools/go/packages"})


@dataclass(eq=False)
class GoPackage:
    name: str
    folder: str = ""
    files: list[str] = field(default_factory=list)
    """Its test files, in the order in which Go runs them. Paths are from the repository's top."""
    imports: dict[str, str] = field(default_factory=dict)
    """The project's packages that its tests are built from, each with its folder."""
    used: frozenset[str] = frozenset()
    """The folders that its tests are built from, and `ANYTHING` if they can start a process or read Go source."""
    tests: list[Test] = field(default_factory=list)
    waiting: list[Test] = field(default_factory=list)
    """The tests that are wanted and have no outcome yet."""
    panicked: list[str] = field(default_factory=list)
    """Subtests to skip, so that those after them can run."""


def packages_in(listing: str, top: Path) -> Iterator[GoPackage]:
    """Yield the listed packages. One from outside the copy has no files, so only the exit code shows its failure."""
    listed = [json.loads(each) for each in re.findall(r"(?ms)^\{$.*?^\}$", listing)]
    folders = ((each, Path(each["Dir"]).resolve()) for each in listed if "Dir" in each)
    own = {
        each["ImportPath"]: each | {"folder": joined("", folder.relative_to(top).as_posix())}
        for each, folder in folders
        if folder.is_relative_to(top)
    }
    for name in (each["ImportPath"] for each in listed if each.get("Match") and " [" not in each["ImportPath"]):
        yield _package(own[name], own) if name in own else GoPackage(name)


def _package(listed: dict[str, Any], own: dict[str, dict[str, Any]]) -> GoPackage:
    seen, waiting = set[str](), [listed["ImportPath"], *listed.get("TestImports", ()), *listed.get("XTestImports", ())]
    while waiting:
        if (name := waiting.pop().partition(" [")[0]) not in seen:
            seen.add(name)
            waiting += own.get(name, {}).get("Imports", ())
    imports = {name: own[name]["folder"] for name in sorted(seen & own.keys())}
    used = set(imports.values()) | ({ANYTHING} if seen & _REACHING_OUT else set())
    files = [joined(listed["folder"], file) for key in ("TestGoFiles", "XTestGoFiles") for file in listed.get(key, ())]
    return GoPackage(listed["ImportPath"], listed["folder"], files, imports, frozenset(used))
