"""Which amendments are edits, now that the earlier versions have run on the patch."""

import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.location import Location, conftests
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.paths import matches
from pytest_agentproof.proof.contracts.lineage import Amendment, Contents, History, differing
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.contracts.checking import place

_WORST_FIRST = (Outcome.FAILED, Outcome.BLOCKED, Outcome.ERROR, Outcome.PASSED)


def edits_of(history: History, originals: Mapping[str, SideRecord], folder: Path) -> list[Edit]:
    """Return the edits. `originals` has the run of each earlier version on the patch, by its lineage's key."""
    patch = history.patch
    outcomes: dict[Amendment, list[Outcome]] = {a: [] for a in history.base.shared if not a.difference.addition}
    shown: dict[Amendment, SideRecord] = {}
    for lineage in history.lineages:
        runs = [originals[key] for key in map(lineage.key, lineage.cases) if key in originals]
        ran = [run.outcome for run in runs]
        broken = any(outcome is not Outcome.PASSED for outcome in ran)
        # What only adds a demand is to blame when nothing else is.
        blamed = [a for a in lineage.amendments if not a.difference.addition] or (lineage.amendments if broken else ())
        for amendment in blamed if lineage.version.on_base or broken else ():
            outcomes.setdefault(amendment, []).extend(ran)
        if blamed and broken:
            shown.setdefault(blamed[0], next(run for run in runs if run.outcome is not Outcome.PASSED))
    outcomes |= {
        amendment: [] for amendment in (*_unreadable(patch), *_protected(patch), *_first_known_failures(patch))
    }
    edits = (
        as_edit(amendment, min(ran, key=_WORST_FIRST.index, default=None), folder, shown.get(amendment))
        for amendment, ran in outcomes.items()
    )
    return list({edit.digest: edit for edit in edits}.values())


def digest_of(amendment: Amendment) -> str:
    difference = amendment.difference
    values = [v.identity if isinstance(v, Contents) else _shown(v) for v in (difference.old, difference.new)]
    return digest(amendment.subject, difference.field, difference.kind, *values)


def as_edit(amendment: Amendment, original: Outcome | None, folder: Path, run: SideRecord | None = None) -> Edit:
    difference, named = amendment.difference, digest_of(amendment)
    images = {}
    for age, value in (("old", difference.old), ("new", difference.new)):
        if isinstance(value, Contents) and value.picture:
            images[age] = f"edits/{named}-{age}.png"
            write_atomically(folder / images[age], value.picture)
    return Edit(
        digest=named,
        subject=amendment.subject,
        category=amendment.category,
        kind=difference.kind,
        field=difference.field,
        old=_shown(difference.old),
        new=_shown(difference.new),
        original=original,
        original_run=run,
        at=difference.at and place(difference.at),
        images=images,
    )


def _shown(value: Any) -> Any:
    return None if value is MISSING else value.shown if isinstance(value, Contents) else value


def _unreadable(patch: Patch) -> Iterator[Amendment]:
    """Changes to files that the base cannot read. Nobody can tell what they weaken, so each is an edit."""
    for path in sorted(patch.before.expectations.unreadable):
        old, new = patch.before.expectations.files[path], patch.after.expectations.files.get(path)
        if old != new:
            is_settings = patch.before.expectations.layout.role(path) is Role.SETTINGS
            field = "file (unreadable on the base)"
            yield Amendment(path, "settings" if is_settings else "contract", differing(field, path, old, new))


def _first_known_failures(patch: Patch) -> Iterator[Amendment]:
    """A project's first settings are free, but for the failures that they accept."""
    expectations = patch.after.expectations
    listed = expectations.settings.config.policy.known_failures
    if listed and not patch.before.expectations.settings.node:
        path = expectations.layout.settings
        yield Amendment(path, "settings", differing("policy.known_failures", path, None, "\n".join(listed).encode()))


def conftest_amendment(repository: Repository, location: Location) -> Amendment | None:
    old, new = conftests(repository, location)
    path = Layout(location.after_folder).conftest
    return None if old == new else Amendment(path, "protected", differing("content", path, old, new))


def _protected(patch: Patch) -> Iterator[Amendment]:
    if any(patch.role(change) is Role.CONFTEST for change in patch.changes):
        yield from filter(None, [conftest_amendment(patch.repository, patch.location)])
    changes = [change for change in patch.changes if matches(change.path, patch.policy.protect, patch.project)]
    contents = patch.repository.read(entry.blob for change in changes for entry in (change.old, change.new))
    for change in changes:
        path = posixpath.relpath(change.path, patch.project or ".")
        old, new = (
            contents.get(e.blob, e.blob.encode() if e.blob.strip("0") else None) for e in (change.old, change.new)
        )
        if old == new:
            yield Amendment(
                path, "protected", differing("mode", path, change.old.mode.encode(), change.new.mode.encode())
            )
        else:
            yield Amendment(path, "protected", differing("content", path, old, new))
