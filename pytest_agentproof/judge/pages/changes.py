"""What else differs between two surveys. None of it is damage, and a change is told once, where it starts."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from functools import cache
from typing import NamedTuple

from pytest_agentproof.judge.pages.elements import Element, Survey
from pytest_agentproof.judge.pages.pairing import pair
from pytest_agentproof.record.pages import Change

_SLACK = 2


class Changed(NamedTuple):
    kind: Change
    old: Element | None
    new: Element | None
    before: str
    after: str


def changes(before: Survey, after: Survey) -> list[Changed]:
    pairs = pair(before, after)
    found = [Changed("added", None, each, "absent", "shown") for each in _only_in(after, before, pairs.keys())]
    found += [Changed("removed", each, None, "shown", "absent") for each in _only_in(before, after, {*pairs.values()})]
    ordered = [(pairs[new], new) for new in after.elements if new in pairs]
    found += [Changed("text", old, new, old.text[:200], new.text[:200]) for old, new in ordered if old.text != new.text]
    stirred = {each for change in found for side in (change.old, change.new) if side for each in side.lineage}
    told: set[object] = set()
    for old, new in ordered:
        # An inherited style, or one rule for many elements, changes the same values everywhere.
        styles = {(name, old.style[name], now) for name, now in new.style.items() if old.style[name] != now}
        if not styles and new.parent and old.parent and new not in stirred and old not in stirred:
            is_own = new.is_drawn and abs(new.parent.box.width - old.parent.box.width) <= _SLACK
            if is_own and abs(new.box.width - old.box.width) > _SLACK:
                styles = {("width", f"{old.box.width}px", f"{new.box.width}px")}
        if untold := sorted(styles - told):
            found.append(Changed("style", old, new, *("; ".join(f"{it[0]}: {it[n]}" for it in untold) for n in (1, 2))))
        if styles:
            told |= styles
            stirred.update(new.lineage)
    return [*found, *_moved(ordered, stirred)]


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+", text))


def may_be_noise(before: Survey, after: Survey, patch_words: Set[str]) -> bool:
    """Whether the markup differs in something that the patch's lines do not spell out. Noise comes in only there."""

    @cache
    def is_written(fact: str) -> bool:
        words = words_of(fact)  # any number may be on some changed line by chance
        return bool(words) and words <= patch_words and not any(word.lstrip("-")[:1].isdigit() for word in words)

    def unwritten(page: Survey) -> list[str]:
        facts = (fact for it in page.elements for fact in (it.tag, *it.classes, it.text, it.inline_style))
        return [fact for fact in facts if fact and not is_written(fact)]

    return unwritten(before) != unwritten(after)


def without_noise(
    found: Sequence[Changed], before: tuple[Survey, Survey], after: tuple[Survey, Survey]
) -> list[Changed]:
    """Keep the changes that a second load of each side shows too. `found` comes from the first loads."""

    def identity(change: Changed) -> object:
        return change.kind, *(it and it.path for it in (change.old, change.new)), change.before, change.after

    def place(element: Element) -> tuple[object, ...]:
        return element.parent and element.parent.path, element.tag, *element.classes[:1]

    noise = [
        (each.kind, it) for loads in (before, after) for each in changes(*loads) for it in (each.old, each.new) if it
    ]
    restless = {place(element)[:2] for _, element in noise}
    # What comes, goes or moves by itself takes its content along, as a game's tiles do.
    wandering = {place(element) for kind, element in noise if kind in ("added", "removed", "moved")}

    def is_noise(element: Element | None) -> bool:
        return bool(element and (place(element)[:2] in restless or wandering & set(map(place, element.lineage))))

    twice = set(map(identity, changes(before[1], after[1])))
    return [each for each in found if identity(each) in twice and not is_noise(each.old) and not is_noise(each.new)]


def _only_in(page: Survey, other: Survey, paired: Collection[Element]) -> Iterator[Element]:
    """Yield the outermost unpaired elements that show something. A wrapper around old elements is not new."""
    wrappers = {each for element in paired for each in element.lineage}
    for element in page.as_far_as(other, paired):
        if element not in wrappers and element.parent in wrappers and (element.words or element.is_drawn):
            yield element


def _moved(pairs: Sequence[tuple[Element, Element]], stirred: set[Element]) -> Iterator[Changed]:
    """Yield the first child that moved in each parent where no other change explains it, deepest first."""
    for old, new in sorted(pairs, key=lambda pair: -len(pair[1].lineage)):
        if not old.parent or not new.parent or {old.parent, new.parent} & stirred or not new.box.width:
            continue
        x, y = (new.box[n] - new.parent.box[n] - old.box[n] + old.parent.box[n] for n in (0, 1))
        if max(abs(x), abs(y)) > _SLACK and abs(new.parent.box.width - old.parent.box.width) <= _SLACK:
            yield Changed("moved", old, new, *(f"at ({each.box.left}, {each.box.top})" for each in (old, new)))
            stirred.update(new.parent.lineage)
