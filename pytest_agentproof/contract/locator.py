"""How a contract names an element."""

from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, StrictInt, model_validator

from pytest_agentproof.contract.shapes import Shape, Text, Wrong
from pytest_agentproof.contract.source import suggestion
from pytest_agentproof.excerpt import shown

_WAYS = ("role", "label", "text", "placeholder", "testid", "selector")
_ROLES = """
    alert alertdialog application article banner blockquote button caption cell checkbox code columnheader combobox
    complementary contentinfo definition deletion dialog directory document emphasis feed figure form generic grid
    gridcell group heading img insertion link list listbox listitem log main mark marquee math menu menubar menuitem
    menuitemcheckbox menuitemradio meter navigation none note option paragraph presentation progressbar radio
    radiogroup region row rowgroup rowheader scrollbar search searchbox separator slider spinbutton status strong
    subscript superscript switch tab table tablist tabpanel term textbox time timer toolbar tooltip tree treegrid
    treeitem
"""
_ROLE_OF = {"a": "link", "image": "img", "input": "textbox", "select": "combobox", "h1": "heading", "li": "listitem"}


def _role(value: str) -> str:
    """Refuse an unknown role: it would match nothing, so a check that the element is absent could not fail."""
    role, roles = value.lower(), _ROLES.split()
    if role not in roles:
        raise Wrong(f"'{value}' is not an ARIA role", suggestion(_ROLE_OF.get(role, role), roles, cutoff=0))
    return role


def _from_selector(value: object) -> object:
    if isinstance(value, list):
        raise Wrong("YAML reads this selector as a list", 'quote it: "[name=value]"')
    if value is None or value == "":
        raise Wrong("the locator is missing", 'give one; quote a selector that starts with #: "#save"')
    return value if isinstance(value, dict | Element) else {"selector": value}


class Element(Shape):
    """A Playwright selector, or a mapping that finds the element as a user would."""

    role: Annotated[Text, AfterValidator(_role)] | None = None
    """Its ARIA role, such as button or link."""
    name: Text | None = None
    """With role: its accessible name."""
    label: Text | None = None
    """The text of a form control's label."""
    text: Text | None = None
    """Text that it contains."""
    placeholder: Text | None = None
    """An input's placeholder."""
    testid: Text | None = None
    """Its data-testid."""
    selector: Text | None = None
    """A Playwright selector."""
    within: "Locator | None" = None
    """Look only inside this element."""
    nth: StrictInt | None = None
    """Which of several matches, from 0; -1 is the last."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.name is not None and self.role is None:
            raise Wrong("'name' goes with 'role'", 'write {role: button, name: …}, or "[name=…]" for the attribute')
        if all(getattr(self, way) is None for way in _WAYS):
            raise Wrong("this does not say which element to find", f"give one of: {', '.join(_WAYS)}")
        return self


Locator: TypeAlias = Annotated[Element, BeforeValidator(_from_selector)]


def describe(locator: Any) -> str:
    """A locator as it was written, in a few words."""
    if isinstance(locator, Element):
        locator = locator.model_dump(exclude_none=True)
    if not isinstance(locator, dict):
        return str(locator)
    words = [str(locator[way]) for way in ("selector", "role") if way in locator]
    words += [shown(locator["name"])] if "name" in locator else []
    words += [f"{way} {shown(locator[way])}" for way in _WAYS[1:-1] if way in locator]
    words += [f"[{locator['nth']}]"] if "nth" in locator else []
    words += [f"in {describe(locator['within'])}"] if "within" in locator else []
    return " ".join(words)
