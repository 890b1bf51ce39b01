"""What contracts and tests have shown. Each contributes its own, and the proof adds them up."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_agentproof.judge.attempts import Run, Test
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord
from pytest_agentproof.runners.runner import Runner


@dataclass(frozen=True)
class Findings:
    """The verdicts, edits and notes of part of a proof. Paths are from the repository's top."""

    tests: tuple[OrdinaryTestRecord, ...] = ()
    edits: tuple[Edit, ...] = ()
    notes: tuple[Note, ...] = ()
    test_side: frozenset[str] = frozenset()
    """The changed files that are test side."""
    loaded: frozenset[str] = frozenset()
    """The files that the tests loaded on the patch."""
    ran: Mapping[str, tuple[Runner, Test]] = field(default_factory=dict)
    """What it takes to run each of the patch's contracts and tests again."""
    unrun: int = 0
    """How many tests a time limit left unknown."""
    runs: tuple[Run, ...] = ()
    """The run on the patch of each suite."""
    partial: bool = False
    """Only some tests were asked for, or the run stopped at a confirmed failure."""
    contracts: tuple[ContractRecord, ...] = ()

    @property
    def judged(self) -> tuple[ContractRecord | OrdinaryTestRecord, ...]:
        return (*self.contracts, *self.tests)

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            self.tests + other.tests,
            self.edits + other.edits,
            self.notes + other.notes,
            self.test_side | other.test_side,
            self.loaded | other.loaded,
            {**self.ran, **other.ran},
            self.unrun + other.unrun,
            self.runs + other.runs,
            self.partial or other.partial,
            self.contracts + other.contracts,
        )
