"""Of all the variants that differ, the few to show: each unlike the others, and unlike what the checks ask for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from pytest_agentproof.analysis.differences.comparing import unshared
from pytest_agentproof.analysis.differences.trials import Trial
from pytest_agentproof.record.differences import Kind

_MOST: dict[Kind, int] = {"raises": 3, "value": 5, "recovers": 1}
"""For one subject."""
_WORTH = {"effect": 8, "lost words": 6, "edited lines": 4, "change": 3, "input": 1.5, "lines": 1, "example": 1}
"""Of each trait, where no difference so far has had it."""
_LONGEST_SHAPE = 5
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Suspect:
    trial: Trial
    subject: str
    kind: Kind
    edited: frozenset[str]
    """The edited lines that it ran."""
    traits: dict[str, object]

    @classmethod
    def of(cls, trial: Trial, subject: str, kind: Kind, edited: Set[str], words: Sequence[str]) -> "Suspect":
        """`words` are the texts that the changed code names."""
        lines, original = tuple(trial.after[0].get("lines", ())), trial.original or trial
        traits: dict[str, object] = {
            "effect": trial.effect,
            "edited lines": (ran := frozenset(edited & set(lines))),
            "change": _shape(*trial.outcomes()) if kind == "value" else None,
            "input": _shape(original.code, trial.code),
            # A change that looks for a word, and shows without it, reaches further than its tests say.
            "lost words": frozenset(w for w in words if len(w) > 2 and trial.code.count(w) < original.code.count(w)),
            "lines": lines,
            "example": original,
        }
        return cls(trial, subject, kind, ran, traits)

    @property
    def cause(self) -> tuple[object, ...]:
        """Equal for two suspects of which a reader needs only one."""
        if self.trial.is_odd:
            return self.subject, self.kind
        if self.kind != "value":
            return (self.traits["effect"],)
        # One word for another, such as True for False, says nothing of why, so there the input has to.
        is_mute = self.traits["change"] == ("a", "a")
        names = ("effect", "edited lines", "lost words", "input" if is_mute else "change")
        return tuple(self.traits[name] for name in names)


def _shape(old: str, new: str) -> tuple[str, ...]:
    """Return what went and what came, with `a` for any word and `0` for any number."""
    if _NUMBER.sub("0", old) == _NUMBER.sub("0", new):
        return "0", "0"
    parts = (re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text)) for text in unshared(old, new))
    return tuple(re.sub(r"(.)\1+", r"\1", part)[:_LONGEST_SHAPE] for part in parts)


class Intended:
    """The differences that the checks' own examples show."""

    def __init__(self, suspects: Sequence[Suspect]) -> None:
        self.shown = {each.trial: each for each in suspects if each.trial.is_pinned}
        self._values = {trial.outcomes() for trial, each in self.shown.items() if each.kind == "value"}
        self._effects = {each.effect for each in self.shown}
        self._ways = {each.edited for each in self.shown.values() if each.kind == "value"}

    def is_repeated_by(self, suspect: Suspect) -> bool:
        """It goes the way of its original to the same change, or shows the same part of a larger result."""
        trial, original = suspect.trial, self.shown.get(suspect.trial.original or suspect.trial)
        names = ("effect", "lines", "change", "lost words")
        if original and all(original.traits[name] == suspect.traits[name] for name in names):
            return True
        return suspect.kind == "value" and len(trial.parting()[0]) > 1 and trial.outcomes() in self._values

    def is_resembled_by(self, suspect: Suspect) -> bool:
        """A check shows that effect, or another new value from these edited lines that is not its opposite."""
        effect, lines = suspect.trial.effect, suspect.edited
        if effect in self._effects or (suspect.kind == "recovers" and self.shown):
            return True
        is_opposite = effect[-2:] in {each[-2:][::-1] for each in self._effects if each[-1] != each[-2]}
        # Where the test's own code fails, as with an index, it has met a new value.
        is_a_value = suspect.kind == "value" or suspect.trial.after[0].get("place") == ""
        return is_a_value and not is_opposite and any(lines <= each for each in self._ways)


def most_telling(suspects: Sequence[Suspect], intended: Intended) -> Iterator[Suspect]:
    """Yield the best first, and last one of each subject's checked examples of each kind."""
    seen = {trait for each in intended.shown.values() for trait in each.traits.items()}
    smallest: dict[object, Suspect] = {}
    for each in sorted(suspects, key=lambda each: (each.trial.is_odd, each.trial.size, each.trial.code)):
        if not each.trial.is_pinned and not intended.is_repeated_by(each):
            smallest.setdefault((each.subject, each.cause), each)

    resembling = set(filter(intended.is_resembled_by, smallest.values()))
    clutter = {each: 6 * each.trial.is_private + min(6, each.trial.size / 60) for each in smallest.values()}

    def standing(suspect: Suspect) -> tuple[bool, bool, float]:
        trial = suspect.trial
        novelty = sum(_WORTH[name] for name, trait in suspect.traits.items() if (name, trait) not in seen)
        # The best sign of a slip is a variant that differs although its original does not.
        surprise = 3 * (trial.original not in intended.shown)
        return suspect not in resembling, not trial.is_odd, novelty + surprise - clutter[suspect]

    waiting, taken = list(smallest.values()), Counter[tuple[str, Kind]]()
    while waiting:
        yield (best := max(waiting, key=standing))
        seen.update(best.traits.items())
        taken[best.subject, best.kind] += 1
        waiting = [each for each in waiting if each is not best and taken[each.subject, each.kind] < _MOST[each.kind]]
    by_size = sorted(intended.shown.values(), key=lambda each: (-each.trial.size, each.trial.code))
    yield from {(each.subject, each.kind): each for each in by_size}.values()
