"""Setting a coding agent up: its hooks, the MCP server, its policy, and a section of AGENTS.md."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pytest_agentproof.agent.hooks.events import EVENTS
from pytest_agentproof.agent.launchers import Launcher
from pytest_agentproof.agent.settings_files import (
    Settings,
    appended,
    changed_json,
    part,
    with_toml_table,
    with_yaml_flag,
)
from pytest_agentproof.agent.textfile import TextFile
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.errors import Unreadable, WrongUsage
from pytest_agentproof.files import writing
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.installation import require_extra

AGENTS = tuple(EVENTS)

_SECONDS = 900
_HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "cursor": ".cursor/hooks.json"}
_SERVER_FILES = {"claude-code": ".mcp.json", "codex": ".codex/config.toml", "cursor": ".cursor/mcp.json"}
_TRUST = {
    "claude-code": "Claude Code asks once whether to trust the MCP server.",
    "codex": "Codex skips a new hook until you trust it: open /hooks there.",
    "cursor": "Cursor may ask you to switch the MCP server on in its settings.",
}
_ABOUT_PROOF = (
    "The hook sends the agent back when something breaks, but lets through a change that no check shows to work. "
    "To demand a test or contract that fails before the change and passes after it, set `policy.require_proof` in "
    "the settings to `true`, or to paths such as [src/**]. Policy is read from the base, so commit the settings first."
)
_OPENING, _CLOSING = "<!-- agentproof -->", "<!-- /agentproof -->"
_SECTION = f"""{_OPENING}
## Proving a change

- Requirements are contracts in `contracts/`. `agentproof guide` prints their language; `agentproof lint` checks them.
- For a bug, first write a contract that shows it, with `intent: fix`. Then change the code.
- After a change, give the MCP tool `compare` inputs whose results should not have changed. It runs the old code too.
- Before you finish, call the MCP tool `prove`. Without it, run `agentproof check --format=agent`, outside your sandbox
  if an app must start.
- Call something fixed only if its verdict is `fixed`, and cite its id: "The coupon applies once [coupon]."
- Never weaken a contract or a test to make it pass. If an expectation must change, say so. Only a person approves
  that: never pass `--approve` or `--proof-approve`.
{_CLOSING}
"""


def install_agent(root: Path, name: str) -> list[str]:
    """Merge into the files that are there, and say what was done. Running it again changes nothing."""
    launcher, lines = Launcher.within(root), []
    # All texts are computed before any is written, so that one bad file changes nothing.
    planned = [(*_changed(path, change), what) for path, change, what in _changes(root, name, launcher)]
    for file, text, what in planned:
        shown = file.path.relative_to(root).as_posix()
        if text == file.text:
            lines.append(f"Kept {shown}: it has {what} already.")
            continue
        lines.append(f"Added {what} to {shown}." if file.path.exists() else f"Wrote {shown}, with {what}.")
        with writing(file.path):
            file.write(text)
    return [*lines, *_advice(name, launcher)]


def _changes(root: Path, name: str, launcher: Launcher) -> Iterator[tuple[Path, Callable[[str], str], str]]:
    """Each file, the function that gives its new text, and what that adds."""
    add_hooks = partial(_add_hooks, name=name, command=launcher.hook(name))
    yield root / _HOOK_FILES[name], partial(changed_json, change=add_hooks), "the hooks"
    yield root / _SERVER_FILES[name], partial(_with_server, name=name, server=launcher.server(name)), "the MCP server"
    settings = root / Layout(on_disk(root)[1]).settings
    settings = settings.with_suffix(".yml") if settings.with_suffix(".yml").exists() else settings
    yield settings, partial(with_yaml_flag, parent="policy", name="ask_to_compare"), "policy.ask_to_compare"
    notes, memory = root / "AGENTS.md", root / "CLAUDE.md"
    yield notes, _with_section, "a section on proving a change"
    if name == "claude-code" and memory.resolve() != notes.resolve():
        yield memory, _with_import, "an import of AGENTS.md"


def _changed(path: Path, change: Callable[[str], str]) -> tuple[TextFile, str]:
    try:
        file = TextFile.read(path)
        return file, change(file.text)
    except json.JSONDecodeError as error:
        problem = f"{path}:{error.lineno}:{error.colno}: {error.msg} (JSON allows no comments)"
    except (OSError, ValueError, RecursionError) as error:
        problem = f"{path}: {getattr(error, 'strerror', None) or error}"
    raise Unreadable(f"{problem}. None of the agent's files was changed. Fix this one, and run this again.")


def _add_hooks(settings: Settings, *, name: str, command: dict[str, str]) -> None:
    if name == "cursor":
        settings.setdefault("version", 1)
    for event in EVENTS[name]:
        entries = part(part(settings, "hooks", {}), event, [])
        if re.search(rf"agentproof.* hook {name}", json.dumps(entries)):
            continue
        hook: dict[str, Any] = dict(command)
        if event == EVENTS[name].stop:
            # Cursor counts follow-ups over a whole conversation. The hook has a limit of its own for each turn.
            hook |= {"timeout": _SECONDS} | ({"loop_limit": None} if name == "cursor" else {})
        entries.append(hook if name == "cursor" else {"hooks": [{"type": "command", **hook}]})


def _with_server(text: str, *, name: str, server: Settings) -> str:
    if name == "codex":
        timeouts = {"startup_timeout_sec": 30, "tool_timeout_sec": _SECONDS}
        return with_toml_table(text, "mcp_servers", "agentproof", server | timeouts)
    return changed_json(text, lambda settings: part(settings, "mcpServers", {}).setdefault("agentproof", server))


def _with_section(text: str) -> str:
    """Append our section unless it is there already, since the user may have reworded it."""
    return text if _OPENING in text else appended(text, _SECTION)


def _with_import(text: str) -> str:
    return text if re.search(r"@(\./)?AGENTS\.md", text) else appended(text, "@AGENTS.md\n")


def _advice(name: str, launcher: Launcher) -> Iterator[str]:
    yield _TRUST[name]
    yield _ABOUT_PROOF
    if launcher.program is None:
        yield "The agent must find `agentproof` on its PATH: start it where this environment is active."
    try:
        require_extra("mcp", "mcp", purpose="The MCP server")
    except WrongUsage as missing:
        yield str(missing)
