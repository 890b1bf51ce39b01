"""All that one revision expects: its contracts, settings, snapshots and data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from pytest_agentproof.contract.loading import load_contracts, load_settings
from pytest_agentproof.contract.model import Case, Contract
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.contract.source import Mistake, MistakeList, Span
from pytest_agentproof.contract.variables import names_in
from pytest_agentproof.grouping import grouped

SNAPSHOT_ENDINGS = (".json", ".txt", ".png")


@dataclass(frozen=True, eq=False)
class Expectations:
    layout: Layout
    files: Mapping[str, bytes]
    """Contents by path from the project's root. For a data file, any bytes that change when the file does."""
    settings: Settings = field(default_factory=Settings)
    contracts: Mapping[str, Contract] = field(default_factory=dict)
    mistakes: tuple[Mistake, ...] = ()
    unreadable: frozenset[str] = frozenset()
    """Files whose contracts, or settings, are not here because of a mistake."""

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {case.id: case for contract in self.contracts.values() for case in contract.cases}

    def paths(self, role: Role) -> list[str]:
        return self._by_role.get(role, [])

    @cached_property
    def _by_role(self) -> dict[Role | None, list[str]]:
        return grouped(sorted(self.files), self.layout.role)

    def snapshot_folder(self, case: Case) -> str:
        # By id, so that a contract keeps its snapshots when it moves.
        name = "".join(c if c.isalnum() or c in "-_[] " else quote(c, safe="").replace(".", "%2E") for c in case.id)
        return f"{self.layout.snapshots}/{name}"

    def snapshots_of(self, case: Case) -> dict[str, bytes]:
        """The contents of a case's stored snapshots, by file name."""
        names = [f"{name}{ending}" for name in sorted(case.snapshots) for ending in SNAPSHOT_ENDINGS]
        paths = {name: f"{self.snapshot_folder(case)}/{name}" for name in names}
        return {name: self.files[path] for name, path in paths.items() if path in self.files}

    @cached_property
    def secrets(self) -> set[str]:
        """The names of the environment variables that contracts and settings read as secrets."""
        names = names_in(self.settings.node.value if self.settings.node else None)
        names.update(*(contract.names for contract in self.contracts.values()))
        return {name.removeprefix("secrets.") for name in names if name.startswith("secrets.")}


def load_expectations(
    files: Mapping[str, bytes],
    layout: Layout,
    vocabulary: Vocabulary,
    *,
    like: Expectations | None = None,
    settings: Settings | None = None,
) -> Expectations:
    """Load a revision's files, and collect their mistakes. Files that are the same in `like` are not parsed again."""
    empty = Expectations(layout, files)
    problems = MistakeList()
    unreadable = set()
    names = empty.paths(Role.SETTINGS)
    if like and (names != like.paths(Role.SETTINGS) or any(files[name] != like.files[name] for name in names)):
        like = None
    if like and not like.unreadable.intersection(names):
        settings = like.settings
    elif len(names) > 1:
        problems.found.append(Mistake(Span(names[1]), f"{names[0]} holds the settings too", "keep one of them"))
    elif settings is None:
        with problems.part():
            settings = load_settings(files[names[0]], names[0], vocabulary) if names else Settings()
    if settings is None:
        unreadable.update(names)
    known = grouped(like.contracts.values() if like else (), lambda contract: contract.at.file)
    contracts: dict[str, Contract] = {}
    for path in empty.paths(Role.CONTRACT):
        count = len(problems.found)
        with problems.part():
            same = like and path not in like.unreadable and like.files.get(path) == files[path]
            for contract in known.get(path, []) if same else load_contracts(files[path], path, settings, vocabulary):
                _add(contract, contracts, problems)
        if len(problems.found) > count:
            unreadable.add(path)
    return Expectations(layout, files, settings or Settings(), contracts, tuple(problems.found), frozenset(unreadable))


def _add(contract: Contract, contracts: dict[str, Contract], problems: MistakeList) -> None:
    first = contracts.setdefault(contract.id, contract)
    if first is not contract:
        problem = f"the id '{contract.id}' is taken by {first.at.file}:{first.at.line}"
        problems.found.append(Mistake(contract.at, problem, "give this one an 'id' of its own"))
