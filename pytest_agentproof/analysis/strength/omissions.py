"""Wrong versions that leave out one new part of a line: a condition, a member, a tidying call or a piece of a pattern.

Turning a condition around breaks nearly any check that reaches it. Leaving a part out asks whether a check needs it.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_agentproof.analysis.strength.source import Source, callee, line_of, lines_of, part
from pytest_agentproof.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_NEUTRAL = {"and": "True", "or": "False", "&&": "true", "||": "false", "??": "undefined"}
_TIDYING = re.compile(
    r"\.([lr]?strip|lower|upper|casefold|remove(pre|suf)fix|replace(All)?|trim(Start|End)?|to(Lower|Upper)Case)$"
)
_NOTHING = ("()", "[]", "{}", '""', "''", "None", "null", "undefined")
_NO_TEXTS = ("dataclasses", "copy", "location", "window.location", "router")
_TAKES_A_PATTERN = re.compile(r"(re|regex)\.(compile|search|match|fullmatch|subn?|split|findall|finditer)")
_ESCAPE = r"\\(?:u\w{4}|x\w\w|\d{1,3}|[pPN]\{.*?\}|.)"
_CLASS = rf"\[\^?\]?(?:{_ESCAPE}|[^]\\])*\]"
_PLAIN = rf"(?:{_ESCAPE}|{_CLASS}|[^()|[\\])+"
# Escapes and classes are matched so that a bar or a bracket in them is passed over.
_PIECES = re.compile(rf"{_ESCAPE}|(?P<set>{_CLASS})|(?P<look>\(\?<?[=!]{_PLAIN}\))|(?P<choice>\|{_PLAIN}(?=[|)]|$))")
_MEMBERS = re.compile(rf"(?:{_ESCAPE}|.)(?P<range>-(?:{_ESCAPE}|.))?")


def omissions(node: "Node", source: Source) -> Iterator[tuple["Node", str]]:
    """Yield mutants that leave out something new, each as a node and its replacement."""
    line = line_of(node)
    if node.type in ("boolean_operator", "binary_expression") and part(node, "operator") in _NEUTRAL:
        yield from _operands(node, source)
    elif node.type in ("tuple", "list", "set", "array") and _is_a_choice(node):
        members = [text(each) for each in node.named_children if each.type != "comment"]
        if len(members) > 1 and (new := [each for each in members if each not in source.was(line)]):
            rest = [each for each in members if each != new[-1]]
            comma = "," * (node.type == "tuple" and len(rest) == 1)
            yield node, f"{text(node)[0]}{', '.join(rest)}{comma}{text(node)[-1]}"
    elif node.type in ("call", "call_expression") and _TIDYING.search(name := callee(node)):
        owner = name.rpartition(".")[0]
        if text(node).removeprefix(owner) not in source.was(line) and owner not in _NO_TEXTS:
            yield node, owner
    elif node.type == "regex_pattern" or (node.type == "string_content" and _is_a_pattern(node)):
        pattern = text(node)
        if new_spans := [
            (start, end) for start, end in _pieces(pattern) if pattern[start:end].lstrip("|") not in source.was(line)
        ]:
            yield node, pattern[: new_spans[-1][0]] + pattern[new_spans[-1][1] :]


def _operands(node: "Node", source: Source) -> Iterator[tuple["Node", str]]:
    """Leave out one operand: the guard of `a and b`, or the rarer case of `a or b`."""
    sign = part(node, "operator")
    left, right = node.children[0], node.children[-1]
    if text(right) in _NOTHING:  # such a fallback is often for a case that cannot arise
        return
    for gone, kept in ((left, right), (right, left))[:: 1 if sign in ("and", "&&") else -1]:
        is_chain = part(gone, "operator") == sign
        if not is_chain and source.touches(gone) and text(gone) not in source.was(line_of(gone)):
            yield (node, text(kept)) if len(lines_of(node)) == 1 else (gone, _NEUTRAL[sign])


def _is_a_choice(group: "Node") -> bool:
    outer = group.parent
    if outer and outer.type == "argument_list" and outer.parent:
        return callee(outer.parent).endswith(("isinstance", "issubclass", ".startswith", ".endswith"))
    follows_in = group.prev_sibling and group.prev_sibling.type in ("in", "not in")
    return bool(outer and ((follows_in and outer.type == "comparison_operator") or text(outer).endswith("].includes")))


def _is_a_pattern(content: "Node") -> bool:
    """Whether this is a raw string, or one that is handed to `re`."""
    string = content.parent
    if not string or len(string.children) != 3:
        return False
    is_first = string.parent and string.parent.type == "argument_list" and not string.prev_named_sibling
    call = string.parent.parent if string.parent and is_first else None
    is_handed = call and "\\" not in text(content) and _TAKES_A_PATTERN.fullmatch(callee(call))
    return bool(is_handed) or "r" in text(string.children[0]).lower()


def _pieces(pattern: str) -> Iterator[tuple[int, int]]:
    """Yield what a pattern can lose and still compile: an alternative, a lookaround, or a member of a class."""
    for found in _PIECES.finditer(pattern):
        if found["set"]:
            members = list(_MEMBERS.finditer(pattern, found.start() + 1 + (found[0][1] == "^"), found.end() - 1))
            # Another range, or a flag that ignores case, often covers a range.
            yield from (each.span() for each in members[1:] if not each["range"])
        elif found.lastgroup:
            yield found.span()
