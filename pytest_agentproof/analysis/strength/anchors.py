"""What a gap's approval is tied to, so that it outlasts changes elsewhere in the file and covers no other code."""

from collections import Counter
from functools import cache
from typing import TYPE_CHECKING

from pytest_agentproof.analysis.strength.source import Source, around, outermost_function
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_STATEMENTS = ("_statement", "declaration", "_definition", "_clause", "rule_set")


class Anchors:
    def __init__(self, source: Source) -> None:
        self._lines = source.content.split(b"\n")
        self._root = source.root
        self._places: dict[int, tuple[str, int]] = {}
        self._digest_of = cache(lambda statement: digest(text(statement).split()))

    def of(self, line: int) -> str:
        """Return a digest of the line, its whole statement, its function, and the number of equal lines before it
        there.
        """
        words = self._lines[line - 1].strip()
        if line not in self._places:
            seen = Counter[str]()
            for number in (number for number, each in enumerate(self._lines, 1) if each.strip() == words):
                function = outermost_function(self._statement_at(number))
                self._places[number] = function, seen[function]
                seen[function] += 1
        return digest(words.hex(), self._digest_of(self._statement_at(line)), *self._places[line])

    def _statement_at(self, line: int) -> "Node":
        content = self._lines[line - 1]
        row, column = line - 1, len(content) - len(content.lstrip())
        token = self._root.descendant_for_point_range((row, column), (row, column + 1)) or self._root
        return next((each for each in (token, *around(token)) if each.type.endswith(_STATEMENTS)), token)
