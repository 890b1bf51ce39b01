"""Which runs of earlier proofs may stand for a new one.

A run on the patch is reused only if it was green and nothing that it depends on has changed. A run on the base is
reused only for the identical tree.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_agentproof.git.command import GitFailed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Change
from pytest_agentproof.judge.attempts import UNFINISHED, Attempt, Run, SideName
from pytest_agentproof.judge.schedule import Rerun, RunHistory
from pytest_agentproof.proof.cache import Cache, Cached
from pytest_agentproof.record.steps import media_of


class Origin(NamedTuple):
    """What a run depends on, besides the environment."""

    subject: object
    """Any value that says which checks run, and how."""
    side: SideName
    tree: str
    is_unaffected: Callable[[Run, Sequence[Change]], bool] | None = None
    """Whether a run on another tree was seen to use none of these changes. Without it, the trees must be identical."""
    is_same_on_both_sides: bool = False
    """The run does not depend on its side, so that of a patch can serve when its tree has become the base."""

    @property
    def key(self) -> object:
        return self.subject, self.side


class EarlierRuns:
    def __init__(self, patch: Patch, environment: str | None, *, evidence: Path | None = None) -> None:
        """`environment` is a hash of all else that a run depends on; with None, runs are kept only as hints.

        `evidence` is the folder of the runs' screenshots and traces. Those are large, so only one tree's are kept.
        """
        self._patch, self._evidence = patch, evidence
        self._cache = Cache[Run](patch, environment, most=1 if evidence else 3)

    def green_run(self, origin: Origin) -> Run | None:
        """Return a run that may stand for the patch's. A red one never does, since what it lacked may be there now."""
        kept = self._cache.recall(origin.key, None if origin.is_unaffected else origin.tree)
        return self._reused(origin, kept) if kept and not kept.result.red and self._still_holds(origin, kept) else None

    def base_run(self, origin: Origin) -> Run | None:
        kept = self._cache.recall(origin.key, origin.tree)
        if not kept and origin.is_same_on_both_sides:
            kept = self._cache.recall(origin._replace(side="after").key, origin.tree)
        return self._reused(origin, kept) if kept else None

    def newest(self, origin: Origin) -> Cached[Run] | None:
        """Return the latest run on any tree, in any environment. It only says what to try first."""
        return self._cache.newest(origin.key)

    def store_or_forget(self, origin: Origin, run: Run, histories: Mapping[str, RunHistory]) -> None:
        """Store a run for later proofs. If it cannot serve them, forget what is stored for its tree."""
        if not _can_serve(origin, run, histories):
            self.forget(origin)
            return
        if origin.side == "before" and (confirmed := list(_newly_confirmed(run, histories))):
            run = replace(run.updated(confirmed), reused=False)
        if run.reused or ((stored := self.newest(origin)) and stored.result is run):
            return
        if not self._holds_a_secret(run) and self._copy_media(origin, run, to_cache=True):
            self._cache.keep(origin.key, origin.tree, run)
        else:
            self.forget(origin)
        if origin.side == "after" and origin.is_same_on_both_sides:  # an older run as the base is now out of date
            self.forget(origin._replace(side="before"))

    def forget(self, origin: Origin) -> None:
        self._cache.forget(origin.key, origin.tree)

    def _still_holds(self, origin: Origin, kept: Cached[Run]) -> bool:
        if kept.tree == origin.tree:
            return True
        try:
            changes = self._patch.repository.changes(kept.tree, origin.tree)
        except GitFailed:  # its objects are gone
            return False
        return bool(origin.is_unaffected and origin.is_unaffected(kept.result, changes))

    def _reused(self, origin: Origin, kept: Cached[Run]) -> Run | None:
        return replace(kept.result, reused=True) if self._copy_media(origin, kept.result, to_cache=False) else None

    def _copy_media(self, origin: Origin, run: Run, *, to_cache: bool) -> bool:
        """Copy a run's screenshots and traces into the cache or out of it, and return whether all were there."""
        if not self._evidence:
            return True
        try:
            for name in (name for each in run.attempts.values() if each.record for name in media_of(each.record)):
                places = (self._evidence / name, self._cache.file_of(origin.key).with_suffix("") / name)
                source, target = places if to_cache else reversed(places)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        except OSError:
            return False
        return True

    def _holds_a_secret(self, run: Run) -> bool:
        attempts = (*run.attempts.values(), *run.uncollected.values())
        texts = ((a.test.id, a.test.case, a.message, a.where, a.traceback, a.output, *a.retries) for a in attempts)
        text = "\n".join(text for each in texts for text in each if text)
        return self._patch.mask(text) != text


def _can_serve(origin: Origin, run: Run, histories: Mapping[str, RunHistory]) -> bool:
    if run.broken or any(getattr(each.facts, origin.side) == "unstable" for each in histories.values()):
        return False
    if origin.side == "before":
        return not any(each.status in UNFINISHED for each in run.red.values())
    return not run.red or origin.is_same_on_both_sides


def _newly_confirmed(base: Run, histories: Mapping[str, RunHistory]) -> Iterator[Attempt]:
    """Yield the base's attempts with the repeats that agreed, so that a flip's base side is confirmed only once."""
    for name, history in histories.items():
        attempt, outcomes = base.attempts.get(name), tuple(history.outcomes(Rerun.CONFIRM, "before"))
        is_new = attempt and outcomes != attempt.confirming_outcomes
        if attempt and is_new and not any(history.disagreements(Rerun.CONFIRM, "before")):
            yield replace(attempt, confirming_outcomes=outcomes)
