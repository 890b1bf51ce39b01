"""A tree's package.json files: which folders are suites, and what starts their tests.

A script is only ever run as a whole, by a package manager. Its words give a suite its name, and no more.
"""

import json
import posixpath
import re
import shlex
import shutil
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.places import is_aside, is_sample
from pytest_agentproof.runners.javascript.boundary import by_name
from pytest_agentproof.runners.javascript.tools import NODE, TOOLS, Tool, tools_named_in
from pytest_agentproof.runtime.packages import Package
from pytest_agentproof.syntax import SCRIPTS

MANIFEST = "package.json"
# The keys that decide what the test script checks. The others describe the source.
_TEST_KEYS = (
    *("scripts", "config", "wireit", "jest", "mocha", "ava", "tap", "jasmine", "c8", "nyc", "tsd", "typeCoverage"),
    *("eslintConfig", "eslintIgnore", "prettier", "standard", "xo", "stylelint", "jshintConfig", "knip", "size-limit"),
)
_TEST_SCRIPT = re.compile(r"(test|unit|e2e|spec|jest|mocha|vitest)(?!.*(watch|debug|ui\b|update|bench))")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_LOCK_FILES |= {"bun.lock": "bun", "bun.lockb": "bun"}


class Manifest(Package):
    """What a package.json says about tests."""

    @property
    def test_keys(self) -> dict[str, Any]:
        return {key: self.keys[key] for key in _TEST_KEYS if key in self.keys}

    @property
    def has_test_script(self) -> bool:
        """Whether there is a `test` script other than the placeholder that `npm init` writes."""
        return not re.fullmatch(r"(?i)\s*(echo .*no tests? specified[^&]*(&& exit \d)?)?", self.scripts.get("test", ""))

    def text_of(self, script: str) -> str:
        """The text of a script and of the scripts that it names."""
        names = [script]
        for name in names:
            line = self.scripts.get(name, "").replace(".*", "*")  # as in `pnpm run /^test:.*/`
            words = [f"pre{name}", f"post{name}", *re.findall(r"(?:npm:)?(\w[\w:.*-]*)", line)]
            names += [each for each in self.scripts if each not in names and any(fnmatchcase(each, w) for w in words)]
        return "\n".join(self.scripts.get(name, "") for name in names)

    def script_for(self, tool: Tool) -> str:
        """`test`, or else the first script such as `test:unit` that names the tool. Empty if there is none."""
        names = ["test", *filter(_TEST_SCRIPT.match, self.scripts)]
        return next((name for name in names if tool.is_named_in(self.text_of(name))), "")

    def with_test_keys_of(self, other: "Manifest") -> bytes:
        """This manifest with another's test keys. Its layout is kept, since the test script may check that."""
        keys = {key: value for key, value in self.keys.items() if key in other.test_keys or key not in _TEST_KEYS}
        keys |= other.test_keys
        if keys == other.keys:
            return other.content
        indent = re.search(rb"\n([ \t]+)", self.content)
        text = json.dumps(keys, indent=indent[1].decode() if indent else None, ensure_ascii=False)
        return text.encode(errors="backslashreplace") + self.content[len(self.content.rstrip()) :]


class Packages:
    def __init__(self, tree: Tree, project: str) -> None:
        self._tree, self._project = tree, project
        paths = [path for path in tree.named(MANIFEST) if within(path, project)]
        own = [path for path in paths if not is_sample(posixpath.dirname(path).removeprefix(project))]
        self.manifests = {posixpath.dirname(path): Manifest(content) for path, content in tree.read(own).items()}
        """The project's manifests, by folder."""

    def manifest(self, folder: str) -> Manifest:
        return self.manifests.get(folder) or Manifest(self._tree.content(joined(folder, MANIFEST)))

    def home_of(self, path: str) -> str:
        return max((folder for folder in self.manifests if within(path, folder)), key=len, default=self._project)

    @cached_property
    def _node_homes(self) -> set[str]:
        """The packages whose tests import node:test, which no manifest lists as a dependency."""
        scripts = (path for path in self._tree.files(self._project) if path.endswith(SCRIPTS))
        files = {path for path in scripts if by_name(path) and not re.search(r"fixtures|node_modules|vendor", path)}
        users = self._tree.mentioning(["node:test"], self._project, [f"*{each}" for each in SCRIPTS]) if files else ()
        return {self.home_of(path) for path in files.intersection(users)}

    def tools(self, folder: str) -> list[Tool]:
        """The tools that a package uses, with its test script's first."""
        manifest = self.manifest(folder)
        scripted = sorted(filter(manifest.script_for, TOOLS.values()), key=lambda t: manifest.script_for(t) != "test")
        installed = [tool for tool in TOOLS.values() if tool.package in manifest.dependencies]
        if any(tool.has_globals for tool in scripted):  # any other is left over from before a move
            installed = [tool for tool in installed if not tool.has_globals]
        return list(dict.fromkeys([*scripted, *installed, *[NODE] * (folder in self._node_homes)]))

    @cached_property
    def suites(self) -> dict[str, str]:
        """Each suite's folder and runner. A package with a test script stands for all the packages in it."""
        scripted = [folder for folder, manifest in self.manifests.items() if manifest.has_test_script]
        found = {}
        for folder in sorted({*self.manifests, *self._node_homes}):
            if within_any(folder, [each for each in scripted if each != folder]):
                continue
            if folder in scripted:
                found[folder] = self._name_of_script(folder)
            elif (tools := self.tools(folder)) and self._has_tests(folder, scripted):
                found[folder] = tools[0].name
        return found

    def _name_of_script(self, folder: str) -> str:
        inner = [each for each in self.manifests if within(each, folder) and not is_aside(each.removeprefix(folder))]
        named = (tool for each in sorted(inner) for tool in tools_named_in(self.manifest(each).text_of("test")))
        return next((tool.name for tool in (*named, *self.tools(folder)) if tool.name != "playwright"), "") or (
            "playwright" if tools_named_in(self.manifest(folder).text_of("test")) else "npm"
        )

    def _has_tests(self, folder: str, scripted: list[str]) -> bool:
        files = (path for path in self._tree.files(folder) if path.endswith(SCRIPTS) and not within_any(path, scripted))
        return any(by_name(path.removeprefix(folder)) for path in files)

    def manager(self, folder: str) -> str:
        """The package manager that the project names, or whose lock file it has."""
        homes = sorted((each for each in self.manifests if within(folder, each)), key=len, reverse=True)
        named = (str(self.manifests[each].keys.get("packageManager")).partition("@")[0] for each in homes)
        locks = (path for path in self._tree.named(*_LOCK_FILES) if within(folder, posixpath.dirname(path)))
        found = (*named, *(_LOCK_FILES[posixpath.basename(path)] for path in sorted(locks, key=len, reverse=True)))
        return next((name for name in found if name in ("npm", "pnpm", "yarn", "bun")), "npm")

    def command(self, folder: str, script: str) -> str:
        """The command that runs a script. npm stands in for a package manager that is not installed."""
        manager = self.manager(folder) if shutil.which(self.manager(folder)) else "npm"
        return f"{manager} test" if script == "test" and manager != "bun" else f"{manager} run {shlex.quote(script)}"

    def command_for(self, folder: str, tool: Tool) -> str:
        script = self.manifest(folder).script_for(tool)
        return self.command(folder, script) if script else tool.usual_command
