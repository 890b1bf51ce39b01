"""One wrong version of each changed line: the one that a reviewer is likeliest to act on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_agentproof.analysis.strength.arid import is_arid
from pytest_agentproof.analysis.strength.omissions import omissions
from pytest_agentproof.analysis.strength.source import (
    CALLS,
    Source,
    Statement,
    around,
    callee,
    function_of,
    is_a_member,
    line_of,
    lines_of,
    part,
)
from pytest_agentproof.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_RELATIONS = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "is": "is not", "is not": "is", "not in": "in"}
_LOGIC = {"and": "or", "or": "and", "&&": "||", "||": "&&", "??": "&&"}
_ARITHMETIC = {
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
    "//": "*",
    "%": "*",
    "+=": "-=",
    "-=": "+=",
    "*=": "/=",
    "/=": "*=",
}
_TWINS = {"min": "max", "max": "min", "any": "all", "all": "any", "some": "every", "every": "some"}
_TWINS |= {"floor": "ceil", "ceil": "floor"}
_OPERATIONS = frozenset(
    {"comparison_operator", "boolean_operator", "binary_operator", "binary_expression"}
    | {"augmented_assignment", "augmented_assignment_expression"}
)
_BRANCHES = ("if_statement", "elif_clause", "ternary_expression")
_NOT_NUMBERS = re.compile(r"""^([rbfu]*["'`]|\[|(str|list|tuple|String)\()|\.join\(""")
_EMPTY = frozenset({"None", "null", "undefined", "False", "false", "NotImplemented"})
# In the order of preference. Removing a statement is the bluntest.
_BOUNDARY, _OMISSION, _RELATION, _CONNECTIVE, _OPERATOR, _CONDITION, _VALUE, _STATEMENT = range(8)


@dataclass(frozen=True)
class Mutant:
    source: Source
    statement: Statement
    node: "Node"
    replacement: str
    rank: int

    @property
    def line(self) -> int:
        return line_of(self.node)

    @cached_property
    def content(self) -> bytes:
        return self.source.replaced(self.node, self.replacement)

    @property
    def parses(self) -> bool:
        root = parse(self.source.path, self.content)
        return root is not None and not root.has_error

    @property
    def text(self) -> str:
        return self.content.split(b"\n")[self.line - 1].decode(errors="replace").rstrip()


def mutants_of(source: Source) -> list[Mutant]:
    if source.is_style or source.is_go:
        return []
    owners = {line: each for each in source.statements for line in each.lines if line in source.changed}
    owners |= {each.line: each for each in source.statements}
    found: dict[Statement, Mutant] = {}
    choices = [(*each, _OMISSION) for node in source.nodes for each in omissions(node, source)]
    choices += [each for node in source.nodes for each in _wrong_versions(node, is_python=source.is_python)]
    choices = [each for each in choices if len(lines_of(each[0])) == 1 and line_of(each[0]) in owners]
    # What is new in the line comes before what the base had too.
    for node, new, rank in sorted(choices, key=lambda choice: (_is_old(choice[0], source), choice[2])):
        statement = owners[line_of(node)]
        if statement not in found and not is_arid(node):
            found[statement] = Mutant(source, statement, node, new, rank)
    return sorted(found.values(), key=lambda each: each.line)


def _is_old(node: "Node", source: Source) -> bool:
    return text(node.parent if node.parent and not node.named_children else node) in source.old


def _wrong_versions(node: "Node", *, is_python: bool) -> Iterator[tuple["Node", str, int]]:
    """Yield a node's mutants, each as the node to replace, its replacement and a rank."""
    if node.type in _OPERATIONS:
        yield from _operators(node)
    elif node.type in _BRANCHES and (condition := node.child_by_field_name("condition")):
        yield condition, f"not ({text(condition)})" if is_python else f"(!({text(condition)}))", _CONDITION
    elif node.type == "conditional_expression":
        yield (condition := node.named_children[1]), f"not ({text(condition)})", _CONDITION
    elif node.type == "not_operator" or (node.type == "unary_expression" and part(node, "operator") == "!"):
        yield node, part(node, "argument"), _OPERATOR
    elif node.type in CALLS:
        yield from _calls(node)
    elif node.type in ("true", "false"):
        opposite = str(node.type == "false")
        yield node, opposite if is_python else opposite.lower(), _VALUE
    elif node.type in ("integer", "float", "number") and (number := re.fullmatch(r"(\d+)(\.\d*)?", text(node))):
        yield node, f"{int(number[1]) + 1}{number[2] or ''}", _VALUE
    else:
        yield from ((each, new, _STATEMENT) for each, new in _statements(node, is_python=is_python))


def _operators(node: "Node") -> Iterator[tuple["Node", str, int]]:
    for operator in (each for each in node.children if not each.is_named):
        sign = operator.type
        if sign in _BOUNDARIES:
            yield operator, (_OPPOSITES if _is_a_clamp(node) else _BOUNDARIES)[sign], _BOUNDARY
        elif sign in ("==", "===") and _names_one_number(node):
            yield operator, "<=", _BOUNDARY
        elif sign in _RELATIONS or (sign == "in" and node.type == "comparison_operator"):
            yield operator, _RELATIONS.get(sign, "not in"), _RELATION
        elif sign in _LOGIC:
            yield operator, _LOGIC[sign], _CONNECTIVE
        # On a text or a list it would only crash, which even a check that looks at nothing notices.
        elif sign in _ARITHMETIC and not _is_no_number(node):
            yield operator, _ARITHMETIC[sign], _OPERATOR


def _names_one_number(comparison: "Node") -> bool:
    """Whether a comparison is with a number above 1. Below 0 or 1 there is often nothing for `<=` to let in."""
    number = text(comparison.named_children[-1])
    return bool(re.fullmatch(r"\d[\d_ *+]*", number)) and number not in ("0", "1")


def _is_no_number(node: "Node") -> bool:
    return (
        any(map(_is_no_number, node.named_children))
        if node.type in _OPERATIONS
        else bool(_NOT_NUMBERS.search(text(node)))
    )


def _is_a_clamp(comparison: "Node") -> bool:
    """Whether this is a clamp such as `if n < 0: n = 0`, where `<=` does just the same."""
    branch = next((each for each in around(comparison) if each.type in (*_BRANCHES, "conditional_expression")), None)
    if branch is None:
        return False
    result = part(branch, "consequence") or text(branch.children[0])
    operands = "|".join(re.escape(text(each)) for each in comparison.named_children)
    # Likewise `if a < b: return 0` before `return a - b`.
    subtracts = re.search(rf"({operands}) - ({operands})", text(branch.parent))
    return bool(re.search(rf"(^|return |= )-?({operands}{'|0' if subtracts else ''})[;\s}}]*$", result))


def _calls(call: "Node") -> Iterator[tuple["Node", str, int]]:
    name, function = callee(call), call.child_by_field_name("function")
    owner, dot, last = name.rpartition(".")
    if function and last in _TWINS:
        yield function, f"{owner}{dot}{_TWINS[last]}", _OPERATOR
    elif name in ("abs", "Math.abs", "sorted", "reversed", "round", "Math.round"):
        arguments = call.child_by_field_name("arguments")
        if arguments and arguments.type != "generator_expression" and arguments.named_children:
            yield call, f"({text(arguments.named_children[0])})", _OPERATOR


def _statements(node: "Node", *, is_python: bool) -> Iterator[tuple["Node", str]]:
    nothing, no_step = ("None", "pass") if is_python else ("undefined", "{}")
    first = node.named_children[0] if node.named_children else node
    if node.type == "return_statement" and first is not node:
        yield from [] if text(first) in _EMPTY else [(first, nothing)]
    elif node.type == "arrow_function" and (body := node.child_by_field_name("body")):
        yield from [] if body.type == "statement_block" or text(body) in _EMPTY else [(body, nothing)]
    elif node.type in ("raise_statement", "throw_statement", "delete_statement", "continue_statement"):
        yield node, no_step
    elif node.type == "expression_statement":
        target = first.child_by_field_name("left") if first.type == "assignment" else None
        value = first.child_by_field_name("right")
        if not (target and value) or target.type in ("attribute", "subscript") or _has_a_value(target):
            yield node, no_step
        elif text(value) not in _EMPTY and not _would_only_crash(target):
            yield value, nothing


def _has_a_value(target: "Node") -> bool:
    """Whether the function has named the target before, so that it can do without this assignment."""
    end = (target.parent or target).end_byte
    earlier = (each for each in walk(function_of(target) or target.parent or target) if each.end_byte <= end)
    return any(
        each != target and each.type == target.type and each.text == target.text and not is_a_member(each)
        for each in earlier
    )


def _would_only_crash(target: "Node") -> bool:
    """Whether None here would only crash, by being unpacked, called or indexed, which even an empty check notices."""
    scope, name = function_of(target) or [target, *around(target)][-1], re.escape(text(target))
    return target.type != "identifier" or bool(re.search(rf"(?<![\w.]){name}[.([]|\bin {name}\b", text(scope)))
