"""A draft's steps as YAML, with no secret and no address of this run in it."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus

from pytest_agentproof.contract.writing import OneLine, as_yaml

SECRET_NAME = re.compile(
    r"pass(word|wd|phrase|code)?$|password|pwd|secret|token|api[-_]?key|authorization|cookie|^pin$|^otp$|cv[cv]$",
    re.IGNORECASE,
)
Step = dict[str, Any]


class Template(str):
    """Text that the draft itself wrote, such as a secret's placeholder. It is stored as it is."""


@dataclass
class Document:
    steps: list[Step] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    """Secret values, by the name of their environment variable. They are never written."""
    origins: list[str] = field(default_factory=list)
    """Addresses that stand for the app."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Files to write to the data folder, by name."""
    was_turned_away: bool = False
    """The app refused or redirected a copied request, with its credentials as without them."""

    def secret(self, name: str, value: str) -> Template:
        stem = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").upper()
        names = (stem if n == 1 else f"{stem}_{n}" for n in range(1, len(self.secrets) + 2))
        chosen = next(each for each in names if self.secrets.setdefault(each, value) == value)
        return Template(f"${{{{ secrets.{chosen} }}}}")

    def as_yaml(self, requirement: str) -> str:
        *earlier, last = [self._stored(step) for step in self.steps]
        then = last.pop("then")
        steps = [{key: _flowing(value, key) for key, value in step.items()} for step in (*earlier, last)]
        contract = {"requirement": self._text(requirement), "when": steps, "then": _flowing(then, "then")}
        return as_yaml(contract)

    def _stored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key.replace("${{", "$${{"): self._stored(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._stored(item) for item in value]
        if isinstance(value, Template):
            return str(value)
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        """Replace secrets and the app's address with variables. They may appear in a URL, in a reply or on the page."""
        names = {"${{": "$${{", **dict.fromkeys(self.origins, "${{ url }}")}
        for name, secret in self.secrets.items():
            names |= dict.fromkeys((secret, quote(secret, safe=""), quote_plus(secret)), f"${{{{ secrets.{name} }}}}")
        pattern = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
        return re.sub(pattern, lambda found: names[found[0]], text)


def _flowing(value: Any, key: str = "") -> Any:
    if key == "then":
        return [{name: _flowing(item) for name, item in check.items()} for check in value]
    if not isinstance(value, dict):
        return value
    return OneLine(value) if len(repr(value)) <= 90 else {name: _flowing(item) for name, item in value.items()}
