"""What a project declares that it depends on."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from pytest_agentproof.git.repository import Change, Repository

MANIFESTS = (
    *("*requirements*.txt", "*requirements*.in", "constraints*.txt", "pyproject.toml", "setup.py", "setup.cfg"),
    *("Pipfile", "Pipfile.lock", "poetry.lock", "uv.lock", "pdm.lock", "pylock*.toml", "environment.y*ml"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock*"),
)
NODE_LOCKS = {
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "pnpm-lock.yaml": "pnpm",
}
PATHSPECS = (*(f":(glob)**/{pattern}" for pattern in MANIFESTS), ":(glob)**/requirements/*")
_BY_KEY = re.compile(r"^tool\.(poetry|pixi)\.|\.sources$")
_DEPENDENCY_KEY = re.compile(r"dependenc|(?<!python)_requires?$|^overrides$|^resolutions$|^sources$", re.IGNORECASE)


def changed_manifests(repository: Repository, changes: Iterable[Change], tree: str) -> list[str]:
    """Return the manifests whose dependencies changed. A new version number or a tool's setting does not count."""
    manifests = [change for change in changes if _is_manifest(PurePosixPath(change.path))]
    contents = repository.read(entry.blob for change in manifests for entry in (change.old, change.new))
    return [
        change.path
        for change in manifests
        if _declared(change.path, contents.get(change.old.blob, b""))
        != _declared(change.path, contents.get(change.new.blob, b""))
        and not _is_stray_lock(change, repository, tree)
    ]


def _is_stray_lock(change: Change, repository: Repository, tree: str) -> bool:
    """Whether a lock file says nothing of what changed, because only one side has it or it is another manager's."""
    path = PurePosixPath(change.path)
    if path.name not in NODE_LOCKS:
        return path.suffix == ".lock" and change.status != "changed"
    manifest = b"".join(repository.read([f"{tree}:{path.with_name('package.json')}"]).values())
    manager = re.search(rb'"packageManager"\s*:\s*"(\w+)', manifest)
    return change.status != "changed" or bool(manager and manager[1].decode() != NODE_LOCKS[path.name])


def declared_texts(path: str, content: bytes) -> Iterator[str]:
    """Yield each requirement of a Python manifest as it is written, and no other word that could pass for one."""
    waiting = [_declared(path, content)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += (each for each in value if not isinstance(each, dict))  # a table only includes another group
        elif isinstance(value, dict):
            # Poetry's tables and uv's sources name a package by its key, so pip must not read their values.
            waiting += (f"{key} = {each}" if _BY_KEY.search(key) else each for key, each in value.items())
        elif path.endswith("setup.py"):  # less the keys of extras, and the arguments of calls
            texts = re.findall(r"(\(?)([\"'])(.*?)\2(\s*:)?", str(value))
            yield from (text for call, _, text, key in texts if not (call or key))
        else:
            lines = (re.sub(r"\s*(--hash\S*|\\$)", "", line).strip() for line in str(value).splitlines())
            yield from filter(None, lines)


def _is_manifest(path: PurePosixPath) -> bool:
    listed = path.parent.name == "requirements" and path.suffix in (".txt", ".in")
    return listed or any(fnmatchcase(path.name, pattern) for pattern in MANIFESTS)


def _declared(path: str, content: bytes) -> object:
    name, text = PurePosixPath(path).name, content.decode("utf-8-sig", errors="replace")
    try:
        if name == "package.json":
            return dict(_dependency_tables(json.loads(text or "{}")))
        if name == "pyproject.toml":
            return dict(_dependency_tables(tomllib.loads(text)))
        if name == "setup.cfg":
            parser = configparser.ConfigParser(interpolation=None)
            parser.read_string(text)
            return dict(_dependency_tables({section: dict(parser[section]) for section in parser.sections()}))
    except (ValueError, configparser.Error):
        return text
    if name == "setup.py":
        return re.findall(r"(?i)require\w*[\"']?\s*[=:]\s*(\[.*?\]\s*[,)\n]|\{.*?\}|\w+)", text, re.DOTALL)
    return sorted(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())))


def _dependency_tables(table: Any, way: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if not _DEPENDENCY_KEY.search(key):
            yield from _dependency_tables(value, f"{way}{key}.")
        elif value:
            yield f"{way}{key}", sorted(value, key=str) if isinstance(value, list) else value
