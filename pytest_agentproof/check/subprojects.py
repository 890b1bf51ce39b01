"""Folders of the project that have contracts of their own. Those that the patch touches are proved with it."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.errors import Refusal
from pytest_agentproof.events import Finished
from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.location import Location, project_at
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge import differences
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages import damage
from pytest_agentproof.judge.strength import combined
from pytest_agentproof.paths import within, within_any
from pytest_agentproof.places import is_sample
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.pages import Pages
from pytest_agentproof.record.report import Report
from pytest_agentproof.record.strength import Strength
from pytest_agentproof.record.verdicts import Edit


def touched_by(patch: Patch) -> tuple[list[Location], list[Edit], list[Note]]:
    """Return the subprojects to prove, an edit for each that is removed, and a note of the others."""
    old, new = (set(_subprojects(side.tree, patch)) for side in patch.sides)
    touched = {each for each in old | new if any(within(change.path, each) for change in patch.changes)}
    locations = [project_at(patch.repository, patch.location, project) for project in sorted(touched & new)]
    removed = [
        Edit(digest=digest("subproject", each), subject=f"{patch.inside(each)}/", kind="removed", field="contracts")
        for each in sorted(touched - new - {location.moved_from for location in locations})
    ]
    untouched = [f"{patch.inside(each)}/" for each in sorted(new - touched)]
    said = (
        f"The patch does not change {listed(untouched)}, so its contracts did not run. Run a proof there to see them."
    )
    return locations, removed, [Note(kind="subproject", message=said)] if untouched else []


def _subprojects(tree: Tree, patch: Patch) -> Iterator[str]:
    """Yield the outermost subprojects. The proof of each finds the ones inside it."""
    layout, found = Layout(), list[str]()
    parts = [path.partition(f"/{layout.folder}/") for path in tree.files(patch.project) if f"/{layout.folder}/" in path]
    candidates = {
        "".join(part): part[0]
        for part in parts
        if layout.role(f"{layout.folder}/{part[2]}") in (Role.CONTRACT, Role.SETTINGS)
        and (inside := patch.inside(part[0]))
        and not is_sample(f"{inside}/{layout.folder}")
        and not within(inside, patch.after.expectations.layout.folder)
    }
    for path, content in sorted(tree.read(candidates).items(), key=lambda item: len(candidates[item[0]])):
        is_ours = path.endswith(layout.settings) or re.search(rb"\brequirement\W?:", content)
        if is_ours and not within_any(candidates[path], found):
            found.append(candidates[path])
            yield candidates[path]


def _strength_with_prefix(strength: Strength, prefix: str) -> Strength:
    gaps = (
        gap.model_copy(update={"flips": {f"{prefix}/{name}": verdict for name, verdict in gap.flips.items()}})
        for gap in strength.gaps
    )
    return strength.model_copy(update={"gaps": tuple(gaps)})


def _pages_with_prefix(pages: Pages, prefix: str) -> Pages:
    found = []
    for each in pages.found:
        at = each.at and each.at.model_copy(update={"file": f"{prefix}/{each.at.file}"})
        found.append(each.model_copy(update={"contract": f"{prefix}/{each.contract}", "at": at}))
    return pages.model_copy(update={"found": tuple(found)})


def joined(report: Report, finished: Finished, patch: Patch, folder: Path) -> Report:
    """Add a subproject's findings to the report, and its screenshots to the report's folder."""
    if finished.problem:
        raise Refusal(finished.problem)
    inner, prefix = finished.report, patch.shown(finished.report.project)
    shutil.copytree(
        finished.folder, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("report.*", "patch.diff", ".lock")
    )
    contracts = [c.model_copy(update={"id": f"{prefix}/{c.id}", "file": f"{prefix}/{c.file}"}) for c in inner.contracts]
    edits = [edit.model_copy(update={"subject": f"{prefix}/{edit.subject}"}) for edit in inner.edits]
    cures = (note for note in inner.notes if note.kind in ("ignored-file", "conftest"))
    notes = [note.model_copy(update={"message": f"In {prefix}/: {note.message}"}) for note in cures]
    gate = {
        "expected": report.gate.expected + inner.gate.expected,
        "require_proof": report.gate.require_proof or inner.gate.require_proof,
    }
    inner_changes = {
        change.path: change for change in inner.changes if change.role == "expectation" or change.loaded_by
    }
    compared = differences.joined([report.differences, inner.differences])
    return report.model_copy(
        update={
            "contracts": (*report.contracts, *contracts),
            "edits": tuple(differences.still_open([*report.edits, *edits], compared)),
            "differences": compared,
            "pages": damage.joined([report.pages, inner.pages and _pages_with_prefix(inner.pages, prefix)]),
            "changes": tuple(inner_changes.get(change.path, change) for change in report.changes),
            "strength": combined([report.strength, _strength_with_prefix(inner.strength, prefix)]),
            "notes": (*report.notes, *notes),
            "gate": report.gate.model_copy(update=gate),
        }
    )
