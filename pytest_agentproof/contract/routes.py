"""`given.routes`: requests of the page that the contract answers, slows or blocks."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from pytest_agentproof.contract.shapes import Duration, Flag, Json, Shape, Text, Wrong

_ROUTE = re.compile(r"(?:([A-Za-z]+) +)?((?:/|https?://|\$\{\{).*)")


class ReplyBody(Shape):
    """The keys that a route and a stub's answer share."""

    json_: Json = None
    """A JSON body."""
    body: Text | None = None
    """A text body."""
    file: Text | None = None
    """A file with the body, from the project's root."""
    headers: dict[str, Text] = {}
    """The reply's headers."""

    @model_validator(mode="after")
    def _file_is_the_only_body(self) -> Self:
        if "file" in self.model_fields_set and not self.file:
            raise Wrong("'file' names no file", "give a path from the project's root, or remove it")
        if self.file and (self.is_json or self.body is not None):
            raise Wrong("'file' is the whole body", "remove 'json' and 'body'")
        return self

    @property
    def is_json(self) -> bool:
        return "json_" in self.model_fields_set


class Route(ReplyBody):
    """An answer, or the word block. With only a delay, the request goes on to the server after it."""

    status: Annotated[StrictInt, Field(ge=200, le=599)] | None = None
    """The reply's status. By default 200."""
    delay: Duration = 0
    """How long the page waits."""
    block: Flag = False
    """The request fails, as it would with no network."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.block and self.answers:
            raise Wrong("a blocked request gets no answer", "keep one of the two")
        if self.is_json and self.body is not None:
            raise Wrong("'json' and 'body' exclude each other", "keep one")
        return self

    @property
    def answers(self) -> bool:
        return self.is_json or bool(self.headers) or (self.status, self.body, self.file) != (None, None, None)

    @property
    def only_delays(self) -> bool:
        return bool(self.delay) and not self.block and not self.answers


def _from_word(value: object) -> object:
    if value == "block":
        return {"block": True}
    if not isinstance(value, dict | Route):
        raise Wrong("expected an answer or the word block", "write it like {status: 503}")
    return value


def _well_formed(routes: dict[str, Route]) -> dict[str, Route]:
    for route in routes:
        if not _ROUTE.fullmatch(route):
            raise Wrong(f"'{route}' is not a route", "write it like GET /api/cart, /vendor/* or https://cdn.example/*")
    return routes


Routes: TypeAlias = Annotated[dict[str, Annotated[Route, BeforeValidator(_from_word)]], AfterValidator(_well_formed)]


def matching(routes: Iterable[str], method: str, targets: Iterable[str]) -> str | None:
    """Find the route that matches any of a request's `targets`. An exact route wins, and then the longest."""
    targets = tuple(targets)
    for route in sorted(routes, key=lambda route: ("*" in route, -len(route), route)):
        found = _ROUTE.fullmatch(route)
        wanted, pattern = found.groups() if found else (None, route)
        if (wanted or method).upper() == method and any(pattern == t or fnmatchcase(t, pattern) for t in targets):
            return route
    return None
