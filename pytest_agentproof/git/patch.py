"""What a proof compares: two sides, each a tree with what it expects and how it is built."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_agentproof.contract.expectations import Expectations, load_expectations
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.settings import Policy, Settings
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.contract.source import Mistakes
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.dependencies import changed_manifests
from pytest_agentproof.git.env_files import masker_for
from pytest_agentproof.git.expectations import earlier_expectations, entries_in, files_in
from pytest_agentproof.git.location import Location
from pytest_agentproof.git.repository import Change, Entry, Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import SideName as SideName
from pytest_agentproof.paths import joined, within
from pytest_agentproof.record.masking import Masker


@dataclass(frozen=True, eq=False)
class Side:
    name: SideName
    commit: str
    tree: Tree
    expectations: Expectations
    settings: Settings
    """How this side is built and started."""


class Patch:
    """Paths are from the repository's top, unless said otherwise."""

    def __init__(self, repository: Repository, location: Location, vocabulary: Vocabulary) -> None:
        self.repository = repository
        self.location = location
        self.vocabulary = vocabulary
        self.project = location.project
        self.root = repository.top / location.project
        layout, tree = Layout(location.after_folder), location.after.tree
        new = load_expectations(self._files_in(tree, layout), layout, vocabulary)
        self.after = Side("after", location.after.commit, Tree(repository, tree), new, new.settings)
        old = new if self.is_empty else self.expectations_in(location.base_tree, Layout(location.before_folder))
        settings = _settings_of_base(old.settings, new.settings)
        self.before = Side("before", location.before.commit, Tree(repository, location.base_tree), old, settings)
        self.sides = (self.before, self.after)

    def _files_in(self, tree: str, layout: Layout) -> dict[str, bytes]:
        return files_in(self.repository, entries_in(self.repository, tree, self.project, layout), layout)

    def expectations_in(self, tree: str, layout: Layout) -> Expectations:
        """Load the contracts and settings of an earlier tree."""
        return earlier_expectations(self._files_in(tree, layout), layout, self.vocabulary, self.after.expectations)

    def require_readable(self) -> None:
        if mistakes := self.after.expectations.mistakes:
            raise Mistakes(mistakes)

    @property
    def is_empty(self) -> bool:
        return self.location.before.tree == self.location.after.tree

    @cached_property
    def changes(self) -> list[Change]:
        return [] if self.is_empty else self.repository.changes(self.before.tree.id, self.after.tree.id)

    @cached_property
    def checkout_tree(self) -> str:
        """The working tree, which with --head is neither side's."""
        if self.location.after.reason != "working tree":
            with suppress(WrongUsage):  # a merge is unfinished
                return self.repository.working_tree()
        return self.location.after.tree

    def inside(self, path: str) -> str | None:
        """Return the path from the project's root, or None if it lies outside the project."""
        return path[len(self.project) :].lstrip("/") if within(path, self.project) else None

    def shown(self, path: str) -> str:
        """Return a path as messages and ids give it: from the project's root, unless it lies outside."""
        return self.inside(path) or path

    def role(self, change: Change) -> Role | None:
        """Return a changed file's role. For a file that the base has, the base's layout decides."""
        side = self.after if change.status == "added" else self.before
        paths = map(self.inside, [change.path, *(side.tree.aliases(change.path) if side.expectations.files else ())])
        return next(filter(None, (side.expectations.layout.role(path) for path in paths if path)), None)

    @cached_property
    def code_changes(self) -> list[Change]:
        """The changes to the source and to ordinary tests."""
        return [change for change in self.changes if not self.role(change)]

    @property
    def policy(self) -> Policy:
        """The base's policy, so that a patch cannot loosen its own gate."""
        settings = self.before.expectations.settings
        return settings.config.policy if settings.node else Policy()

    @property
    def accepted_failures(self) -> tuple[str, ...]:
        """The base's `policy.known_failures`. In a merge queue the patch's count too, since they were approved."""
        approved = self.after.expectations.settings.config.policy.known_failures if self.location.merge_queue else ()
        return (*self.policy.known_failures, *approved)

    @cached_property
    def mask(self) -> Masker:
        names = self.before.expectations.secrets | self.after.expectations.secrets
        return masker_for(self.before.tree, self.project, (os.environ.get(name, "") for name in sorted(names)))

    @cached_property
    def changed_dependencies(self) -> list[str]:
        """The manifests whose change one shared environment cannot reflect."""
        if self.before.settings.config.setup and self.after.settings.config.setup:
            return []
        near = [c for c in self.changes if within(c.path, self.project) or within(self.project, joined(c.path, ".."))]
        return changed_manifests(self.repository, near, self.after.tree.id)

    def with_data(self, side: Side, wanted: Expectations) -> str:
        """Return a side's tree, with the data files of the contracts that will run in it."""
        files: dict[str, Entry | None] = {
            side.tree.real_path(joined(self.project, path)): Entry(*wanted.files[path].decode().split())
            for path in wanted.paths(Role.DATA)
            if wanted.files[path] != side.expectations.files.get(path)
        }
        return self.repository.tree_with(side.tree.id, files) if files else side.tree.id


def _settings_of_base(own: Settings, patched: Settings) -> Settings:
    """Return the settings to start the base with. If it does not say how to start an app, use the patch's."""
    if own is patched or own.node is None or (patched.config.app.runs and not own.config.app.runs):
        return patched
    # A stub or a database that only the patch's contracts name is no part of the base's behaviour.
    stubs = {name: spec for name, spec in patched.config.services.items() if spec.stub is not None}
    added = {
        "services": {**own.config.services, **{n: s for n, s in stubs.items() if n not in own.config.services}},
        "database": own.config.database or patched.config.database,
        "external": (*own.config.external, *patched.config.external),
    }
    return replace(own, config=own.config.model_copy(update=added))
