"""`when`: one action a step, with its checks and what it saves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from pytest_agentproof.contract import jsonpath, limits, patterns
from pytest_agentproof.contract.checks import READ_LAST, STRUCTURED, Check, parse_checks
from pytest_agentproof.contract.locator import Locator, describe
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.shapes import (
    ActionShape,
    Duration,
    Json,
    Shape,
    Text,
    Vocabulary,
    Wrong,
    keep_spelling,
    kind_of,
    validate_template,
)
from pytest_agentproof.contract.source import Mistake, MistakeList, Node, Span, blank_mistakes, suggestion
from pytest_agentproof.contract.variables import BUILT_IN

NAME = re.compile(r"[^\W\d][\w-]*")


class Source(Shape):
    """Where a saved value comes from: a JSON path, or a mapping."""

    path: Text | None = None
    """A JSON path."""
    header: Text | None = None
    """A header of the reply."""
    cookie: Text | None = None
    """A cookie's name."""
    element: Locator | None = None
    """An element: its text, or a form control's value."""
    js: Text | None = None
    """A JavaScript expression."""
    matches: Text | None = None
    """A regular expression whose first group is kept. Alone, it reads the body or stdout."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        named = [name for name, value in self if value is not None]
        if not named or len(set(named) - {"matches"}) > 1:
            raise Wrong("name one thing to save", "give a JSON path, or one of header, cookie, element, js, matches")
        return self


class Options(Shape):
    """The keys that every step may carry."""

    name: Text | None = None
    """What reports call this step."""
    then: Json = None
    """Checks, made right after the action."""
    save: dict[str, Annotated[Source, BeforeValidator(lambda v: v if isinstance(v, dict) else {"path": v})]] = {}
    """Variables to keep for later steps."""
    timeout: Duration | None = None
    """For the action, and for its checks."""
    repeat: StrictInt = Field(default=1, ge=1, le=limits.REPEATS)
    """How many times to act before checking."""
    eventually: Duration | None = None
    """Repeat the action until its checks hold, for this long."""


@dataclass(frozen=True)
class Step:
    action: type[ActionShape]
    arguments: Mapping[str, Any]
    """The action's keys, with their placeholders. They are filled and validated again as the step runs."""
    options: Mapping[str, Any]
    """`save`, `timeout`, `repeat` and `eventually`, with their placeholders."""
    stated: tuple[Check, ...]
    name: str
    field: str
    at: Span
    texts: tuple[tuple[str, Span, bool], ...]
    """Each text with a placeholder, and whether it is filled only after this step has saved."""

    @cached_property
    def title(self) -> str:
        argument = self.arguments[self.action.key]
        words = " ".join(map(as_text, argument)) if isinstance(argument, list) else describe(argument)
        return self.name or " ".join([self.action.key, *([] if argument is True else words.split())])

    @property
    def saves(self) -> Mapping[str, Any]:
        saves: Mapping[str, Any] = self.options.get("save", {})
        return saves

    @cached_property
    def uses_page(self) -> bool:
        saves_from_page = any(isinstance(s, dict) and s.keys() & {"element", "js"} for s in self.saves.values())
        return self.action.uses_page or saves_from_page or any(check.on_page for check in self.stated)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """The stated checks and the implicit ones, in the order in which they run."""
        implicit = {**self.action.implicit, **({"page_errors": []} if self.uses_page else {})}
        stated = {check.subject for check in self.stated}
        stated |= {"raises"} if "message" in stated else set()
        added = [Check(name, value, self.at, implicit=True) for name, value in implicit.items() if name not in stated]
        return tuple(sorted([*self.stated, *added], key=lambda check: check.subject in READ_LAST))


def parse_steps(steps: Node, vocabulary: Vocabulary, field: str, last_then: Node | None = None) -> tuple[Step, ...]:
    """`last_then` is the contract's own `then`, which belongs to its last step."""
    parsed = []
    problems = MistakeList()
    entries = steps.entries()
    for index, node in enumerate(entries):
        with problems.part():
            parsed.append(
                _step(node, vocabulary, f"{field}[{index}]", last_then if index == len(entries) - 1 else None)
            )
    problems.finish()
    return tuple(parsed)


def _step(node: Node, vocabulary: Vocabulary, field: str, last_then: Node | None) -> Step:
    action = _action_of(node, vocabulary)
    arguments, options = node.only(action.key_names()), node.only(Options.key_names())
    keep_spelling(arguments, action.holds_text)
    problems = MistakeList()
    problems.found += [
        _unknown_key(node, key, action) for key in node.keys if key not in (*arguments.keys, *options.keys)
    ]
    with problems.part():
        validate_template(action, arguments)
        problems.found += blank_mistakes(arguments)
    with problems.part():
        validate_template(Options, options)
        if "save" in node:
            problems.found += _save_mistakes(node["save"], action)
    stated: list[Check] = []
    thens = [(node.parts.get("then"), f"{field}.then"), (last_then, "then")]
    for then, where in thens:
        with problems.part():
            stated += parse_checks(then, action, where) if then else []
    problems.finish()
    early = [(text, at, False) for text, at in node.without("then", "name").texts()]
    late = [(text, at, True) for then, _ in thens if then for text, at in then.texts()]
    return Step(
        action,
        arguments.value,
        options.without("then", "name").value,
        tuple(stated),
        as_text(node.value.get("name") or ""),
        field,
        node.keys[action.key],
        tuple(text for text in (*early, *late) if "${{" in text[0]),
    )


def _action_of(node: Node, vocabulary: Vocabulary) -> type[ActionShape]:
    if not isinstance(node.value, dict) or not node.value:
        named = vocabulary.get(node.value.split(":")[0].split(" ")[0]) if isinstance(node.value, str) else None
        example = named.example if named else "goto: /"
        raise Mistake(node.at, f"expected a step, not {kind_of(node.value or None)}", f"write it like {example}")
    named_keys = [key for key in node.keys if key in vocabulary]
    # An extension's option may share its name with another action.
    for action in (vocabulary[key] for key in named_keys):
        if set(named_keys) <= set(action.key_names()):
            return action
    if named_keys:
        fix = "start a new step with '- '"
        raise Mistake(node.keys[named_keys[1]], f"this step already has the action '{named_keys[0]}'", fix)
    options = {*Options.key_names(), *(key for action in vocabulary.values() for key in action.key_names())}
    word = next((key for key in node.keys if key not in options), None)
    if word is None:
        raise Mistake(node.at, "this step has no action", "if these keys belong to the step above, remove the '- '")
    plain = word.lower().partition(":")[0]
    meant = next((action for action in vocabulary.values() if plain in action.mistaken_for), None)
    fix = suggestion(meant.key if meant else plain, vocabulary)
    if close := re.fullmatch(r"did you mean '(.*)'\?", fix):
        fix += f" For example: {vocabulary[close[1]].example}"
    raise Mistake(node.keys[word], f"unknown action '{word}'", fix)


def _unknown_key(node: Node, key: str, action: type[ActionShape]) -> Mistake:
    known = [name for name in (*action.key_names(), *Options.key_names()) if name != action.key]
    fix = "checks go under 'then'" if key in action.observes else suggestion(key, known)
    return Mistake(node.keys[key], f"'{action.key}' takes no '{key}'", f"{fix}\nfor example: {action.example}")


def _save_mistakes(saves: Node, action: type[ActionShape]) -> list[Mistake]:
    if not isinstance(saves.value, dict):
        return [Mistake(saves.at, "'save' is a mapping", "write it like {order: $.id}")]
    found = name_mistakes(saves.without(*(name for name in saves.keys if re.fullmatch(r"secrets\.\w+", name))))
    for source in saves.parts.values():
        parts = source.parts if isinstance(source.value, dict) else {"path": source}
        if "path" in parts:
            found += jsonpath.mistakes_in(parts["path"])
        if "matches" in parts:
            found += patterns.mistakes_in(parts["matches"])
        way = next((key for key in parts if key != "matches"), "matches")
        needs = {"path": STRUCTURED, "header": ("headers",), "matches": ("body", "stdout")}.get(str(way))
        if needs and not set(needs) & set(action.observes):
            fix = "move this to the step that yields it, or save from {element: …}, {js: …} or {cookie: …}"
            found.append(Mistake(source.at, f"'{action.key}' yields no {' or '.join(needs[:2])} to save from", fix))
    return found


def name_mistakes(variables: Node) -> list[Mistake]:
    """Check the keys of a mapping, each of which becomes a variable."""
    found = []
    for name, at in variables.keys.items():
        if name in (*BUILT_IN, "env", "secrets"):
            found.append(Mistake(at, f"'{name}' is a built-in variable", "choose another name"))
        elif not NAME.fullmatch(name):
            found.append(Mistake(at, f"'{name}' cannot name a variable", "use letters, digits, _ and -"))
    return found
