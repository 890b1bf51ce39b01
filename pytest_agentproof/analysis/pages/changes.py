"""The changes that are no damage, without those that a second load of either side shows to be noise."""

from collections.abc import Iterator, Mapping, Sequence

from pytest_agentproof.analysis.differences.visiting import Visitor, on_both_sides
from pytest_agentproof.analysis.pages.looking import FirstAttempts, Look, Sight, Spot
from pytest_agentproof.analysis.pages.sources import Sources
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.changes import Changed, changes, may_be_noise, without_noise
from pytest_agentproof.record.pages import PageFinding

_MOST_CHANGES = 50
"""The most changes to list for one state at one width."""


def steady_changes(
    visitor: Visitor,
    contract: FirstAttempts,
    spots: Sequence[Spot],
    before: Mapping[Spot, Sight],
    after: Mapping[Spot, Sight],
    sources: Sources,
) -> Iterator[PageFinding]:
    """Yield each where it first shows."""
    changed: dict[Spot, list[Changed]] = {}
    told = set()
    for spot in spots:
        for change in changes(before[spot].page, after[spot].page):
            key = (change.kind, after[spot].url, *(it and it.path for it in (change.old, change.new)))
            if key not in told:
                told.add(key)
                changed.setdefault(spot, []).append(change)
    doubted = [spot for spot in changed if may_be_noise(before[spot].page, after[spot].page, sources.words)]

    def load_again(side: SideName) -> dict[Spot, Sight]:
        look = Look(visitor.case, side, lambda step, _: [spot.width for spot in doubted if spot.step == step])
        return look.walk(visitor.through(max(doubted).step).without_checks_failed_in(getattr(contract, side))).sights

    before_again, after_again = on_both_sides(visitor.runner, load_again) if doubted else ({}, {})
    for spot in doubted:
        if spot in before_again and spot in after_again:
            loads = (before[spot].page, before_again[spot].page), (after[spot].page, after_again[spot].page)
            changed[spot] = without_noise(changed[spot], *loads)
        else:
            del changed[spot]
    for spot, steady in changed.items():
        for kind, old, new, was, now in steady[:_MOST_CHANGES]:
            name = next(each.name for each in (new, old) if each)
            place = {"contract": contract.id, "url": after[spot].url, "width": spot.width, "element": name}
            facts = {"kind": kind, "before": was, "after": now, "digest": digest("page", kind, name, was, now)}
            yield PageFinding.model_validate(place | facts)
