"""A snippet, what each side answered, and whether that is a difference worth showing."""

import ast
import builtins
import re
from dataclasses import dataclass, field

from pytest_agentproof.analysis.differences.comparing import (
    Way,
    excerpts,
    is_private,
    is_shuffled,
    manner,
    parting,
    shared_start,
    steady,
    unshared,
)
from pytest_agentproof.analysis.differences.examples import IGNORED
from pytest_agentproof.analysis.differences.snippets import Answer, Host
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Kind

_WIDTH, _MARGIN = 140, 24
_IMPORT = re.compile(r"__import__\('(\w+)'\)")


@dataclass(eq=False)
class Trial:
    host: Host
    code: str
    original: "Trial | None" = None
    """The example that it is a variant of. None for an example as it is written."""
    times: int = 1
    """How often to run it at first. Twice shows which parts of a result are noise."""
    is_pinned: bool = False
    """A check that passes only with the patch runs this very code. One that passes on both sides asks for no change."""
    is_odd: bool = False
    """It passes a type that its original does not."""
    before: list[Answer] = field(default_factory=list)
    after: list[Answer] = field(default_factory=list)

    @property
    def is_valid(self) -> bool:
        answers = (*self.before, *self.after)
        return bool(self.before and self.after) and all(each.keys() & {"seen", "raises"} for each in answers)

    @property
    def stopped(self) -> str:
        return next((each["stopped"] for each in (*self.after, *self.before) if "stopped" in each), "")

    @property
    def hangs(self) -> bool:
        return any(each.get("raises") == "hangs" for each in (*self.before, *self.after))

    @property
    def observed(self) -> tuple[list[Json], list[Json]]:
        runs = min(len(self.before), len(self.after))
        before, after = ([_seen(each) for each in side[:runs]] for side in (self.before, self.after))
        return before, after

    @property
    def is_shuffled(self) -> bool:
        return any(map(is_shuffled, self.observed))

    def parting(self, *, unordered: bool = False) -> list[Way]:
        return parting(*self.observed, unordered=unordered)

    def kind(self, *, unordered: bool = False) -> Kind | None:
        if not self.is_valid:
            return None
        old, new = ({_ending(each) for each in side} for side in (self.before, self.after))
        # How both sides refuse an input counts only where somebody wrote it. Most variants are simply invalid.
        if old == new == {"answers"} or (new == {"refuses"} and "answers" not in old and not self.original):
            is_plainly_same = _seen(self.before[0]) == _seen(self.after[0])
            return "value" if not is_plainly_same and self.parting(unordered=unordered) else None
        if old == {"answers"} and "answers" not in new:
            return "raises"
        if old == {"refuses"} and new == {"crashes"} and self.before[0]["raises"] != self.after[0]["raises"]:
            return None if self.after[0].get("place") == "" else "raises"  # the variant's own slip, further on
        return "recovers" if new == {"answers"} and "answers" not in old else None

    @property
    def effect(self) -> tuple[object, ...]:
        """A key that is equal for trials that differ in the same manner."""
        if self.kind() != "value":
            return self.before[0].get("raises"), self.after[0].get("raises"), self.after[0].get("place")
        return manner(_seen(self.before[0]), _seen(self.after[0]), self.parting()[0])

    @property
    def is_private(self) -> bool:
        """Only attributes with a leading underscore differ."""
        return self.kind() == "value" and all(map(is_private, self.parting()))

    def outcomes(self, *, unordered: bool = False) -> tuple[str, str]:
        """Return what to show of each side."""
        old, new = map(steady, self.observed)
        if self.kind(unordered=unordered) != "value":
            answered = (excerpts(each["result"], each["result"], [()])[0] for each in (old, new) if "result" in each)
            return self.before[0].get("raises") or next(answered), self.after[0].get("raises") or next(answered)
        parted = self.parting(unordered=unordered)
        name = str(parted[0][0])
        within = [way[1:] for way in parted if way[0] == name]
        return excerpts(
            old.get(name), new.get(name), within, "" if name in ("result", "raises") else name.removeprefix("the ")
        )

    @property
    def imported(self) -> list[str]:
        """The names that the snippet takes from its host."""
        names = [node for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name | ast.alias | ast.arg)]
        own = {ast.unparse(each).split()[-1] for each in names if not isinstance(getattr(each, "ctx", 0), ast.Load)}
        return sorted({each.id for each in names if isinstance(each, ast.Name)} - own - vars(builtins).keys())

    @property
    def size(self) -> int:
        """A measure that is small for short code close to its original, in which what was varied stands out."""
        return 5 * max(map(len, unshared((self.original or self).code, self.code))) + len(self.code)

    @property
    def shown(self) -> str:
        """The code on one line. Long code keeps only the statements that were varied, and the last."""
        lines, usual = (_IMPORT.sub(r"\1", each.code).split("\n") for each in (self, self.original or self))
        if sum(map(len, lines)) > _WIDTH:
            lines = ["…" if line in usual[:-1] else _near_the_edit(line, usual) for line in lines]
        lines = [
            line.strip().removeprefix(IGNORED)
            for number, line in enumerate(lines)
            if lines[number - 1 : number + 1] != ["…", "…"]
        ]
        return "; ".join(lines).replace(":; ", ": ")


def _near_the_edit(line: str, usual: list[str]) -> str:
    start = max(shared_start(line, each) for each in usual) - _MARGIN
    end = len(line) - max(shared_start(line[::-1], each[::-1]) for each in usual) + _MARGIN
    if len(line) <= _WIDTH - 2 * _MARGIN or line in usual:
        return line
    head = f"{line[:_MARGIN]}…" if start > _MARGIN else line[: max(0, start)]
    return head + line[max(0, start) : max(end, start + 2 * _MARGIN)] + "…" * (end < len(line))


def _seen(answer: Answer) -> Json:
    return answer.get("seen") or {"raises": f"{answer.get('raises')}: {answer.get('message')}"}


def _ending(answer: Answer) -> str:
    """Code refuses an input with a `raise` of its own, and crashes with any other exception."""
    return "answers" if "seen" in answer else "refuses" if answer.get("is_meant") else "crashes"
