"""A Rust file, split into its source and its tests, which include the examples in its documentation."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_agentproof.judge.tests.code import Code
from pytest_agentproof.runners.compiling import CompiledFile
from pytest_agentproof.syntax import text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST = re.compile(r"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|bench|wasm_bindgen_test)\b")
_ONLY_IN_TESTS = re.compile(r"#!?\[cfg\((all\((.*, ?)?)?(doc)?test\b")
_COMMENTS = ("line_comment", "block_comment")
_MACROS = ("macro_definition", "macro_invocation", "expression_statement")
_DOCS = re.compile(rb"(?m)((?:^[ \t]*///.*\n)+)\s*(?:#\[.*\]\s*)*([^({\n]*)")
_DOC_MARK = re.compile(r"^\s*(//[/!]|/\*[*!]|\*(?!/))? ?")
_EXAMPLE = re.compile(r"```|~~~|//[/!]\s*\n\s*//[/!] {5}")
_ASSERTION = re.compile(r"(\w+::)*(\w*_)?assert\w*!?\s*[({]")


@dataclass(eq=False)
class Item:
    """A declaration, with the attributes and comments before it. The file itself is one too."""

    node: "Node"
    parent: "Item | None"
    before: list["Node"]
    key: tuple[str, ...] = ()
    """Identifies the item in both sides' versions of the file."""
    is_test_side: bool = False

    @property
    def name(self) -> str:
        return text(self.node.child_by_field_name("name"))

    @property
    def path(self) -> str:
        """The item's path within its file, as in `tests::coupon`."""
        name = self.name or text(self.node.child_by_field_name("type")).partition("<")[0]
        return f"{self.parent.path}::{name}".strip(":") if self.parent else ""

    @property
    def body(self) -> "Node | None":
        """The node that holds the item's inner items, if it can have any."""
        body = self.node.child_by_field_name("body") if self.parent else self.node
        return body if body and body.type.endswith(("_list", "source_file")) else None

    @property
    def attributes(self) -> list[str]:
        return [_one_line(node) for node in self.before if node.type == "attribute_item"]

    @property
    def span(self) -> tuple[int, int]:
        return (self.before or [self.node])[0].start_byte, self.node.end_byte

    def docs(self, place: str) -> list["Node"]:
        """The item's doc comments: `outer` ones before it, or `inner` ones in its body."""
        nodes = self.before if place == "outer" else self.body.named_children if self.body else []
        return [node for node in nodes if node.type in _COMMENTS and node.child_by_field_name(place)]


class RustFile(CompiledFile):
    _functions: dict[str, Item]

    def __init__(self, content: bytes | None, is_test_side: bool = False) -> None:
        """With `is_test_side`, the whole file is test side, as a file in tests/ is."""
        import tree_sitter_rust
        from tree_sitter import Language, Parser

        super().__init__(content)
        root = Parser(Language(tree_sitter_rust.language())).parse(self.content).root_node
        self._items: dict[tuple[str, ...], Item] = {}
        self._test_macros: set[str] = set()
        self._add(Item(root, None, [], is_test_side=is_test_side))
        self._functions = {
            item.path: item
            for item in self._items.values()
            if item.node.type == "function_item" and any(map(_TEST.match, item.attributes))
        }

    def _add(self, item: Item) -> None:
        node, before = item.node, list["Node"]()
        children = item.body.named_children if item.body else []
        marks = [*item.attributes, *(text(child) for child in children if child.type == "inner_attribute_item")]
        is_macro = node.type in _MACROS
        if makes_tests := is_macro and ("#[test]" in text(node) or text(node).partition("!")[0] in self._test_macros):
            self._test_macros.add(item.name)
        is_marked = any(_TEST.match(mark) or _ONLY_IN_TESTS.match(mark) for mark in marks)
        item.is_test_side |= makes_tests or is_marked or bool(item.parent and item.parent.is_test_side)
        if item.parent:
            header = (text(node.child_by_field_name(field)) for field in ("trait", "name", "type"))
            name = f"{item.is_test_side} {node.type} {item.name or ' '.join(header)}"
            item.key = (*item.parent.key, name)
            while item.key in self._items:
                item.key = (*item.parent.key, f"{item.key[-1]}'")
        self._items[item.key] = item
        for child in children:
            if child.type == "inner_attribute_item" or child.child_by_field_name("inner"):
                before = []
            elif child.type in (*_COMMENTS, "attribute_item"):
                before.append(child)
            else:
                self._add(Item(child, item, before))
                before = []

    @cached_property
    def _test_side(self) -> list[Item]:
        """The outermost items that only tests have."""
        items = self._items.values()
        return [item for item in items if item.is_test_side and not (item.parent and item.parent.is_test_side)]

    @cached_property
    def _examples(self) -> dict[str, tuple[int, list[str]]]:
        """Each fenced block of the documentation: the line of its fence, and its lines from there on."""
        examples: dict[str, tuple[int, list[str]]] = {}
        for item in self._items.values():
            for number, block in enumerate(_fenced([*item.docs("outer"), *item.docs("inner")]), 1):
                examples[f"{item.path} (doc{f' {number}' if number > 1 else ''})".strip()] = block
        return examples

    @cached_property
    def _docs_in_macros(self) -> dict[tuple[str, ...], re.Match[bytes]]:
        """A macro's body is not parsed, so its documented examples are known by the start of the line after them."""
        found: dict[tuple[str, ...], re.Match[bytes]] = {}
        for key, item in self._items.items():
            if item.node.type in _MACROS and not item.is_test_side:
                counts = Counter[bytes]()
                for docs in _DOCS.finditer(self.content, item.node.start_byte, item.node.end_byte):
                    counts[docs[2]] += 1
                    found |= {(*key, repr(docs[2]), str(counts[docs[2]])): docs} if b"```" in docs[1] else {}
        return found

    @property
    def source_names(self) -> set[str]:
        return {item.name for item in self._items.values() if item.name and not item.is_test_side}

    def defines(self, function: str) -> bool:
        return function in self._functions or function in self._examples

    def is_in_test_side(self, function: str) -> bool:
        """Whether a test is in the file's test side. A test that a macro makes is found by its module."""
        places = (item.path for item in self._test_side)
        return self.defines(function) or any(not path or function.startswith(f"{path}::") for path in places)

    def is_test_module(self, name: str) -> bool:
        """Whether it declares `#[cfg(test)] mod NAME;`."""
        return any(item.node.type == "mod_item" and item.name == name for item in self._test_side)

    def is_inline_module(self, name: str) -> bool:
        return any(item.node.type == "mod_item" and item.path == name and item.body for item in self._items.values())

    def example_at(self, line: int) -> str:
        return next((name for name, (start, _) in self._examples.items() if start == line), "")

    def _code(self, name: str) -> Code:
        if name in self._examples:
            line, lines = self._examples[name]
            return _code(line, self._lines[line - 1], lines, list(filter(_ASSERTION.match, lines)), (), ())
        test = self._functions[name]
        reached, row, body = self._reached(test), test.node.start_point[0], test.node.child_by_field_name("body")
        excuses = [mark for mark in test.attributes if "ignore" in mark]
        marks = [mark for mark in test.attributes if mark not in excuses]
        statements = [_one_line(node) for node in (body.named_children if body else ()) if node.type not in _COMMENTS]
        calls = (node for item in (test, *reached) for node in walk(item.node) if node.type == "macro_invocation")
        assertions = [_one_line(node) for node in calls if _ASSERTION.match(text(node))]
        context = [line.strip() for item in reached for line in text(item.node).splitlines()]
        return _code(row + 1, self._lines[row], [" ".join(marks), *statements], assertions, excuses, context)

    def _reached(self, test: Item) -> list[Item]:
        """The helpers and constants beside a test that it uses."""
        reached = [test]
        helpers = [item for item in self._items.values() if item.parent is test.parent and item.is_test_side]
        for item in reached:
            used = set(re.findall(r"\w+", text(item.node)))
            reached += [each for each in helpers if each.name in used and each not in reached]
        return reached[1:]

    @cached_property
    def test_text(self) -> str:
        """The text of the file's whole test side."""
        docs = (item.docs(place) for item in self._items.values() for place in ("outer", "inner"))
        examples = (
            "\n".join(line for _, block in _fenced(each) for line in block) or _with_examples(each) for each in docs
        )
        items = (self.content[slice(*item.span)].decode(errors="replace") for item in self._test_side)
        return "\n".join(filter(None, [*examples, *self._macro_examples, *items]))

    @cached_property
    def shared_text(self) -> str:
        """The text that the file's tests share: its test side without the tests and the fenced examples."""
        rest = RustFile(_edited(self.content, [(*test.span, b"") for test in self._functions.values()]))
        docs = (item.docs(place) for item in rest._items.values() for place in ("outer", "inner"))
        unfenced = (_with_examples(each) for each in docs if not any(_fenced(each)))
        items = (rest.content[slice(*item.span)].decode(errors="replace") for item in rest._test_side)
        return "\n".join(
            line for each in (*unfenced, *self._macro_examples, *items) for line in each.splitlines() if line.strip()
        )

    @property
    def _macro_examples(self) -> list[str]:
        return [docs[1].decode(errors="replace") for docs in self._docs_in_macros.values()]

    def with_tests_of(self, other: "RustFile") -> bytes:
        """This file's source with the other's test side. A test whose module this file lacks is left out."""
        if self._items[()].is_test_side or other._items[()].is_test_side:
            return other.content
        edits = [(*item.span, b"") for item in self._test_side]
        for item in other._test_side:
            home = self._items.get(item.key[:-1])
            if home and home.body:
                end = home.body.end_byte - 1 if home.parent else len(self.content)
                edits.append((end, end, b"\n" + other.content[slice(*item.span)] + b"\n"))
        for key, item in self._items.items():
            edits += [] if item.is_test_side else _documented_like(item, other._items.get(key))
        theirs = other._docs_in_macros
        edits += [(*docs.span(1), theirs[key][1]) for key, docs in self._docs_in_macros.items() if key in theirs]
        return _edited(self.content, edits)

    def without(self, lines: Collection[int]) -> tuple[bytes, dict[int, str]]:
        found: dict[int, Item] = {}
        for item in (item for item in self._items.values() if item.parent and item.is_test_side):
            first, last = (item.before or [item.node])[0].start_point[0] + 1, item.node.end_point[0] + 1
            found |= {line: item for line in lines if first <= line <= last}  # inner items come later
        tests = {line: item.path for line, item in found.items() if self._functions.get(item.path) is item}
        return self._blanked(item.span for item in found.values()), tests


def _code(
    line: int, first: str, body: list[str], assertions: list[str], excuses: Collection[str], context: Collection[str]
) -> Code:
    exact = sum(bool(re.search(r"_eq!|==", each)) for each in assertions)
    return Code(line, first.rstrip(), "\n".join(body), tuple(excuses), (), tuple(assertions), exact, tuple(context))


def _one_line(node: "Node") -> str:
    return re.sub(r"\s*\n\s*", " ", re.sub(r"(?<=[(\[])\r?\n\s*|,?\r?\n\s*(?=[)\]])", "", text(node)))


def _fenced(docs: list["Node"]) -> Iterator[tuple[int, list[str]]]:
    lines = ((row, line) for node in docs for row, line in enumerate(text(node).splitlines(), node.start_point[0] + 1))
    start, block = 0, list[str]()
    for row, line in ((row, _DOC_MARK.sub("", line).strip()) for row, line in lines):
        is_fence = line.startswith(("```", "~~~"))
        if is_fence and block:
            yield start, block
            block = []
        elif is_fence or block:
            start, block = start if block else row, [*block, line]


def _with_examples(docs: list["Node"]) -> str:
    """The documentation's text, if it has any example."""
    whole = "".join(f"{text(node).rstrip()}\n" for node in docs)
    return whole if _EXAMPLE.search(whole) else ""


def _documented_like(item: Item, other: Item | None) -> Iterator[tuple[int, int, bytes]]:
    for place, empty in (("outer", "/// .\n"), ("inner", "//! .\n")):
        own, wanted = item.docs(place), _with_examples(other.docs(place)) if other else ""
        if wanted == _with_examples(own):
            continue
        if own or place == "outer":
            start = own[0].start_byte if own else item.span[0]
        elif item.body:
            start = item.body.start_byte + 1 if item.parent else 0
        else:
            continue
        yield start, start, (wanted or empty).encode()  # `deny(missing_docs)` needs some
        yield from ((node.start_byte, node.end_byte, b"") for node in own)


def _edited(content: bytes, edits: list[tuple[int, int, bytes]]) -> bytes:
    parts, position = list[bytes](), 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [content[position:start], new]
        position = max(position, end)
    return b"".join([*parts, content[position:]])
