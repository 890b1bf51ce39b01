"""CI leaves submodules empty by default. Tests that import one then fail on both sides, and hide a regression."""

import re
from collections.abc import Iterator

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.repository import SUBMODULE, Repository


def require_submodules(repository: Repository, before: str, after: str) -> None:
    if empty := next(_empty(repository, before, after), None):
        raise WrongUsage(
            f"The submodule {empty} is empty, so whatever needs it could not be checked. "
            "Give GitHub's checkout `submodules: recursive`, or set `GIT_SUBMODULE_STRATEGY: recursive` on GitLab. "
            "If nothing needs it, say so on the base: `update = none` in its section of .gitmodules."
        )


def _empty(repository: Repository, before: str, after: str) -> Iterator[str]:
    old, new = _declared(repository, before), _declared(repository, after)
    for path in (path for path in {**old, **new} if old.get(path) != "none"):
        entry = repository.files(after, f":(literal){path}").get(path)
        if entry is None or entry.mode != SUBMODULE:
            continue
        if module := repository.submodule_with(path, entry.blob):
            yield from (f"{path}/{inner}" for inner in _empty(module, entry.blob, entry.blob))
        elif not repository.submodule(path):
            yield path


def _declared(repository: Repository, tree: str) -> dict[str, str]:
    """Return each submodule's `update` setting, by its path."""
    listed = repository.git.ask("config", "-z", "--blob", f"{tree}:.gitmodules", "--list") or ""
    settings = dict(re.findall(r"submodule\.([^\n\0]+)\n([^\0]*)", listed))
    paths = {key.removesuffix(".path"): value for key, value in settings.items() if key.endswith(".path")}
    return {path: settings.get(f"{name}.update", "") for name, path in paths.items()}
