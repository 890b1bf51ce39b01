"""A contract: one requirement, with its start state, actions and expected results."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from pytest_agentproof.contract import matchers
from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.given import Given
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.shapes import Json, Shape, Text, Texts, Wrong
from pytest_agentproof.contract.source import Span
from pytest_agentproof.contract.steps import NAME, Step
from pytest_agentproof.contract.variables import names_in, sole_name

_PYTESTS_MARKS = ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout")


def identifier(value: str) -> str:
    if len(value) > 200:
        raise Wrong(f"this has {len(value):,} characters, and an id may have 200", "shorten it")
    if not value.strip() or not value.isprintable() or any(s in value for s in ("::", "[", "]")):
        raise Wrong("this cannot be part of a pytest node id", "write it without :: [ or ]")
    return unicodedata.normalize("NFC", value)  # macOS spells accents in file names another way


def _words(value: str) -> str:
    if not value.strip():
        raise Wrong("it is empty", "state the requirement in a sentence")
    return " ".join(value.split())


def _reason(value: str) -> str:
    if value == "false":
        raise Wrong("expected a reason", "remove the key if the contract is not pending")
    return _words(value)


def _marks(tags: tuple[str, ...]) -> tuple[str, ...]:
    for tag in tags:
        if tag in _PYTESTS_MARKS:
            raise Wrong(f"the mark '{tag}' would change how pytest runs this", "use 'pending: REASON', or another tag")
        if not NAME.fullmatch(f"t{tag}") or not tag or tag.startswith("_"):
            raise Wrong(f"'{tag}' cannot be a pytest mark", "write a list of words: [cart, slow]")
    return tags


class Header(Shape):
    """One requirement: a start state (given), actions (when) and expected results (then)."""

    id: Annotated[Text, AfterValidator(identifier)] | None = None
    """Its identity across revisions. By default the file's stem, where the file holds one contract."""
    requirement: Annotated[Text, AfterValidator(_words)]
    """The user's request, in their words."""
    source: Text = ""
    """Where it came from: a ticket or URL."""
    intent: Literal["fix"] | None = None
    """fix: in the patch that adds it, this contract or one of its cases must come out fixed."""
    pending: Annotated[Text, AfterValidator(_reason)] | None = None
    """Why it is known not to hold yet. It runs, and does not block while it fails."""
    cases: dict[Annotated[str, AfterValidator(identifier)], dict[str, Json]] = {}
    """Named sets of variables. Each is an item of its own."""
    tags: Annotated[Texts, AfterValidator(_marks)] = ()
    """pytest marks, for -m."""
    given: Json = None
    """The start state."""
    when: Json
    """The actions, one a step."""
    then: Json = None
    """Checks that belong to the last step."""


@dataclass(frozen=True, eq=False)
class Contract:
    id: str
    requirement: str
    at: Span
    given: Given
    """The start state as the contract writes it."""
    start: Given
    """The start state with the named states that it uses folded in."""
    when: tuple[Step, ...]
    variables: Mapping[str, Mapping[str, Any]]
    """Each case's variables, by the case's name."""
    source: str = ""
    must_fix: bool = False
    pending: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.start.steps, *self.when)

    @cached_property
    def cases(self) -> tuple["Case", ...]:
        return tuple(Case(self, name) for name in self.variables) or (Case(self, None),)

    @cached_property
    def names(self) -> set[str]:
        """The variables that it mentions."""
        texts = [text for text, _, _ in (*self.start.texts, *(t for step in self.steps for t in step.texts))]
        return names_in(texts) | self.saved_secrets

    @property
    def saved_secrets(self) -> set[str]:
        return {name for step in self.steps for name in step.saves if name.startswith("secrets.")}

    @property
    def needs_app(self) -> bool:
        addresses = any(name in ("url", "port") or name.endswith((".port", ".url")) for name in self.names)
        return addresses or any(step.action.needs_app for step in self.steps)

    @property
    def uses_page(self) -> bool:
        return any(step.uses_page for step in self.steps)


@dataclass(frozen=True, eq=False)
class Case:
    """What runs as one pytest item: a contract, with one of its sets of variables if it has any."""

    contract: Contract
    name: str | None

    @property
    def id(self) -> str:
        return self.contract.id if self.name is None else f"{self.contract.id}[{self.name}]"

    @property
    def variables(self) -> Mapping[str, Any]:
        return {} if self.name is None else self.contract.variables[self.name]

    def expected_by(self, check: Check) -> Any:
        """A check's expected value in this case.

        A case's variable may supply a matcher, which a saved value may not.
        """
        return self._with_matchers(check.expected) if self.name else check.expected

    def _with_matchers(self, expected: Any) -> Any:
        if isinstance(expected, dict):
            return {k: v if k == "$exactly" else self._with_matchers(v) for k, v in expected.items()}
        if isinstance(expected, list):
            return [self._with_matchers(item) for item in expected]
        value = self.variables.get(sole_name(expected) or "")
        return (
            _literal(value)
            if any(True for name in matchers.MATCHERS for _ in matchers.operands(value, name))
            else expected
        )

    def operands(self, matcher: str) -> Iterator[Any]:
        for step in self.contract.steps:
            for check in step.stated:
                yield from matchers.operands(self.expected_by(check), matcher)

    @property
    def snapshots(self) -> set[str]:
        pictures = (c.expected for step in self.contract.steps for c in step.stated if c.aspect == "screenshot")
        return {as_text(name) for name in (*self.operands("$snapshot"), *pictures) if not isinstance(name, dict)}

    @property
    def compares_with_base(self) -> bool:
        return any(self.operands("$unchanged"))


def _literal(value: Any) -> Any:
    """Escape the placeholders in a variable's value, so that they are not filled in."""
    if isinstance(value, dict):
        return {_literal(key): _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("${{", "$${{") if isinstance(value, str) else value
