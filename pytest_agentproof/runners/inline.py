"""Tests inside a source file of any language, found by how they begin and by their indentation.

Rust has a reader of its own. Taking too much for a test is safe: the base's version of it has to pass on the patch.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from pytest_agentproof.places import PROSE

_BLOCK = (
    rb'test +("|\{|\w+ *\{)|(@\w+ +|\w+ +)*unittest\s*(\{|$)|if \(import\.meta\.vitest'
    rb"|let%(expect_)?test|\(module\+ test|\(deftest |@test(set|item) |\w+_test_?\(\) ->|when isMainModule"
)
# A block goes on while lines are blank or deeper, and takes its closing line. An example ends with its paragraph.
_TEST = re.compile(
    rb"(?m)^([ \t]*)(?:(?=%s).*\n(?:\1\{.*\n)?(?:(?:\r?\n)*\1[ \t].*\n)*(?:\1(?:[})]|end\b).*\n)?"
    rb'|(?:iex(?:\(\d+\))?>|>>>|julia>) .*\n(?:\1(?!"""|```).*\S.*\n)*)' % _BLOCK
)


class Piece(NamedTuple):
    """A whole test, or one line of the source."""

    text: bytes
    is_test: bool


def tests_in(path: str, content: bytes) -> str:
    tests = () if PROSE.search(path) or b"\0" in content else _TEST.finditer(content + b"\n")
    return b"".join(found[0] for found in tests).decode(errors="replace")


def with_tests_of(content: bytes, other: bytes) -> bytes:
    """One version's source with another's tests. An inner test stays out if the code around it has no counterpart."""
    own, theirs = list(_pieces(content)), list(_pieces(other))
    mixed, at_the_end = list[bytes](), list[bytes]()
    for _, start, end, their_start, their_end in SequenceMatcher(None, own, theirs).get_opcodes():
        wanted = [piece.text for piece in theirs[their_start:their_end] if piece.is_test]
        has_other_code = any(piece.text.strip() and not piece.is_test for piece in theirs[their_start:their_end])
        for piece in own[start:end]:
            mixed.append((wanted.pop(0) if wanted else b"") if piece.is_test else piece.text)
        at_the_end += [test for test in wanted if not test[:1].isspace()]
        mixed += [test for test in wanted if test[:1].isspace() and not has_other_code]
    return content and b"".join([*mixed, *at_the_end])


def _pieces(content: bytes) -> Iterator[Piece]:
    content, position = content.removesuffix(b"\n") + b"\n", 0
    for found in _TEST.finditer(content):
        yield from (Piece(line, is_test=False) for line in content[position : found.start()].splitlines(keepends=True))
        yield Piece(found[0], is_test=True)
        position = found.end()
    yield from (Piece(line, is_test=False) for line in content[position:].splitlines(keepends=True))
