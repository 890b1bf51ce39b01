"""What a rule reports. The fact, its evidence, the guesses and the advice are kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_agentproof.agent.timeline import Step


@dataclass(frozen=True, slots=True)
class Finding:
    fact: str
    """What the log shows, without any guess."""
    calls: Sequence[Step]
    """The calls that the finding is about."""
    explanations: tuple[str, ...]
    suggestion: str
    context: Sequence[Step] = ()
    """Other events that support the finding: the last check, the recovery, the message."""

    @property
    def events(self) -> list[int]:
        return sorted({step.number for step in (*self.calls, *self.context)})


def named(step: Step) -> str:
    return f"{step.tool} `{step.text}`" if step.text else step.tool
