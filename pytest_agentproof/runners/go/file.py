"""A Go file of tests, read so that layout, comments and a test's own name make no difference."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from pytest_agentproof.judge.tests.code import Code
from pytest_agentproof.runners.compiling import CompiledFile
from pytest_agentproof.runners.tokens import names_in, plain
from pytest_agentproof.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST = re.compile(r"(?!TestMain$)(Test|Fuzz|Example)(?![a-z])\w*")
_FAILING = re.compile(r"\b(t|tb|f)\.(Error|Fatal|Fail)")
_ASSERTION = re.compile(r"(assert|require|is|qt|check|c|g)\.[A-Z]|(assert|check|expect|require|Expect)\w*\(")
_OUTPUT = re.compile(r"(?is)//\s*(unordered )?output:.*")
_ALWAYS = ("TestMain", "init", "_")


class GoFile(CompiledFile):
    _functions: dict[str, "Node"]

    def __init__(self, content: bytes | None) -> None:
        super().__init__(content)
        root = parse("a_test.go", self.content)
        assert root
        self._declarations = [node for node in root.named_children if node.type != "comment"]
        functions = {_name_of(node): node for node in self._declarations if node.type == "function_declaration"}
        # An example without an expected output is compiled, and never run.
        self._functions = {
            name: node
            for name, node in functions.items()
            if _TEST.fullmatch(name) and (not name.startswith("Example") or _OUTPUT.search(text(node)))
        }
        self.has_main = "TestMain" in functions

    @cached_property
    def _others(self) -> list["Node"]:
        tests, unshared = set(self._functions.values()), ("import_declaration", "package_clause")
        return [node for node in self._declarations if node not in tests and node.type not in unshared]

    @property
    def shared(self) -> list[str]:
        """The declarations that the other files of its package can use too."""
        return sorted(map(plain, self._others))

    @property
    def fields(self) -> set[str]:
        """The names of its structs' fields."""
        found = (node for each in self._declarations for node in walk(each) if node.type == "field_declaration")
        return {text(name) for node in found for name in node.children_by_field_name("name")}

    def _code(self, name: str) -> Code:
        function = self._functions[name]
        reached, statements = self._reached(function), list(_statements(function.child_by_field_name("body")))
        output = [" ".join(found[0].rstrip("}").split())] if (found := _OUTPUT.search(text(function))) else []
        assertions = [*(line for node in (function, *reached) for line in _assertions_in(node)), *output]
        row = function.start_point[0]
        constraints = [line.strip() for line in self._lines[:row] if line.startswith("//go:build")]
        return Code(
            line=row + 1,
            text=self._lines[row].rstrip(),
            body="\n".join([plain(function.child_by_field_name("parameters")), *statements, *output]),
            excuses=tuple(plain(node) for node in walk(function) if _is_skip(node)),
            assertions=tuple(assertions),
            exact=sum(bool(re.search(r"!=|Equal|Diff|Output", line)) for line in assertions),
            context=(*constraints, *sorted(line for node in reached for line in _lines_of(node))),
        )

    def _reached(self, function: "Node") -> list["Node"]:
        reached = [node for node in self._others if _name_of(node) in _ALWAYS]
        waiting = [function, *reached]
        while waiting:
            used = names_in(waiting.pop())
            fresh = [node for node in self._others if node not in reached and not used.isdisjoint(_defined_by(node))]
            reached += fresh
            waiting += fresh
        return reached

    def without(self, lines: Collection[int]) -> tuple[bytes, dict[int, str]]:
        specs = (
            n for d in self._declarations if d.type == "import_declaration" for n in walk(d) if n.type == "import_spec"
        )
        imports = [n for n in specs if n.parent and n.parent.type == "import_spec_list"]
        found: dict[int, Node] = {}
        for node in (node for node in (*self._declarations, *reversed(imports)) if node.type != "package_clause"):
            found |= {line: node for line in lines if node.start_point[0] < line <= node.end_point[0] + 1}
        spans = ((n.start_byte, n.end_byte + self.content.startswith(b";", n.end_byte)) for n in found.values())
        return self._blanked(spans), {line: _name_of(n) for line, n in found.items() if n in self._functions.values()}


parsed = lru_cache(maxsize=4096)(GoFile)


def _name_of(node: "Node") -> str:
    return text(node.child_by_field_name("name")) or next(iter(_defined_by(node)), "")


def _defined_by(declaration: "Node") -> list[str]:
    if name := declaration.child_by_field_name("name"):
        return [text(name)]
    specs = (node for node in walk(declaration) if node.type.endswith("_spec"))
    return [text(name) for spec in specs for name in spec.children_by_field_name("name")]


def _statements(block: "Node | None") -> Iterator[str]:
    for node in block.named_children if block else ():
        if node.type == "statement_list":
            yield from _statements(node)
        elif node.type != "comment":
            yield from _lines_of(node)


def _lines_of(node: "Node") -> list[str]:
    """Return a declaration as one line, except that a table of cases gets a line for each row."""
    line = plain(node)
    tables = (each for each in walk(node) if each.type == "literal_value")
    rows = (
        [plain(row) for row in table.named_children if row.type != "comment"] if (table := next(tables, None)) else []
    )
    if table is None or not all(row.endswith("}") for row in rows) or node.type == "function_declaration":
        return [line]
    start, _, end = line.partition(plain(table))
    return [f"{start}{{", *rows, f"}}{end}"]


def _is_skip(node: "Node") -> bool:
    return node.type == "call_expression" and bool(re.fullmatch(r"\w+\.Skip(f|Now)?", text(node.children[0])))


def _assertions_in(declaration: "Node") -> Iterator[str]:
    """Yield a test's assertions. For an `if` that fails the test, only the condition counts and not the message."""
    for node in walk(declaration):
        if node.type == "if_statement":
            consequence = list(_statements(node.child_by_field_name("consequence")))
            if any(map(_FAILING.match, consequence)):
                head = (plain(node.child_by_field_name(part)) for part in ("initializer", "condition"))
                yield f"if {'; '.join(filter(None, head))} {{ fail }}"
        elif node.type == "expression_statement" and _ASSERTION.match(text(node)):
            yield plain(node)
