"""`then`: each entry becomes one check for every value that it names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from pytest_agentproof.contract import jsonpath, limits, matchers
from pytest_agentproof.contract.locator import Locator, describe
from pytest_agentproof.contract.matchers import is_snapshot_name
from pytest_agentproof.contract.scalars import CurlyQuoted, as_text
from pytest_agentproof.contract.shapes import ActionShape, Json, Number, Shape, Text, kind_of, validate_template
from pytest_agentproof.contract.source import (
    Mistake,
    MistakeList,
    Node,
    Span,
    blank_mistakes,
    missing_space,
    suggestion,
)
from pytest_agentproof.contract.variables import sole_name


class PathCheck(Shape):
    path: Text
    """A JSON path into the step's JSON, returned value, rows or requests."""
    is_: Json
    """What it must be."""


class ScriptCheck(Shape):
    js: Text
    """A JavaScript expression, evaluated in the page."""
    is_: Json
    """What it must be."""


class FileCheck(Shape):
    file: Text
    """A path, absolute or from the side's root."""
    exists: Json = None
    """Whether it is there."""
    text: Json = None
    """Its text, with line ends made \\n and one final newline dropped."""
    json_: Json = None
    """Its content, read as JSON."""


class ElementCheck(Shape):
    element: Locator
    """The element to look at."""
    text: Json = None
    """Its text, with white space collapsed. A list checks every match."""
    value: Json = None
    """A form control's value."""
    count: Json = None
    """How many elements match."""
    visible: Json = None
    """Whether it can be seen. A missing element is not visible."""
    enabled: Json = None
    """Whether it is enabled."""
    checked: Json = None
    """Whether it is checked."""
    attributes: Json = None
    """Its attributes, by name."""
    css: Json = None
    """Its computed styles, by property."""
    aria: Json = None
    """Playwright's snapshot of its accessibility tree."""
    screenshot: Json = None
    """The name of a stored screenshot that it must look like, or {$unchanged: true} for the base's pixels."""
    tolerance: Number = Field(default=0)
    """With screenshot: how many pixels may differ."""
    inside: Locator | None = None
    """An element, or `viewport`, that it must not overflow."""
    clear_of: Locator | None = None
    """An element that it must not overlap."""
    box: Json = None
    """Its x, y, width, height, left, top, right and bottom, in pixels."""
    changed: Json = None
    """Whether its pixels differ from just before the action."""


TARGETED: dict[str, type[Shape]] = {"element": ElementCheck, "file": FileCheck, "path": PathCheck, "js": ScriptCheck}
PAGE_VALUES = ("url", "title", "console_errors", "page_errors")
READ_LAST = ("console_errors", "page_errors")
STRUCTURED = ("json", "returns", "rows", "requests", "messages")
"""Observations that `path` and `save` look into."""
BOX = ("x", "y", "width", "height", "left", "top", "right", "bottom")

_ALWAYS_TEXT = {"stdout", "stderr", "body", "message", "raises", "headers", "cookies", "url", "title"}
_ALWAYS_TEXT |= {"text", "value", "attributes", "css", "aria"}
_TYPES = {
    **dict.fromkeys(("exists", "visible", "enabled", "checked", "changed"), "true or false"),
    **dict.fromkeys(("status", "exit_code", "count"), "a number"),
    **dict.fromkeys(("headers", "cookies", "attributes", "css", "box"), "a mapping"),
    **dict.fromkeys((*READ_LAST, "rows", "requests", "messages"), "a list"),
}
_VERBATIM = ("inside", "clear_of", "screenshot")


@dataclass(frozen=True)
class Check:
    subject: str
    """An observed value such as `status`, a page value, or one of TARGETED."""
    expected: Any
    at: Span
    field: str = ""
    """The check's place in the contract: `then[0].json.total`."""
    target: Any = None
    """The locator, file, path or expression."""
    aspect: str = ""
    keys: tuple[str, ...] = ()
    """The keys that lead from the observed mapping down to the expected value."""
    tolerance: Any = 0
    implicit: bool = False

    @property
    def on_page(self) -> bool:
        return self.subject in ("element", "js", *PAGE_VALUES)

    @property
    def label(self) -> str:
        if self.target is None:
            return ".".join([self.subject, *self.keys])
        if self.aspect in ("inside", "clear_of"):
            return f"{describe(self.target)} {self.aspect.replace('_', ' ')} {describe(self.expected)}"
        way = ".".join(part for part in (self.aspect, *self.keys) if part)
        return f"{describe(self.target)} {way}".strip()


def parse_checks(then: Node, action: type[ActionShape], field: str) -> list[Check]:
    checks: list[Check] = []
    problems = MistakeList()
    for index, entry in enumerate(then.entries()):
        with problems.part():
            checks += _entry(entry, action, f"{field}[{index}]", problems)
    problems.finish()
    return [_without_curly_quotes(check) for check in checks]


def _without_curly_quotes(check: Check) -> Check:
    """Strip typographic quotes from text that must be absent. With them, the check could never fail."""
    is_absent = isinstance(check.expected, dict) and check.expected.get("$absent") is True
    if is_absent or (check.aspect in ("visible", "exists", "count") and check.expected in (False, 0)):
        return replace(check, target=_unquoted(check.target), keys=tuple(map(_unquoted, check.keys)))
    return replace(check, expected=_unquoted(check.expected, denied=False))


def _unquoted(value: Any, *, denied: bool = True) -> Any:
    if isinstance(value, dict):
        return {key: _unquoted(part, denied=denied or key == "$not") for key, part in value.items()}
    if isinstance(value, list):
        return [_unquoted(part, denied=denied) for part in value]
    return value.inside if denied and isinstance(value, CurlyQuoted) else value


def _entry(entry: Node, action: type[ActionShape], field: str, problems: MistakeList) -> list[Check]:
    if not isinstance(entry.value, dict) or not entry.value:
        example = f"{action.observes[0]}: …" if action.observes else "element: h1, text: …"
        unspaced = isinstance(entry.value, str) and ":" in entry.value
        fix = "put a space after the colon" if unspaced else f"write {{{example}}}"
        raise Mistake(entry.at, f"expected a check, not {kind_of(entry.value or None)}", fix)
    subjects = [key for key in entry.keys if key in TARGETED]
    if len(subjects) > 1:
        raise Mistake(entry.keys[subjects[1]], f"'{subjects[0]}' is checked in this entry", "start a new one with '- '")
    own = TARGETED[subjects[0]].key_names() if subjects else ()
    checks = _targeted(entry.only(own), subjects[0], action, field, problems) if subjects else []
    for key in (key for key in entry.keys if key not in own):
        if key in (*action.observes, *PAGE_VALUES):
            checks += _leaves(Check(key, None, entry[key].at, f"{field}.{key}"), entry[key], problems)
        elif len(problems.found) < limits.MISTAKES:
            problems.found.append(_unknown(entry, key, action, own))
    # An aspect that is misspelt has been reported already.
    if subjects and not checks and set(entry.keys) <= set(own):
        raise Mistake(entry.at, f"nothing is expected of this {subjects[0]}", f"add one of: {', '.join(own[1:])}")
    return sorted(checks, key=lambda check: check.at[1:3])


def _unknown(entry: Node, key: str, action: type[ActionShape], own: tuple[str, ...]) -> Mistake:
    fix = suggestion(key, [*own[1:], *action.observes, *PAGE_VALUES, *TARGETED], cutoff=0.7)
    owners = [subject for subject, shape in TARGETED.items() if key in shape.key_names()]
    if owners and not own:
        fix = f"it goes with {' or '.join(repr(owner) for owner in owners)} in the same entry; or {fix}"
    return Mistake(entry.keys[key], f"'{key}' cannot be checked after '{action.key}'", missing_space(key) or fix)


def _targeted(entry: Node, subject: str, action: type[ActionShape], field: str, problems: MistakeList) -> list[Check]:
    validate_template(TARGETED[subject], entry)
    if subject == "path":
        problems.found += jsonpath.mistakes_in(entry["path"])
        if not set(STRUCTURED) & set(action.observes):
            raise Mistake(entry.keys["path"], f"'{action.key}' yields no JSON", "move this to the step that does")
    if "tolerance" in entry and "screenshot" not in entry:
        raise Mistake(entry.keys["tolerance"], "'tolerance' goes with 'screenshot'", "remove it")
    if "screenshot" in entry and not _names_a_picture(entry.value["screenshot"]):
        raise Mistake(
            entry["screenshot"].at, "this cannot be a snapshot's name", "use letters, digits, spaces, . _ or -"
        )
    checks: list[Check] = []
    for key in (key for key in entry.keys if key not in (subject, "tolerance")):
        aspect = "" if key == "is" else key
        check = Check(subject, entry.value[key], entry[key].at, f"{field}.{key}", entry.value[subject], aspect)
        if key not in _VERBATIM:
            checks += _leaves(check, entry[key], problems)
        elif check.expected is None:
            raise Mistake(check.at, f"'{key}' needs a value", 'give one; quote a selector that starts with #: "#card"')
        else:
            checks.append(replace(check, tolerance=entry.value.get("tolerance", 0) if key == "screenshot" else 0))
    return checks


def _names_a_picture(value: Any) -> bool:
    is_the_bases = isinstance(value, dict) and len(value) == 1 and value.get("$unchanged") is True
    return is_the_bases or is_snapshot_name(value)


def _leaves(check: Check, node: Node, problems: MistakeList) -> Iterator[Check]:
    wrong = [*matchers.mistakes_in(node), *_type_mistakes(check.aspect or check.subject, node)]
    problems.found += wrong or blank_mistakes(node)
    return _flattened(check, node)


def _type_mistakes(name: str, node: Node) -> Iterator[Mistake]:
    """Report expected values of a type that the observed value can never have."""
    if node.is_blank:
        yield Mistake(node.at, f"'{name}' has no value", 'write null if that is meant, or "" for empty text')
    elif matchers.is_matcher(node.value):
        # Under $not, such an expectation could not fail.
        choices = node["$any_of"].entries() if "$any_of" in node else []
        for part in (*node.only(["$not"]).parts.values(), *choices):
            yield from _type_mistakes(name, part)
    elif sole_name(node.value):
        return
    elif name in _TYPES and kind_of(node.value) != _TYPES[name]:
        yield Mistake(node.at, f"'{name}' is {_TYPES[name]}, not {kind_of(node.value)}", f"write {_TYPES[name]}")
    elif name == "box":
        yield from (
            Mistake(at, f"a box has no '{k}'", suggestion(k, BOX)) for k, at in node.keys.items() if k not in BOX
        )
    elif name in _ALWAYS_TEXT - _TYPES.keys() and isinstance(node.value, dict):
        fix = suggestion(f"${next(iter(node.value), '')}", matchers.MATCHERS)
        yield Mistake(node.at, f"'{name}' is text, not a mapping", f"quote it, or use a matcher: {fix}")


def _flattened(check: Check, node: Node) -> Iterator[Check]:
    if isinstance(node.value, dict) and node.value and not matchers.is_matcher(node.value):
        for key in node.keys:
            name = key.lower() if check.subject == "headers" else key
            yield from _flattened(replace(check, field=f"{check.field}.{key}", keys=(*check.keys, name)), node[key])
    else:
        spelled = (check.aspect or check.subject) in _ALWAYS_TEXT
        yield replace(check, expected=_as_spelled(node) if spelled else node.value, at=node.at)


def _as_spelled(node: Node) -> Any:
    """Where the observed value is always text, `007` and `True` stand for their spelling."""
    if isinstance(node.value, list):
        return [_as_spelled(item) for item in node.parts.values()]
    if isinstance(node.value, dict):
        textual = ("$contains", "$starts_with", "$ends_with", "$not", "$any_of", "$each", "$unordered", "$exactly")
        return {key: _as_spelled(part) if key in textual else part.value for key, part in node.parts.items()}
    if isinstance(node.value, bool):
        return node.spelling
    return node.value if node.value is None or isinstance(node.value, str) else as_text(node.value)
