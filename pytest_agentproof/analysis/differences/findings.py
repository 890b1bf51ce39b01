"""What was compared, skipped and found, gathered into the record and ranked."""

from dataclasses import dataclass, field

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.differences import ranked
from pytest_agentproof.record.differences import Compared, Difference, Differences, Skipped

KEPT = 3
"""How many inputs are kept for each subject and kind."""


@dataclass
class DifferenceLog:
    inputs: dict[str, int] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    found: list[Difference] = field(default_factory=list)
    odd: list[Difference] = field(default_factory=list)
    """Differences for an argument of a type that no check passes. Within a kind they come last."""
    code_of: dict[str, object] = field(default_factory=dict)
    """The changed code behind each contract's differences, by the contract's id."""

    def count(self, subject: str, inputs: int) -> None:
        if inputs:
            self.inputs[subject] = self.inputs.get(subject, 0) + inputs

    def skip(self, subject: str, reason: str) -> None:
        self.skipped.append(Skipped(subject=subject, reason=reason))

    def add(self, found: Difference, code: object, *, is_odd: bool = False) -> None:
        """Add a difference. Only a few inputs are shown, so its digest also covers the `code` that they come from."""
        named = digest("difference", found.subject, found.kind, found.input, found.before, found.after, code)
        (self.odd if is_odd else self.found).append(found.model_copy(update={"digest": named}))

    @property
    def record(self) -> Differences:
        return Differences(
            compared=Compared(subjects=len(self.inputs), inputs=sum(self.inputs.values())),
            inputs=self.inputs,
            skipped=tuple(dict.fromkeys(self.skipped)),
            found=ranked([*self.found, *self.odd]),
        )
