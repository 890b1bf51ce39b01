"""From the contracts that open a page to what the patch changed and damaged there.

What their own attempts did not show is seen in further walks through their steps, once they have their verdicts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pytest_agentproof.analysis.differences.visiting import Unreachable, Visitor, on_both_sides
from pytest_agentproof.analysis.pages.changes import steady_changes
from pytest_agentproof.analysis.pages.confirming import Confirmation, Settled, suspects
from pytest_agentproof.analysis.pages.glancing import Glances
from pytest_agentproof.analysis.pages.looking import FirstAttempts, Look, Sight, Spot, all_widths
from pytest_agentproof.analysis.pages.sources import Sources
from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.model import Case
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.pages.damage import gist, joined
from pytest_agentproof.record.pages import PageFinding, Pages
from pytest_agentproof.record.steps import CheckOutcome, PageView, SideRecord, Status
from pytest_agentproof.runtime.processes import Stopped


def compare(glances: Glances, contracts: Sequence[FirstAttempts]) -> Pages:
    comparison, parts = _Comparison(glances), [Pages()]
    for contract in contracts:
        try:
            parts += comparison.of(contract)
        except Stopped:
            raise
        except Exception as error:  # a fault in comparing must neither lose the verdicts nor pass for "no damage"
            page = _first_page(contract)
            problem = f"could not be checked for damage: {type(error).__name__}: {error}"[:300]
            parts.append(_unchecked(contract.id, page.url, page.width, problem))
    return joined(parts) or Pages()


class _Comparison:
    """Compares pages, and remembers what it has seen, since contracts share pages and pages share elements."""

    def __init__(self, glances: Glances) -> None:
        self._glances, self._runner = glances, glances.runner
        self._sources = Sources(self._runner.patch)
        self._walked: set[str] = set()
        self._compared: set[object] = set()
        self._settled = Settled()

    def of(self, contract: FirstAttempts) -> Iterator[Pages]:
        case = self._runner.cases[contract.id]
        ways = {step: way for step, way in enumerate(_ways(case)) if case.contract.steps[step].uses_page}
        steps = [step for step, way in ways.items() if way not in self._walked and _both_can_do(contract, step)]
        if not (steps := [step for step in steps if not self._glances.shows_nothing_new(case, step)]):
            return
        visitor = Visitor(self._runner, case)
        old, new = on_both_sides(self._runner, partial(self._look, visitor, contract, steps))
        before, after = old.sights, new.sights
        self._walked.update(way for step, way in ways.items() if old.has_seen(step) and new.has_seen(step))
        shared = [spot for spot in sorted(after, key=lambda spot: spot.step) if spot in before and spot.step in steps]
        # Where the sides went to different pages, as when one was sent to sign in, nothing can be paired.
        apart = [spot for spot in shared if _route(before[spot].url) != _route(after[spot].url)]
        spots = [spot for spot in shared if spot not in apart and self._is_new(before[spot], after[spot], case)]
        differing = [spot for spot in spots if before[spot].digest != after[spot].digest]

        unseen = [spot for spot in before if spot.step in steps and spot not in after and not new.has_seen(spot.step)]
        if is_hidden := bool(unseen) and not self._may_not_repeat(new):  # any damage could hide there
            spot = min(unseen)
            yield _unchecked(
                case.id, before[spot].url, spot.width, f"could not be checked for damage: {new.why_unseen}"
            )
        failed = [look.problem for look in (old, new) if look.problem and not all(map(look.has_seen, steps))]
        skipped = [f"{contract.id}: {problem}" for problem in failed[:1] if not is_hidden]
        skipped += [f"{contract.id}: the base shows {before[it].url}, and the patch {after[it].url}" for it in apart]
        cut = [after[spot].url for spot in spots if not after[spot].page.is_whole]
        skipped += [f"{url} has too many elements, so its end is left out" for url in cut]
        busy = [after[spot].url for spot in spots if after[spot].page.untested_controls and after[spot].page.is_whole]
        skipped += [f"{url} has too many controls, so its last ones may be covered unnoticed" for url in busy]
        yield Pages(compared=len(spots), skipped=tuple(skipped))
        yield from self._damage(visitor, contract, differing, before, after)
        yield Pages(found=tuple(steady_changes(visitor, contract, differing, before, after, self._sources)))

    def _look(self, visitor: Visitor, contract: FirstAttempts, steps: Sequence[int], side: SideName) -> Look:
        """Add what the contract's own attempt did not show."""
        record: SideRecord = getattr(contract, side)
        look, visitor = self._glances.take(visitor.case, side), visitor.without_checks_failed_in(record)

        def walk(wanted: Sequence[int], *, with_care: bool) -> None:
            look.wanted = lambda step, own: all_widths(step, own) if step in wanted else []
            look.walk(replace(visitor.through(wanted[-1]), is_patient=with_care), fresh=with_care)

        if untried := [step for step in steps if step not in look.tried]:
            walk(untried, with_care=False)
        # Our haste, or our resizing between two steps, may be why a walk failed where the attempt did not.
        unsure = (step for step in steps if not look.has_seen(step) or step in look.doubtful)
        for step in (step for step in unsure if _got_through(record, step)):
            look.problem = ""
            walk([step], with_care=True)
            if not look.has_seen(step):
                break
        return look

    def _may_not_repeat(self, look: Look) -> bool:
        """Whether the steps may fail a second time, because they ran on a server or database that outlasts them."""
        return not look.failed and bool(self._runner.options.url or self._runner.keeps_state_outside)

    def _is_new(self, before: Sight, after: Sight, case: Case) -> bool:
        # An error that one contract expects is damage in another.
        state = (before.digest, after.digest, *_unexpected(after.errors, case))
        is_new = state not in self._compared
        self._compared.add(state)
        return is_new

    def _damage(
        self,
        visitor: Visitor,
        contract: FirstAttempts,
        spots: Sequence[Spot],
        before: dict[Spot, Sight],
        after: dict[Spot, Sight],
    ) -> Iterator[Pages]:
        old_errors = [error for sight in before.values() for error in sight.errors]
        height = _first_page(contract).height
        for spot in spots:
            suspected = suspects(before[spot], after[spot], old_errors)
            suspected = suspected._replace(errors=_unexpected(suspected.errors, visitor.case))
            confirmation = Confirmation(visitor, spot, height, suspected, self._settled, self._sources)
            try:
                yield Pages(found=tuple(confirmation.confirmed(before[spot])))
            except Unreachable as problem:
                yield _unchecked(contract.id, before[spot].url, spot.width, str(problem))


def _unchecked(contract: str, url: str, width: int, problem: str) -> Pages:
    """Return the finding for a page of the patch that could not be looked at, which a person must accept."""
    facts = {"element": "the page", "kind": "error", "before": "can be checked", "after": problem, "damage": True}
    place = {"contract": contract, "url": url, "width": width}
    named = digest("page", contract, _route(url), gist(problem))
    return Pages(found=(PageFinding.model_validate(facts | place | {"digest": named}),))


def _first_page(contract: FirstAttempts) -> PageView:
    pages = (step.page for step in contract.after.steps if step.page)
    return next(pages, PageView(url="/", width=1280, height=720))


def _route(url: str) -> list[str]:
    """Return a URL's path without the ids that each side makes up."""
    return [part for part in url.partition("?")[0].split("/") if not any(map(str.isdigit, part))]


def _ways(case: Case) -> Iterator[str]:
    """Yield, for each step, a digest of all that leads to the state after it."""
    way = digest(meaning.canonical([case.variables, case.contract.start.values]), case.contract.start.fixtures)
    for step in case.contract.steps:
        yield (way := digest(way, meaning.canonical([step.arguments, step.options])))


def _both_can_do(contract: FirstAttempts, step: int) -> bool:
    """Whether the patch did this step, and no action up to it failed on the base. A failed check does not stop us."""
    before, after = (record.steps[: step + 1] for record in (contract.before, contract.after))
    return all(it.status is not Status.FAILED for it in before) and all(it.status is Status.COMPLETED for it in after)


def _got_through(record: SideRecord, step: int) -> bool:
    """Whether the attempt did this step, and found a page there."""
    checks = (check for each in record.steps[: step + 1] for check in each.checks if check.subject == "status")
    return record.steps[step].status is Status.COMPLETED and all(it.outcome is not CheckOutcome.FAILED for it in checks)


def _unexpected(errors: Sequence[str], case: Case) -> list[str]:
    """Leave out the kinds of error that the contract checks itself, or that its routes are there to provoke."""
    stated = {check.subject for step in case.contract.steps for check in step.stated if case.expected_by(check) != []}
    routes = case.contract.start.values.get("routes", {})
    # A route that answers with a file only stands in for a server, such as a CDN.
    provokes = not isinstance(routes, dict) or any("file" not in each or "status" in each for each in routes.values())
    expected = {"logs": provokes or "console_errors" in stated, "throws": "page_errors" in stated}
    return [error for error in errors if not expected.get(error.partition(" ")[0])]
