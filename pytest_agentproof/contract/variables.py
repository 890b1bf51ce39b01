"""`${{ name }}`: finding placeholders, and replacing them once so that their values stay text."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_agentproof.contract.scalars import as_text

PLACEHOLDER = re.compile(r"(\$?)\$\{\{(?:\s*([^{}\s]+)\s*\}\})?")
BUILT_IN = ("url", "port", "state", "root")


class Undefined(Exception):
    """A variable has no value when it is needed."""


class Data(dict[str, Any]):
    """A mapping that came from a variable. Its `$` keys are never matchers."""


@dataclass(frozen=True)
class Slot:
    """Where a variable stands in a text. `name` is None for a `${{` that is not closed."""

    name: str | None


def pieces(template: str) -> Iterator[str | Slot]:
    position = 0
    for found in PLACEHOLDER.finditer(template):
        if found.start() > position:
            yield template[position : found.start()]
        yield found[0][1:] if found[1] else Slot(found[2])
        position = found.end()
    if position < len(template):
        yield template[position:]


def names_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return {piece.name for piece in pieces(value) if isinstance(piece, Slot) and piece.name}
    if isinstance(value, Mapping):
        return names_in([*value, *value.values()])
    return set().union(*map(names_in, value)) if isinstance(value, list | tuple) else set()


def has_placeholder(value: object) -> bool:
    return isinstance(value, str) and "${{" in value and bool(names_in(value))


def sole_name(value: object) -> str | None:
    """The variable's name, if the value is one placeholder and nothing else."""
    found = PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
    return found[2] if found and not found[1] else None


class Variables:
    def __init__(self, values: Mapping[str, Any], environ: Mapping[str, str]) -> None:
        self.values = dict(values)
        self.environ = environ
        self.awaited: set[str] = set()
        """Secrets that a step will save, and that the environment therefore need not have."""

    def plus(self, values: Mapping[str, Any]) -> "Variables":
        return Variables({**self.values, **values}, self.environ)

    def __getitem__(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        head, *path = name.split(".")
        if head in ("env", "secrets") and path:
            key = ".".join(path)
            if key not in self.environ:
                raise Undefined(f"${{{{ {name} }}}} needs the environment variable {key}. Set it, and run again.")
            return self.environ[key]
        try:
            value = self.values[head]
            for key in path:
                value = value[int(key) if isinstance(value, list) else key]
        except (LookupError, TypeError, ValueError):
            raise Undefined(f"${{{{ {name} }}}} has no value at this point.") from None
        return value

    def has(self, template: Any) -> bool:
        """Whether everything that the template names has been saved by now."""
        unsaved = names_in(template) - self.values.keys()
        heads = {name.partition(".")[0] for name in unsaved}
        return heads <= {*self.values, "env", "secrets"} and not unsaved & self.awaited

    def render(self, template: str, write: Callable[[str, Any], str]) -> str:
        """Fill in a template. `write` gets the text so far and a variable's value, and returns the text to add."""
        text = ""
        for piece in pieces(template):
            text += piece if isinstance(piece, str) else write(text, self[piece.name or ""])
        return text

    def text(self, template: str) -> str:
        return self.render(template, lambda _, value: as_text(value))

    def fill(self, template: Any) -> Any:
        """Fill in the placeholders throughout a value. Text that is only a placeholder takes the variable's type."""
        if isinstance(template, str):
            if "${{" not in template:
                return template
            return _as_data(self[name]) if (name := sole_name(template)) else self.text(template)
        if isinstance(template, Mapping):
            return {self.text(key): self.fill(value) for key, value in template.items()}
        return [self.fill(item) for item in template] if isinstance(template, list | tuple) else template


def _as_data(value: Any) -> Any:
    if isinstance(value, dict):
        return Data({key: _as_data(item) for key, item in value.items()})
    return [_as_data(item) for item in value] if isinstance(value, list) else value
