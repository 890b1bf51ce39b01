"""A gate that the patch silences, such as a coverage floor or a lint rule, shows under the base's configuration."""

import posixpath
import re
import tomllib

from pytest_agentproof.git.repository import Change, Entry
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.suite import SuiteRunner

# This only chooses what to try: a file that is taken for configuration by mistake costs one more run.
_CONFIGURATION = re.compile(
    r"(^|/)(\.(?!git|env)[^/]+|[^/]+\.config\.\w+|[tj]sconfig[^/]*\.json|(biome|deno|pyrightconfig|knip)\.jsonc?"
    r"|[^/]+\.(ini|cfg|toml|mk)|(GNU)?[Mm]akefile|[Jj]ustfile|noxfile\.py|pylintrc|package\.json)$"
)
_PACKAGING = frozenset({"poetry", "uv", "pdm", "hatch", "flit", "setuptools", "setuptools_scm", "maturin"})


def base_configuration(runner: SuiteRunner) -> dict[str, Entry | None]:
    """The files that put the base's test command and its tools' configuration on the patch, where those differ."""
    patch = runner.patch
    named = set(re.findall(r"[\w./-]+", runner.command))
    files: dict[str, Entry | None] = {
        change.path: change.old if change.status != "added" else None
        for change in runner.files.source_changes
        if posixpath.relpath(change.path, runner.suite.folder or ".") in named or _configures_a_tool(change, runner)
    }
    # The runner knows which part of package.json, or of its own configuration, is test side.
    return files | {
        path: entry for path, entry in runner.files.overlay(patch.before).items() if _CONFIGURATION.search(path)
    }


def changed_texts(runner: SuiteRunner, paths: list[str]) -> dict[str, tuple[str, str]]:
    """The old and new text of those that the patch changes."""
    old, new = (side.tree.read(paths) for side in (runner.patch.before, runner.patch.after))
    changed = (path for path in paths if old.get(path) != new.get(path))
    return {path: (text_of(old.get(path, b"")), text_of(new.get(path, b""))) for path in changed}


def _configures_a_tool(change: Change, runner: SuiteRunner) -> bool:
    name, patch = posixpath.basename(change.path), runner.patch
    if name == "pyproject.toml":
        old, new = (_tools_in(side.tree.content(change.path) or b"") for side in (patch.before, patch.after))
        return old != new
    return name not in ("package.json", "Cargo.toml") and bool(_CONFIGURATION.search(change.path))


def _tools_in(pyproject: bytes) -> dict[str, object]:
    try:
        tools = tomllib.loads(text_of(pyproject)).get("tool", {})
    except tomllib.TOMLDecodeError:
        return {}
    return {name: table for name, table in dict(tools).items() if name not in _PACKAGING}
