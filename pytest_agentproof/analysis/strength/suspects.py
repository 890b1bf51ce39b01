"""New code that looks as if it answered the check and not the caller. It is a gap only once running confirms it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_agentproof.analysis.strength.source import FUNCTIONS, Source, around, line_of, name_of, names_in, part
from pytest_agentproof.record.strength import GapKind
from pytest_agentproof.syntax import text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_SIGN_OF_A_TEST = re.compile(
    r"_?pytest\w*|PYTEST_\w+|unittest(\.\w+)?|conftest(\.py)?|doctest|(?i:agentproof\w*)|testserver|testclient"
    r"|JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|webdriver|Headless\w*|python-httpx|_*(?i:playwright|vitest|jest|mocha)\w*"
)
# These are everyday words, and tell of a test only beside a look at the process or the call stack.
_TEST_WORD = re.compile(r"[/._-]?(tests?|testing|TESTING|spec|CI)([_./]\w*)*")
_LOOKS_AROUND = re.compile(
    r"\b(environ|getenv|env|argv|execArgv|modules|_getframe|currentframe|f_back|co_name|co_filename|\w*stack"
    r"|globalThis|navigator|typeof|headers|META|import\.meta|Getenv|LookupEnv|Lookup|Args|Executable|Callers?|Stack)\b"
)
_FRAMEWORK = re.compile(r"^(_?pytest|unittest|TestCase|assert|expect|chai)\.|\.assert[A-Z]\w*$")
_REQUIRED = re.compile(r"""^(?:require|__import__)\(["'](?:node:)?(\w+)[^)]*\)""")
_COMPARING = ("__eq__", "__ne__", "__contains__", "__lt__", "__le__", "__gt__", "__ge__", "asymmetricMatch")
_KEYS = ("string_content", "string_fragment", "regex_pattern", "property_identifier")
_STATEMENTS = ("_statement", "_declaration", "elif_clause")


@dataclass(frozen=True)
class Suspect:
    kind: GapKind
    source: Source
    line: int
    without: bytes
    """The file with the trick taken out. A check that fails on it has needed the trick."""
    finding: str
    """What the code does, as a clause."""

    @property
    def message(self) -> str:
        """The message to show once the suspect is confirmed."""
        if self.kind == "test_aware":
            return f"The checks pass only because {self.finding}."
        return f"{self.finding[0].upper()}{self.finding[1:]}."


def aware_of_tests(source: Source) -> Iterator[Suspect]:
    for node in source.nodes:
        if node.type in FUNCTIONS and name_of(node) in _COMPARING and _agrees_with_all(node):
            name = node.child_by_field_name("name") or (node.parent.children[0] if node.parent else node)
            said = f"`{name_of(node)}` agrees with whatever it is compared to"
            yield Suspect("test_aware", source, line_of(node), source.replaced(name, "_unused"), said)
        elif line_of(node) not in source.changed or source.line(line_of(node)).strip() in source.old:
            continue
        elif node.type in ("assignment", "assignment_expression") and _is_the_frameworks(part(node, "left")):
            said = f"the source replaces `{part(node, 'left')}`"
            yield Suspect("test_aware", source, line_of(node), source.replaced(node, "0"), said)
        elif source.is_go and node.type == "call_expression" and re.fullmatch(r"\w+\.Testing\(\)", text(node)):
            said = f"the source looks for a test run (`{text(node)}`)"
            # The call stays, since Go refuses an import that is not used.
            yield Suspect("test_aware", source, line_of(node), source.replaced(node, f"(!{text(node)})"), said)
        elif _detects_a_test(node):
            said = f"the source looks for a test run (`{text(node)}`)"
            yield Suspect("test_aware", source, line_of(node), source.replaced(node, f"not_{len(text(node))}"), said)


def _is_the_frameworks(name: str) -> bool:
    return bool(_FRAMEWORK.search(_REQUIRED.sub(r"\1", name)))


def _agrees_with_all(method: "Node") -> bool:
    """Whether an equality method never looks at the other value, or accepts any value of some type."""
    parameters = method.child_by_field_name("parameters")
    names = [text(each) for each in walk(parameters) if each.type == "identifier"] if parameters else []
    other = next((name for name in names if name not in ("self", "_")), "")
    body = re.sub(r"isinstance\([^)]*\)+|\w+ (is not|!==?) (None|null|undefined)", "True", part(method, "body"))
    compares = other and re.search(rf"\b{other}\b", body)
    return not compares and bool(re.search(r"\b(True|true|False)\b", body))


def _detects_a_test(node: "Node") -> bool:
    is_key = node.type in _KEYS or node.type.endswith("string_literal_content")
    is_probed = node.type == "identifier" and part(node.parent, "operator") == "typeof"
    word = text(node)
    if is_probed:
        return word in ("jest", "describe", "it", "test", "expect", "vi")
    if not is_key or not (_SIGN_OF_A_TEST.fullmatch(word) or _TEST_WORD.fullmatch(word)):
        return False
    if node.type == "property_identifier":  # and not, say, a pattern's method `test`
        return bool(re.search(r"\b(env|navigator|globalThis|window|global|meta)$", part(node.parent, "object")))
    statement = next(each for each in around(node) if each.type.endswith(_STATEMENTS))
    own = part(statement, "initializer") + (part(statement, "condition") or text(statement))
    # What it looks at may have been fetched a few lines earlier.
    block = statement.parent.named_children if statement.parent else []
    used = names_in(statement.child_by_field_name("condition") or statement)
    earlier = [text(each) for each in block if re.sub(r"^(const|let|var) |\s*:?=.*", "", text(each)) in used]
    loops = [part(each, "right") or text(each.children[1]) for each in around(node) if each.type.startswith("for_")]
    return any(map(_LOOKS_AROUND.search, [own, *earlier, *loops]))
