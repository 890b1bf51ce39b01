"""Places where a file's text can be rewritten: in source by its syntax tree, elsewhere by patterns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from pytest_agentproof.syntax import parse, text, walk


class Rewrite(NamedTuple):
    kind: str
    start: int
    """In bytes, as is `end`."""
    end: int
    new: str

    def applied_to(self, content: str) -> str:
        old = content.encode()
        return (old[: self.start] + self.new.encode() + old[self.end :]).decode()


_OPPOSITES = [("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("+", "-"), ("&&", "||"), ("and", "or")]
_OPPOSITES += [("is", "is not"), ("true", "false"), ("True", "False")]
_OPPOSITE = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
_BINARY = ("binary_expression", "binary_operator", "boolean_operator", "comparison_operator")
_FUNCTIONS = ("function_definition", "function_declaration")
_REACHES_OUT = re.compile(
    r"""\b(subprocess|shutil|socket|urllib\.request|child_process|os/exec|net/http)\b|["'](node:)?(fs|net|https?)["'/]"""
    r"""|\bos\.(system|remove|rename|Create|OpenFile|Remove|Rename|WriteFile)|\.(unlink|write_text|write_bytes)\("""
    r"""|\bopen\([^)]*["'][wax]"""
)

PATTERNS = {
    "compiled": [
        ("compiled code", r"(?<=[+-]= )\d+", lambda found: str(int(found[0]) + 1)),
        ("compiled code", r"(?<== ')[a-y](?=')", lambda _: "z"),
        ("compiled code", r"(?<=if \()!", lambda _: ""),
        ("compiled code", r"(?m)(?<=\));$", lambda _: ""),
        ("comment", r"\Z", lambda _: "\n/* One more remark. */\n"),
    ],
    "data": [
        ("data", r"[A-Za-z]{4,}", lambda found: f"{found[0]}x"),
        ("data", r"(?m)^.*\w.*\n", lambda _: ""),
        ("data", r"(?m)^.*\w.*\n", lambda found: found[0] * 2),
        ("data", r"(?s)(?<=\n)(?=\s*\w|\s*\").*", lambda _: ""),
    ],
    "manifests": [
        ("manifest", r"\A", lambda _: "[{\n"),
        ("manifest", r'(?<="type": ")module', lambda _: "commonjs"),
        ("manifest", r'(?<="type": ")commonjs', lambda _: "module"),
        ("manifest", r'("(?:main|exports)": "[^"]*)index', lambda found: f"{found[1]}missing"),
        ("manifest", r"(?m)^module \S+", lambda found: f"{found[0]}/v9"),
        ("manifest", r"(?m)^go 1\.\d+", lambda _: "go 1.2"),
        ("version number", r"""(?m)^(\s*"?version"? ?[:=] ?"?\d+\.\d+\.)\d+""", lambda found: f"{found[1]}99"),
    ],
    "prose": [("prose", r"\Z", lambda _: "\nOne more sentence.\n")],
}
"""For each key of the projects file: the kind, what to find, and what replaces it."""


def by_pattern(role: str, content: str) -> Iterator[list[Rewrite]]:
    """One list for each pattern, so that a pattern with many matches does not crowd out the others."""
    for kind, pattern, replace in PATTERNS[role]:
        yield [
            Rewrite(kind, len(content[: found.start()].encode()), len(content[: found.end()].encode()), replace(found))
            for found in re.finditer(pattern, content)
        ]


def in_source(file: str, content: str) -> Iterator[Rewrite]:
    if _REACHES_OUT.search(content):  # with other logic, it might write or start something outside the project
        return
    for node in walk(parse(file, content.encode())):
        for kind, target, new in (*_faults_at(node, file), *_equivalents_at(node)):
            yield Rewrite(kind, target.start_byte, target.end_byte, new)


def _faults_at(node: Node, file: str) -> Iterator[tuple[str, Node, str]]:
    in_python, written = file.endswith(".py"), text(node)
    if node.type in _BINARY and (other := _OPPOSITE.get(text(node.children[1]))):
        yield "operator", node.children[1], other
    elif node.type in ("integer", "number", "int_literal") and written.isdecimal():
        yield "constant", node, str(int(written) + 1)
    elif node.type in ("true", "false"):
        yield "constant", node, _OPPOSITE[written]
    elif node.type == "if_statement":
        condition = node.child_by_field_name("condition")
        yield "condition", condition, f"not ({text(condition)})" if in_python else f"(!({text(condition)}))"
    elif node.type == "return_statement" and node.named_children:
        yield "return", node.named_children[0], "None" if in_python else "nil" if file.endswith(".go") else "undefined"
    elif node.type in _FUNCTIONS:
        name = node.child_by_field_name("name")
        yield "renamed function", name, f"{text(name)}2"
        wrapped = node.parent.type in ("decorated_definition", "export_statement")
        yield "removed function", node.parent if wrapped else node, ""


def _equivalents_at(node: Node) -> Iterator[tuple[str, Node, str]]:
    if node.type in _BINARY and node.child_count == 3 and text(node.children[1]) in ("==", "!=", "===", "!==", "is"):
        yield "equivalent rewrite", node, " ".join(text(child) for child in reversed(node.children))
    elif node.type == "return_statement" and node.named_children and node.named_children[0].type != "expression_list":
        yield "equivalent rewrite", node.named_children[0], f"({text(node.named_children[0])})"
