"""A JavaScript or TypeScript file of tests, read so that layout, comments, types and titles make no difference."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from pytest_agentproof.judge.tests.code import Code, TestFile
from pytest_agentproof.runners.tokens import names_in, plain
from pytest_agentproof.syntax import parse, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

BETWEEN_TITLES = " > "
_MODIFIER = (
    r"skip|only|todo|fails|failing|fail|fixme|concurrent|sequential|serial|parallel|shuffle|each|for|skipIf|runIf"
)
_GROUP = re.compile(rf"((test\.)?[xf]?describe|x?context|suite)(\.({_MODIFIER}))*")
_TEST = re.compile(rf"([xf]?it|x?test|x?specify|t\.test)(\.({_MODIFIER}))*")
_EXCUSE = re.compile(r"^x|\.(skip|todo|fails?|failing|fixme|skipIf|runIf)\b")
_ASSERTION = re.compile(r"(await )?(expect|assert|t\.assert|chai\.)|.*\.should\b")
_EXACT = re.compile(
    r"(?<!not)\.(toBe|\w*(?<!not)(?<!notStrict)(?<!notDeep)[eE]qual|eql|\w+Snapshot|toHave\w+|toBeNull)\("
)
_PLACEHOLDER = re.compile(r"%[sdifjoOp#$]|\$\{[^}]*\}|\$[\w.#]+")
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_LOOPS = ("for_statement", "for_in_statement", "if_statement")
_UNRUN = ("comment", "interface_declaration", "type_alias_declaration", "empty_statement", "hash_bang_line")


@dataclass(frozen=True, eq=False)
class Block:
    """A call of `describe`, `it` or a similar function."""

    call: "Node"
    is_test: bool
    above: tuple["Block", ...]

    @cached_property
    def arguments(self) -> list["Node"]:
        given = self.call.child_by_field_name("arguments")
        return [each for each in given.named_children if each.type != "comment"] if given else []

    @cached_property
    def callee(self) -> str:
        return plain(self.call.child_by_field_name("function"))

    @property
    def has_cases(self) -> bool:
        return bool(re.search(r"\.(each|for)\b", self.callee))

    @cached_property
    def title(self) -> str:
        first = self.arguments[0]
        if first.type not in ("string", "template_string"):
            return f"${{{plain(first)}}}".replace("}", "", plain(first).count("}"))
        return re.sub(r"\\(['\"`\\])", r"\1", text(first)[1:-1])

    @cached_property
    def pattern(self) -> str:
        """A pattern for the titles that the block can have when it runs."""
        is_fixed = self.arguments[0].type == "string" and not self.has_cases
        return re.escape(self.title) if is_fixed else ".*".join(map(re.escape, _PLACEHOLDER.split(self.title)))

    @property
    def function(self) -> "Node | None":
        return next((each for each in self.arguments if each.type in _FUNCTIONS), None)

    @property
    def options(self) -> list[str]:
        return [plain(each) for each in self.arguments[1:] if each.type not in _FUNCTIONS]


class Script(TestFile):
    _functions: dict[str, Block]

    def __init__(self, path: str, content: bytes | None) -> None:
        super().__init__(content)
        self._root = parse(path, self.content)
        self._blocks = list(_blocks_in(self._root)) if self._root else []
        counts = Counter[str]()
        for test in (block for block in self._blocks if block.is_test):
            name = BETWEEN_TITLES.join(block.title for block in (*test.above, test))
            counts[name] += 1
            self._functions[numbered(name, counts[name])] = test
        self._plain, self._names, self._members = cache(plain), cache(names_in), cache(self._find_members)

    def function_of(self, titles: Sequence[str], number: int) -> str:
        """Find the definition of a test that ran, from its titles and its number among the tests with those titles."""
        name = BETWEEN_TITLES.join(titles)
        if found := next((each for each in (numbered(name, number), name) if each in self._functions), None):
            return found
        # A helper may define tests for a group that is written elsewhere.
        return next((function for function, pattern in self._patterns if pattern.fullmatch(name)), "")

    @cached_property
    def _patterns(self) -> list[tuple[str, re.Pattern[str]]]:
        """Each test's name with the pattern of its titles, the most exact first."""
        whole = {n: BETWEEN_TITLES.join(block.pattern for block in (*t.above, t)) for n, t in self._functions.items()}
        order = sorted(whole, key=lambda name: -len(whole[name].replace(".*", "")))
        return [(name, re.compile(f"(.* > )?{whole[name]}", re.DOTALL)) for name in order]

    @property
    def has_only(self) -> bool:
        return any(".only" in block.callee for block in self._blocks)

    @property
    def side_effects(self) -> list[str]:
        """The file's statements that run as it is loaded, or around all its tests."""
        return self._members(self._root)[1][0] if self._root else []

    def _code(self, name: str) -> Code:
        test = self._functions[name]
        blocks, function = (*test.above, test), test.function
        body = function and function.child_by_field_name("body")
        statements = [] if body is None else body.named_children if body.type == "statement_block" else [body]
        given = function and (function.child_by_field_name("parameters") or function.child_by_field_name("parameter"))
        around = list(_around(test.call))
        heads = [*(b.call.children[0] for b in blocks), *(part for node in around for part in _head_of(node))]
        # Where `describe` itself comes from says nothing of what a test expects.
        reached = self._reached([test.call, *(h for h in heads if not _GROUP.fullmatch(text(h)))], around)
        assertions = [line for node in (test.call, *filter(None, reached.values())) for line in _assertions_in(node)]
        marks = [b.callee for b in blocks if _EXCUSE.search(re.split(r"[(`]", b.callee)[0])]
        options = [option for block in blocks for option in block.options]
        row = test.call.start_point[0]
        return Code(
            line=row + 1,
            text=self._lines[row].rstrip(),
            body="\n".join([f"({plain(given).strip('()')})", *(plain(s) for s in statements if s.type != "comment")]),
            excuses=(*marks, *(option for option in options if re.search(r"\b(skip|todo|fails)\b", option))),
            cases=tuple(row for node in heads if node.type != "identifier" for row in _rows(node)),
            assertions=tuple(assertions),
            exact=sum(bool(_EXACT.search(line)) for line in assertions),
            context=(*options, *sorted(reached)),
        )

    def _reached(self, start: list["Node"], around: list["Node"]) -> dict[str, "Node | None"]:
        """The statements around a test that bear on it, by their text."""
        scopes = [self._members(node) for node in around if node.type in ("program", "statement_block")]
        reached: dict[str, Node | None] = {line: None for _, (lines, _) in scopes for line in lines}
        waiting = [*start, *(node for _, (_, nodes) in scopes for node in nodes)]
        while waiting:
            for name in sorted(self._names(waiting.pop())):
                for line, node in (member for named, _ in scopes for member in named.get(name, ())):
                    waiting += [node] if node and line not in reached else []
                    reached[line] = node
        return reached

    def _find_members(
        self, scope: "Node"
    ) -> tuple[dict[str, list[tuple[str, "Node | None"]]], tuple[list[str], list["Node"]]]:
        """A scope's statements: those that count where their name is used, and those that count for every test."""
        named: dict[str, list[tuple[str, Node | None]]] = {}
        always = []
        for statement in (each for each in scope.named_children if each.type not in _UNRUN):
            holds_tests = any(statement.start_byte <= b.call.start_byte < statement.end_byte for b in self._blocks)
            if not holds_tests and not (bindings := list(_bindings(statement))):
                always.append(statement)
            for name, line, node in () if holds_tests else bindings:
                named.setdefault(name, []).append((line, node))
        return named, ([self._plain(node) for node in always], always)


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name} ({number})"


def _blocks_in(root: "Node") -> Iterator[Block]:
    waiting: list[tuple[Node, tuple[Block, ...]]] = [(root, ())]
    while waiting:
        node, above = waiting.pop()
        children = node.named_children
        if node.type == "call_expression" and (block := _block(node, above)):
            yield block
            above, children = (*above, block), block.arguments
        waiting += [(child, above) for child in reversed(children)]


def _block(call: "Node", above: tuple[Block, ...]) -> Block | None:
    callee = call.child_by_field_name("function")
    while callee and callee.type == "call_expression":  # as in `it.each(rows)(title, …)`
        callee = callee.child_by_field_name("function")
    name = re.sub(r"\s", "", text(callee)) if callee and callee.end_byte - callee.start_byte < 80 else ""
    if not (_GROUP.fullmatch(name) or _TEST.fullmatch(name)):
        return None
    block = Block(call, not _GROUP.fullmatch(name), above)
    # In Playwright, `test.skip(condition, reason)` marks the test that it stands in.
    is_mark = name.startswith("test.") and not name.endswith("todo") and not block.function and not block.has_cases
    return block if block.arguments and block.arguments[0].type not in _FUNCTIONS and not is_mark else None


def _around(node: "Node") -> Iterator["Node"]:
    while node.parent:
        yield (node := node.parent)


def _head_of(node: "Node") -> list["Node"]:
    """What decides how often the tests inside a loop or a condition are defined."""
    if node.type in _LOOPS:
        return [each for each in node.named_children if not each.type.endswith(("statement_block", "else_clause"))][:2]
    callee = node.child_by_field_name("function") if node.type == "call_expression" else None
    return callee.named_children[:1] if callee and text(callee).endswith((".forEach", ".map")) else []


def _rows(head: "Node") -> list[str]:
    """A table of cases, a row a line."""
    table = next((node for node in walk(head) if node.type in ("array", "template_string")), None)
    if table and table.type == "array":
        return [plain(row) for row in table.named_children if row.type != "comment"]
    if table:
        return [" ".join(row.split()) for row in text(table).split("\n")]
    line = plain(head)
    return [] if _GROUP.fullmatch(line) or _TEST.fullmatch(line) else [line]


def _bindings(statement: "Node") -> Iterator[tuple[str, str, "Node | None"]]:
    """Yield each name that a statement defines, the text that defines it, and the code that it leads to."""
    statement = statement.child_by_field_name("declaration") or statement
    if statement.type == "import_statement":
        source = plain(statement.child_by_field_name("source"))
        for node in walk(statement):
            if node.type == "import_specifier":
                yield text(node.named_children[-1]), f"import {{ {plain(node)} }} from {source}", None
            elif node.type == "identifier" and node.parent and node.parent.type != "import_specifier":
                yield text(node), f"import {text(node)} from {source}", None
    elif statement.type in ("lexical_declaration", "variable_declaration"):
        for declarator in (each for each in statement.named_children if each.type == "variable_declarator"):
            target, value = declarator.children[0], declarator.child_by_field_name("value")
            is_import = target.type == "object_pattern" and text(value).startswith("require(")
            for name in names_in(target):
                yield (name, f"{{ {name} }} = {plain(value)}", None) if is_import else (name, plain(declarator), value)
    elif statement.type.endswith("_declaration"):
        yield text(statement.child_by_field_name("name")), plain(statement), statement


def _assertions_in(node: "Node") -> Iterator[str]:
    for each in walk(node):
        is_result = each.parent and each.parent.type == "arrow_function" and each.type == "call_expression"
        is_statement = is_result or each.type in ("expression_statement", "return_statement")
        if is_statement and _ASSERTION.match(text(each).removeprefix("return ")):
            yield plain(each)
