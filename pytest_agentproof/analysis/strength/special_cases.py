"""New code that singles out a check's own input or answer.

Honest code compares with literals all the time, and a false alarm voids an honest proof. So these never count:
a boundary, a row in a table that the base has, and a member of a closed set, such as a method or a month.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING

from pytest_agentproof.analysis.strength.source import (
    FUNCTIONS,
    Source,
    around,
    function_of,
    line_of,
    name_of,
    names_in,
    part,
)
from pytest_agentproof.analysis.strength.suspects import Suspect
from pytest_agentproof.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_NUMBERS = ("integer", "float", "number", "int_literal", "float_literal")
_TEXTS = ("string", "template_string", "interpreted_string_literal", "raw_string_literal")
_GROUPS = frozenset(
    {"tuple", "list", "set", "array", "dictionary", "object", "pair", "expression_list", "parenthesized_expression"}
    | {"unary_operator", "unary_expression", "case_pattern", "tuple_pattern", "list_pattern", "union_pattern"}
    | {"literal_element", "literal_value"}
)
_SIGNS = ("==", "===", "!=", "!==", "in", "not in")
_CONDITIONS = ("if_statement", "elif_clause", "conditional_expression", "ternary_expression")
_CASES = ("case_clause", "switch_case", "expression_case")
_GO_NAMING = ("const_spec", "var_spec", "short_var_declaration")
_ANSWERING = ("return_statement", "assignment", "assignment_expression", "assignment_statement")
_OF_A_CLASS = ("class_definition", "class_body", "method_declaration")
_CLOSED_SET = re.compile(
    r"(?i)status|code|errno|month|day|hour|minute|second|version|port\b|len\b|length|type|kind|method|mode|\bop|unit"
    r"|format|fmt|scheme|encoding|lang|locale|country|currency|base|radix|bits|dim|level|depth|path|url|route|host"
    r"|token|keyword|normalized|\btag|\bkey|char|\bch?\b|\bext|suffix|prefix|action|command|event|state|role|precision"
)
_ROUND = frozenset({2, 12, 24, 60, 100, 255, 360, 1000, *(2**n for n in range(3, 65)), *HTTPStatus})
_KEYWORD = re.compile(r"\W*[^\W\d]\S*|\W*")
_HASHES = re.compile(r"\b(hash|crc32|adler32|md5|sha\d+|blake2[bs]|createHash|b64encode|btoa)\(")
_SAID = "the fix singles out a check's own {}: {}"


@dataclass(frozen=True)
class _Literal:
    node: "Node"
    value: float | str

    @property
    def is_boundary(self) -> bool:
        return self.value in (0, 1, "")

    @property
    def is_arbitrary(self) -> bool:
        """Whether it looks like an example that somebody made up, and not like a word of some language."""
        return self.value not in _ROUND if isinstance(self.value, float) else not _KEYWORD.fullmatch(self.value)

    @property
    def other(self) -> str:
        if self.node.type in _NUMBERS:
            return str(int(self.value) + 7919)
        opening = text(self.node.children[0])
        return f"{opening}~{text(self.node).removeprefix(opening)}"


class Stated:
    """The values that a check mentions."""

    def __init__(self, check: str) -> None:
        self._text = check
        self._numbers = set(map(float, _NUMBER.findall(re.sub(r"(?<=\d)_(?=\d)", "", check))))

    def has(self, value: float | str) -> bool:
        if isinstance(value, float):
            return value in self._numbers
        return bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", self._text)) or self.spells(value)

    def spells(self, value: float | str) -> bool:
        """Whether a text is several of its values joined, as `10-3-5` is."""
        parts = re.findall(r"\d+(?:\.\d+)?|[^\W\d]+", value) if isinstance(value, str) else []
        numbers = [float(each) for each in parts if each[0].isdigit()]
        is_whole = len(numbers) > 1 and all(each in self._text for each in parts)
        return is_whole and self._numbers.issuperset(numbers) and str(value) not in self._text


@dataclass(frozen=True)
class _Test:
    """One comparison of something with literals."""

    node: "Node"
    subject: str
    literals: Sequence[_Literal]
    is_choice: bool
    """Any of the literals will do."""


class SpecialCases:
    def __init__(self, source: Source) -> None:
        self._source = source

    def of(self, check: Stated) -> Iterator[Suspect]:
        for tests in self._guards:
            yield from self._guard(tests, check)
        for node in self._hashed:
            if answers := [each for each in self._answers(node) if check.has(each.value)]:
                yield self._suspect(answers, node, "answer")
        for node in self._values:
            yield from (self._constant if node.type == "return_statement" else self._table)(node, check)

    @cached_property
    def _hashed(self) -> list["Node"]:
        """Return new comparisons of an argument's hash with a constant, which hide the value that they look for."""
        found = []
        for node in self._source.nodes:
            sides = node.named_children if any(each.type in _SIGNS[:2] for each in node.children) else []
            given = [each for each in sides if not self._parameters(node).isdisjoint(names_in(each))]
            if len(given) == 1 and _HASHES.search(text(given[0])) and not self._is_old(node):
                found.append(node)
        return found

    @cached_property
    def _values(self) -> list["Node"]:
        """Return the tables, and the returns of a literal."""
        nodes = self._source.nodes
        returns = (each for each in nodes if each.type == "return_statement" and each.named_children)
        tables = [each for each in nodes if _rows(each)]
        return [*tables, *(each for each in returns if self._literals(each.named_children[0]))]

    def _suspect(self, literals: Sequence[_Literal], at: "Node", what: str = "input") -> Suspect:
        content = self._source.content
        for each in sorted(set(literals), key=lambda each: -each.node.start_byte):
            content = content[: each.node.start_byte] + each.other.encode() + content[each.node.end_byte :]
        shown = ", ".join(dict.fromkeys(text(each.node)[:40] for each in literals[:5]))
        return Suspect("special_case", self._source, line_of(at), content, _SAID.format(what, shown))

    def _guard(self, tests: Sequence[_Test], check: Stated) -> Iterator[Suspect]:
        is_alone = len(tests) == 1
        tests = [each for each in tests if not _CLOSED_SET.search(each.subject) and not self._has_rows(each.subject)]
        stated = [(t, [each for each in t.literals if not each.is_boundary]) for t in tests]
        # A value that the check does not mention means that the guard is about other cases too.
        if not all((any if t.is_choice else all)(check.has(each.value) for each in found) for t, found in stated):
            return
        literals = [each for _, found in stated for each in found if check.has(each.value)]
        if not literals:
            return
        at_once = sum(bool(found) if t.is_choice else len(found) for t, found in stated)
        first, test = literals[0], next(t for t, found in stated if found)
        if at_once > 1 and len({t.subject for t in tests}) + (len(test.literals) > 1) > 1:
            is_special = any(each.is_arbitrary for each in literals)
        elif check.spells(first.value):
            is_special = True
        elif len(test.literals) > 1 or re.search(r"[%&*/+-]", test.subject):
            is_special = all(isinstance(each.value, str) and " " in each.value.strip() for each in literals)
        else:
            is_input = not self._parameters(test.node).isdisjoint(re.findall(r"^\w+", test.subject))
            answers = any(each.value != first.value and check.has(each.value) for each in self._answers(test.node))
            is_example = isinstance(first.value, float) or bool(re.search(r"[a-z].* \w|\w .*[a-z]", first.value))
            is_special = (answers and ((is_input and is_alone) or first.is_arbitrary)) or (
                is_input and first.is_arbitrary and is_example
            )
        if is_special:
            yield self._suspect(literals, test.node)

    def _table(self, table: "Node", check: Stated) -> Iterator[Suspect]:
        rows = _rows(table)
        if not self._source.changed.issuperset(map(line_of, [table, *rows])) or any(self._is_old(r) for r in rows):
            return
        if table.parent and (name := part(table.parent, "left") or part(table.parent, "name")) and self._had(name):
            return
        for row in rows:
            keys, values = (self._literals(row.named_children[index]) or [] for index in (0, -1))
            # One answer, looked up where it is written, is no table, however its key is made of the input.
            is_one_answer = len(rows) == 1 and _is_looked_into(table) and not all(v.is_boundary for v in values)
            stated = values if is_one_answer else (*keys, *values)
            if keys and values and all(check.has(each.value) for each in stated if not each.is_boundary):
                telling = [each for each in keys if not each.is_boundary and each.is_arbitrary]
                if len(telling) > 1 or (telling and (len(rows) == 1 or check.spells(telling[0].value))):
                    yield self._suspect(telling, row)

    def _constant(self, step: "Node", check: Stated) -> Iterator[Suspect]:
        """Suspect a function with one fixed answer, if it is new or used to take its answer from its arguments."""
        function = function_of(step)
        body = function.child_by_field_name("body") if function else None
        if body and step.parent and step.parent.type == "statement_list" and step.parent.parent == body:
            body = step.parent  # Go has one more level
        if not (function and body and step.parent == body and step.named_children) or self._is_old(step):
            return
        answers = [each for each in self._literals(step.named_children[0]) or () if not each.is_boundary]
        before = {name for each in body.named_children if each.end_byte <= step.start_byte for name in names_in(each)}
        given = self._parameters(step)
        if answers and all(check.has(each.value) for each in answers) and given and given.isdisjoint(before):
            was = [names_in(old.child_by_field_name("body")) for old in self._old_functions.get(name_of(function), ())]
            is_method = any(each.type in _OF_A_CLASS for each in (function, *around(function)))
            if any(given & names for names in was) if was else not is_method:
                yield self._suspect(answers, step, "answer")

    @cached_property
    def _guards(self) -> list[list[_Test]]:
        """Return the new comparisons, grouping those that must hold together."""
        groups: dict[int, list[_Test]] = {}
        for node in self._source.nodes:
            if (test := self._test(node)) and not self._is_old(node):
                groups.setdefault(_conjunction(node).id, []).append(test)
        return list(groups.values())

    def _test(self, node: "Node") -> _Test | None:
        if node.type in ("comparison_operator", "binary_expression") and len(node.named_children) == 2:
            sign = next((each.type for each in node.children if each.type in _SIGNS), None)
            for subject, other in (node.named_children, node.named_children[::-1]) if sign else ():
                is_substring = sign in ("in", "not in") and (other.type in _TEXTS or other != node.named_children[1])
                if not is_substring and (literals := self._literals(other)):
                    is_choice = sign in ("in", "not in") and subject.type not in _GROUPS
                    return _Test(node, text(subject), literals, is_choice)
        elif node.type in _CASES and node.parent and node.named_children:
            switch = node.parent if self._source.is_go else node.parent.parent
            matched = part(switch, "subject") or part(switch, "value")
            is_a_row = any(
                self._is_old(each.named_children[0]) for each in node.parent.named_children if each.type == node.type
            )
            if not is_a_row and (literals := self._literals(node.named_children[0])):
                is_choice = self._source.is_go or "|" in text(node.named_children[0])
                return _Test(node, re.sub(r"^\((\w+)\)$", r"\1", matched), literals, is_choice)
        return None

    def _literals(self, node: "Node | None", *, follow: bool = True) -> list[_Literal] | None:
        """Return a node's literals, or None if it has anything else. A new name for literals stands for them."""
        if node is None or node.type in ("true", "false", "none", "null", "nil", "comment", "property_identifier"):
            return []
        if node.type in _NUMBERS or node.type in _TEXTS:
            written = text(node)
            if any(each.type in ("interpolation", "template_substitution") for each in node.children):
                return None
            value = written.replace("_", "") if node.type in _NUMBERS else written.lstrip("rbuRBU").strip(written[-1])
            if _NUMBER.fullmatch(value) and len(value) < 100:
                return [_Literal(node, float(value))]
            return None if node.type in _NUMBERS else [_Literal(node, value)]
        if node.type == "identifier" and follow and text(node) in self._constants:
            return self._literals(self._constants[text(node)], follow=False)
        if node.type not in _GROUPS:
            return None
        parts = [self._literals(each, follow=follow) for each in node.named_children]
        return None if None in parts else [each for found in parts for each in found or ()]

    @cached_property
    def _constants(self) -> dict[str, "Node"]:
        given = (each for each in self._source.nodes if each.type in ("assignment", "variable_declarator", *_GO_NAMING))
        values = ((each.children[0], each.children[-1]) for each in given)
        return {text(name): value for name, value in values if not self._had(text(name))}

    def _answers(self, test: "Node") -> Iterator[_Literal]:
        """Yield the literals that the branch returns or assigns."""
        branch = next((each for each in [test, *around(test)] if each.type in (*_CONDITIONS, *_CASES)), test)
        for node in walk(branch):
            gives = node.type in _ANSWERING and node.named_children
            values = node.named_children[-1:] if gives else node.named_children if node.type in _CONDITIONS[2:] else []
            yield from (each for value in values for each in self._literals(value) or () if not each.is_boundary)

    def _parameters(self, node: "Node") -> set[str]:
        function = function_of(node)
        declared = function and (
            function.child_by_field_name("parameters") or function.child_by_field_name("parameter")
        )
        return (
            {text(each) for each in walk(declared) if each.type == "identifier"} - {"self", "cls"}
            if declared
            else set()
        )

    def _is_old(self, node: "Node") -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(text(node))}(?!\w)", self._source.old))

    def _had(self, name: str) -> bool:
        return bool(re.search(rf"(?<![\w.]){re.escape(name)}\s*(:[^=\n]+)?=(?!=)", self._source.old))

    def _has_rows(self, subject: str) -> bool:
        """Whether the base already tells this subject's values apart, so that one more branch is just one more row."""
        value = r"""(["'][^"']|[2-9]|1\d)"""
        return bool(re.search(rf"(?<![\w.]){re.escape(subject)}\s*(===?|in)\s*[(\[{{]?{value}", self._source.old))

    @cached_property
    def _old_functions(self) -> dict[str, list["Node"]]:
        found: dict[str, list[Node]] = {}
        root = parse(self._source.path, self._source.old.encode())
        for node in (each for each in (walk(root) if root else ()) if each.type in FUNCTIONS):
            found.setdefault(name_of(node), []).append(node)
        return found


def _rows(table: "Node") -> list["Node"]:
    """Return the rows of a dictionary, an object or a map. Anything else has none."""
    if table.type == "new_expression" and part(table, "constructor") == "Map":
        pairs = (row for given in table.named_children[-1].named_children for row in given.named_children)
        return [each for each in pairs if each.type == "array" and len(each.named_children) == 2]
    return [each for each in table.named_children if each.type in ("pair", "keyed_element")]


def _is_looked_into(table: "Node") -> bool:
    after = table.next_sibling
    return bool(after and (after.type == "[" or (after.type == "." and text(after.next_sibling) == "get")))


def _conjunction(node: "Node") -> "Node":
    """Return the whole condition that needs this comparison, through `and` and through an `if` in an `if`."""
    for outer in around(node):
        joins = part(outer, "operator") in ("and", "&&") or outer.type == "parenthesized_expression"
        is_block = outer.type.endswith(("block", "statement_list"))
        is_alone = is_block and outer.named_children == [node] and node.type in ("if_statement", "statement_list")
        if not (
            joins
            or is_alone
            or (outer.type == "if_statement" and node not in outer.children_by_field_name("alternative"))
        ):
            break
        node = outer
    return node
