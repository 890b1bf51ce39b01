"""What the patch did to the pages that contracts open."""

from typing import Literal, TypeAlias

from pytest_agentproof.record.base import Place, Record

Damage: TypeAlias = Literal["overflow", "clipped", "covered", "unreadable", "error"]
Change: TypeAlias = Literal["added", "removed", "text", "style", "moved"]


class PageFinding(Record):
    contract: str
    url: str
    width: int
    """The first width at which it shows: the contract's own, then 390, then 1280."""
    element: str
    """Its role, its words and a selector, such as `link "Ask us" (.support)`; or `the page`."""
    kind: Damage | Change
    before: str
    after: str
    damage: bool = False
    digest: str = ""
    rule: str = ""
    """For damage: the style declarations that apply there on one side only."""
    at: Place | None = None
    """The changed line that has that rule."""
    images: dict[str, str] = {}
    """For damage: `before` and `after` with the element marked, as paths in the run's folder."""


class Pages(Record):
    compared: int = 0
    """Each distinct state of a page counts once for each width."""
    found: tuple[PageFinding, ...] = ()
    """Damage first."""
    skipped: tuple[str, ...] = ()
    """What could not be compared, and why."""
