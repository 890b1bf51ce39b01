"""A contract's request, and its neighbours in query, path and body."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved, neighbours, other_types
from pytest_agentproof.analysis.differences.values import is_json, listed, parts, plain
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.variables import PLACEHOLDER, Variables, names_in
from pytest_agentproof.drivers.http import HttpAction
from pytest_agentproof.record.base import Json

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class Request:
    """A request to the app. Saved values and secrets stay as placeholders, which each side fills and nothing varies."""

    method: str
    path: str
    query: Mapping[str, Json]
    rest: Mapping[str, Json]
    """The step's other keys, such as `json`."""
    is_odd: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, step: Step, case: Case) -> Self | None:
        """Return a step's request, or None unless it goes to the app."""
        if not issubclass(step.action, HttpAction):
            return None
        rest = arguments_of(step, case)
        path, _, query = re.sub(r"^\$\{\{\s*url\s*\}\}", "", as_text(rest.pop(step.action.key))).partition("?")
        if not path.startswith("/") or not isinstance(stated := rest.pop("query", {}), dict):
            return None
        fields: dict[str, Json] = {}
        for name, value in parse_qsl(query, keep_blank_values=True):
            fields[name] = [*listed(fields[name]), value] if name in fields else value
        rest.pop("follow_redirects", None)  # a redirect could lead away from the app
        return cls(step.action.key, path, fields | stated, rest)

    @property
    def subject(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @cached_property
    def arguments(self) -> dict[str, Json]:
        return {self.method: self.path, **({"query": dict(self.query)} if self.query else {}), **self.rest}

    @cached_property
    def shown(self) -> str:
        query = urlencode({n: list(map(as_text, listed(v))) for n, v in self.query.items()}, True, safe="${} ")
        bodies = (json.dumps(self.rest[key], ensure_ascii=False) for key in ("json", "form") if key in self.rest)
        return " ".join([self.subject + (f"?{query}" if query else ""), *bodies])

    def neighbours(self, hints: Hints) -> Iterator[Self]:
        is_secret = hints.is_secret
        hints = replace(hints, is_secret=lambda text: "${{" in text or is_secret(text))
        hints = replace(hints, texts=tuple(text for text in hints.texts if "${" not in text))
        hints = hints.plus(islice(parts([dict(self.query), self.rest.get("json")]), 12))
        queries = (replace(self, query=each) for each in _fields(self.query, hints))
        return interleaved(self._bodies(hints), queries, self._paths(hints))

    def _paths(self, hints: Hints) -> Iterator[Self]:
        """Vary the path's segments that look like values.

        Another word would be another route, which no check asked for.
        """
        segments = self.path.split("/")

        def at(index: int) -> Iterator[Self]:
            for other in _words(unquote(segments[index]), hints):
                if other.strip("."):
                    yield replace(
                        self, path="/".join([*segments[:index], quote(other, safe=""), *segments[index + 1 :]])
                    )

        values = [n for n, each in enumerate(segments) if re.search(r"\d", each) and not re.fullmatch(r"v\d", each)]
        last = [len(segments) - 1] if self.method == "get" and len(segments) > 2 else []
        return interleaved(*map(at, dict.fromkeys([*values, *last])))

    def _bodies(self, hints: Hints) -> Iterator[Self]:
        if isinstance(form := self.rest.get("form"), dict):
            yield from (replace(self, rest={**self.rest, "form": each}) for each in _fields(form, hints))
        if "json" in self.rest:
            alike = ((each, False) for each in neighbours(self.rest["json"], hints))
            odd = ((each, True) for each in other_types(self.rest["json"], hints))
            for body, is_odd in interleaved(alike, odd):
                if is_json(body):
                    yield replace(self, rest={**self.rest, "json": body}, is_odd=is_odd)


def arguments_of(step: Step, case: Case) -> Json:
    """Return a step's arguments, with the case's own variables filled in."""
    return _filled(plain(step.arguments), Variables(case.variables, {}))


def _filled(value: Json, variables: Variables) -> Json:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    names = {name.partition(".")[0] for name in names_in(value)}
    filled = variables.fill(value) if names and names <= variables.values.keys() else value
    return value if PLACEHOLDER.search(json.dumps(filled)) else plain(filled)


def _fields(fields: Mapping[str, Json], hints: Hints) -> Iterator[dict[str, Json]]:
    def at(name: str) -> Iterator[dict[str, Json]]:
        yield {key: value for key, value in fields.items() if key != name}
        for first in listed(fields[name])[:1]:
            yield from ({**fields, name: other} for other in _words(as_text(first), hints))

    return interleaved(*map(at, fields))


def _words(text: str, hints: Hints) -> Iterator[str]:
    value: Any = int(text) if _INTEGER.fullmatch(text) else float(text) if re.fullmatch(r"\d+\.\d+", text) else text
    if hints.is_secret(text):
        return iter(())
    others = () if isinstance(value, str) else ("", "a", "1.5", f"0{text}")
    return interleaved(map(str, neighbours(value, hints)), others)
