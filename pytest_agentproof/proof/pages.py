"""Which contracts' pages a proof compares, and when an earlier comparison still holds."""

import contextlib
import mimetypes
import shutil
from collections.abc import Sequence
from pathlib import Path

from pytest_agentproof.events import ContractJudged
from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.damage import to_approve
from pytest_agentproof.proof.findings import Findings
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.pages import Pages
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import ContractRecord


def pages_of(session: Session, proved: Sequence[ContractJudged]) -> tuple[Pages | None, Findings]:
    """Return what was found, and the damage that needs approval."""
    runner, patch = session.contract_runner, session.patch
    contracts = [each.contract for each in proved if runner.cases[each.contract.id].contract.uses_page]
    if not session.glances or not contracts:
        return None, Findings()
    # A lazy image, or one for another width, is first requested when the page is surveyed.
    changes_an_image = any(each.status != "added" and _is_image(each.path) for each in patch.code_changes)
    if not (contracts := [each for each in contracts if _is_worth_comparing(each, changes_an_image=changes_an_image)]):
        return Pages(), Findings()
    from pytest_agentproof.analysis.pages.compare import compare  # these import Playwright
    from pytest_agentproof.analysis.pages.looking import FirstAttempts

    attempts = [FirstAttempts(each.id, each.before, each.after) for each in contracts if each.before and each.after]
    # A comparison holds for the very attempts that it followed, on the very same trees.
    sides = [side for each in attempts for side in (each.before, each.after)]
    key = digest(session.environment_key, patch.before.commit, patch.after.tree.id, [_timeline(side) for side in sides])
    kept = patch.repository.cache / "results" / f"{digest(patch.project)}.pages" / f"{key}.json"
    if not (pages := _recall(kept, session.folder) if all(side.reused for side in sides) else None):
        pages = patch.mask(compare(session.glances, attempts))
        # What could not be seen may have met a busy machine, so it is tried again.
        if session.environment_key and not pages.skipped and all(each.images for each in pages.found if each.damage):
            _keep(pages, kept, session.folder)
    return pages, Findings(edits=to_approve(pages.found) if session.depth.pages == "require" else ())


def _timeline(record: SideRecord) -> list[tuple[str, object]]:
    return [(step.id, step.seconds) for step in record.steps]


def _recall(file: Path, evidence: Path) -> Pages | None:
    with contextlib.suppress(OSError, ValueError):
        pages = Pages.model_validate_json(file.read_bytes())
        _copy_images(pages, file.parent, evidence)
        return pages
    return None


def _keep(pages: Pages, file: Path, evidence: Path) -> None:
    with contextlib.suppress(OSError):
        remove(file.parent)
        _copy_images(pages, evidence, file.parent)
        write_atomically(file, pages.model_dump_json())


def _copy_images(pages: Pages, source: Path, target: Path) -> None:
    for name in (name for each in pages.found for name in each.images.values()):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def _is_image(path: str) -> bool:
    return (mimetypes.guess_type(path, strict=False)[0] or "").startswith("image/")


def _is_worth_comparing(contract: ContractRecord, *, changes_an_image: bool) -> bool:
    """Whether a contract lets the patch through, ran on both sides, and may have been served something else."""
    before, after = contract.before, contract.after
    if contract.held_out or contract.blocks or not before or not after or before == after:
        return False
    if Outcome.ERROR in (before.outcome, after.outcome):
        return False
    return changes_an_image or _received(before) != _received(after) or any(it.sha256 is None for it in after.loaded)


def _received(record: SideRecord) -> tuple[object, ...]:
    """Return what a side's pages received and logged. A changed status or header shows as an error in the console."""
    logged = [step.page.console_errors for step in record.steps if step.page]
    return {(each.name, each.sha256) for each in record.loaded if each.kind == "body"}, logged
