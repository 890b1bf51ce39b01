"""What a project was recognised as, and the settings and first contract that follow."""

import shlex
from dataclasses import dataclass, field
from typing import Any

PORT = "${{ port }}"


@dataclass(frozen=True)
class Proposal:
    kind: str
    """The kind of project, with its article and its evidence: `a Flask app (shop.py)`."""
    name: str
    """The first contract's id."""
    contract: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    advice: tuple[str, ...] = ()
    may_touch_real_data: bool = False
    """The app's database is not the proof's own, and starting the app may create tables in it."""


def server(kind: str, app: dict[str, Any], path: str, advice: tuple[str, ...] = ()) -> Proposal:
    """Propose a contract that the app answers. A redirect or a refusal counts, since the page may need a login.

    A 400 does not count: that is how Django turns away every request for a host that it does not know.
    """
    contract = {
        "requirement": f"The app starts, and answers a request for {path} without a server error.",
        "when": [{"get": path}],
        "then": [{"status": {"$lt": 500, "$not": 400}}],
    }
    return Proposal(kind, "app-answers", contract, {"app": app}, advice)


def page(kind: str, settings: dict[str, Any], path: str = "/", advice: tuple[str, ...] = ()) -> Proposal:
    contract = {
        "requirement": "The first page opens in a browser, and none of its scripts throws an error.",
        "when": [{"goto": path}],
        "then": [{"status": 200}, {"page_errors": []}],
    }
    return Proposal(kind, "page-opens", contract, settings, advice)


def helps(kind: str, command: str, advice: tuple[str, ...]) -> Proposal:
    contract = {
        "requirement": f"{command} starts, and explains its use.",
        "when": [{"run": f"{shlex.quote(command)} --help"}],
        "then": [{"exit_code": 0}, {"stdout": {"$matches": r"\w"}}],
    }
    return Proposal(kind, "command-starts", contract, advice=advice)


def loads(kind: str, name: str, step: dict[str, Any], settings: dict[str, Any]) -> Proposal:
    contract = {"requirement": f"{name} can be imported.", "when": [step], "then": [{"exit_code": 0}]}
    return Proposal(kind, "package-imports", contract, settings)
