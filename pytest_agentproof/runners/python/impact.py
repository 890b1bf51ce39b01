"""Which tests a change to the source can affect, by what they ran and read. In doubt, all of them.

The notes that make up a trace are listed in probes/testrun/tracing.py.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import decode_source
from pathlib import PurePosixPath

from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.attempts import Attempt, Run, Test
from pytest_agentproof.paths import within
from pytest_agentproof.places import PROSE
from pytest_agentproof.runners.impact import Impact
from pytest_agentproof.runners.python.boundary import enclosing_test_package, module_name
from pytest_agentproof.runners.python.files import PythonFiles
from pytest_agentproof.runners.python.journal import PROCESS
from pytest_agentproof.runners.python.module import Function, is_plain_data, parse

_MANIFEST = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|VERSION[^/]*|CHANGE[^/]*)$")


@dataclass(frozen=True)
class Outline:
    """A module, split into what runs as it is imported and the bodies of its functions."""

    top_level: str
    functions: dict[str, str]
    """The functions' text, by their name in a trace. Several may share a name, as a property's accessors do."""
    helpers: frozenset[tuple[str, str]]
    """The names and code of private functions and standard imports, which do nothing until other code names them."""

    @classmethod
    @lru_cache(maxsize=32)  # a warm run compares each version with several others
    def of(cls, content: bytes | None) -> "Outline":
        module, functions = parse(content or b""), defaultdict[str, str](str)
        lines = decode_source(content).split("\n") if content and module.body else []
        for name, function in _outermost_functions(module, ""):
            functions[name] += "\n".join(lines[function.lineno - 1 : function.end_lineno])
            start = int(ast.get_docstring(function) is not None)
            # Fixtures and frameworks ask whether a function is a generator, without calling it.
            nodes = ast.walk(function) if "yield" in functions[name] else ()
            yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)
            function.body = [*function.body[:start], ast.Expr(ast.Constant(yields))]
        helpers = frozenset(_take_helpers(module, "\n".join(functions.values())))
        rest = ast.dump(module)
        # What this Python cannot parse, the project's may.
        return cls(rest if lines else repr(content), dict(functions), helpers)


def _outermost_functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        else:
            inner = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from _outermost_functions(child, inner)


def _take_helpers(owner: ast.Module | ast.ClassDef, bodies: str) -> Iterator[tuple[str, str]]:
    """Remove the helpers from a module or class, and yield each. `bodies` is the text of the module's functions."""
    for node in list(owner.body):
        if isinstance(node, ast.ClassDef):
            yield from _take_helpers(node, bodies)
        elif isinstance(node, Function) and _is_private(node):
            # A method that this module never calls may be there for a base class, which asks whether it exists.
            if isinstance(owner, ast.Module) or f".{node.name}" in bodies:
                owner.body.remove(node)
                yield node.name, f"{getattr(owner, 'name', '')} {ast.dump(node)}"
        elif isinstance(node, ast.Import | ast.ImportFrom) and isinstance(owner, ast.Module) and _is_standard(node):
            owner.body.remove(node)
            origin = getattr(node, "module", "")
            yield from ((each.asname or each.name.partition(".")[0], f"{origin} {each.name}") for each in node.names)


def _is_private(function: Function) -> bool:
    defaults = [*function.args.defaults, *filter(None, function.args.kw_defaults)]
    is_plain = {ast.unparse(each) for each in function.decorator_list} <= {"staticmethod", "classmethod"}
    is_plain &= all(isinstance(default, ast.Constant) for default in defaults)
    return is_plain and function.name.startswith("_") and not function.name.endswith("__")


def _is_standard(node: ast.Import | ast.ImportFrom) -> bool:
    if isinstance(node, ast.Import):
        return all(each.name in sys.stdlib_module_names for each in node.names)
    is_named = node.module != "__future__" and not node.level and node.names[0].name != "*"
    return is_named and (node.module or "").partition(".")[0] in sys.stdlib_module_names


class _AffectsAll(Exception):
    pass


class PythonImpact(Impact):
    files: PythonFiles

    @cached_property
    def _outlines(self) -> dict[str, tuple[Outline, Outline]]:
        paths = [path for path in self.files.source_paths if path.endswith(".py")]
        old, new = (side.tree.read(paths) for side in self.patch.sides)
        return {path: (Outline.of(old.get(path)), Outline.of(new.get(path))) for path in paths}

    @cached_property
    def _new_functions(self) -> set[str]:
        outlines = self._outlines.items()
        return {f"{path}::{name}" for path, (old, new) in outlines for name in new.functions.keys() - old.functions}

    def reached_new_code(self, attempt: Attempt) -> bool:
        return not self._new_functions.isdisjoint(attempt.used or ())

    def reached_changed_code(self, attempt: Attempt) -> bool:
        if attempt.used is None or PROCESS in attempt.used:
            return True
        return any(note.partition("::")[0] in self._outlines for note in attempt.used)

    def texts_read(self, attempt: Attempt, traced: Run) -> set[str]:
        read = super().texts_read(attempt, traced)
        return {path for path in read if traced.shared.isdisjoint([f"source read:{path}", f"exec:{path}"])}

    def expectations_in(self, traced: Run) -> set[str]:
        found = self._expected_data(traced)
        # Only a module's first import is seen, so the source may import it later.
        users = self.files.importers(self.patch.after, [module_name(path) for path in found if path.endswith(".py")])
        data = {path for path in found if all(map(self.files.is_test_side, users.get(module_name(path), ())))}
        return data | {path for path in self.files.shipped_in_test_packages if not self._ran_as_source(path, traced)}

    def _ran_as_source(self, path: str, traced: Run) -> bool:
        """Whether the source loads a module, or the tests that use it run no other source and so are about it."""
        name, package = module_name(path), enclosing_test_package(path, self.files.suite.folder) or ""
        # A patch cannot make source of the base's helper by importing it.
        side = self.patch.after if self.patch.before.tree.content(path) is None else self.patch.before
        users = self.files.importers(side, [name])[name]
        if any(not self.files.usual_test_side(user) and f"import:{user}" in traced.shared for user in users):
            return f"import:{path}" in traced.shared
        helpers = (user for user in users if self.files.usual_test_side(user) and not self.files.is_test_file(user))
        if any(not within(user, package) for user in helpers):
            return False  # a conftest or a helper passes it on
        was_run = False
        for attempt in traced.attempts.values():
            ran = {note.partition("::")[0] for note in attempt.used or () if "::" in note}
            uses_it = path in ran or (attempt.test.defined_in in users and name in self._lines_used(attempt.test))
            if uses_it and not all(map(self.files.usual_test_side, ran)):
                return False
            was_run |= path in ran
        return was_run

    def _lines_used(self, test: Test) -> str:
        code = self.files.file(self.patch.after, test.defined_in).code(test.function)
        return "\n".join([code.body, *code.context])

    def _expected_data(self, traced: Run) -> set[str]:
        """Changed data that only tests load, to hold the results of the source against it.

        A test that runs no function of the source has the data for its subject, and a change to that is a fix.
        An import is the whole file's, so only the lines that a test uses tell whether the data is its own.
        """
        changed = {change.path for change in self.files.source_changes if change.status == "changed"}
        old, new = (side.tree.read(changed & self._outlines.keys()) for side in self.patch.sides)
        data = {f"import:{path}": path for path in old if is_plain_data(old[path]) and is_plain_data(new[path])}
        data |= {path: path for path in changed if not path.endswith(".py") and not _MANIFEST.search(path)}
        found = set()
        for attempt in (each for each in traced.attempts.values() if not each.read.isdisjoint(data)):
            files = {note.partition("::")[0] for note in attempt.used or () if "::" in note}
            if not all(map(self.files.is_test_side, files)):
                loaded = (data[name] for name in attempt.read.intersection(data))
                found |= {
                    path for path in loaded if path not in old or module_name(path) in self._lines_used(attempt.test)
                }
        loads = ("source read:{}", "source import:{}", "exec:{}")
        return {path for path in found if traced.shared.isdisjoint(each.format(path) for each in loads)}

    def affected(self, traced: Run) -> set[str] | None:
        """The tests that the patch can affect. None means all, and `why_all` then has the reason."""
        seen = traced.shared.union(*(attempt.used or () for attempt in traced.attempts.values()))
        notes = {f"read:{change.path}" for change in self.patch.changes} | {PROCESS}
        try:
            if self.patch.after.settings.config.build and self._uses_the_build(seen):
                raise _AffectsAll("the tests may use what `build` makes")
            notes = notes.union(*(self._notes_of(change, seen) for change in self.files.source_changes))
            for note in sorted(notes & traced.shared)[:1]:
                what = "a process starts" if note == PROCESS else f"{note.removeprefix('read:')} is used"
                raise _AffectsAll(f"{what} where any test may depend on it")
        except _AffectsAll as reason:
            self.why_all = str(reason)
            return None
        return {name for name, each in traced.attempts.items() if each.used is None or not notes.isdisjoint(each.used)}

    def _uses_the_build(self, seen: frozenset[str]) -> bool:
        """Whether the tests may use what `build` makes, which can come from any file."""
        used = {note.partition(":")[2] for note in seen if note.startswith(("import:", "exec:", "read:"))}
        return not used.issubset(self.patch.after.tree.files()) or not used.issuperset(self._outlines)

    def _notes_of(self, change: Change, seen: frozenset[str]) -> set[str]:
        """The entries of a trace that show that a test met this change."""
        path = change.path
        aliases = self.patch.after.tree.aliases(path)
        # Only Python code would read prose, and that is seen. Any other file may be read by a compiled library.
        is_prose = all(PROSE.search(each) and not each.endswith(".py") for each in (path, *aliases))
        if change.old.mode != change.new.mode:
            if is_prose and change.status == "added" and seen.isdisjoint(self._listings_that_gain(path)):
                return set()
            raise _AffectsAll(f"{path} is {change.status}, and any test may look whether it is there")
        if f"import:{path}" in seen:
            return {f"{path}::{name}" for name in _changed_functions(path, *self._outlines[path])}
        if f"exec:{path}" in seen or (aliases and not is_prose):
            raise _AffectsAll(f"{path} is loaded in a way that cannot be traced")
        if not (is_prose or path.endswith(".py") or f"read:{path}" in seen):
            raise _AffectsAll(f"{path} may be read in a way that cannot be traced")
        return {f"read:{alias}" for alias in aliases}

    def _listings_that_gain(self, added: str) -> Iterator[str]:
        """Yield the notes of the folders that get a new entry: the file's own, and those above it that are new."""
        for folder in map(str, PurePosixPath(added).parents):
            yield f"list:{folder}"
            if self.patch.before.tree.files(folder):
                return


def _changed_functions(path: str, old: Outline, new: Outline) -> set[str]:
    # A helper that is removed may have been imported elsewhere. One that is added affects the code that names it.
    added = {name for name, _ in new.helpers - old.helpers}
    is_named_at_top = any(f"Name(id='{name}'" in new.top_level for name in added)
    if old.top_level != new.top_level or not old.helpers <= new.helpers or is_named_at_top:
        raise _AffectsAll(f"{path} changed outside the bodies of its functions")
    naming = {name for name, text in new.functions.items() if not added.isdisjoint(re.findall(r"\w+", text))}
    return naming | {name for name, _ in old.functions.items() ^ new.functions.items()}
