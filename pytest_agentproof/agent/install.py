"""Setting a coding agent up: its hooks, the MCP server, its policy, and a section of AGENTS.md."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from pytest_agentproof.agent.hooks.events import EVENTS
from pytest_agentproof.agent.launchers import Launcher
from pytest_agentproof.agent.settings_files import (
    Addition,
    Misshapen,
    Settings,
    add_to_json,
    add_to_text,
    add_to_toml,
    appended,
    part,
)
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.errors import WrongUsage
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
_ASKING = "ask_to_compare: true"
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
    if name not in AGENTS:
        raise WrongUsage(f"There is no agent {name!r}. Choose from: {', '.join(AGENTS)}.")
    launcher = Launcher.within(root)
    additions = dict(_additions(root, name, launcher))
    lines = [_outcome(addition, root, what) for addition, what in additions.items()]
    for addition in additions:
        addition.write()
    return [*lines, *_advice(name, launcher)]


def _additions(root: Path, name: str, launcher: Launcher) -> Iterator[tuple[Addition, str]]:
    command = launcher.hook(name)
    yield add_to_json(root / _HOOK_FILES[name], partial(_add_hooks, name=name, command=command)), "the hooks"
    yield _add_server(root / _SERVER_FILES[name], name, launcher.server(name)), "the MCP server"
    settings = root / Layout(on_disk(root)[1]).settings
    settings = settings.with_suffix(".yml") if settings.with_suffix(".yml").exists() else settings
    yield add_to_text(settings, _asking_to_compare), "policy.ask_to_compare"
    notes, memory = root / "AGENTS.md", root / "CLAUDE.md"
    yield add_to_text(notes, _with_section), "a section on proving a change"
    if name == "claude-code" and memory.resolve() != notes.resolve():
        yield add_to_text(memory, _with_import), "an import of AGENTS.md"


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


def _add_server(path: Path, name: str, server: dict[str, Any]) -> Addition:
    if name == "codex":
        server |= {"startup_timeout_sec": 30, "tool_timeout_sec": _SECONDS}
        return add_to_toml(path, ("mcp_servers", "agentproof"), server)
    return add_to_json(path, lambda settings: part(settings, "mcpServers", {}).setdefault("agentproof", server))


def _asking_to_compare(text: str) -> str:
    """Add `ask_to_compare` to the settings as text, so that comments stay. An existing value is kept."""
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise Misshapen(" ".join(str(error).split())) from None
    if top is None:
        return appended(text, f"policy:\n  {_ASKING}\n")
    if not isinstance(top, yaml.MappingNode):
        raise Misshapen("it holds no mapping")
    policy = next((value for key, value in top.value if key.value == "policy"), None)
    if policy is None:
        return (
            _inserted(text, top, f"policy: {{{_ASKING}}}")
            if top.flow_style
            else appended(text, f"policy:\n  {_ASKING}\n")
        )
    if not isinstance(policy, yaml.MappingNode):  # such as a key whose entries are all commented out
        return f"{text[: policy.start_mark.index]} {{{_ASKING}}}{text[policy.end_mark.index :]}"
    return text if any(key.value == "ask_to_compare" for key, _ in policy.value) else _inserted(text, policy, _ASKING)


def _inserted(text: str, mapping: yaml.MappingNode, entry: str) -> str:
    """Return the text with a new first entry in the mapping."""
    if mapping.flow_style:
        at = text.index("{", mapping.start_mark.index) + 1
        return f"{text[:at]}{entry}{', ' * bool(mapping.value)}{text[at:]}"
    first = mapping.value[0][0].start_mark
    return f"{text[: first.index]}{entry}\n{' ' * first.column}{text[first.index :]}"


def _with_section(text: str) -> str:
    """Append our section unless it is there already, since the user may have reworded it."""
    return text if _OPENING in text else appended(text, _SECTION)


def _with_import(text: str) -> str:
    return text if re.search(r"@(\./)?AGENTS\.md", text) else appended(text, "@AGENTS.md\n")


def _outcome(addition: Addition, root: Path, what: str) -> str:
    name = addition.file.path.relative_to(root).as_posix()
    if not addition.changes:
        return f"Kept {name}: it has {what} already."
    return f"Added {what} to {name}." if addition.file.path.exists() else f"Wrote {name}, with {what}."


def _advice(name: str, launcher: Launcher) -> Iterator[str]:
    yield _TRUST[name]
    yield _ABOUT_PROOF
    if launcher.program is None:
        yield "The agent must find `agentproof` on its PATH: start it where this environment is active."
    try:
        require_extra("mcp", "mcp", purpose="The MCP server")
    except WrongUsage as missing:
        yield str(missing)
