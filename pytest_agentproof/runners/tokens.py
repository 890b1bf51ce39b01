"""JavaScript, TypeScript and Go as one line of text, in which layout, comments and types make no difference."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from pytest_agentproof.syntax import text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_UNSAID = frozenset({"comment", "type_annotation", "type_arguments", "type_parameters", "\n"})
_WHOLE = frozenset({"template_string", "regex", "interpreted_string_literal", "raw_string_literal", "rune_literal"})
_STATEMENTS = frozenset({"statement_block", "statement_list"})
_SPACED = frozenset(
    {
        *("binary_expression", "assignment_expression", "augmented_assignment_expression", "ternary_expression"),
        *("variable_declarator", "arrow_function", "lexical_declaration", "variable_declaration", "object"),
        *("short_var_declaration", "assignment_statement", "var_spec", "const_spec", "for_clause", "range_clause"),
        *("if_statement", "else_clause", "for_statement", "for_in_statement", "return_statement", "block"),
        *_STATEMENTS,
    }
)
_WORDS_MEET = re.compile(r"[\w$'\"`][\w$'\"`]|[,:;].", re.DOTALL)
_DEEPEST = 150


def plain(node: "Node | None", depth: int = 0) -> str:
    if node is None:
        return ""
    if node.type == "string":
        return "'" + re.sub(r"\\(['\"])", r"\1", text(node)[1:-1]) + "'"
    if not node.children or node.type in _WHOLE or depth > _DEEPEST:
        return text(node).replace("\r\n", "\n").replace("\n", "\\n")
    if node.type in ("as_expression", "satisfies_expression", "non_null_expression"):
        return plain(node.children[0], depth + 1)
    line = ""
    for part in _parts(node, depth):
        line += f" {part}" if line and _is_apart(node, line[-1], part[0]) else part
    return line


def _parts(node: "Node", depth: int) -> Iterator[str]:
    said = [each for each in node.children if each.type not in _UNSAID and (each.type != ";" or "for" in node.type)]
    for child, following in zip_longest(said, said[1:]):
        if child.type == "," and following and following.type in (")", "]", "}"):
            continue
        part = plain(child, depth + 1)
        if node.type == "arrow_function" and child == node.child_by_field_name("parameter"):
            part = f"({part})"
        if node.type in _STATEMENTS and child.is_named and following and following.is_named:
            part += ";"
        if part:
            yield part


def _is_apart(node: "Node", left: str, right: str) -> bool:
    return (node.type in _SPACED and right not in ",;)" and left != "(") or bool(_WORDS_MEET.match(left + right))


def names_in(node: "Node") -> frozenset[str]:
    return frozenset(text(each) for each in walk(node) if "identifier" in each.type)
