"""A snippet, what each side answered, and whether that is a difference worth showing."""

import ast
import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pytest_agentproof.analysis.differences.comparing import Way, excerpts, is_shuffled, manner, parting, steady
from pytest_agentproof.analysis.differences.findings import KEPT
from pytest_agentproof.analysis.differences.neighbours import interleaved
from pytest_agentproof.analysis.differences.snippets import Answer, Host
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.differences import Kind

_WIDTH = 140


@dataclass(eq=False)
class Trial:
    host: Host
    code: str
    original: "Trial | None" = None
    """The example that it is a variant of. None for an example as a check has it."""
    times: int = 1
    """How often to run it at first. Twice shows which parts of a result are noise."""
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
    def route(self) -> tuple[tuple[str, ...], ...]:
        """The lines of the changed functions that ran on each side."""
        return tuple(tuple(side[0].get("lines", ())) for side in (self.before, self.after))

    @property
    def observed(self) -> tuple[list[Json], list[Json]]:
        runs = min(len(self.before), len(self.after))
        before, after = ([each["seen"] for each in side[:runs] if "seen" in each] for side in (self.before, self.after))
        return before, after

    @property
    def is_shuffled(self) -> bool:
        return any(map(is_shuffled, self.observed))

    def parting(self, *, unordered: bool = False) -> list[Way]:
        return parting(*self.observed, unordered=unordered)

    def kind(self, *, unordered: bool = False) -> Kind | None:
        answered = [{"seen" in each for each in side} for side in (self.before, self.after) if self.is_valid]
        if answered in ([{True}, {False}], [{False}, {True}]):
            return "raises" if answered[0] == {True} else "recovers"
        return "value" if answered == [{True}, {True}] and self.parting(unordered=unordered) else None

    @property
    def effect(self) -> tuple[object, ...]:
        """Equal for trials that differ in the same manner."""
        if self.kind() != "value":
            return self.before[0].get("raises"), self.after[0].get("raises")
        return manner(self.before[0]["seen"], self.after[0]["seen"], self.parting()[0])

    def outcomes(self, *, unordered: bool = False) -> tuple[str, str]:
        """Return what to show of each side."""
        old, new = (steady(runs) if runs else None for runs in self.observed)
        if old is None or new is None:
            result = (old or new or {})["result"]
            text = excerpts(result, result, [()])[0]
            return (text, self.after[0]["raises"]) if old else (self.before[0]["raises"], text)
        parted = self.parting(unordered=unordered)
        name = str(parted[0][0])
        within = [way[1:] for way in parted if way[0] == name]
        return excerpts(old.get(name), new.get(name), within, "" if name == "result" else name.removeprefix("the "))

    @property
    def imported(self) -> list[str]:
        """The names that it takes from its host."""
        names = [node for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name | ast.alias | ast.arg)]
        own = {ast.unparse(each).split()[-1] for each in names if not isinstance(getattr(each, "ctx", 0), ast.Load)}
        return sorted({each.id for each in names if isinstance(each, ast.Name)} - own - vars(builtins).keys())

    @property
    def size(self) -> int:
        """Small for short code that is close to its original, so that what was varied stands out."""
        own, usual = (Counter(re.findall(r"\w+|\S", each.code)) for each in (self, self.original or self))
        return 10 * ((own - usual).total() + (usual - own).total()) + len(self.code)

    @property
    def shown(self) -> str:
        """On one line. Of long code, only the statements that were varied and the last."""
        lines, usual = self.code.split("\n"), (self.original or self).code.split("\n")
        if len(self.code) > _WIDTH:
            lines = [line if line not in usual[:-1] else "…" for line in lines]
        lines = [line.strip() for number, line in enumerate(lines) if lines[number - 1 : number + 1] != ["…", "…"]]
        return "; ".join(lines).replace(":; ", ": ")


class Intended:
    """The differences that the checks' own examples show. A variant that only repeats one is of no interest."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = [each for each in trials if not each.original and each.kind()]
        self._routes = defaultdict[object, set[object]](set)
        for each in self.trials:
            self._routes[each.effect].add(each.route)
        self._values = {each.outcomes() for each in self.trials if each.kind() == "value"}

    def is_repeated_by(self, trial: Trial) -> bool:
        """It goes the way of its original to the same effect, or shows the same part of a larger result."""
        original, is_value = trial.original, trial.kind() == "value"
        is_twin = (
            original in self.trials and original and (original.effect, original.route) == (trial.effect, trial.route)
        )
        return bool(is_twin) or (is_value and len(trial.parting()[0]) > 1 and trial.outcomes() in self._values)

    def is_resembled_by(self, trial: Trial) -> bool:
        effect = trial.effect
        return effect in self._routes and (trial.original in self.trials or trial.route in self._routes[effect])


def most_telling(trials: Sequence[Trial], intended: Intended) -> Iterator[Trial]:
    """Of one subject's trials, yield a few of each kind: the simplest of each effect and way through the code."""
    differing = sorted((each for each in trials if each.kind()), key=lambda each: (each.size, each.code))
    variants = [each for each in differing if each.original and not intended.is_repeated_by(each)]
    for kind in ("raises", "value", "recovers"):
        for resembles in (False, True):
            effects = defaultdict[object, defaultdict[object, list[Trial]]](lambda: defaultdict(list))
            for each in (
                each for each in variants if (each.kind(), intended.is_resembled_by(each)) == (kind, resembles)
            ):
                effects[each.effect][each.route].append(each)
            yield from islice(interleaved(*(interleaved(*routes.values()) for routes in effects.values())), 2 * KEPT)
        yield from islice((each for each in differing if not each.original and each.kind() == kind), 1)
