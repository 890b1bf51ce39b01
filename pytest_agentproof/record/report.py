"""A whole run: the content of report.json."""

from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from pytest_agentproof.errors import Unreadable
from pytest_agentproof.files import encoding_of, reading
from pytest_agentproof.record.base import Json, Note, Record, first_problem
from pytest_agentproof.record.comparisons import Comparison
from pytest_agentproof.record.differences import Differences
from pytest_agentproof.record.options import Depth, Options
from pytest_agentproof.record.pages import Pages
from pytest_agentproof.record.steps import Output, SideRecord
from pytest_agentproof.record.strength import Strength
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord

SCHEMA_VERSION = 1


class Result(StrEnum):
    FAILED = "failed"
    NEEDS_APPROVAL = "needs_approval"
    PROVEN = "proven"
    UNPROVEN = "unproven"

    @property
    def blocks(self) -> bool:
        return self in (Result.FAILED, Result.NEEDS_APPROVAL)


class Revision(Record):
    commit: str
    """For the working tree, the commit that it stands on."""
    tree: str
    dirty: bool = False
    reason: str = ""
    """Why this revision: `merge base with main`, `working tree`."""


class ChangedFile(Record):
    path: str
    """From the repository's top."""
    status: Literal["added", "changed", "removed"]
    role: Literal["implementation", "expectation"] = "implementation"
    """Contracts, settings, snapshots, data, tests and protected paths are expectations."""
    loaded_by: int = 0
    """How many contracts loaded the patch's version; ordinary tests count as one. With none it is unverified."""
    diff: str = ""
    """Its hunks, in unified form. Empty for a binary file; cut when long."""


class Hunk(Record):
    file: str
    line: int
    """Where it starts on the after side."""
    needed_by: tuple[str, ...] = ()
    """Contracts and tests that no longer pass without it."""
    breaks: tuple[str, ...] = ()
    """Those that it takes part in breaking."""
    undetermined: tuple[str, ...] = ()
    """Those for which a subset could not run, or the budget ran out."""
    reason: str = ""
    """Why subsets could not be run."""
    diff: str = ""


class Environment(Record):
    tool: str = ""
    python: str = ""
    interpreters: tuple[str, ...] = ()
    """The project's environments that were found and used, each with the reason."""
    platform: str = ""
    browser: str = ""
    packages: str = ""
    """A digest of the names and versions of the installed packages."""
    key: str = ""
    """A digest of all that a result depends on besides the trees. Earlier results are reused only under the same."""


class Gate(Record):
    """What the result depends on besides verdicts and edits."""

    require_proof: bool = False
    merge_queue: bool = False
    shard: tuple[int, int] | None = None
    """This run's number, from 1, and how many there are."""
    expected: int = 0
    """How many contracts the whole run has, all shards together."""
    approvers: tuple[str, ...] = ()
    """From the base's policy."""
    ask_to_compare: bool = False
    """From the base's policy, for the stop hook."""
    policy: Depth = Depth()
    """What the base's policy asks for. A run with weaker `options` covers nothing."""


class Report(Record):
    schema_version: int = SCHEMA_VERSION
    result: Result
    partial: bool = False
    """The command line narrowed the run, or its time ran out, so it cannot be `proven`."""
    approval: str | None = None
    """One digest that approves every edit of this run."""
    run: str = ""
    """The name of the run's folder."""
    started: str = ""
    seconds: float = 0
    command: Literal["pytest", "check"] = "pytest"
    """How it was run, which decides how options are spelled in advice: `--proof-approve` or `--approve`."""
    project: str = ""
    """The project's root, from the repository's top. Empty where they are the same."""
    before: Revision
    after: Revision
    options: Options = Options(tests="changed", strength="off")
    """Without `url`, which may hold a password. A report that has none is read as asking for this much."""
    gate: Gate = Gate()
    environment: Environment = Environment()
    contracts: tuple[ContractRecord, ...] = ()
    tests: tuple[OrdinaryTestRecord, ...] = ()
    edits: tuple[Edit, ...] = ()
    changes: tuple[ChangedFile, ...] = ()
    hunks: tuple[Hunk, ...] = ()
    strength: Strength = Strength()
    differences: Differences | None = None
    """Null unless they were asked for."""
    comparisons: tuple[Comparison, ...] = ()
    """What `agentproof compare` was asked on these trees. It decides nothing."""
    pages: Pages | None = None
    """Null if they are off, or no contract opens a page."""
    builds: dict[str, tuple[Output, ...]] = {}
    """The output of `setup`, `build` and `prepare`, under `before` and `after`."""
    notes: tuple[Note, ...] = ()
    agent: Json = None
    """With `--proof-log`: the diagnosis of the agent's run, as `agentproof doctor --format=json` prints it."""

    @property
    def judged(self) -> tuple[ContractRecord | OrdinaryTestRecord, ...]:
        return (*self.contracts, *self.tests)

    def as_reused(self) -> Self:
        """Return a copy in which every result is marked as reused from an earlier run."""
        reused = {"reused": True}
        contracts = [
            each.model_copy(
                update={name: side.model_copy(update=reused) for name, side in each if isinstance(side, SideRecord)}
            )
            for each in self.contracts
        ]
        tests = [each.model_copy(update=reused) for each in self.tests]
        return self.model_copy(update={"contracts": tuple(contracts), "tests": tuple(tests)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with reading(path):
                content = path.read_bytes()
                report = cls.model_validate_json(content.decode(encoding_of(content)))
        except ValidationError as error:
            raise Unreadable(f"{path} is not an agentproof report: {first_problem(error)}.") from None
        if report.schema_version > SCHEMA_VERSION:
            raise Unreadable(f"{path} has format {report.schema_version}. Upgrade pytest-agentproof to read it.")
        return report
