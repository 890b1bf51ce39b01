"""The earlier versions of a patch's contracts, and how each differs from what is there now."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Literal, TypeAlias

from pytest_agentproof.contract import diff, meaning
from pytest_agentproof.contract.diff import FieldChange
from pytest_agentproof.contract.expectations import Expectations
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.meaning import canonical
from pytest_agentproof.contract.model import Case, Contract
from pytest_agentproof.contract.project import Role
from pytest_agentproof.contract.source import Span
from pytest_agentproof.git.expectations import pathspecs
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runners.contracts.baselines import stored_value

_SHOWN_CHARACTERS = 50_000
Category: TypeAlias = Literal["contract", "settings", "snapshot", "data", "protected"]


@dataclass(frozen=True)
class Contents:
    identity: str
    """A hash of the whole content, even where little of it is shown."""
    shown: Any = field(compare=False)
    picture: bytes | None = field(default=None, compare=False)

    @classmethod
    def of(cls, content: bytes | None) -> Any:
        if content is None:
            return MISSING
        identity = hashlib.sha256(content).hexdigest()
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text or len(text) > _SHOWN_CHARACTERS:
            picture = content if content.startswith(b"\x89PNG") else None
            return cls(identity, f"{len(content):,} bytes, SHA-256 {identity[:12]}", picture)
        return cls(identity, text)

    @classmethod
    def of_snapshot(cls, name: str, content: bytes | None) -> Any:
        """Identify a snapshot by its value, so that reformatting it is no edit."""
        if content is None or name.endswith(".png"):
            return cls.of(content)
        try:
            value = stored_value(name, content)
        except (ValueError, RecursionError):
            return cls.of(content)
        whole = cls.of(canonical(value).encode())
        return cls(whole.identity, value if len(content) <= _SHOWN_CHARACTERS else whole.shown)


def differing(field_name: str, path: str, old: bytes | None, new: bytes | None) -> FieldChange:
    return FieldChange(field_name, Contents.of(old), Contents.of(new), Span(path))


@dataclass(frozen=True, eq=False)
class Amendment:
    """A difference that may be an edit."""

    subject: str
    category: Category
    difference: FieldChange


@dataclass(frozen=True, eq=False)
class Version:
    """The expectations as they were on the base, or at the commit of the branch that brought in some contract."""

    expectations: Expectations
    commit: str
    on_base: bool
    shared: tuple[Amendment, ...]
    """The amendments to this version's settings and data, which several contracts may share."""


@dataclass(frozen=True, eq=False)
class Lineage:
    """An earlier version of a contract, what became of it, and the amendments in between."""

    version: Version
    earlier: Contract
    later: Contract | None
    amendments: tuple[Amendment, ...]
    """The contract's own amendments, and the shared ones that affect it."""

    @cached_property
    def cases(self) -> dict[Case, Case | None]:
        return diff.pair_cases(self.earlier, self.later)

    def key(self, earlier: Case) -> str:
        return f"{self.version.commit}:{earlier.id}"


class History:
    def __init__(self, patch: Patch) -> None:
        self.patch = patch
        self.base = self._version(patch.before.expectations, patch.before.commit, on_base=True)
        pairs = diff.pair(patch.before.expectations.contracts.values(), patch.after.expectations.contracts.values())
        self.on_base = {later: earlier for earlier, later in pairs.items() if later}
        found = [self._lineage(self.base, earlier, later) for earlier, later in pairs.items()]
        self.lineages = [lineage for lineage in (*found, *self._on_the_branch()) if lineage.amendments]
        self._by_case: dict[Case | None, list[tuple[Lineage, Case]]] = {}
        for lineage in self.lineages:
            for earlier, later in lineage.cases.items():
                self._by_case.setdefault(later, []).append((lineage, earlier))

    def originals(self, case: Case | None) -> list[tuple[Lineage, Case]]:
        """The amended earlier versions of a case; for None, the cases that are gone."""
        return self._by_case.get(case, [])

    def _version(self, expectations: Expectations, commit: str, *, on_base: bool) -> Version:
        now = self.patch.after.expectations
        if expectations is now:
            return Version(expectations, commit, on_base, ())
        name = next(iter(now.paths(Role.SETTINGS)), now.layout.settings)
        differences = diff.settings_differences(expectations.settings, now.settings)
        if expectations.settings.node is None:  # first settings are free, unless they make a failing contract pass
            differences = [replace(d, addition=True) for d in differences if not d.field.startswith("policy")]
        shared = [Amendment(name, "settings", difference) for difference in differences]
        return Version(expectations, commit, on_base, (*shared, *self._data(expectations)))

    def _data(self, expectations: Expectations) -> Iterator[Amendment]:
        now = self.patch.after.expectations
        for path in expectations.paths(Role.DATA):
            moved = now.layout.folder + path.removeprefix(expectations.layout.folder)
            if (new := now.files.get(moved)) != (old := expectations.files[path]):
                blobs = [stamp.decode().split()[1] if stamp else None for stamp in (old, new)]
                contents = self.patch.repository.read(filter(None, blobs))
                renamed = new is None and old in now.files.values()  # whatever named it has changed too
                if blobs[0] != blobs[1]:
                    difference = differing("content", moved, *(contents.get(blob or "") for blob in blobs))
                    yield Amendment(path, "data", replace(difference, addition=renamed))

    def _lineage(self, version: Version, earlier: Contract, later: Contract | None) -> Lineage:
        if later is None:
            gone = FieldChange("contract", earlier.requirement, MISSING, earlier.at)
            return Lineage(version, earlier, None, (Amendment(earlier.id, "contract", gone),))
        if version.expectations is self.patch.after.expectations:
            return Lineage(version, earlier, later, ())
        own = [Amendment(later.id, "contract", difference) for difference in diff.contract_differences(earlier, later)]
        shared = [
            amendment for amendment in version.shared if self._reaches(amendment, earlier, later, version.expectations)
        ]
        return Lineage(version, earlier, later, (*own, *self._snapshots(version.expectations, earlier, later), *shared))

    def _snapshots(self, expectations: Expectations, earlier: Contract, later: Contract) -> Iterator[Amendment]:
        now = self.patch.after.expectations
        for old, new in diff.pair_cases(earlier, later).items():
            stored = now.snapshots_of(new) if new else {}
            for name, content in expectations.snapshots_of(old).items() if new else ():
                stem = PurePosixPath(name).stem
                # Its ending follows the type of its value; a .json is read before a .txt.
                alike = (n for n in stored if n.endswith(".png") == name.endswith(".png"))
                successor = next((n for n in alike if PurePosixPath(n).stem == stem), name)
                before = Contents.of_snapshot(name, content)
                after = Contents.of_snapshot(successor, stored.get(successor))
                if new and before != after:
                    at = Span(f"{now.snapshot_folder(new)}/{successor}")
                    yield Amendment(new.id, "snapshot", FieldChange(f"snapshot {stem}", before, after, at))

    def _reaches(self, amendment: Amendment, earlier: Contract, later: Contract, expectations: Expectations) -> bool:
        field = amendment.difference.field
        if amendment.category == "data":
            name = PurePosixPath(amendment.subject).name.encode()
            naming = [path for path in expectations.paths(Role.CONTRACT) if name in expectations.files[path]]
            in_settings = any(name in expectations.files[path] for path in expectations.paths(Role.SETTINGS))
            return in_settings or not naming or earlier.at.file in naming
        if field.startswith("states."):
            return meaning.of_contract(earlier) != meaning.of_contract(later)
        return not field.startswith("policy")

    def _on_the_branch(self) -> Iterator[Lineage]:
        """Each contract that the branch brought in, as it was first committed."""
        patch = self.patch
        if patch.before.commit == patch.after.commit or patch.is_empty:
            return
        patterns = pathspecs(patch.project, patch.after.expectations.layout)
        commits = patch.repository.commits_between(patch.before.commit, patch.after.commit, patterns)
        new = [contract for contract in patch.after.expectations.contracts.values() if contract not in self.on_base]
        claimed: set[Contract] = set()
        for commit in commits:
            expectations = self._expectations_at(commit)
            parent = (
                self._expectations_at(f"{commit}^")
                if patch.repository.commit(f"{commit}^")
                else patch.before.expectations
            )
            kept = diff.pair(expectations.contracts.values(), parent.contracts.values())
            brought = [
                c for c, earlier in kept.items() if not earlier and c.id not in patch.before.expectations.contracts
            ]
            version = self._version(expectations, commit, on_base=False) if brought else self.base
            for earlier, later in diff.pair(brought, new).items():
                if later not in claimed:
                    yield self._lineage(version, earlier, later)
                claimed.update([later] if later else [])

    def _expectations_at(self, commit: str) -> Expectations:
        return self.patch.expectations_in(commit, self.patch.after.expectations.layout)
