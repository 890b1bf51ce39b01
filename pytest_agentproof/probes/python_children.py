"""Passes the probes on to the processes that this one starts."""

from __future__ import annotations

import os

from .python_log import HANDLERS, LOG, LOG_VARIABLE, audit, report
from .python_side import HERE, SIDE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CARRIED = ("LOADED", "PROBES", "PROCESS", "HOSTS", "CLOCK", "TIME_MACHINE", "LINES", "COVERAGE", "TESTS", "WRITES")
inherited = {name: os.environ[name] for name in (f"AGENTPROOF_{each}" for each in _CARRIED) if name in os.environ}


def _on_spawn(_executable: Any, arguments: Any, _cwd: Any, env: Any) -> None:
    """Add the probes to a child's own environment, so that it still runs this side's code."""
    report("program", "")
    if not isinstance(arguments, (str, bytes)) and "python" in (words := "\x1f".join(map(os.fsdecode, arguments))):
        report("started", words)
    env = os.environ if env is None else env
    # A proof that runs inside a side brings a probe of its own.
    if not all(isinstance(name, str) for name in env) or env.get(LOG_VARIABLE, LOG) != LOG:
        return
    env.update({name: value for name, value in inherited.items() if name not in env})
    for name, ours, separator in (("PYTHONPATH", HERE, os.pathsep), ("NODE_OPTIONS", SIDE["preload"], " ")):
        if ours not in (theirs := os.fspath(env.get(name, ""))):
            env[name] = f"{ours}{separator}{theirs}" if theirs else ours


def _carrying(start: Any) -> Any:
    """Wrap a way to start a child that reads the environment before it calls audit hooks, too early for ours."""

    def with_probes(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        env = dict(os.environ if env is None else env)
        audit("subprocess.Popen", (path, argv, None, env))
        return start(path, argv, env, **options)

    return with_probes


def install() -> None:
    HANDLERS["subprocess.Popen"] = _on_spawn
    HANDLERS["os.system"] = HANDLERS["os.spawn"] = lambda *_: report("program", "")
    for name in {"execve", "posix_spawn", "posix_spawnp"}.intersection(vars(os)):
        setattr(os, name, _carrying(getattr(os, name)))
