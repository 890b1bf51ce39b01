"""The links and controls of a contract's pages, each clicked from a fresh state."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from pytest_agentproof.analysis.differences.findings import DifferenceLog
from pytest_agentproof.analysis.differences.visiting import (
    Visitor,
    both_sides_confined,
    on_both_sides,
)
from pytest_agentproof.analysis.pages.looking import Look, Sight, sight_of
from pytest_agentproof.drivers.browser.survey import Surveyor
from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.pages.damage import gist
from pytest_agentproof.judge.pages.elements import Element
from pytest_agentproof.judge.pages.pairing import pair
from pytest_agentproof.record.differences import Difference
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.verdicts import ContractRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner

_MOST_CONTROLS = 60
_CRASH = re.compile(r"throws |\S+ \S+ gives 5\d\d$")


def compare_controls(
    runner: ContractRunner, contracts: Sequence[ContractRecord], findings: DifferenceLog, code: object
) -> None:
    """Click links and buttons on both sides, confined since nobody wrote these clicks.

    `code` stands for the patch's changed code.
    """
    clicker = _Clicker(findings, code)
    with both_sides_confined(runner):
        for contract in contracts:
            for step in _last_on_each_page(contract):
                clicker.compare(Visitor(runner, runner.cases[contract.id]).through(step), step)
    if (left := len(clicker.met) - _MOST_CONTROLS) > 0:
        findings.skip(f"{left} links and controls", f"are past the limit of {_MOST_CONTROLS}")


def _last_on_each_page(contract: ContractRecord) -> Iterator[int]:
    steps = contract.after.steps if contract.after else ()
    yield from {
        step.page.url: n for n, step in enumerate(steps) if step.page and step.page.url.startswith("/")
    }.values()


@dataclass
class _Clicker:
    findings: DifferenceLog
    code: object
    met: set[object] = field(default_factory=set)
    """The controls seen so far. Pages share their menus, and the rows of a list have the same controls."""

    def compare(self, visitor: Visitor, step: int) -> None:
        looks = on_both_sides(
            visitor.runner, lambda side: Look(visitor.case, side, lambda n, own: [own] * (n == step)).walk(visitor)
        )
        before, after = (next(iter(look.sights.values()), None) for look in looks)
        if not before or not after:
            self.findings.skip(
                f"{visitor.case.id}'s controls", f"were not tried: {looks[0].problem or looks[1].problem}"
            )
            return
        pairs = pair(before.page, after.page)
        for control in (each for each in after.page.elements if each.is_control and not each.is_exempt):
            key = control.link if control.link and "#" not in control.link else (after.url, control.name)
            if key not in self.met and control.link[:1] in ("", "/"):
                self.met.add(key)
                if len(self.met) <= _MOST_CONTROLS:
                    self._try(visitor, after, pairs.get(control), control)

    def _try(self, visitor: Visitor, page: Sight, old: Element | None, new: Element) -> None:
        """Click a control on the patch. Only a crash there is worth a click on the base, and a second to confirm it."""
        if (crashes := _crashes(visitor, "after", new)) is None:
            return
        self.findings.count(visitor.case.id, 1)
        known = (_crashes(visitor, "before", old) if old else []) if crashes else []
        if known is None or not (crashes := [it for it in crashes if gist(it) not in map(gist, known)]):
            return
        again = set(map(gist, _crashes(visitor, "after", new) or ()))
        if crash := next((each for each in crashes if gist(each) in again), None):
            before = "no such control" if old is None else known[0] if known else "fine"
            click = f"click {new.name} on {page.url}"
            found = Difference(subject=visitor.case.id, kind="raises", input=click, before=before, after=crash[:200])
            self.findings.add(found, self.code)


def _crashes(visitor: Visitor, side: SideName, control: Element) -> list[str] | None:
    """Return what crashes on a click, or None if it cannot be clicked. The instance is not used again."""
    seen = visitor.visit(side, partial(_click, control), fresh=False).seen
    return seen[0] if seen else None


def _click(control: Element, scene: Scene) -> list[str] | None:
    tab, mask = scene.tab, Masker(scene.secrets)
    with contextlib.suppress(ActionFailed):
        surveyor = Surveyor(tab)
        if (found := sight_of(scene, surveyor.read(0)).page.by_path.get(control.path)) and found.tag == control.tag:
            tab.traffic.faults.clear()
            tab.accepts_dialogs = True
            surveyor.click(control.path)
            tab.do(tab.settle())
            return mask([each for each in tab.traffic.faults if _CRASH.match(each)])
    return None
