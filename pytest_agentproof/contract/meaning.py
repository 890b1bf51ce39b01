"""A contract's meaning, apart from how it was typed. Two versions are compared by their meaning."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.given import Given, Start
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.scalars import as_text, is_number
from pytest_agentproof.contract.shapes import Shape
from pytest_agentproof.contract.steps import Options, Step
from pytest_agentproof.contract.variables import PLACEHOLDER


def canonical(value: Any, *, spelled: bool = False) -> str:
    """Text that is equal for equal JSON values, such as 1 and 1.0. With `spelled`, 1.5 and 1.50 differ."""
    return json.dumps(_normalised(value, spelled), sort_keys=True)


def _normalised(value: Any, spelled: bool) -> Any:
    if isinstance(value, Mapping):
        return {_normalised(key, spelled): _normalised(item, spelled) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_normalised(item, spelled) for item in value]
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda m: f"${{{{ {m[2]} }}}}" if m[2] and not m[1] else m[0], value)
    if is_number(value):
        return {"": as_text(value)} if spelled else int(value) if value % 1 == 0 else float(value)
    return value


def stated(shape: Shape) -> dict[str, Any]:
    """What differs from the defaults, as JSON data. An explicit `json: null` is a body, so it counts."""
    values = {}
    for name, field in type(shape).model_fields.items():
        value = getattr(shape, name)
        explicit_null = name == "json_" and name in shape.model_fields_set
        if field.is_required() or explicit_null or value != field.get_default(call_default_factory=True):
            values[name.rstrip("_")] = _as_data(value)
    return values


def _as_data(value: Any) -> Any:
    if isinstance(value, Shape):
        return stated(value)
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    return [_as_data(item) for item in value] if isinstance(value, list | tuple) else value


def understood(shape: type[Shape], written: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        return stated(shape.model_validate(written))
    except ValidationError:  # a placeholder stands for a number or a mapping
        return written


def of_action(step: Step) -> dict[str, Any]:
    return {**understood(step.action, step.arguments), **understood(Options, step.options)}


def of_target(check: Check) -> str:
    """What a check looks at, whatever it expects there."""
    return canonical([check.subject, _locator(check.target), check.aspect, check.keys])


def of_check(check: Check) -> str:
    expected = _locator(check.expected) if check.aspect in ("inside", "clear_of") else check.expected
    return of_target(check) + canonical([expected, check.tolerance])


def _locator(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    return written["selector"] if written.keys() == {"selector"} else {k: _locator(v) for k, v in written.items()}


def of_given(given: Given) -> dict[str, Any]:
    """The meaning of a start state, without its steps."""
    named = {"use": [name for name, _ in given.use], "fixtures": sorted(given.fixtures)}
    return {**understood(Start, given.values), **{key: names for key, names in named.items() if names}}


def of_steps(steps: tuple[Step, ...]) -> list[Any]:
    return [[of_action(step), sorted(map(of_check, step.stated))] for step in steps]


def of_contract(contract: Contract) -> str:
    """Canonical text of everything that decides a contract's outcome."""
    cases = sorted(canonical(variables, spelled=True) for variables in contract.variables.values())
    return canonical([of_given(contract.start), of_steps(contract.start.steps), of_steps(contract.when), cases])
