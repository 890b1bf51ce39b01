"""From the contracts that open a page to what the patch changed and damaged there.

What their own attempts did not show is seen in further walks through their steps, once they have their verdicts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pytest_agentproof.analysis.differences.visiting import Visitor, on_both_sides
from pytest_agentproof.analysis.pages.changes import steady_changes
from pytest_agentproof.analysis.pages.confirming import Confirmation, Suspect, suspects
from pytest_agentproof.analysis.pages.glancing import Glances
from pytest_agentproof.analysis.pages.looking import Look, Sight, Spot, all_widths
from pytest_agentproof.analysis.pages.sources import Sources
from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.damage import gist, joined
from pytest_agentproof.record.pages import PageFinding, Pages
from pytest_agentproof.record.steps import CheckOutcome, SideRecord, Status
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.runtime.processes import Stopped

_MOST_SUSPECTS = 12
"""The most suspects to confirm for one state at one width."""


def compare(glances: Glances, contracts: Sequence[ContractRecord]) -> Pages:
    comparison, parts = _Comparison(glances), [Pages()]
    for contract in contracts:
        try:
            parts.append(comparison.of(contract))
        except Stopped:
            raise
        except Exception as error:  # a fault in comparing must not lose the verdicts
            parts.append(Pages(skipped=(f"{contract.id}: looking failed with {type(error).__name__}: {error}"[:300],)))
    return joined(parts) or Pages()


class _Comparison:
    """Compares pages, and remembers what it has seen, since contracts share pages and pages share elements."""

    def __init__(self, glances: Glances) -> None:
        self._glances, self._runner = glances, glances.runner
        self._sources = Sources(self._runner.patch)
        self._walked: set[str] = set()
        self._compared: set[tuple[str, str]] = set()
        self._confirmed: set[object] = set()

    def of(self, contract: ContractRecord) -> Pages:
        case = self._runner.cases[contract.id]
        ways = {step: way for step, way in enumerate(_ways(case)) if case.contract.steps[step].uses_page}
        steps = [step for step, way in ways.items() if way not in self._walked and step < _impossible(contract.before)]
        if not (steps := [step for step in steps if not self._glances.changed_nothing(case, step)]):
            return Pages()
        visitor = Visitor(self._runner, case)
        old, new = on_both_sides(self._runner, partial(self._look, visitor, contract, steps))
        before, after = old.sights, new.sights
        self._walked.update(way for step, way in ways.items() if old.has_seen(step) and new.has_seen(step))
        shared = [spot for spot in sorted(after, key=lambda spot: spot.step) if spot in before and spot.step in steps]
        # Where the sides went to different pages, as when one was sent to sign in, nothing can be paired.
        apart = [spot for spot in shared if _route(before[spot].url) != _route(after[spot].url)]
        spots = [spot for spot in shared if spot not in apart and self._is_new(before[spot], after[spot])]
        differing = [spot for spot in spots if before[spot].digest != after[spot].digest]

        unseen = [spot for spot in before if spot.step in steps and spot not in after and not new.has_seen(spot.step)]
        is_hidden = bool(unseen) and not self._may_not_repeat(new)  # any damage could hide there
        parts = [_unseen(new, min(unseen), before, "could not be checked for damage")] if is_hidden else []
        parts += self._damage(visitor.through(steps[-1]), contract, differing, before, after)
        found = tuple(steady_changes(visitor.through(steps[-1]), contract, differing, before, after))
        failed = [look.problem for look in (old, new) if look.problem and not all(map(look.has_seen, steps))]
        skipped = [f"{contract.id}: {problem}" for problem in failed[:1] if not is_hidden]
        skipped += [f"{contract.id}: the base shows {before[it].url}, and the patch {after[it].url}" for it in apart]
        cut = [after[spot].url for spot in spots if not after[spot].page.is_whole]
        skipped += [f"{url} has too many elements, so its end is left out" for url in cut]
        return joined([*parts, Pages(compared=len(spots), found=found, skipped=tuple(skipped))]) or Pages()

    def _look(self, visitor: Visitor, contract: ContractRecord, steps: Sequence[int], side: SideName) -> Look:
        """Add what the contract's own attempt did not show."""
        record: SideRecord = getattr(contract, side)
        look, visitor = self._glances.take(visitor.case, side), visitor.without_checks_failed_in(record)

        def walk(wanted: Sequence[int], *, with_care: bool) -> None:
            look.wanted = lambda step, own: all_widths(step, own) if step in wanted else []
            look.walk(replace(visitor.through(wanted[-1]), is_patient=with_care), fresh=with_care)

        if untried := [step for step in steps if step not in look.tried]:
            walk(untried, with_care=False)
        # Our haste, or our resizing between two steps, may be why a walk failed where the attempt did not.
        for step in (step for step in steps if not look.has_seen(step) and _got_through(record, step)):
            look.problem = ""
            walk([step], with_care=True)
            if not look.has_seen(step):
                break
        return look

    def _may_not_repeat(self, look: Look) -> bool:
        """Whether the steps may fail a second time, because they ran on a server or database that outlasts them."""
        return not look.failed and bool(self._runner.options.url or self._runner.keeps_state_outside)

    def _is_new(self, before: Sight, after: Sight) -> bool:
        is_new = (before.digest, after.digest) not in self._compared
        self._compared.add((before.digest, after.digest))
        return is_new

    def _damage(
        self,
        visitor: Visitor,
        contract: ContractRecord,
        spots: Sequence[Spot],
        before: dict[Spot, Sight],
        after: dict[Spot, Sight],
    ) -> Iterator[Pages]:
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
            confirmation = Confirmation(visitor, suspected, self._sources, before)
            for suspect, finding in confirmation.confirmed((width, height)):
                self._confirmed.add(suspect.key)
                yield Pages(found=(finding,))
            for spot, look in confirmation.unreached.items():
                yield _unseen(look, spot, before, f"seemed damaged ({suspected[spot][0]}), and could not be checked")


def _unseen(look: Look, spot: Spot, before: Mapping[Spot, Sight], what: str) -> Pages:
    """Return the finding for a page that was seen on the base, and that two tries on the patch failed to show."""
    url, problem = before[spot].url, f"{what}: {look.problem or 'it left the app'}"
    facts = {"element": "the page", "kind": "error", "before": "can be checked", "after": problem, "damage": True}
    place = {"contract": look.case.id, "url": url, "width": spot.width}
    named = digest("page", look.case.id, _route(url), gist(problem))
    return Pages(found=(PageFinding.model_validate(facts | place | {"digest": named}),))


def _route(url: str) -> list[str]:
    """Return a URL's path without the ids that each side makes up."""
    return [part for part in url.partition("?")[0].split("/") if not any(map(str.isdigit, part))]


def _ways(case: Case) -> Iterator[str]:
    """Yield, for each step, a digest of all that leads to the state after it."""
    way = digest(meaning.canonical([case.variables, case.contract.start.values]), case.contract.start.fixtures)
    for step in case.contract.steps:
        yield (way := digest(way, meaning.canonical([step.arguments, step.options])))


def _impossible(record: SideRecord | None) -> float:
    """Return the number of the step whose action the base cannot do, or infinity."""
    steps = record.steps if record else ()
    return next((number for number, step in enumerate(steps) if step.status is Status.FAILED), float("inf"))


def _got_through(record: SideRecord, step: int) -> bool:
    """Whether the attempt did this step, and found a page there."""
    checks = (check for each in record.steps[: step + 1] for check in each.checks if check.subject == "status")
    return record.steps[step].status is Status.COMPLETED and all(it.outcome is not CheckOutcome.FAILED for it in checks)


def _is_expected(error: str, case: Case) -> bool:
    """Whether the contract checks such errors itself, or has routes that are there to provoke them."""
    stated = {check.subject for step in case.contract.steps for check in step.stated if case.expected_by(check) != []}
    if error.startswith("logs"):
        return "console_errors" in stated or "routes" in case.contract.start.values
    return error.startswith("throws") and "page_errors" in stated
