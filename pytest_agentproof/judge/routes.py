"""When a contract's routes, and not the patch, may be why it passes."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from pytest_agentproof.record.steps import Routed, SideRecord


def routed_in(side: SideRecord | None) -> list[Routed]:
    return [each for step in (side.steps if side else ()) if step.page for each in step.page.routed]


def why_no_proof(before: SideRecord | None, after: SideRecord | None, changed: Iterable[str]) -> str:
    """Why the contract's routes void its flip. Empty if it stands. `changed` has the paths that the patch changed."""
    earlier, later = (
        [each for each in routed_in(side) if each.name.startswith("/") and each.action != "delayed"]
        for side in (before, after)
    )
    paths = list(changed) if earlier or later else []
    for each in (*later, *earlier):
        if path := next((path for path in paths if _is_served_as(path, each.name)), None):
            return (
                f"The route '{each.route}' {each.action} {each.name}, so the patch's change to {path} did not run. "
                "Let the page load that file."
            )
    asked_before = {each.name for each in earlier}
    for each in later:
        if each.is_code and each.action == "answered" and each.name not in asked_before:
            return (
                f"Only the patched page asks for {each.name}, and the route '{each.route}' supplied it, so the fix "
                "may be in the contract. Let the app serve it."
            )
    return ""


def _is_served_as(path: str, address: str) -> bool:
    """Whether a file may be served at an address.

    Any prefix may serve a folder, so only an index page's folder counts.
    """
    file, served = PurePosixPath(path), PurePosixPath(unquote(address) + "index.html" * address.endswith("/"))
    return (
        file.name == served.name
        and bool(file.suffix)
        and (file.stem != "index" or served.parent.name in ("", file.parent.name))
    )
