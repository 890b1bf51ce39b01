"""The style rule behind a piece of damage, and the changed line that has it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple, TypeAlias

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.pages.changes import words_of
from pytest_agentproof.record.base import Place

Rules: TypeAlias = Sequence[tuple[str, str]]
"""Selectors with their declarations. The selector of a `style` attribute is empty."""
_PAINT = re.compile(r"--|color|background|opacity|-webkit-text")
_LONGEST_LINE, _LARGEST_FILE = 500, 500_000


class _Line(NamedTuple):
    at: Place
    is_added: bool
    opening: str
    """The nearest line at or above it that opens a block."""


class Sources:
    def __init__(self, patch: Patch) -> None:
        self._patch = patch

    def cause(self, before: Rules, after: Rules, *, of_colour: bool) -> tuple[str, Place | None]:
        """Return the nearest rule that only one side applies, preferring one that is on a changed line."""
        found = [
            (_written(selector, declarations, is_added=is_added), self._line(selector, declarations, is_added=is_added))
            for is_added, here, there in ((True, after, before), (False, before, after))
            for selector, declarations in _only_in(here, there, of_colour=of_colour)
        ]
        return next((each for each in found if each[1]), found[0] if found else ("", None))

    def _line(self, selector: str, declarations: Sequence[str], *, is_added: bool) -> Place | None:
        """Find a rule's changed line: in a style sheet, or else in markup that gives the element its class or style."""
        names = [name.replace("\\", "") for name in re.findall(r"(?:[\w-]|\\.)+", selector)]
        has_name = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])" if names else "style")
        properties = "|".join(re.escape(each.partition(":")[0]) for each in declarations)
        lines = [line for line in self._lines if line.is_added is is_added]
        in_sheets = (
            it for it in lines if re.search(rf"({properties})\s*:", it.at.text) and has_name.search(it.opening)
        )
        in_markup = (it for it in lines if re.search("class|style", it.at.text) and has_name.search(it.at.text))
        line = next(in_sheets, None) or (next(in_markup, None) if selector[:1] in ("", ".") else None)
        return line.at if line else None

    @cached_property
    def words(self) -> set[str]:
        """The words of the lines that only one side has."""
        lines = (line for old, new in self._files.values() for line in {*old} ^ {*new} if len(line) <= _LONGEST_LINE)
        return words_of(" ".join(lines))

    @cached_property
    def _files(self) -> dict[str, list[list[str]]]:
        """The lines of each changed file, on the base and on the patch."""
        paths = [change.path for change in self._patch.code_changes]
        contents = [side.tree.read(paths) for side in (self._patch.before, self._patch.after)]
        return {
            path: [each.get(path, b"").decode(errors="replace").split("\n") for each in contents]
            for path in paths
            if 0 < len(contents[1].get(path, b"")) < _LARGEST_FILE
        }

    @cached_property
    def _lines(self) -> list[_Line]:
        """The lines that the patch adds or removes. A removed one has the number of the line that follows it now."""
        patch, found = self._patch, []
        for path, (old, new) in self._files.items():
            for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
                rows = [(old, n, new_start) for n in range(start, end)] + [
                    (new, n, n) for n in range(new_start, new_end)
                ]
                for lines, row, now in rows if tag != "equal" else ():
                    if len(lines[row]) <= _LONGEST_LINE:
                        opening = next((lines[n] for n in range(row, max(-1, row - 40), -1) if "{" in lines[n]), "")
                        at = Place(file=patch.inside(path) or path, line=now + 1, text=lines[row].rstrip())
                        found.append(_Line(at, lines is new, opening))
        return found


def _only_in(here: Rules, there: Rules, *, of_colour: bool) -> Iterator[tuple[str, list[str]]]:
    known = {(selector, each) for selector, text in there for each in _declarations(text)}
    for selector, text in here:
        own = [each for each in _declarations(text) if (selector, each) not in known]
        if relevant := [each for each in own if bool(_PAINT.match(each)) is of_colour]:
            yield selector, relevant


def _declarations(text: str) -> list[str]:
    return text.removesuffix(";").split("; ") if text else []


def _written(selector: str, declarations: Sequence[str], *, is_added: bool) -> str:
    rule = (
        f"{selector[:100]} {{ {'; '.join(declarations)[:200]} }}"
        if selector
        else f'style="{"; ".join(declarations)[:200]}"'
    )
    return rule if is_added else f"no longer {rule}"
