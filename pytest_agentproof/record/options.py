"""What a proof was asked to do."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.record.base import Record

Tests: TypeAlias = Literal["off", "changed", "affected", "all"]
Demand: TypeAlias = Literal["off", "report", "require"]
_WEAKEST_FIRST = ("off", "changed", "report", "affected", "all", "require")


class Depth(Record):
    """How far a proof looks. The policy sets it, and the command line may ask for another."""

    tests: Tests = "affected"
    strength: Demand = "report"
    differences: Demand = "off"
    pages: Demand = "off"

    def less_than(self, other: "Depth") -> list[str]:
        """The options in which this depth is weaker than another, such as `tests=off`."""
        rank = _WEAKEST_FIRST.index
        return [f"{name}={value}" for name, value in self if rank(value) < rank(getattr(other, name))]


class Options(Record):
    """Parsed once, from `pytest --proof-X` or `agentproof check --X`. Null leaves the choice to the policy."""

    command: Literal["pytest", "check"] = "check"
    base: str | None = None
    head: str | None = None
    approve: tuple[str, ...] = ()
    require: bool = False
    tests: Tests | None = None
    strength: Demand | None = None
    differences: Demand | None = None
    pages: Demand | None = None
    url: str | None = None
    holdout: Path | None = None
    explain: bool = False
    explain_budget: int = 40
    format: Literal["terminal", "agent"] = "terminal"
    reuse: bool = False
    """Results of earlier runs may stand in for new ones."""
    serial: bool = False
    workers: int = 1
    shard: tuple[int, int] | None = None
    only: tuple[str, ...] = ()
    """Ids of contracts. Nothing else runs."""
    quick: bool = False
    """Only the tests that the latest changes reach. The run is partial."""
    arguments: tuple[str, ...] = ()
    """What came after `--`, for the test runner."""
    python: str | None = None
    time_limit: float | None = None
    """Seconds after which ordinary tests are left unrun, and the proof is partial."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], folder: Path) -> Self:
        """Parse the values of either command line, by name. Relative paths start at `folder`."""
        values = {name: value for name, value in given.items() if value}
        if url := values.get("url"):
            if not url.startswith(("http://", "https://")):
                raise WrongUsage(f"'{url}' is not a URL. Write it like http://localhost:5173.")
            values["url"] = url.rstrip("/")
        if holdout := values.get("holdout"):
            values["holdout"] = (folder / Path(holdout).expanduser()).resolve()
        if not str(budget := values.get("explain_budget", 1)).isdecimal():
            raise WrongUsage(f"'{budget}' is not a valid budget for explaining. Give a number, such as 40.")
        return cls.model_validate(values)

    def depth(self, policy: Depth) -> Depth:
        return Depth(**{name: getattr(self, name) or value for name, value in policy})
