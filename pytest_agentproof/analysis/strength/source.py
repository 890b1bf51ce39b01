"""The changed files of the source, parsed, and which of their changed lines are code that can run."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runtime.line_parts import parts_in
from pytest_agentproof.runtime.lines import WatchedLines, first_part_number
from pytest_agentproof.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

FUNCTIONS = frozenset(
    {"function_definition", "lambda", "arrow_function", "method_definition"}
    | {"function_declaration", "function_expression", "generator_function", "generator_function_declaration"}
    | {"method_declaration", "func_literal"}
)
CALLS = ("call", "call_expression", "new_expression")
NAMED = ("assignment", "assignment_expression", "variable_declarator", "keyword_argument", "default_parameter", "pair")
TYPES = frozenset(
    {"type", "type_annotation", "type_arguments", "type_parameters", "type_alias_statement", "type_alias_declaration"}
    | {"interface_declaration", "ambient_declaration", "function_signature", "method_signature"}
    | {"abstract_method_signature", "implements_clause", "index_signature", "literal_type"}
    | {"type_declaration"}
)
_IMPORTS = ("import_statement", "import_from_statement", "import_spec")
_INERT = ("comment", "jsx_closing_element", "hash_bang_line", "future_import_statement", "package_clause")
_PYTHON_CLAUSES = (
    "_statement",
    "function_definition",
    "class_definition",
    "elif_clause",
    "except_clause",
    "case_clause",
)
_DOES_NOTHING = re.compile(r"(pass|global|nonlocal|try|raise NotImplementedError)\b|\.\.\.$")
LONGEST_LINE = 500
_LARGEST_FILE = 2**20
_MOST_REMOVED = 200
_ACTING_WORDS = frozenset({"return", "break", "continue", "throw", "yield"})


@dataclass(frozen=True)
class Statement:
    line: int
    """The first of its lines that changed."""
    lines: range
    """The statement has run if any of these lines has."""
    function: str = ""
    """The outermost one around it, as a trace names it. Empty for what runs as the file is loaded."""


@dataclass(frozen=True)
class Part(Statement):
    """A piece of a changed statement that can be left out when the rest runs. Its `lines` is a number of its own."""

    node: "Node" = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    content: bytes
    root: "Node"
    changed: frozenset[int]
    old: str
    """The base's version of the file."""

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py")

    @property
    def is_go(self) -> bool:
        return self.path.endswith(".go")

    @property
    def is_style(self) -> bool:
        return self.path.endswith(".css")

    @property
    def kind(self) -> str:
        """What a page's counts call a file like this."""
        return "style" if self.is_style else "script"

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.content.split(b"\n")

    def line(self, number: int) -> str:
        return self._lines[number - 1].decode(errors="replace").rstrip()

    def was(self, number: int) -> str:
        """Return the lines of the base that this one may have been made from."""
        if number not in self._origins:
            self._origins[number] = "\n".join(difflib.get_close_matches(self.line(number).strip(), self._removed, 2))
        return self._origins[number]

    @cached_property
    def _origins(self) -> dict[int, str]:
        return {}

    @cached_property
    def _removed(self) -> list[str]:
        kept = Counter(self.line(n).strip() for n in range(1, len(self._lines) + 1) if n not in self.changed)
        removed = Counter(map(str.strip, self.old.splitlines())) - kept
        return [line for line in removed if len(line) <= LONGEST_LINE][:_MOST_REMOVED]

    def replaced(self, node: "Node", new: str) -> bytes:
        return self.content[: node.start_byte] + new.encode() + self.content[node.end_byte :]

    def touches(self, node: "Node") -> bool:
        return not self.changed.isdisjoint(lines_of(node))

    @cached_property
    def nodes(self) -> list["Node"]:
        """The nodes that touch a changed line, outer ones first, without comments, types and the insides of imports."""
        found, waiting = [], [self.root]
        while waiting:
            node = waiting.pop()
            if self.touches(node) and not _never_runs(node):
                found.append(node)
                waiting += () if _is_an_import(node) else reversed(node.children)
        return found

    @cached_property
    def statements(self) -> list[Statement]:
        found: dict[int, Statement] = {}
        spans = _python if self.is_python else _rules if self.is_style else _tokens
        for node, own, evidence in spans(self.nodes):
            changed = (n for n in own if n in self.changed and self.line(n).strip()[:1] not in self._blank)
            if line := next(changed, None):
                found.setdefault(line, Statement(line, evidence, outermost_function(node)))
        return sorted(found.values(), key=lambda each: each.line)

    @cached_property
    def parts(self) -> list[Part]:
        """The parts of changed lines that may not run. Each has the `line` of its statement."""
        found = [] if self.is_go or self.is_style else parts_in(self.root, self.changed)
        owners = {line: each.line for each in reversed(self.statements) for line in each.lines}
        running = set(self.nodes)
        return [
            Part(owners[line_of(node)], range(number, number + 1), outermost_function(node), node=node)
            for number, node in enumerate(found, first_part_number(self.content))
            if node in running and line_of(node) in owners and not _DOES_NOTHING.match(text(node))
        ]

    @property
    def only_imports(self) -> bool:
        """Whether the file has only imports and types, of which a compiler or a bundler leaves nothing."""
        declared = (each.child_by_field_name("declaration") or each for each in self.root.named_children)
        return all(_is_an_import(each) or _never_runs(each) for each in declared)

    @property
    def _blank(self) -> tuple[str, ...]:
        return ("", "#") if self.is_python else ("",)


def read_sources(patch: Patch, lines: WatchedLines, paths: Sequence[str]) -> tuple[list[Source], dict[str, str]]:
    """Return those of these changed files that have a changed statement, and why some cannot be measured."""
    sources, unmeasured, old = [], {}, patch.before.tree.read(paths)
    for path, content in sorted(patch.after.tree.read(paths).items()):
        if len(content) > _LARGEST_FILE:
            unmeasured[path] = "A file of more than 1 MB is not measured."
        elif (root := parse(path, content)) is None or (root.has_error and not path.endswith(".css")):
            unmeasured[path] = "Its syntax could not be read."
        elif (source := Source(path, content, root, lines.changed[path], text_of(old.get(path, b"")))).statements:
            sources.append(source)
    return sources, unmeasured


def line_of(node: "Node") -> int:
    return node.start_point[0] + 1


def lines_of(node: "Node") -> range:
    return range(line_of(node), node.end_point[0] + 2)


def around(node: "Node") -> Iterator["Node"]:
    """Yield a node's ancestors, innermost first."""
    while node.parent:
        yield (node := node.parent)


def function_of(node: "Node") -> "Node | None":
    return next((each for each in around(node) if each.type in FUNCTIONS), None)


def name_of(function: "Node") -> str:
    """Return a function's own name, or that of the variable or key to which it is given."""
    places = [(function, "name"), (function.parent, "name"), (function.parent, "key"), (function.parent, "left")]
    return next((text(name) for node, key in places if node and (name := node.child_by_field_name(key))), "")


def part(node: "Node | None", name: str) -> str:
    return text(node.child_by_field_name(name)) if node else ""


def callee(call: "Node") -> str:
    return part(call, "function") or part(call, "constructor")


def outermost_function(node: "Node") -> str:
    names: list[str] = []
    for each in reversed(list(around(node))):
        if each.type in FUNCTIONS:
            return ".".join([*names, name_of(each) or "(anonymous)"])
        names += [name_of(each)] if each.type == "class_definition" else []
    return ""


def _is_an_import(node: "Node") -> bool:
    return node.type in _IMPORTS or (node.type == "export_statement" and bool(part(node, "source")))


def _never_runs(node: "Node") -> bool:
    if node.type in TYPES or node.type in _INERT or node.type == "export_clause":
        return True
    if _is_an_import(node):  # as in TypeScript's `import type`
        return any(each.type == "type" for each in node.children)
    if node.type == "expression_statement":  # a docstring, a directive, or a name with only a type
        only = node.named_children[0]
        return only.type in ("string", "concatenated_string") or (only.type == "assignment" and not part(only, "right"))
    if node.type == "decorated_definition":
        return any(text(each).endswith("overload") for each in node.children if each.type == "decorator")
    if node.type == "public_field_definition":
        return not part(node, "value")
    return node.type == "if_statement" and part(node, "condition").endswith("TYPE_CHECKING")


def _python(nodes: list["Node"]) -> Iterator[tuple["Node", range, range]]:
    for node in nodes:
        if node.type.endswith(_PYTHON_CLAUSES) and not _DOES_NOTHING.match(text(node)):
            first = node.parent if node.parent and node.parent.type == "decorated_definition" else node
            last = next((each for each in node.children if each.type == ":"), node)
            header = range(line_of(first), lines_of(last).stop)
            yield node, header, header


def _tokens(nodes: list["Node"]) -> Iterator[tuple["Node", range, range]]:
    """Yield each word as a statement, since V8 and Go report parts of statements."""
    for node in nodes:
        is_word = not node.children and (node.type in _ACTING_WORDS or (node.is_named and text(node).strip()))
        if is_word or _is_an_import(node):
            yield node, lines_of(node), lines_of(node)


def _rules(nodes: list["Node"]) -> Iterator[tuple["Node", range, range]]:
    """Yield selectors and declarations as statements. Each has run if its rule matched."""
    for node in nodes:
        rule = next((each for each in around(node) if each.type == "rule_set"), None)
        if rule and node.type in ("selectors", "declaration"):
            yield node, lines_of(node), lines_of(rule.children[0])


def is_a_member(name: "Node") -> bool:
    """Whether a name follows a dot, or names an argument."""
    before, after = name.prev_sibling, name.next_sibling
    is_keyword = name.parent and name.parent.type == "keyword_argument" and after
    return bool(is_keyword or (before and before.text in (b".", b"?.")))


def names_in(node: "Node | None") -> set[str]:
    return {text(each) for each in walk(node) if each.type.endswith("identifier")} if node else set()
