"""From the contracts that open a page to what the patch changed and damaged there.

It all happens in further walks through their steps, once they have their verdicts, so looking cannot change one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from pytest_agentproof.analysis.differences.visiting import Visitor, on_both_sides
from pytest_agentproof.analysis.pages.confirming import Confirmation, Suspect, suspects
from pytest_agentproof.analysis.pages.looking import WIDTHS, Look, Sight, Spot
from pytest_agentproof.analysis.pages.sources import Sources
from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.changes import Changed, changes
from pytest_agentproof.judge.pages.damage import joined
from pytest_agentproof.judge.pages.pairing import pair
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.pages import PageFinding, Pages
from pytest_agentproof.record.steps import CheckOutcome, SideRecord, Status
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.processes import Stopped

_MOST_SUSPECTS, _MOST_CHANGES = 12, 50
"""Of one state at one width."""


def compare(runner: ContractRunner, contracts: Sequence[ContractRecord]) -> Pages:
    comparison, parts = _Comparison(runner), [Pages()]
    for contract in contracts:
        try:
            parts.append(comparison.of(contract))
        except Stopped:
            raise
        except Exception as error:  # a page can break any script that looks at it, and that must not lose the verdicts
            parts.append(Pages(skipped=(f"{contract.id}: looking failed with {type(error).__name__}: {error}"[:300],)))
    return joined(parts) or Pages()


class _Comparison:
    """It remembers what it has seen, since contracts share pages and pages share elements."""

    def __init__(self, runner: ContractRunner) -> None:
        self._runner = runner
        self._sources = Sources(runner.patch)
        self._walked: set[str] = set()
        self._compared: set[tuple[str, str]] = set()
        self._confirmed: set[object] = set()

    def of(self, contract: ContractRecord) -> Pages:
        case = self._runner.cases[contract.id]
        ways = {step: way for step, way in enumerate(_ways(case)) if case.contract.steps[step].uses_page}
        steps = [step for step, way in ways.items() if way not in self._walked and step < _impossible(contract.before)]
        if not steps:
            return Pages()
        visitor = Visitor(self._runner, case).through(steps[-1])

        def walk(side: SideName, wanted: Callable[[int, int], Sequence[int]]) -> Look:
            return Look(visitor.without_checks_at(_failing(getattr(contract, side))), side, wanted).walk()

        looks = on_both_sides(self._runner, partial(walk, wanted=lambda n, own: _widths(own) if n in steps else []))
        before, after = (look.sights for look in looks)
        self._walked.update(ways[spot.step] for spot in before.keys() & after.keys())
        spots = [spot for spot in after if spot in before and self._is_new(before[spot], after[spot])]
        differing = [spot for spot in spots if before[spot].digest != after[spot].digest]

        skipped = [f"{contract.id}: {look.problem}" for look in looks if look.problem][:1]
        found = list(self._damage(visitor, contract, differing, before, after, skipped))
        if changed := _changes(differing, before, after):  # a second load of the base tells what is only noise
            again = walk("before", lambda step, _: [spot.width for spot in changed if spot.step == step]).sights
            found += _steady(contract.id, changed, before, again, after)
        skipped += {
            f"{after[it].url} has too many elements, so its end is left out"
            for it in spots
            if not after[it].page.is_whole
        }
        return Pages(compared=len(spots), found=tuple(found), skipped=tuple(skipped))

    def _is_new(self, before: Sight, after: Sight) -> bool:
        """Where the sides went to different pages, as when one was sent to sign in, nothing can be paired."""
        is_new = (before.digest, after.digest) not in self._compared
        self._compared.add((before.digest, after.digest))
        return is_new and _route(before.url) == _route(after.url)

    def _damage(
        self,
        visitor: Visitor,
        contract: ContractRecord,
        spots: Sequence[Spot],
        before: dict[Spot, Sight],
        after: dict[Spot, Sight],
        skipped: list[str],
    ) -> Iterator[PageFinding]:
        old_errors = [error for sight in before.values() for error in sight.errors]
        height = next((step.page.height for step in (contract.after.steps if contract.after else ()) if step.page), 720)
        for width in dict.fromkeys(spot.width for spot in spots):
            suspected: dict[Spot, list[Suspect]] = {}
            known = set(self._confirmed)
            for spot in (spot for spot in spots if spot.width == width):
                new = {it.key: it for it in suspects(before[spot], after[spot], old_errors) if it.key not in known}
                if kept := [it for it in new.values() if not _is_expected(it.error, visitor.case)][:_MOST_SUSPECTS]:
                    suspected[spot] = kept
                    known.update(new)
            confirmation = Confirmation(visitor, suspected, self._sources)
            for suspect, finding in confirmation.confirmed((width, height)):
                self._confirmed.add(suspect.key)
                yield finding
            urls = sorted({after[spot].url for spot in confirmation.unreached})
            skipped += [
                f"{url} may be damaged at {width}, but a second run did not reach that page to confirm it"
                for url in urls
            ]


def _widths(own: int) -> list[int]:
    return list(dict.fromkeys((own, *WIDTHS)))


def _route(url: str) -> list[str]:
    """Its path, without the ids that each side makes up."""
    return [part for part in url.partition("?")[0].split("/") if not any(map(str.isdigit, part))]


def _ways(case: Case) -> Iterator[str]:
    """For each step, a digest of all that leads to the state after it."""
    way = digest(meaning.canonical([case.variables, case.contract.start.values]), case.contract.start.fixtures)
    for step in case.contract.steps:
        yield (way := digest(way, meaning.canonical([step.arguments, step.options])))


def _impossible(record: SideRecord | None) -> float:
    """The step whose action the base cannot do."""
    steps = record.steps if record else ()
    return next((number for number, step in enumerate(steps) if step.status is Status.FAILED), float("inf"))


def _failing(record: SideRecord | None) -> list[Place | None]:
    """The checks that a side fails, for which it is no use to wait."""
    steps = record.steps if record else ()
    return [check.at for step in steps for check in step.checks if check.outcome is CheckOutcome.FAILED]


def _is_expected(error: str, case: Case) -> bool:
    """The contract has its own say on such errors, or its routes are there to provoke them."""
    stated = {check.subject for step in case.contract.steps for check in step.stated if case.expected_by(check) != []}
    if error.startswith("logs"):
        return "console_errors" in stated or "routes" in case.contract.start.values
    return error.startswith("throws") and "page_errors" in stated


def _changes(spots: Sequence[Spot], before: dict[Spot, Sight], after: dict[Spot, Sight]) -> dict[Spot, list[Changed]]:
    """Each where it first shows."""
    found: dict[Spot, list[Changed]] = {}
    told = set()
    for spot in spots:
        for change in _between(before[spot], after[spot]):
            if (
                key := (change.kind, after[spot].url, *(it and it.path for it in (change.old, change.new)))
            ) not in told:
                told.add(key)
                found.setdefault(spot, []).append(change)
    return found


def _between(one: Sight, other: Sight) -> list[Changed]:
    return changes(one.page, other.page, pair(one.page, other.page))


def _steady(
    contract: str,
    changed: dict[Spot, list[Changed]],
    before: dict[Spot, Sight],
    again: dict[Spot, Sight],
    after: dict[Spot, Sight],
) -> Iterator[PageFinding]:
    for spot in (spot for spot in changed if spot in again):
        noise = [it for each in _between(before[spot], again[spot]) for it in (each.old, each.new) if it]
        places = {(it.parent and it.parent.path, it.tag) for it in noise}
        twice = {(each.kind, each.new, each.before) for each in _between(again[spot], after[spot])}
        for kind, old, new, was, now in changed[spot][:_MOST_CHANGES]:
            element = new or old
            is_noise = any((it.parent and it.parent.path, it.tag) in places for it in (old, new) if it)
            if element and (kind, new, was) in twice and not is_noise:
                named = digest("page", kind, element.name, was, now)
                where = {"contract": contract, "url": after[spot].url, "width": spot.width, "element": element.name}
                yield PageFinding.model_validate(where | {"kind": kind, "before": was, "after": now, "digest": named})
