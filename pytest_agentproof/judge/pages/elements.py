"""A survey: the elements that a page shows in one state at one width."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

_ROLES = {"a": "link", "img": "image", "input": "field", "textarea": "field", "p": "paragraph", "li": "list item"}
_ROLES |= {"ul": "list", "ol": "list", "td": "cell", "th": "cell"} | {f"h{n}": "heading" for n in range(1, 7)}
_GENERATED = re.compile(r"\d{2}|[:«]|^_r_")
_WORDS_KEPT, _WORDS_SHOWN = 200, 40


class Rect(NamedTuple):
    """CSS pixels from the page's top left corner."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def moved(self, x: int, y: int) -> "Rect":
        return Rect(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def within(self, other: "Rect") -> "Rect":
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def past(self, holder: "Rect") -> dict[str, int]:
        """Return how far it sticks out of the holder at each edge."""
        return {
            "right": self.right - holder.right,
            "left": holder.left - self.left,
            "bottom": self.bottom - holder.bottom,
            "top": holder.top - self.top,
        }

    def beyond(self, holder: "Rect", edge: str) -> "Rect":
        """Return the part that lies past one edge of the holder."""
        inner, pick = {"right": ("left", max), "left": ("right", min), "bottom": ("top", max), "top": ("bottom", min)}[
            edge
        ]
        return self._replace(**{inner: pick(getattr(self, inner), getattr(holder, edge))})


@dataclass(eq=False)
class Element:
    tag: str
    box: Rect
    path: str = ""
    """Its place in the document, by which another load of the same side finds it."""
    parent: "Element | None" = field(default=None, repr=False)
    children: list["Element"] = field(default_factory=list, repr=False)
    id: str = ""
    classes: Sequence[str] = ()
    role: str = ""
    label: str = ""
    """Text from an attribute, such as `alt`."""
    text: str = ""
    """The element's own text, without that of its children."""
    text_box: Rect | None = None
    """The box around its text. For a field that shows a value, this is the field's box."""
    font_size: float = 16
    overflow: Sequence[Literal["visible", "scroll", "cut"]] = ("visible", "visible")
    """What happens to overflowing content, horizontally and vertically."""
    position: str = "static"
    opacity: float = 1
    colour: Sequence[int] = (0, 0, 0, 255)
    background: Sequence[int] = (0, 0, 0, 0)
    has_picture: bool = False
    tint: Sequence[int] | None = None
    """The mean colour of that picture, if it is a gradient."""
    has_outline: bool = False
    """It has a border or a shadow, or draws itself as an image or a field does."""
    has_ellipsis: bool = False
    shift: float = 0
    """How far an offset or a negative margin has moved it. A transform may have moved it any distance."""
    is_exempt: bool = False
    """It is disabled, hidden from screen readers, cut to a shape, or animated without end."""
    is_control: bool = False
    is_dialog: bool = False
    is_menu: bool = False
    link: str = ""
    """Where a link leads. On the page's own origin, this is a path."""
    covered_by: "Element | None" = field(default=None, repr=False)
    broken_image: str = ""
    style: Mapping[str, str] = field(default_factory=dict)
    """Some of its computed styles."""
    inline_style: str = ""

    @cached_property
    def lineage(self) -> tuple["Element", ...]:
        """The element, followed by its ancestors."""
        return (self, *(self.parent.lineage if self.parent else ()))

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    @cached_property
    def words(self) -> str:
        """The beginning of its text, including that of its children."""
        return (
            " ".join(filter(None, [self.text, *(child.words for child in self.children)]))[:_WORDS_KEPT] or self.label
        )

    @property
    def is_floating(self) -> bool:
        return self.position in ("absolute", "fixed")

    @property
    def is_drawn(self) -> bool:
        """Whether its box can be seen, by an outline, a picture or a background of its own."""
        behind = next((each.background for each in self.lineage[1:] if each.background[3]), (255, 255, 255, 255))
        return self.has_outline or self.has_picture or (self.background[3] > 0 and [*self.background] != [*behind])

    @property
    def selector(self) -> str:
        if self.id and not _GENERATED.search(self.id):
            return f"#{self.id}"
        return f".{self.classes[0]}" if self.classes else self.tag

    @property
    def name(self) -> str:
        """A name for reports, such as `link "Ask us" (.support)`."""
        words = self.words if len(self.words) <= _WORDS_SHOWN else f"{self.words[: _WORDS_SHOWN - 1]}…"
        parts = [self.role or _ROLES.get(self.tag, self.tag), words and f'"{words}"']
        return " ".join(filter(None, [*parts, f"({self.selector[:60]})" if self.selector != self.tag else ""]))


@dataclass(eq=False)
class Survey:
    elements: Sequence[Element]
    """The elements in the document's order, starting with the root."""
    width: int
    scrolls: Sequence[int] = (0, 0)
    """How far the window can scroll to the left, and to the right."""
    paper: Sequence[int] = (255, 255, 255)
    """The colour behind everything."""
    is_whole: bool = True
    """False for a page with too many elements."""
    untested_controls: int = 0
    """How many controls, at the end of a page with very many, were not tested for being covered."""
    characters: int = 0
    """The length of all its text, hidden or not. Two states that look alike at one width may differ at another."""

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        """Read the data of survey.js, which refers to elements and styles by their number."""
        elements: list[Element] = []
        for facts in data["elements"]:
            parent = elements[facts["parent"]] if facts["parent"] >= 0 else None
            boxes = {name: Rect(*facts[name]) for name in ("box", "text_box") if name in facts}
            links = {"parent": parent, "covered_by": None, "style": data["styles"][facts["style"]]}
            elements.append(Element(**{**facts, **boxes, **links}))
            if parent:
                parent.children.append(elements[-1])
        for element, facts in zip(elements, data["elements"], strict=True):
            element.covered_by = elements[facts["covered_by"]] if facts.get("covered_by", -1) >= 0 else None
        return cls(elements, **{name: fact for name, fact in data.items() if name not in ("elements", "styles")})

    @cached_property
    def by_path(self) -> dict[str, Element]:
        return {element.path: element for element in self.elements}

    def as_far_as(self, other: "Survey", paired: Container[Element]) -> Sequence[Element]:
        """Return the elements that `other` can tell of. If it stops short, they end with the last shared one."""
        last = max((number for number, each in enumerate(self.elements) if each in paired), default=0)
        return self.elements if other.is_whole else self.elements[: last + 1]
