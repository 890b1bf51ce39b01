"""Which flaws and errors are the patch's doing, each cause once; and how the findings of several runs add up."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from pytest_agentproof.judge.pages.elements import Element
from pytest_agentproof.judge.pages.flaws import Flaw
from pytest_agentproof.judge.pages.pairing import Pairs
from pytest_agentproof.record.pages import PageFinding, Pages
from pytest_agentproof.record.verdicts import Edit

_MOST_ALIKE = 3
_GROWTH = 24
"""Pixels by which something may stick out further than an old flaw at the same edge, and still be part of it."""
# Numbers, ids, the hash in a built file's name, and a minifier's names.
_VOLATILE = re.compile(r"-[\w-]{8}(?=\.\w+)|\w*\d\w*|\b\w{1,2}\b")


def new_flaws(before: Sequence[Flaw], after: Sequence[Flaw], pairs: Pairs) -> list[Flaw]:
    """Return the flaws that the base lacks."""
    had = {(flaw.kind, flaw.element): flaw for flaw in before}
    looks = {(flaw.kind, flaw.element.tag, *flaw.element.classes) for flaw in before}
    lasting = [flaw for flaw in after if (flaw.kind, pairs.get(flaw.element)) in had]

    def is_new(flaw: Flaw) -> bool:
        element = flaw.element
        if element not in pairs:  # one more row of a list whose rows were already wrong
            return not flaw.may_be_meant and (flaw.kind, element.tag, *element.classes) not in looks
        # Pale text may have been readable on the base, thanks to a picture or a box behind it.
        old = had.get((flaw.kind, pairs[element]))
        return not old or (flaw.kind == "unreadable" and _paint(old.other) != _paint(flaw.other))

    reach: dict[object, int] = {}
    for flaw in sorted(lasting, key=lambda flaw: flaw.pixels):
        reach[flaw.kind, flaw.other, flaw.edge] = flaw.pixels + _GROWTH
    new = [flaw for flaw in after if is_new(flaw)]
    return [flaw for flaw in new if not flaw.edge or flaw.pixels > reach.get((flaw.kind, flaw.other, flaw.edge), 0)]


def _paint(element: Element | None) -> object:
    return element and (element.tag, element.background, element.has_picture, element.tint, element.opacity)


def causes(new: Sequence[Flaw], pairs: Pairs, shows: Callable[[Flaw], bool] = lambda _: True) -> Iterator[Flaw]:
    """Leave out the elements that only share another's flaw. Only a flaw that `shows` stands for others."""

    def grew(element: Element) -> bool:
        return element not in pairs or element.box.width != pairs[element].box.width

    # An element that leaves the screen takes its children with it, and pushes its siblings along.
    overflowing = {flaw.element for flaw in new if flaw.kind == "overflow"}
    named, alike = set(), Counter[object]()
    for flaw in sorted(new, key=lambda flaw: flaw.kind == "overflow" and not grew(flaw.element)):
        element, is_overflow = flaw.element, flaw.kind == "overflow"
        if element in named or (is_overflow and overflowing.intersection(element.lineage[1:])):
            continue
        group = (flaw.kind, flaw.other, _sticking_out(flaw).parent if is_overflow else flaw.edge or flaw.words)
        if alike[group] == (1 if is_overflow else _MOST_ALIKE):
            named.add(element)
        elif shows(flaw):
            named.add(element)
            alike[group] += 1
            yield flaw


def _sticking_out(flaw: Flaw) -> Element:
    """Return the outermost element that leaves the box with this one, such as a cell's table, which draws nothing."""
    lineage, holder = flaw.element.lineage, flaw.other
    if not holder or holder not in lineage:
        return flaw.element
    inside = reversed(lineage[: lineage.index(holder)])
    return next((each for each in inside if each.box.past(holder.box)[flaw.edge] > 0), flaw.element)


def gist(error: str) -> str:
    """Return an error's text without what changes from load to load, or from build to build."""
    return _VOLATILE.sub("#", error)


def to_approve(found: Iterable[PageFinding]) -> tuple[Edit, ...]:
    return tuple(
        Edit(
            digest=each.digest,
            subject=each.url,
            category="page",
            kind=each.kind,
            field=f"{each.element} at {each.width}",
            old=each.before,
            new=each.after,
            at=each.at,
        )
        for each in found
        if each.damage
    )


def joined(parts: Iterable[Pages | None]) -> Pages | None:
    """Join the findings of contracts, shards or subprojects."""
    if not (present := [part for part in parts if part]):
        return None
    found: dict[str, PageFinding] = {}
    for each in (each for part in present for each in part.found):
        found.setdefault(each.digest, each)
    return Pages(
        compared=sum(part.compared for part in present),
        found=tuple(sorted(found.values(), key=lambda each: not each.damage)),
        skipped=tuple(dict.fromkeys(each for part in present for each in part.skipped)),
    )
