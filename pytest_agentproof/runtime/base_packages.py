"""The commands that give the base the packages which it declares, where the patch changes them."""

import posixpath
import re
import shlex
import shutil
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_agentproof.git.dependencies import NODE_LOCKS, declared_texts
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import joined
from pytest_agentproof.runtime import installs

_PYTHON_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_LIST_PACKAGES = """
import importlib.metadata, json, os, pkgutil, sys
sys.path += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
found = {module.name: "" for module in pkgutil.iter_modules()}
found.update({each.metadata["Name"] or "": each.version for each in importlib.metadata.distributions()})
print(json.dumps(found))
"""
_INSTALLS = {
    "npm": "npm ci --no-audit --no-fund",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
    "bun": "bun install --frozen-lockfile",
}


class Unknown(Exception):
    """The base's manifests cannot be read, or cannot be compared with what is installed."""


def install_commands(patch: Patch, python: str) -> list[str]:
    """Return shell lines to run in the project's root. There are none if the environment already suits the base."""
    manifests = patch.changed_dependencies
    of_node = [path for path in manifests if posixpath.basename(path) in ("package.json", *NODE_LOCKS)]
    of_python = [path for path in manifests if path not in of_node]
    return [*(_for_node(patch) if of_node else ()), *(_for_python(patch, of_python, python) if of_python else ())]


def _for_node(patch: Patch) -> Iterator[str]:
    """Install in every folder, since a copy that installs packages borrows none from the checkout."""
    tree, top = patch.before.tree, patch.repository.top
    managers = {posixpath.dirname(path): NODE_LOCKS[posixpath.basename(path)] for path in tree.named(*NODE_LOCKS)}
    commands = {folder: _INSTALLS[manager] for folder, manager in managers.items()}
    for folder, command in (commands or {patch.project: "npm install --no-audit --no-fund --no-package-lock"}).items():
        if (top / joined(folder, "node_modules")).is_dir():
            yield f"cd {shlex.quote(posixpath.relpath(folder or '.', patch.project or '.'))} && {command}"


def _for_python(patch: Patch, manifests: list[str], python: str) -> Iterator[str]:
    installed = _installed(python)
    locks = [path for path in manifests if posixpath.basename(path) in _PYTHON_LOCKS]
    old, new = (side.tree.read(locks or manifests) for side in (patch.before, patch.after))
    wanted = sorted(_unmet_pins(old, new, installed) if locks else _unmet_requirements(old, new, installed))
    if wanted:
        # A lock file lists every package, so nothing is left to resolve.
        yield shlex.join([*_pip_install(python), "--target", installs.OVERLAY, *["--no-deps"] * bool(locks), *wanted])


def _unmet_pins(old: Mapping[str, bytes], new: Mapping[str, bytes], installed: Mapping[str, str]) -> Iterator[str]:
    was, now = _pins(old), _pins(new)
    for name, versions in was.items():
        is_in_use = name in installed or name not in now  # the rest are for other platforms, or for the docs
        if versions != now.get(name) and is_in_use and installed.get(name) not in versions:
            yield f"{name}=={versions[-1]}"


def _pins(locks: Mapping[str, bytes]) -> dict[str, list[str]]:
    pins = defaultdict[str, list[str]](list)
    try:
        for package in (each for lock in locks.values() for each in tomllib.loads(lock.decode()).get("package", ())):
            source = package.get("source", {})
            if not source or "registry" in source or source.get("type") == "legacy":
                pins[canonicalize_name(package["name"])].append(package["version"])
    except (ValueError, KeyError, AttributeError) as error:
        raise Unknown(f"A lock file cannot be read: {error}.") from None
    return pins


def _unmet_requirements(
    old: Mapping[str, bytes], new: Mapping[str, bytes], installed: Mapping[str, str]
) -> Iterator[str]:
    was, now = (
        {text for path, content in side.items() for text in declared_texts(path, content)} for side in (old, new)
    )
    still_named = {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in now}
    for text in was - now:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            raise Unknown(f"`{text}` is not a requirement that pip can read.") from None
        version = installed.get(name := canonicalize_name(requirement.name))
        if version == "":
            raise Unknown(f"`{requirement.name}` is not installed as a package.")
        if version is None and name in still_named:
            continue  # the patch does without it too: it is for the docs, or for another platform
        if version is None or requirement.url or not requirement.specifier.contains(version, prereleases=True):
            yield text


def _installed(python: str) -> dict[str, str]:
    """Return each package's version, which is empty for a module that no package of that name supplies."""
    if (versions := installs.ask(python, _LIST_PACKAGES)) is None:
        raise Unknown(f"{python} did not list its packages.")
    return {canonicalize_name(name): version for name, version in versions.items()}


def _pip_install(python: str) -> list[str]:
    if not installs.has_pip(python) and (uv := shutil.which("uv")):
        return [uv, "pip", "install", "--quiet", "--python", python]
    return [*installs.pip_for(python), "install", "--quiet"]
