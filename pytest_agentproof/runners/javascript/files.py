"""A JavaScript suite as its files show it: its command, its test side, and its tests' code."""

import json
import posixpath
import re
from collections import defaultdict
from functools import cache, cached_property, lru_cache

from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.places import PROSE
from pytest_agentproof.runners import inline
from pytest_agentproof.runners.files import Suite, SuiteFiles, text_of
from pytest_agentproof.runners.javascript import boundary
from pytest_agentproof.runners.javascript.boundary import CODE, specifiers
from pytest_agentproof.runners.javascript.file import Script
from pytest_agentproof.runners.javascript.packages import MANIFEST, Manifest, Packages
from pytest_agentproof.runners.javascript.tools import MOCHA, PLAYWRIGHT, TOOLS, VITEST, Tool, tools_named_in
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.syntax import SCRIPTS

packages_in = lru_cache(maxsize=4)(Packages)
_TYPE_CHECK = re.compile(r"\b(vue-)?ts(c|go)\b(?!.*(-w|--watch)\b)[^&;|\n]*")
_IMPORT = re.compile(r"""(?m)^(?:import|const|let|var)\b([^'"`;]*?)(?:from\s*|=\s*require\()['"]([^'"]+)['"]""")


class JavaScriptFiles(SuiteFiles):
    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self.manifest_path = joined(suite.folder, MANIFEST)
        self._script = cache(lambda side, path: Script(path, side.tree.content(path)))

    def packages(self, side: Side) -> Packages:
        return packages_in(side.tree, self.patch.project)

    def folders(self, side: Side) -> list[str]:
        """The folders of the suite's packages, its own first."""
        return sorted({self.suite.folder, *filter(self.suite.has, self.packages(side).manifests)})

    @property
    def command(self) -> str:
        return self.command_on(self.patch.after)

    def command_on(self, side: Side) -> str:
        """The suite's command on a side. Removing the test script does not let a patch choose another command."""
        if self.suite.command:
            return self.suite.command
        folder, old = self.suite.folder, self.packages(self.patch.before)
        packages = old if old.manifest(folder).has_test_script else self.packages(side)
        manifest, tool = packages.manifest(folder), TOOLS.get(self.suite.runner)
        if not manifest.has_test_script and (first := tool or next(iter(packages.tools(folder)), None)):
            return packages.command_for(folder, first)
        if self.suite.named and tool and manifest.script_for(tool) != "test":
            # A script that names no tool may still start this one, as `turbo test` does.
            may_start = tool != PLAYWRIGHT and not tools_named_in(manifest.text_of("test"))
            if manifest.script_for(tool) or not may_start:
                return packages.command_for(folder, tool)
        return packages.command(folder, "test")

    @cached_property
    def tools(self) -> set[Tool]:
        """The tools that the suite's tests may be written for."""
        own = {TOOLS[self.suite.runner]} if self.suite.runner in TOOLS else set()
        if not self.suite.named or not own:
            return own.union(*(self.packages(s).tools(folder) for s in self.sides for folder in self.folders(s)))
        manifest = self.packages(self.patch.before).manifest(self.suite.folder)
        return own.union(tools_named_in(f"{self.command}\n{manifest.text_of(self.command.split()[-1])}"))

    def type_check_left_out(self) -> str:
        """The command of a script that checks types, if the patch has TypeScript and the test script does not."""
        packages, folder = self.packages(self.patch.after), self.suite.folder
        manifest = packages.manifest(folder)
        has_types = any(change.path.endswith((".ts", ".tsx", ".mts", ".cts")) for change in self.changes)
        if not has_types or _TYPE_CHECK.search(manifest.text_of("test")):
            return ""
        scripts = (name for name, line in manifest.scripts.items() if _TYPE_CHECK.fullmatch(line))
        return next((packages.command(folder, name) for name in scripts), "")

    @property
    def is_installed(self) -> bool:
        """Whether the checkout has the packages that the suite's manifest names."""
        top, folder = self.patch.repository.top, self.suite.folder
        wanted = self.packages(self.patch.after).manifest(folder).dependencies
        homes = [home / "node_modules" for home in (top / self.manifest_path).parents if home.is_relative_to(top)]
        has_each = all(any((home / name).exists() for home in homes) for name in wanted)
        return has_each or (top / folder / "node_modules").is_dir()

    def is_touched(self, folder: str) -> bool:
        return any(within(change.path, folder) and not PROSE.search(change.path) for change in self.changes)

    def selects(self, checks: Selection, path: str) -> bool:
        return within_any(path, checks.paths) and not within_any(path, (*checks.ignore, *self.suite.excluded))

    def is_optional(self, *, beside_another_language: bool) -> bool:
        """Whether the project's own command is most likely another suite's, and the patch leaves this one alone."""
        if self.packages(self.patch.before).manifest(self.suite.folder).has_test_script:
            is_touched = any(self.suite.has(c.path) and c.path.endswith((*CODE, MANIFEST)) for c in self.changes)
            return beside_another_language and not (self.tools or is_touched or self.is_installed)
        return self.tools == {PLAYWRIGHT} and not self.test_changes

    @cached_property
    def scripts(self) -> set[str]:
        return {path for side in self.sides for path in side.tree.files() if path.endswith(SCRIPTS)}

    @cached_property
    def test_files(self) -> set[str]:
        """The suite's files of tests on either side."""
        return set(filter(self.is_test_file, self.owners))

    def file(self, side: Side, path: str) -> Script:
        return self._script(side, path)

    def is_code(self, path: str) -> bool:
        return path.endswith(CODE)

    def _by_name(self, path: str) -> bool:
        is_usual = self.suite.has(path) and boundary.by_name(path.removeprefix(self.suite.folder))
        return is_usual and not self.in_foreign_tests(path)

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The text of each script that may be test side. The base's text counts, so a patch cannot make it source."""
        changed = {change.path for change in self.changes if self.suite.has(change.path)}
        texts: dict[str, str] = {}
        for side in self.sides:
            files = (path for path in side.tree.files(self.suite.folder) if path.endswith(SCRIPTS))
            wanted = [path for path in files if path not in texts and (path in changed or self._by_name(path))]
            texts |= {path: text_of(content) for path, content in side.tree.read(wanted).items()}
        return texts

    @cached_property
    def owners(self) -> dict[str, str]:
        """Each file of tests in the suite's folder, and the runner that it is written for."""
        found = {
            path: boundary.owner(path, specifiers(script))
            for path, script in self._texts.items()
            if boundary.holds_tests(path, script)
        }
        in_a_browser = re.compile(r"async\s*\(\{[^}]*\b(page|browser|request)\b")
        return {p: name or ("playwright" if in_a_browser.search(self._texts[p]) else "") for p, name in found.items()}

    def is_test_file(self, path: str) -> bool:
        return any(tool.can_run(self.owners.get(path)) for tool in self.tools)

    def usual_test_side(self, path: str) -> bool:
        if self.owners.get(path) in TOOLS and not self.is_test_file(path):
            return False
        return path in self.owners or self._by_name(path) or path in self._set_up or path in self._helpers

    @cached_property
    def _set_up(self) -> set[str]:
        """The runner's configuration and what it loads. The patch's configuration cannot make old source test side."""
        old, new = (self._configured(side) for side in self.sides)
        return old | (new - set(self.patch.before.tree.files()))

    def _configured(self, side: Side) -> set[str]:
        def is_near(path: str) -> bool:
            return self.suite.has(path) or within(self.suite.folder, posixpath.dirname(path))

        named = re.compile(rf"(^|/)({'|'.join(['(?!)', *(tool.configuration for tool in self.tools)])})$")
        found = {path for path in side.tree.files() if named.search(path) and is_near(path)}
        for folder in self.folders(side):
            manifest = self.packages(side).manifest(folder)
            commands = re.split(r"[&;|\n]", "\n".join([self.suite.command, *manifest.scripts.values()]))
            own = [line for line in commands if not self.tools.isdisjoint(tools_named_in(line))]
            keys = [json.dumps(manifest.keys.get(tool.name), indent=2) for tool in self.tools]
            found |= self._named_in("\n".join([*own, *keys]), folder)
        for path, content in side.tree.read([*found, *self.shared_files]).items():
            found |= self._named_in(text_of(content), posixpath.dirname(path))
            # A configuration may be put together from several files.
            parts = self._imports_in(path, text_of(content)) if path not in self.shared_files else ()
            found |= {part for part in parts if any(tool.name in posixpath.basename(part) for tool in self.tools)}
        return found - set(self.shared_files)

    def _named_in(self, configuration: str, folder: str) -> set[str]:
        return {path for name in boundary.loaded_by(configuration) for path in self.resolved(f"./{name}", folder)}

    @cached_property
    def _by_stem(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in (path for side in self.sides for path in side.tree.files()):
            found[boundary.stem(path)].add(path)
        return dict(found)

    def resolved(self, specifier: str, folder: str) -> set[str]:
        """The files that an import may mean. An alias is taken to replace the start of a path, as in `@/lib/cart`."""
        specifier = specifier.partition("?")[0]
        if specifier.startswith("."):
            return self._by_stem.get(boundary.stem(joined(folder, specifier)), set())
        rest = boundary.stem(specifier.partition("/")[2]) if re.match(r"[@~]/|[#$]|src/", specifier) else ""
        stems = (stem for stem in self._by_stem if f"/{stem}".endswith(f"/{rest}")) if rest else ()
        return {path for stem in stems for path in self._by_stem[stem]}

    def _imports_in(self, path: str, script: str) -> set[str]:
        return {each for name in specifiers(script) for each in self.resolved(name, posixpath.dirname(path))}

    def importers(self, path: str, side: Side) -> dict[str, set[str]]:
        """The scripts that import a file by its name, each with all that it imports."""
        naming = side.tree.mentioning([posixpath.basename(boundary.stem(path))], self.patch.project)
        scripts = side.tree.read(each for each in naming if each.endswith(CODE))
        imports = {each: self._imports_in(each, text_of(content)) for each, content in scripts.items()}
        return {each: imported for each, imported in imports.items() if path in imported}

    @cached_property
    def _helpers(self) -> set[str]:
        """Changed scripts that check things and that the source does not import, wherever they are."""
        found = set()
        for change in self.changes:
            path, script = change.path, self._texts.get(change.path, "")
            is_known = self._by_name(path) or path in self.owners
            if not is_known and boundary.checks_things(script, specifiers(script)):
                is_index = posixpath.basename(path).startswith("index.")
                users = {} if is_index else self.importers(path, self.deciding_side(change))
                if users and all(self._by_name(each) or each in self._set_up for each in users):
                    found.add(path)
        return found

    @cached_property
    def shared_files(self) -> list[str]:
        """Configuration files of which only the `test` key is Vitest's."""
        files = filter(self.suite.has, self.scripts) if VITEST in self.tools else ()
        return sorted(path for path in files if re.search(r"(^|/)vite\.config\.[cm]?[jt]s$", path))

    def test_part(self, path: str, content: bytes) -> str:
        if posixpath.basename(path) == MANIFEST:
            is_own = any(posixpath.dirname(path) in self.folders(side) for side in self.sides)
            return json.dumps(Manifest(content).test_keys, indent=2, sort_keys=True) if is_own else ""
        if path in self.shared_files:
            return text_of(content[slice(*boundary.test_key(path, content) or (0, 0))])
        return inline.tests_in(path, content) if boundary.IN_SOURCE.encode() in content and self.is_code(path) else ""

    def with_test_part(self, path: str, content: bytes, other: bytes) -> bytes:
        if posixpath.basename(path) == MANIFEST:
            return Manifest(content or other).with_test_keys_of(Manifest(other)) if other else content
        if path not in self.shared_files:
            return inline.with_tests_of(content, other)
        theirs, own = (boundary.test_key(path, each) for each in (other, content))
        key = other[slice(*theirs)] if theirs else b"test: {}"
        return content[: own[0]] + key + content[own[1] :] if own else other or b"export default {}"

    def reaches_other_files(self, path: str) -> bool:
        if super().reaches_other_files(path):
            return True
        old, new = (self.file(side, path) for side in self.sides)
        is_shared = any(tool.can_run(self.owners.get(path)) for tool in self.tools & {MOCHA, PLAYWRIGHT})
        return is_shared and (old.has_only or new.has_only or old.side_effects != new.side_effects)

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        """A snapshot stands for its test file, and a test file also for those that import it."""
        paths = {re.sub(r"__snapshots__/([^/]+)\.snap$|\.snapshot$", r"\1", c.path) for c in self.test_changes}
        if self.partial_changes or any(map(self.reaches_other_files, paths)):
            return (self.suite.folder,)
        names = [posixpath.basename(path).rpartition(".")[0] for path in paths]
        imports = (each for script in self._texts.values() for each in specifiers(script))
        is_imported = any(name in each for each in imports for name in names if "." in name)
        return (self.suite.folder,) if is_imported else tuple(sorted(paths))

    def with_moved_imports(self, old: str, new: str) -> str:
        """The new file's imports of the source take the place of the old ones, if they bring all the same names."""
        was, now = ([found for found in _IMPORT.finditer(each) if self._is_own(found[2])] for each in (old, new))
        names = [{word for found in each for word in re.findall(r"[\w$]+", found[1])} for each in (was, now)]
        if not was or not names[0] <= names[1]:
            return old
        moved = "\n".join(found[0] + ")" * ("require(" in found[0]) for found in now)
        for found in reversed(was):
            end = found.end() + ("require(" in found[0])
            old = old[: found.start()] + (moved if found is was[0] else "") + old[end:]
        return old

    def _is_own(self, specifier: str) -> bool:
        """Whether an import leads to the source. A test that now imports from a stub has not followed a move."""
        stem = posixpath.basename(specifier).partition(".")[0]
        stubs = (change.path for change in self.test_changes if not self.is_test_file(change.path))
        is_stub = any(posixpath.basename(path).partition(".")[0] == stem for path in stubs)
        return not is_stub and (specifier.startswith(".") or bool(self.resolved(specifier, "")))
