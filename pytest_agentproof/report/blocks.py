"""The display blocks: what a report says, apart from how a terminal, Markdown or the page draws it.

Any string here may hold other people's text. The renderers make it harmless.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_agentproof.record.base import Place
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord
from pytest_agentproof.report.plain import counted, ends

Tone: TypeAlias = Literal["", "bad", "warn", "good", "plain"]
_LIBRARY_FRAME = re.compile(r"(?m)^ +at .*node_modules.*$")
"""Node prints the error first, so these would push it out of the end of a log."""


@dataclass(frozen=True)
class Room:
    """How much one form of the report can show."""

    entries: int
    """The most entries in any one list."""
    stories: int
    """How many failures are told in full. The others get a line each."""
    lines: int
    """The most lines of one traceback. Logs and diffs get a share of this."""
    width: int = 200
    tables: bool = True
    for_agent: bool = False
    is_page: bool = False
    """The form is report.html. It gets each finding's whole evidence, in blocks that the other forms do not draw."""


@dataclass(frozen=True)
class Paragraph:
    """Sentences. Words between backticks are code."""

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Fact:
    """A label and a value that must stay exact, such as an option to copy. It is never wrapped."""

    label: str
    value: str


@dataclass(frozen=True)
class Command(Fact):
    """A fact that the page gives a button to copy it. Only there may it have several lines."""


@dataclass(frozen=True)
class Quote:
    """Lines of a traceback, a log or a file."""

    lines: Sequence[str]
    title: str = ""


@dataclass(frozen=True)
class Excerpt:
    """A message about a place in a file, with that line quoted. Only plain text draws it."""

    at: Place | None
    headline: str
    label: str = ""
    """Lines for the caret under the place."""


@dataclass(frozen=True)
class Diff:
    """Lines that each start with `- `, `+ ` or two spaces."""

    lines: Sequence[str]
    title: str = ""
    added: Tone = "good"
    path: str = ""
    """A file whose language the lines are in, for the page's colours."""


@dataclass(frozen=True)
class Table:
    """The first row has the headings. A cell that starts with ✓ or ✗ gets that colour."""

    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Verbatim:
    """A whole text under a title."""

    title: str
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Sides:
    """Two blocks next to each other."""

    left: "Block"
    right: "Block"


@dataclass(frozen=True)
class Pictures:
    paths: Mapping[str, str]
    """The files in the run's folder, by caption."""


@dataclass(frozen=True)
class Link:
    text: str
    anchor: str


@dataclass(frozen=True)
class Footer:
    """A line of small print: places, remarks and links within the page. Empty strings are left out."""

    parts: Sequence[str | Place | Link]


@dataclass(frozen=True)
class Traceback:
    """A test's frames, each linked to its line in the patch."""

    test: OrdinaryTestRecord


@dataclass(frozen=True)
class OriginalRun:
    """The steps of an edited contract's earlier version, run on the patch."""

    edit: Edit


@dataclass(frozen=True)
class Entry:
    """One finding, such as a contract, a test, an edit or a gap."""

    label: str
    """The word on its badge."""
    tone: Tone
    name: str
    detail: str = ""
    """Text that follows the name on its line."""
    caption: str = ""
    """What it is about, such as a contract's requirement."""
    body: Sequence["Block"] = ()
    gist: str = ""
    """The finding in one line, for where the body is not shown."""
    level: Literal["", "error", "warning", "notice"] = ""
    """With a level it is an annotation. An error or a warning is also on the page's first screen."""
    advice: str = ""
    """What to do, for an annotation, which is read without the rest of the report."""
    at: Place | None = None
    """The place that it is about, from the project's root."""
    anchor: str = ""
    """Its id on the page."""
    kind: str = ""
    """The part of the glossary that explains its label."""
    verdict: str = ""
    """The verdict under which the page's filter lists it."""
    is_folded: bool = False
    """The page shows only its first line until it is opened."""


OnlyOnThePage: TypeAlias = Verbatim | Sides | Pictures | Footer | Traceback | OriginalRun
Block: TypeAlias = Paragraph | Fact | Quote | Excerpt | Diff | Table | Entry | OnlyOnThePage


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]

    @property
    def entries(self) -> list[Entry]:
        return [block for block in self.blocks if isinstance(block, Entry)]


def more(number: int, noun: str) -> list[Block]:
    """The line that ends a list that was cut. No line if `number` is not positive."""
    return [Paragraph(f"… and {counted(number, f'more {noun}')} in report.html", "plain")] if number > 0 else []


def message(lead: str, text: str, most: int, tone: Tone = "") -> list[Block]:
    """A message whose first line is a sentence, and whose other lines quote a log."""
    first, *log = ends(_LIBRARY_FRAME.sub("", text), most) or [""]
    return [Paragraph(f"{lead} {first}", tone), *([Quote(log)] if log else [])]
