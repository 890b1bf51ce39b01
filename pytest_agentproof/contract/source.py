"""Parsed data that remembers where it was written, and mistakes that point there."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from pytest_agentproof.errors import Unreadable
from pytest_agentproof.excerpt import excerpt

_COLON = re.compile(" *:")


class Span(NamedTuple):
    file: str
    line: int = 1
    column: int = 1
    width: int = 1
    text: str = ""

    def narrowed_to(self, part: str) -> "Span":
        """The span of the first `part` on the line from here on, or this span if there is none."""
        index = self.text.find(part, self.column - 1)
        return self._replace(column=index + 1, width=len(part)) if index >= 0 else self


class Mistake(Unreadable):
    def __init__(self, at: Span, problem: str, fix: str = "") -> None:
        super().__init__(excerpt(at, problem, fix))
        self.at, self.problem, self.fix = at, problem, fix


class Mistakes(Unreadable):
    def __init__(self, found: Iterable[Mistake]) -> None:
        self.found = sorted({(m.at, m.problem): m for m in found}.values(), key=lambda mistake: mistake.at)
        super().__init__("\n\n".join(map(str, self.found)))


class MistakeList:
    """Lets loading go on after a mistake, so that all of them are reported at once."""

    def __init__(self) -> None:
        self.found: list[Mistake] = []

    @contextmanager
    def part(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            self.found.append(mistake)
        except Mistakes as mistakes:
            self.found += mistakes.found

    def finish(self) -> None:
        if self.found:
            raise Mistakes(self.found)

    @contextmanager
    def after(self) -> Iterator[None]:
        """Run the block, then raise all mistakes. A new one on a line that already has one is dropped as its echo."""
        later = MistakeList()
        with later.part():
            yield
        lines = {mistake.at.line for mistake in self.found}
        self.found += [mistake for mistake in later.found if mistake.at.line not in lines]
        self.finish()


@dataclass(slots=True)
class Node:
    """A JSON value. A mapping's or list's parts are nodes too."""

    value: Any
    at: Span
    parts: dict[str | int, "Node"] = field(default_factory=dict)
    keys: dict[str, Span] = field(default_factory=dict)
    size: int = 1
    depth: int = 1

    def __getitem__(self, key: str | int) -> "Node":
        return self.parts[key]

    def __contains__(self, key: str) -> bool:
        return key in self.parts

    @property
    def spelling(self) -> str:
        """A scalar on one line, as it was typed."""
        return self.at.text[self.at.column - 1 : self.at.column - 1 + self.at.width]

    @property
    def is_blank(self) -> bool:
        """Nothing was typed, which YAML reads as null."""
        return self.value is None and not self.spelling.lower().endswith(("null", "~"))

    def only(self, names: Iterable[str]) -> "Node":
        kept = [name for name in names if name in self.parts]
        parts: dict[str | int, Node] = {name: self.parts[name] for name in kept}
        return Node({name: self.value[name] for name in kept}, self.at, parts, {name: self.keys[name] for name in kept})

    def without(self, *names: str) -> "Node":
        return self.only(name for name in self.keys if name not in names)

    def entries(self) -> list["Node"]:
        """A list's items. A lone value stands for a list of one."""
        return list(self.parts.values()) if isinstance(self.value, list) else [self]

    def texts(self) -> Iterator[tuple[str, Span]]:
        """Every piece of text within, keys included."""
        if isinstance(self.value, str):
            yield self.value, self.at
        yield from self.keys.items()
        for part in self.parts.values():
            yield from part.texts()


def blank_mistakes(node: Node) -> Iterator[Mistake]:
    """Within free-form data, a key without a value is far more often a slip than a null."""
    for key, part in node.parts.items():
        if part.parts:
            yield from blank_mistakes(part)
        elif part.is_blank and isinstance(key, str):
            at, fix = node.keys[key], 'write null if that is meant, or "" for empty text'
            if not _COLON.match(at.text, at.column - 1 + at.width):
                fix = "inside {…} a comma ends the value before it, so quote that"
            yield Mistake(at, f"'{key}' has no value", missing_space(key) or fix)


def missing_space(key: str) -> str:
    """The fix for a key such as `status:200`, which YAML reads as one word. Empty for other keys."""
    return f"put a space after the colon: {key.replace(':', ': ', 1)}" if ":" in key else ""


def suggestion(word: str, known: Iterable[str], *, cutoff: float = 0.6) -> str:
    """The likely fix for an unknown word, or else the words that there are."""
    known = list(known)
    if close := get_close_matches(word.lower().replace("-", "_"), known, n=1, cutoff=cutoff):
        return f"did you mean '{close[0]}'?"
    return f"use one of: {', '.join(known)}" if known else ""
