"""How this package was installed, and the command that adds an extra to it."""

import json
import sys
from importlib import metadata, util
from pathlib import Path

from pytest_agentproof.errors import WrongUsage

DISTRIBUTION = "pytest-agentproof"
_TOOL_INSTALLERS = {"uv-receipt.toml": "uv tool install --force", "pipx_metadata.json": "pipx install --force"}


def version() -> str:
    return metadata.version(DISTRIBUTION)


def origin() -> str | None:
    """The folder, archive or repository that pip installed from (PEP 610), as pip would take it again."""
    direct = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    if vcs := direct.get("vcs_info"):
        return f"{vcs['vcs']}+{direct['url']}@{vcs['commit_id']}"
    return str(direct["url"]) if "url" in direct else None


def install_command(extra: str) -> str:
    tool = next((command for file, command in _TOOL_INSTALLERS.items() if Path(sys.prefix, file).exists()), None)
    # uv and pipx replace the tool's whole environment, and would drop any extra that is not named.
    command, extras = (tool, f"all,{extra}") if tool else ("pip install", extra)
    # Never the bare name: on a package index it would be somebody else's.
    if source := origin():
        return f'{command} "{DISTRIBUTION}[{extras}] @ {source}"'
    return f'{command} ".[{extras}]" (in a clone of {DISTRIBUTION})'


def require_extra(extra: str, module: str, *, purpose: str) -> None:
    if util.find_spec(module) is None:
        raise WrongUsage(f"{purpose} needs the '{extra}' extra. Add it with: {install_command(extra)}")
