"""`given`: the start state of a contract."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, PlainValidator, WithJsonSchema

from pytest_agentproof.contract.routes import Routes
from pytest_agentproof.contract.shapes import (
    Json,
    Shape,
    Text,
    Texts,
    Vocabulary,
    Wrong,
    keep_spelling,
    validate_template,
)
from pytest_agentproof.contract.source import Mistake, MistakeList, Node, Span, suggestion
from pytest_agentproof.contract.steps import Step, parse_steps

AFTER_SAVING = ("headers", "cookies", "local_storage")
"""The keys of `given` that can use values which steps save."""
_PERMISSIONS = """
    accelerometer ambient-light-sensor background-sync camera clipboard-read clipboard-write geolocation gyroscope
    local-fonts local-network-access magnetometer microphone midi midi-sysex notifications payment-handler
    screen-wake-lock storage-access
"""


def _viewport(value: object) -> tuple[int, int]:
    if isinstance(value, dict) and value.keys() == {"width", "height"}:
        value = f"{value['width']}x{value['height']}"
    if found := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×] ?([1-9]\d{0,4})", str(value)):
        return int(found[1]), int(found[2])
    raise Wrong("this is not a viewport size", "write it like 390x844")


Size: TypeAlias = Annotated[tuple[int, int], PlainValidator(_viewport), WithJsonSchema({"type": ["string", "object"]})]


def _permissions(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in _PERMISSIONS.split():
            raise Wrong(f"'{name}' is not a permission", suggestion(name, _PERMISSIONS.split(), cutoff=0))
    return names


def _iso_time(value: str) -> str:
    try:
        datetime.fromisoformat(value)
    except ValueError:
        raise Wrong("this is not an ISO time", "write it like 2026-01-02T09:00:00Z") from None
    return value


def _inside_state(files: dict[str, str]) -> dict[str, str]:
    for name in files:
        paths = (PurePosixPath(name), PureWindowsPath(name))
        if any(path.anchor or ".." in path.parts or not path.parts for path in paths) or name.startswith("${{"):
            raise Wrong(f"'{name}' is not a path inside the state folder", "write it like config/app.ini")
    return files


class Start(Shape):
    """The state that a contract starts from."""

    use: Texts = ()
    """Named states from the settings. Their steps come first."""
    steps: Json = None
    """Actions that prepare the state, such as signing in."""
    env: dict[str, Text] = {}
    """Environment variables for the app and for commands."""
    files: Annotated[dict[str, Text], AfterValidator(_inside_state)] = {}
    """Files to write under ${{ state }} before the app starts, as path: text."""
    headers: dict[str, Text] = {}
    """Sent with every request to the app, once the variables in them are saved."""
    fixtures: Texts = ()
    """pytest fixtures that supply JSON data. Each is a variable of the same name."""
    viewport: Size | None = None
    """The page's size, such as 390x844."""
    device: Text | None = None
    """One of Playwright's devices, such as iPhone 13."""
    locale: Text | None = None
    """The browser's language, such as de-DE."""
    timezone: Text | None = None
    """The browser's time zone, such as Europe/Berlin."""
    color_scheme: Literal["light", "dark", "no-preference"] | None = None
    """What prefers-color-scheme reports."""
    permissions: Annotated[Texts, AfterValidator(_permissions)] = ()
    """What the browser grants, such as clipboard-read or notifications."""
    routes: Routes = {}
    """Requests of the page to answer, slow or block, by route or URL."""
    init_script: Text | None = None
    """JavaScript that runs before each page's own."""
    clock: Annotated[Text, AfterValidator(_iso_time)] | None = None
    """The ISO time at which the page's clock starts."""
    cookies: dict[str, Text] = {}
    """Set once, before the first browser step."""
    local_storage: dict[str, Text] = {}
    """Set once, before the first browser step."""


@dataclass(frozen=True)
class Given:
    values: Mapping[str, Any] = field(default_factory=dict)
    """The keys of `Start` that have no field below, with their placeholders unfilled."""
    use: tuple[tuple[str, Span], ...] = ()
    fixtures: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    texts: tuple[tuple[str, Span, bool], ...] = ()
    """Each text with a placeholder, and whether it can use saved values."""

    def after(self, earlier: "Given") -> "Given":
        """Put this state on top of an earlier one: steps follow, mappings merge, and other values replace."""
        values = dict(earlier.values)
        for key, value in self.values.items():
            merges = key != "viewport" and isinstance(value, dict) and isinstance(values.get(key), dict)
            values[key] = {**values[key], **value} if merges else value
        fixtures = tuple(dict.fromkeys((*earlier.fixtures, *self.fixtures)))
        return Given(values, (), fixtures, (*earlier.steps, *self.steps), (*earlier.texts, *self.texts))


def parse_given(node: Node, vocabulary: Vocabulary, where: str) -> Given:
    problems = MistakeList()
    steps: tuple[Step, ...] = ()
    if isinstance(node.value, list) and len(node.value) == 1:
        node = node[0]
    if isinstance(node.value, list):
        raise Mistake(node.at, "'given' is a mapping", "put actions under 'steps:', and other keys beside it")
    node = node.without() if isinstance(node.value, dict) else node
    keep_spelling(node, ("env", "files", *AFTER_SAVING))
    actions = [key for key in node.keys if key in vocabulary]
    problems.found += [Mistake(node.keys[key], f"'{key}' is an action", "put it under 'steps:'") for key in actions]
    with problems.part():
        validate_template(Start, node.without(*actions) if actions else node)
    with problems.part():
        steps = parse_steps(node["steps"], vocabulary, f"{where}.steps") if "steps" in node else ()
    problems.finish()
    if not isinstance(node.value, dict):
        raise Mistake(node.at, "'given' is a mapping", "use variables for the values inside it")
    values = node.without("use", "fixtures", "steps")
    texts = [(text, at, key in AFTER_SAVING) for key in values.keys for text, at in node[key].texts() if "${{" in text]
    use, fixtures = (
        [(str(n.value), n.at) for n in node[k].entries()] if k in node else [] for k in ("use", "fixtures")
    )
    return Given(values.value, tuple(use), tuple(name for name, _ in fixtures), steps, tuple(texts))


def with_states(given: Given, states: Mapping[str, Given]) -> Given:
    """`given` with the states that it uses folded in, each of them once."""
    ordered: dict[str, Given] = {}

    def visit(state: Given, way: tuple[str, ...]) -> None:
        for name, at in state.use:
            if name not in states:
                fix = suggestion(name, states) or "define it under 'states' in the settings"
                raise Mistake(at, f"there is no state '{name}'", fix)
            if name in way:
                raise Mistake(at, f"the state '{name}' uses itself", f"break the circle {' → '.join((*way, name))}")
            if name not in ordered:
                visit(states[name], (*way, name))
                ordered[name] = states[name]

    visit(given, ())
    merged = Given()
    for state in (*ordered.values(), given):
        merged = state.after(merged)
    return merged
