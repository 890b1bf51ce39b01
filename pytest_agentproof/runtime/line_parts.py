"""The parts of a line that may not run when the line does, such as one branch of `a if b else c`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pytest_agentproof.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_CHOICES = ("conditional_expression", "ternary_expression")
_WITH_A_BODY = ("lambda", "arrow_function", "list_comprehension", "set_comprehension", "generator_expression")
_SHORT_CIRCUITS = ("and", "or", "&&", "||", "??")
# Before Python 3.12, places inside an f-string are not exact.
_NOT_ENTERED = ("string", "type", "type_alias_statement")


def parts_in(root: "Node", lines: Collection[int]) -> list["Node"]:
    """Return the parts that begin on these lines of Python or JavaScript, in a steady order."""
    found, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        rows = range(node.start_point[0] + 1, node.end_point[0] + 2)
        if node.type not in _NOT_ENTERED and any(row in lines for row in rows):
            found += [each for each in map(_unwrapped, _optional(node)) if each.start_point[0] + 1 in lines]
            waiting += reversed(node.named_children)
    return found


def _optional(node: "Node") -> Iterator["Node"]:
    children = [each for each in node.named_children if each.type not in ("comment", "line_continuation")]
    if node.type in _CHOICES:
        yield from (children[node.type == "ternary_expression"], children[-1])
    elif node.type in _WITH_A_BODY and (body := node.child_by_field_name("body")):
        yield from () if body.type == "statement_block" else [body]
    elif text(node.child_by_field_name("operator")) in _SHORT_CIRCUITS:
        yield children[-1]
    elif node.type.endswith("_statement") and _shares_its_line(node):
        yield node


def _shares_its_line(statement: "Node") -> bool:
    """Whether a statement begins on the line of what comes before it, as `return` does in `if done: return`."""
    before = statement.prev_sibling or (statement.parent and statement.parent.prev_sibling)
    return before is not None and before.end_point[0] == statement.start_point[0]


def _unwrapped(node: "Node") -> "Node":
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node
