"""Whether the checks would notice a wrong fix."""

from typing import Literal, TypeAlias

from pytest_agentproof.record.base import Record
from pytest_agentproof.record.verdicts import Verdict

GapKind: TypeAlias = Literal["test_aware", "special_case", "not_run", "survived"]
Fate: TypeAlias = Literal["killed", "survived", "untried"]


class ChangedLine(Record):
    """A line of the source that the patch added or changed. A Python statement counts once, at its first such line."""

    path: str
    """From the repository's top."""
    line: int
    text: str
    ran: bool
    """A passing check ran it."""
    missed_parts: tuple[str, ...] = ()
    """Of a line that ran: the parts that no passing check ran, such as one branch of `a if b else c`."""
    mutant: str = ""
    """The line made wrong, if a mutant was made of it."""
    fate: Fate | None = None
    """What became of that mutant."""
    reason: str = ""
    """Why the mutant is `untried`, or why none was made of a line that could have one."""
    mutated_line: int = 0
    """Where a statement has several lines: the one that `mutant` replaces."""
    mutated_text: str = ""
    checks: tuple[str, ...] = ()
    """For a survivor: the first few checks that passed with it."""
    anchor: str = ""
    """For a gap's digest: identifies the statement, and outlasts changes elsewhere in the file."""


class Gap(Record):
    kind: GapKind
    path: str
    line: int
    message: str
    digest: str
    """Of the kind, the path, the statement with its place in its function, and the mutant."""
    text: str = ""
    part: str = ""
    """For `not_run`, where the rest of the line ran: the part that did not."""
    mutant: str = ""
    """For `survived`: the line made wrong."""
    checks: tuple[str, ...] = ()
    """For `survived`: checks that ran the line and passed all the same."""
    flips: dict[str, Verdict] = {}
    """For `special_case` and `test_aware`: the checks that pass only by this line, with the verdicts they earned."""
    unconfirmed: str = ""
    """For `special_case` and `test_aware`: why it could not be confirmed by running. `flips` may then not need it."""
    approved: bool = False


class LineCounts(Record):
    changed: int = 0
    ran: int = 0


class MutantCounts(Record):
    tried: int = 0
    killed: int = 0
    untried: int = 0
    """`changed_lines` has the reason for each."""


class Strength(Record):
    grade: Literal["strong", "weak", "unknown"] = "unknown"
    reason: str = ""
    """Why the grade is `unknown`."""
    lines: LineCounts = LineCounts()
    mutants: MutantCounts = MutantCounts()
    gaps: tuple[Gap, ...] = ()
    changed_lines: tuple[ChangedLine, ...] = ()
    unmeasured: dict[str, str] = {}
    """Changed files of the source whose lines could not be measured, each with the reason."""
