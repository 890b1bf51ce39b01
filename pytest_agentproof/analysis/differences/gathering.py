"""Where examples come from: tests, doctests, contracts' calls, and failing those a function's annotations."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_agentproof.analysis.differences.changes import ChangedModule
from pytest_agentproof.analysis.differences.examples import (
    call_by_annotations,
    doctest_examples,
    examples_of,
    functions_in,
    given_names,
    opening_of,
)
from pytest_agentproof.analysis.differences.snippets import Host
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.python.module import parse

_WITH_A_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def module_at(patch: Patch, path: str) -> str:
    inside = PurePosixPath(patch.inside(path) or path).with_suffix("")
    return re.sub(r"^src\.|\.__init__$", "", ".".join(inside.parts))


class Call(NamedTuple):
    """A contract's `call` step."""

    module: str
    code: str
    is_pinned: bool


class Gathered:
    def __init__(
        self, checks: Checks, modules: Sequence[ChangedModule], tests: Sequence[str], calls: Iterable[Call]
    ) -> None:
        self._patch = checks.pool.patch
        self.work = defaultdict[Host, list[str]](list)
        self.pinned: set[tuple[str, str]] = set()
        """By its host's key and its code: each example outside a test whose new result a check asks for."""
        self.made_up: set[tuple[str, str]] = set()
        """The same for each that nobody wrote."""
        self.names = defaultdict[str, set[str]](set)
        """What each file of tests defines or imports."""
        self.other_calls: list[ast.Call] = []
        """All in those files, also of tests that do not reach the change."""
        by_file = defaultdict[str, defaultdict[str, list[str]]](lambda: defaultdict(list))
        for test in (checks.known[name][1] for name in tests):
            by_file[test.defined_in or test.file][test.function].append(test.id)
        contents = self._patch.after.tree.read([*by_file, *(module.path for module in modules)])
        with_doctests = [
            path for path in by_file if path in contents and not self._add_tests(path, contents[path], by_file[path])
        ]
        for path in with_doctests:
            self._add_doctests(path, contents[path], {name.rpartition(".")[2] for name in by_file[path]}, checked=True)
        for call in calls:
            host = Host(call.module)
            self.work[host].append(call.code)
            self.pinned.update([(host.key, call.code)] if call.is_pinned else ())
        for module in (each for each in modules if not each.new.may_be_a_script):
            if module.path not in with_doctests:
                names = {part for name in module.functions for part in name.split(".")}
                self._add_doctests(module.path, contents[module.path], names, checked=False)
            self._add_first_calls(module, contents[module.path])

    def _add_tests(self, path: str, content: bytes, ids: Mapping[str, Sequence[str]]) -> bool:
        """Return whether those tests are functions of the file."""
        module = parse(content if path.endswith(".py") else b"")
        functions = {name: function for name, function in functions_in(module) if name in ids}
        for name, function in functions.items():
            given, parameters = given_names(module, function), tuple(each.arg for each in function.args.args)
            host = Host(name, path, "", tuple(ids[name]), tuple(given), parameters, opening_of(function))
            self.work[host] += examples_of(function)
        self.other_calls += [node for node in ast.walk(module) if functions and isinstance(node, ast.Call)]
        for statement in module.body:
            names = [*getattr(statement, "names", ()), *getattr(statement, "targets", ())]
            self.names[path] |= {
                re.split(r"\W", ast.unparse(each).split()[-1])[0] for each in names if isinstance(each, ast.AST)
            }
            self.names[path].add(getattr(statement, "name", ""))
        return bool(functions)

    def _add_doctests(self, path: str, content: bytes, owners: set[str], *, checked: bool) -> None:
        """Of a document, or of the functions and classes of a module that have these names."""
        host, texts = Host("builtins"), [content.decode(errors="replace")]
        if path.endswith(".py"):
            host, module = Host(module_at(self._patch, path)), parse(content)
            definitions = (each for each in ast.walk(module) if getattr(each, "name", "") in owners)
            documented = (each for each in (module, *definitions) if isinstance(each, _WITH_A_DOCSTRING))
            texts = [ast.get_docstring(each) or "" for each in documented]
        if codes := [code for text in texts for code in doctest_examples(text)]:
            self.work[host] += codes
            self.pinned.update((host.key, code) for code in codes if checked)

    def _add_first_calls(self, module: ChangedModule, content: bytes) -> None:
        """Of each public function whose annotations say what it takes."""
        host, functions = Host(module_at(self._patch, module.path)), functions_in(parse(content))
        public = (each for name, each in functions if name in module.functions and re.fullmatch(r"[^_.][^.]*", name))
        for code in (code for code in map(call_by_annotations, public) if code and code not in self.work.get(host, ())):
            self.work[host].append(code)
            self.made_up.add((host.key, code))
