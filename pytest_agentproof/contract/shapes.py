"""Validation by pydantic, with its errors turned into mistakes at the user's line."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    StrictBool,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails

from pytest_agentproof.contract.scalars import as_text, is_number
from pytest_agentproof.contract.source import Mistake, Mistakes, Node, missing_space, suggestion
from pytest_agentproof.contract.variables import has_placeholder, sole_name
from pytest_agentproof.excerpt import json_type

_TEXT = {"type": ["string", "number", "boolean"]}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
_DURATION = r"(\d+(?:\.\d+)?|\.\d+) ?(ms|s|m|h|d)?"
_KINDS = {"object": "a mapping", "array": "a list", "string": "text", "null": "nothing", "boolean": "true or false"}


class Wrong(ValueError):
    """Raised by a validator: what is wrong with the value, and the likely fix."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.problem, self.fix = problem, fix


@dataclass(frozen=True)
class _UnknownKey:
    """Stands in for the value of an unknown key, and carries the known ones to the error."""

    known: tuple[str, ...]


class Shape(BaseModel):
    """A mapping in a YAML file. A field `with_` is the key `with`; its docstring is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: name.rstrip("_"),
        defer_build=True,
    )

    @classmethod
    @cache
    def key_names(cls) -> tuple[str, ...]:
        return tuple(field.alias or name.rstrip("_") for name, field in cls.model_fields.items())

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, given: Any) -> Any:
        known = cls.key_names()
        if not isinstance(given, dict):
            return given
        return {key: value if key in known else _UnknownKey(known) for key, value in given.items()}


def kind_of(value: object) -> str:
    return _KINDS.get(json_type(value), "a number")


def text(value: object) -> str:
    if value is None:
        raise Wrong("the value is missing", 'give one, or "" for empty text')
    if isinstance(value, dict | list):
        raise Wrong(f"expected text, and YAML reads this as {kind_of(value)}", "if it is text, quote it")
    return as_text(value)


def _seconds(value: object) -> float:
    found = re.fullmatch(_DURATION, as_text(value)) if is_number(value) or isinstance(value, str) else None
    if not found:
        raise Wrong("this is not a duration", "write 500ms, 5s, 2m, 3h, 7d or a number of seconds")
    return float(found[1]) * _SECONDS[found[2] or "s"]


def duration(value: object) -> float:
    """Parse a duration that is really waited for, and so may be a day at most."""
    if (seconds := _seconds(value)) > _SECONDS["d"]:
        bare = f"a bare number counts seconds; did you mean {value}ms?"
        raise Wrong("this is longer than a day", bare if is_number(value) else "to move the clock on, use 'advance'")
    return seconds


def _long_duration(value: object) -> float:
    if (seconds := _seconds(value)) > 36_525 * _SECONDS["d"]:
        raise Wrong("this is longer than 100 years", "use a shorter time")
    return seconds


def _command(value: object) -> str | tuple[str, ...]:
    command = tuple(map(text, value)) if isinstance(value, list) else text(value)
    if not command:
        raise Wrong("the command is empty", "give a shell line, or a list of arguments")
    if isinstance(command, str) and re.match("[^ \n]*\xa0", command):
        raise Wrong("the command has no-break spaces, which a shell takes for letters", "type ordinary spaces")
    return command


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Wrong(f"expected a number, not {kind_of(value)}", "write it without quotes or a unit")
    return value


def one_or_many(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _or_list(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


Json: TypeAlias = Any
Flag: TypeAlias = StrictBool
Text: TypeAlias = Annotated[str, PlainValidator(text), WithJsonSchema(_TEXT)]
Texts: TypeAlias = Annotated[tuple[Text, ...], BeforeValidator(one_or_many), WithJsonSchema(_or_list(_TEXT))]
Number: TypeAlias = Annotated[float, PlainValidator(_number), WithJsonSchema({"type": ["number", "string"]})]
Duration: TypeAlias = Annotated[float, PlainValidator(duration), WithJsonSchema({"type": ["string", "number"]})]
LongDuration: TypeAlias = Annotated[
    float, PlainValidator(_long_duration), WithJsonSchema({"type": ["string", "number"]})
]
Command: TypeAlias = Annotated[str | tuple[str, ...], PlainValidator(_command), WithJsonSchema(_or_list(_TEXT))]
Commands: TypeAlias = Annotated[
    tuple[Command, ...], BeforeValidator(one_or_many), WithJsonSchema(_or_list(_or_list(_TEXT)))
]

S = TypeVar("S", bound=Shape)


def validate(shape: type[S], node: Node) -> S:
    """Validate a node as `shape`, or raise all its mistakes."""
    try:
        return shape.model_validate(node.value)
    except ValidationError as error:
        raise _mistakes(error.errors(), node) from None


def validate_template(shape: type[Shape], node: Node) -> None:
    """As `validate`, but a placeholder may stand for any value: it is validated once it is filled."""
    try:
        shape.model_validate(node.value)
    except ValidationError as error:
        wrong = [details for details in error.errors() if not _awaits_a_variable(details)]
        if wrong:
            raise _mistakes(wrong, node) from None


def _awaits_a_variable(details: ErrorDetails) -> bool:
    given = details["input"]
    return bool(sole_name(given)) or (has_placeholder(given) and details["type"] == "value_error")


def keep_spelling(node: Node, keys: Iterable[str]) -> None:
    """Under keys that hold text, read `True` as the word that was typed."""
    for key in keys:
        if key in node:
            node.value[key] = _spelled(node[key])


def _spelled(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _spelled(part) for key, part in node.parts.items()}
    if isinstance(node.value, list):
        return [_spelled(part) for part in node.parts.values()]
    return node.spelling if isinstance(node.value, bool) else node.value


def _mistakes(errors: list[ErrorDetails], node: Node) -> Mistakes:
    """Turn pydantic's errors into mistakes. A misspelt key is not reported as missing too."""
    found = [_mistake(details, node) for details in errors]
    meant = {mistake.fix for mistake in found}
    return Mistakes(
        mistake
        for mistake, details in zip(found, errors, strict=True)
        if details["type"] != "missing" or f"did you mean '{details['loc'][-1]}'?" not in meant
    )


def _mistake(details: ErrorDetails, node: Node) -> Mistake:
    parent, name = node, ""
    for key in details["loc"]:
        if key in node.parts:
            parent, node, name = node, node[key], key if isinstance(key, str) else name
    given = details["input"]
    if isinstance(given, _UnknownKey):
        fix = missing_space(name) or suggestion(name, given.known)
        return Mistake(parent.keys.get(name, node.at), f"unknown key '{name}'", fix)
    if details["type"] == "missing" and isinstance(key := details["loc"][-1], str):
        return Mistake(node.at, f"'{key}' is missing", f"add '{key}:'")
    subject = f"'{name}': " if name else ""
    if isinstance(cause := details.get("ctx", {}).get("error"), Wrong):
        return Mistake(node.at, f"{subject}{cause.problem}", cause.fix)
    if details["type"] in ("dict_type", "model_type"):
        return Mistake(node.at, f"{subject}expected a mapping, not {kind_of(given)}", "write 'key: value' pairs")
    if details["type"] in ("tuple_type", "list_type"):
        return Mistake(node.at, f"{subject}expected a list, not {kind_of(given)}", "start each item with '- '")
    if details["type"] == "int_type":
        return Mistake(node.at, f"{subject}expected a whole number", "write it without quotes or a unit")
    if details["type"] == "bool_type":
        return Mistake(node.at, f"{subject}expected true or false", "yes, no, on and off are text in YAML 1.2")
    return Mistake(node.at, f"{subject}{details['msg'].removeprefix('Value error, ').replace('Input ', 'it ')}")


class ActionShape(Shape):
    """The fields are the step's keys. The docstring is what editors show."""

    key: ClassVar[str]
    """The field that names the action."""
    example: ClassVar[str]
    observes: ClassVar[tuple[str, ...]] = ()
    """The names of the values that `then` can check after this action."""
    implicit: ClassVar[Mapping[str, Any]] = {}
    """Checks that apply unless the step states that value itself."""
    mistaken_for: ClassVar[tuple[str, ...]] = ()
    """Words that people try when they mean this action."""
    holds_text: ClassVar[tuple[str, ...]] = ()
    """Keys under which `True` is a word."""
    verbatim: ClassVar[tuple[str, ...]] = ()
    """Keys whose text the action fills in itself, because it is a URL, a shell line, SQL or JavaScript."""
    needs_app: ClassVar[bool] = True
    uses_page: ClassVar[bool] = False
    runs_in_copy: ClassVar[bool] = True
    """The action may write to the side's files, so nothing else runs there meanwhile."""


Vocabulary: TypeAlias = Mapping[str, type[ActionShape]]
