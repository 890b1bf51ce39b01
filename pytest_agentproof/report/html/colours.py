"""Which stretches of a listing's lines get a colour: their syntax, and the words that changed.

The page holds each line as plain text, which can be searched and copied. page.js paints the stretches over it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound

_COLOURS = {
    "comment": (Comment,),
    "string": (String,),
    "keyword": (Keyword, Operator.Word),
    "number": (Number,),
    "name": (Name.Function, Name.Class, Name.Tag, Name.Decorator),
}
_ALIASES = {"cjs": "js", "mjs": "js", "mts": "ts", "yml": "yaml"}
_WORD = re.compile(r"\w+|.")
_LONGEST_LINE, _MOST_COMPARED = 500, 12
"""Lexers and difflib can take quadratic time, as on a minified file."""


@dataclass
class Line:
    kind: str
    """In a diff `add`, `del`, `same` or `meta`. In a traceback also `failing` and `error`."""
    text: str
    number: int | None = None
    """The line's number on the after side, or for a removed line on the before side."""
    position: int = 0
    """Where it is on the after side, or would be."""
    link: str = ""
    stretches: list[str] = field(default_factory=list)
    """Each is a colour with its start and end, such as `keyword:4:10`."""


def colour_syntax(lines: Sequence[Line], path: str) -> None:
    """Colour consecutive lines of a file, in the language that its extension names."""
    if lexer := _lexer(path.rpartition(".")[2]):
        # An excerpt that starts or ends inside a docstring would have its code and its prose swapped.
        is_cut = _text(lines).count('"""') % 2
        for part in ([line] for line in lines) if is_cut else [lines]:
            _paint(part, ((_colour(kind), token) for kind, token in lexer.get_tokens(_text(part))))


def colour_changes(gone: Sequence[Line], come: Sequence[Line]) -> None:
    """Mark the words in which each removed line differs from the added line that is most like it."""
    candidates = {_text([line]): line for line in come[:_MOST_COMPARED]}
    for old in gone[:_MOST_COMPARED]:
        for text in get_close_matches(_text([old]), candidates, n=1):
            sides = [_WORD.findall(_text([old])), _WORD.findall(text)]
            matches = SequenceMatcher(None, sides[0], sides[1], autojunk=False).get_matching_blocks()
            for side, line in enumerate((old, candidates.pop(text))):
                kept = {match[side] + offset for match in matches for offset in range(match.size)}
                _paint([line], (("" if at in kept else line.kind, word) for at, word in enumerate(sides[side])))


def _text(lines: Iterable[Line]) -> str:
    """Join the lines for a lexer. An emoji becomes two characters, since a browser counts it as two."""
    text = "\n".join(line.text if len(line.text) <= _LONGEST_LINE else "" for line in lines)
    return re.sub("[\U00010000-\U0010ffff]", "__", text).replace("\ufeff", " ")


def _paint(lines: Sequence[Line], tokens: Iterable[tuple[str, str]]) -> None:
    row = column = 0
    for colour, token in tokens:
        for breaks, piece in enumerate(token.split("\n")):
            row, column = (row + 1, 0) if breaks else (row, column)
            if colour and piece:
                lines[row].stretches.append(f"{colour}:{column}:{column + len(piece)}")
            column += len(piece)


@cache
def _colour(kind: Any) -> str:
    return next((name for name, kinds in _COLOURS.items() if any(kind in each for each in kinds)), "")


@cache
def _lexer(extension: str) -> Lexer | None:
    try:
        return get_lexer_by_name(_ALIASES.get(extension, extension), stripnl=False)
    except ClassNotFound:
        return None
