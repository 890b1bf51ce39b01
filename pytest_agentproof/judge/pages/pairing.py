"""Which element of the patch's page is which of the base's, despite new wrappers, a new order or new class names."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import TypeAlias

from pytest_agentproof.judge.pages.elements import Element, Survey

Pairs: TypeAlias = dict[Element, Element]
"""The base's element for each of the patch's."""


def _context(element: Element) -> str:
    """Return the words around an element, which tell one row's Delete button from another's."""
    return next((each.words for each in element.lineage if each.words != element.words), "")


def _classes(element: Element) -> Hashable:
    return (element.tag, *element.classes) if element.classes else None


# The surest first. An element with an empty key is left for a later one.
_KEYS: tuple[Callable[[Element], Hashable], ...] = (
    lambda it: it.id and (it.tag, it.id),
    lambda it: it.words and (it.tag, it.words, it.text, *it.classes, _context(it)),
    lambda it: it.words and (it.tag, it.words, it.text, *it.classes),
    lambda it: it.text and (it.tag, it.text, _context(it)),
    lambda it: it.text,
    lambda it: it.words and (it.tag, it.words, len(it.children)),
)


def pair(before: Survey, after: Survey) -> Pairs:
    pairs: Pairs = dict(zip(after.elements[:1], before.elements[:1], strict=False))
    taken = set(pairs.values())

    def join(old: Iterable[Element], new: Iterable[Element], key: Callable[[Element], Hashable]) -> None:
        waiting = defaultdict[Hashable, deque[Element]](deque)
        for element in (each for each in old if each not in taken):
            waiting[key(element)].append(element)
        for element in (each for each in new if each not in pairs):
            if (name := key(element)) and waiting[name]:
                pairs[element] = waiting[name].popleft()
                taken.add(pairs[element])

    for key in _KEYS:
        join(before.elements, after.elements, key)
    # What has no words, or other words, is known by its relatives: first by its children, then by its parent.
    for element in reversed(after.elements):
        if element in pairs and element.parent and (parent := pairs[element].parent):
            join([parent], [element.parent], lambda it: it.tag)
    # Children come before other descendants, or one new row would hand each later row's icon to its neighbour.
    for element in (each for each in after.elements if each in pairs):
        join(pairs[element].children, element.children, _classes)
    for element in (it for it in after.elements if it in pairs and any(child not in pairs for child in it.children)):
        join(pairs[element].descendants(), element.descendants(), _classes)
        join(pairs[element].children, element.children, lambda it: it.tag)
    return pairs
