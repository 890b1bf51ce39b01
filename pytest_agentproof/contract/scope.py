"""Which variables exist at each point of a contract, so that an undefined one is refused as the file loads."""

from collections.abc import Iterable

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.source import Mistake, Span, suggestion
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import BUILT_IN, Slot, pieces

_IN_A_CONTRACT = "define it in 'cases', in given.fixtures, or with 'save' in an earlier step"


class Scope:
    def __init__(self, defined: Iterable[str], services: Iterable[str], *, hint: str = _IN_A_CONTRACT) -> None:
        self.defined = list(defined)
        self.hint = hint
        self.built_in = [*BUILT_IN, *(f"{name}.{part}" for name in (*services, "app") for part in ("port", "url"))]

    def mistakes_in(self, template: str, at: Span) -> list[Mistake]:
        found: list[Mistake] = []
        for name in dict.fromkeys(piece.name for piece in pieces(template) if isinstance(piece, Slot)):
            if name is None:
                fix = "write ${{ name }}, or $${{ for the characters themselves"
                found.append(Mistake(at, "this ${{ does not hold one variable's name", fix))
            elif len(found) < limits.MISTAKES and not self._has(name):
                fix = suggestion(name, [*self.defined, *self.built_in, "env.NAME", "secrets.NAME"])
                problem = f"nothing defines the variable '{name}'"
                found.append(Mistake(at.narrowed_to("${{").narrowed_to(name), problem, f"{fix}\n{self.hint}"))
        return found

    def _has(self, name: str) -> bool:
        head, _, rest = name.partition(".")
        return name in self.built_in or head in self.defined or (head in ("env", "secrets") and bool(rest))

    def mistakes_in_steps(self, steps: Iterable[Step]) -> list[Mistake]:
        """Check the variables of each step in turn, and add what it saves to the scope."""
        found = []
        for step in steps:
            found += [m for text, at, late in step.texts if not late for m in self.mistakes_in(text, at)]
            self.defined += step.saves
            found += [m for text, at, late in step.texts if late for m in self.mistakes_in(text, at)]
        return found
