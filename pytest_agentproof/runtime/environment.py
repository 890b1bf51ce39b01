"""What a result depends on besides the two trees."""

import hashlib
import marshal
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from pytest_agentproof.installation import version
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.record.report import Environment
from pytest_agentproof.runtime import installs
from pytest_agentproof.runtime.borrowing import Scans, ignored_among, matching
from pytest_agentproof.runtime.pool import Pool
from pytest_agentproof.runtime.probing import passed_on
from pytest_agentproof.runtime.relocation import Relocation
from pytest_agentproof.runtime.stamps import size_and_time

_ASK = "import json, sys; print(json.dumps([sys.implementation.name, sys.version.split()[0], sys.path]))"
# These only name a terminal, a window or a session. Each is spelled out, since a prefix would take in an app's own.
_INCIDENTAL = re.compile(
    r"_|OLDPWD|PWD|SHLVL|WINDOWID|PYTEST_(CURRENT_TEST|VERSION|XDIST_\w+)|(I?TERM|XDG|CLAUDE_CODE)_SESSION_ID"
    r"|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|TMUX(_PANE)?|VSCODE_(PID|IPC_HOOK(_CLI)?|GIT_IPC_HANDLE)"
    r"|CLAUDE_CODE_SSE_PORT|CODEX_THREAD_ID|CURSOR_TRACE_ID"
)


def environment_of(pool: Pool) -> Environment:
    """Describe the project's interpreter. One that `setup` makes is only named, since its inputs are in the tree."""
    patch = pool.patch
    config = patch.after.settings.config
    named = config.python and (
        patch.root / config.python if Path(config.python).name != config.python else config.python
    )
    python, packages = f"{config.python}, made by setup", ""
    if not (named and config.setup):
        name, release, search_path = _describe(str(named or pool.python))
        python, packages = f"{name} {release}".strip(), _packages_digest(search_path)
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return Environment(tool=version(), python=python, platform=system, packages=packages)


def key_of(pool: Pool, environment: Environment) -> str:
    """Return a key that changes with anything outside the trees that could change a result."""
    patch = pool.patch
    paths = (path for side in (patch.before, patch.after) for path in (*pool.links(side), *side.settings.config.copy_))
    named = Relocation(patch.repository.top, patch.repository.top).named_by(passed_on(pool.environ or os.environ))
    borrowed = [*matching(patch.root, dict.fromkeys(paths)), *ignored_among(patch.repository, named)]
    return digest(
        environment.model_dump(),
        patch.project,
        pool.python,
        [_fingerprint(path, pool.scans) for path in borrowed],
        pool.products.ignored.fingerprint(),
        # The copies inherit the first; `env.NAME` in the settings reads the second, which a conftest may have set.
        [_without_incidentals(environ) for environ in (pool.environ or os.environ, os.environ)],
        patch.mask.secrets,
        datetime.now(UTC).astimezone().date(),  # a result can change by the calendar alone
    )


def _fingerprint(path: Path, scans: Scans) -> object:
    if not path.is_dir():
        return path.name, size_and_time(path)
    return hashlib.sha256(marshal.dumps(scans.of(path), 2)).hexdigest()  # later versions depend on object identity


def _without_incidentals(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not _INCIDENTAL.fullmatch(name)}


def _describe(python: str) -> tuple[str, str, list[str]]:
    if python == sys.executable:
        return sys.implementation.name, platform.python_version(), sys.path
    name, release, search_path = installs.ask(python, _ASK) or (python, "", [])
    return name, release, search_path


def _packages_digest(search_path: Iterable[str]) -> str:
    folders = [Path(entry) for entry in search_path if Path(entry).name in ("site-packages", "dist-packages")]
    return digest(sorted({info.name for folder in folders for info in folder.glob("*-info")}))
