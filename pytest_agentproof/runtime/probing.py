"""The environment of a side's processes, with the probes that keep them on that side's code."""

import contextlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_agentproof.files import remove
from pytest_agentproof.git.command import HOOK_VARIABLES
from pytest_agentproof.runtime import shipping
from pytest_agentproof.runtime.copy_folder import CopyFolder
from pytest_agentproof.runtime.processes import PROBES
from pytest_agentproof.runtime.relocation import Relocation

LOG_VARIABLE = "AGENTPROOF_LOADED"
FOLDER_VARIABLE = "AGENTPROOF_PROBES"
NO_OUTER_PROBES = {LOG_VARIABLE: ""}
"""Where a test of one proof runs another, this keeps the outer probes out of a process that is to have our own."""
_NOT_INHERITED = re.compile(
    r"PYTEST_(?!(ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD)$).*"
    r"|PYTHONPYCACHEPREFIX|OLDPWD|PWD|_|PORT|COV_CORE_.*|COVERAGE_PROCESS_.*"
    r"|AGENTPROOF_(APPROVALS|GITHUB_TOKEN|LOADED|PROBES|CRASHES|INNER|HOSTS|CLOCK|LINES|COVERAGE)"
    r"|AGENTPROOF_(WRITES|SNIPPETS|COMPARE|REFUSALS|TESTS|REPORTERS)"
    r"|GH_TOKEN|GITHUB_(TOKEN|STEP_SUMMARY|OUTPUT|ENV|PATH|STATE)"
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_ASSIGNMENT = re.compile(r"((?:^|[;&|(\n]|\b(?:env|export|then|do)\s)\s*(?:\w+=\S*\s+)*PYTHONPATH=)")
_PYTHON = re.compile(r"python[\d.]*\w?(\.exe)?")
_OPTION = re.compile(r"(?s)-(?=\w)(?P<flags>[^cmWX]*)(?P<takes>.?)(?P<value>.*)")
_PYTHON_SHIM = """#!/bin/sh
# `PYTHONPATH=src python ...` replaces the variable that brings the probe along.
case ":$PYTHONPATH:" in *:{probes}:*) ;; *) PYTHONPATH={probes}${{PYTHONPATH:+:$PYTHONPATH}}; export PYTHONPATH ;; esac
case "${{0##*/}} ${{AGENTPROOF_LOADED:+logged}} $*" in python*" logged "*-*[IE]*)
  IFS='\x1f'; printf 'started\\t\\t%s\\0' "${{0##*/}}$IFS$*" >>"$AGENTPROOF_LOADED" ;;
esac
exec {programs}/"${{0##*/}}" "$@"
"""
_NODE_SHIM = """#!/bin/sh
# So does `NODE_OPTIONS=--max-old-space-size=4096 node ...`.
case "$NODE_OPTIONS" in *node.cjs\\"*) ;; *) NODE_OPTIONS={preload}" $NODE_OPTIONS"; export NODE_OPTIONS ;; esac
IFS=:; set -f
for folder in $PATH; do
  if [ -x "$folder/node" ] && [ ! -e "$folder/../node.cjs" ]; then exec "$folder/node" "$@"; fi
done
exec {node} "$@"
"""


def passed_on(inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a side inherits, apart from the search paths."""
    return {
        name: value
        for name, value in inherited.items()
        if not (_NOT_INHERITED.fullmatch(name) or name in (*HOOK_VARIABLES, *_SEARCH_PATHS))
    }


def plain_environment(inherited: Mapping[str, str], python: Path, root: Path, relocation: Relocation) -> dict[str, str]:
    """Return the inherited variables without those of a running pytest, and with checkout paths moved to the side."""
    env = relocation.variables(passed_on(inherited))
    for name in _SEARCH_PATHS:
        entries = [entry for entry in inherited.get(name, "").split(os.pathsep) if entry and not _is_probe(Path(entry))]
        if entries:
            env[name] = os.pathsep.join(_onto_side(entry, relocation) for entry in entries)
    first = [python.parent, root / "node_modules" / ".bin"]
    env["PATH"] = os.pathsep.join([*map(str, first), env.get("PATH", os.defpath)])
    env["NODE_OPTIONS"] = re.sub(r'--require "[^"]*node\.cjs" ?', "", env.get("NODE_OPTIONS", ""))
    if (python.parent.parent / "pyvenv.cfg").exists():
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    if Path(env.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():
        env["UV_NO_SYNC"] = "1"  # or `uv run` would install this side's project in the user's environment
    direct = env.get("no_proxy") or env.get("NO_PROXY")
    loopback = "*" if direct == "*" else ",".join(filter(None, [direct, "localhost,127.0.0.1,::1"]))
    return env | {"no_proxy": loopback, "NO_PROXY": loopback, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


def own_cargo_folders(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Replace a shared Cargo folder with the side's own. Cargo would use the newer build there for both sides."""
    settings = ""
    with contextlib.suppress(OSError, RuntimeError):
        settings = Path(env.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml").read_text(errors="replace")
    ways = {
        "CARGO_TARGET_DIR": "CARGO_TARGET_DIR" in env or "CARGO_BUILD_TARGET_DIR" in env or "target-dir" in settings,
        "CARGO_BUILD_BUILD_DIR": "CARGO_BUILD_BUILD_DIR" in env or "build-dir" in settings,
    }
    return {name: str(folder / name.lower()) for name, is_shared in ways.items() if is_shared}


def _is_probe(folder: Path) -> bool:
    """Whether a folder holds the probes of an outer proof, inside which this one runs."""
    return (folder / "node.cjs").exists() or (folder.name == "shims" and (folder.parent / "node.cjs").exists())


def _onto_side(entry: str, relocation: Relocation) -> str:
    """Move a search path onto the side. A folder of tools that the side lacks is still searched in the checkout."""
    path = Path(entry)
    if not path.is_absolute() or not (path := path.resolve()).is_relative_to(relocation.checkout):
        return entry
    moved = relocation.onto_side(path)
    return str(moved) if moved.exists() else entry


def keeping_probes(line: str) -> str:
    """Rewrite a shell line so that `PYTHONPATH=src /any/python` adds to the probes' folder and does not replace it."""
    if sys.platform == "win32":
        return line
    return _ASSIGNMENT.sub(rf'\1"${{{FOLDER_VARIABLE}:+${FOLDER_VARIABLE}:}}"', line)


def log_start(command: str | Sequence[str], env: Mapping[str, str]) -> None:
    """Log a command that may start Python, since no shim sees an interpreter that is named by its path."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        if "python" in (words := "\x1f".join(shlex.split(command) if isinstance(command, str) else command)):
            with Path(env[LOG_VARIABLE]).open("ab") as log:
                log.write(os.fsencode(f"started\t\t{words}\0"))


def isolated_pythons(started: str) -> Iterator[tuple[str, str]]:
    """Yield each interpreter in a logged command that -I or -E keeps from loading the probes, and its options."""
    words = started.split("\x1f")
    for number, program in enumerate(words):
        name = Path(program).name
        if _PYTHON.fullmatch(name) and (number == 0 or name != program):  # a bare name further on meets the shim
            flags = _flags_in(words[number + 1 :])
            if {"I", "E"} & set(flags) and "S" not in flags:  # without `site`, it finds no installed project
                yield program, f"-{flags}"


def _flags_in(arguments: Sequence[str]) -> str:
    """Return the letters of Python's own options, which end at a script, -c or -m."""
    flags, words = "", iter(arguments)
    while option := _OPTION.fullmatch(next(words, "")):
        flags += option["flags"]
        if option["takes"] in ("c", "m"):
            break
        if option["takes"] and not option["value"]:
            next(words, "")
    return flags


class Probes:
    """A side's probes, which are installed in a folder beside its copy."""

    def __init__(self, copy: CopyFolder, root: Path, python: Path, others: Iterable[Path]) -> None:
        """`others` are the checkouts and copies whose code this side must not run."""
        self.folder = copy.path / "probes"
        self.distributions = shipping.distributions(copy.top, root)
        self._preload = f"--require {json.dumps(str(self.folder / 'node.cjs'), ensure_ascii=False)}"
        remove(self.folder)
        self.folder.mkdir()
        (copy.path / "bytecode").mkdir(exist_ok=True)
        self._write_probes(
            {
                "top": str(copy.top),
                "checkout": str(copy.repository.top),
                # Innermost first: a worktree may lie inside another.
                "others": sorted({str(other) for other in others if other != copy.top}, key=len, reverse=True),
                "distributions": {name: str(project) for name, project in self.distributions.items()},
                "packages": dict(shipping.packages(self.distributions)),
                "bytecode": str(copy.path / "bytecode"),
                "preload": self._preload,
                "extensions": str(copy.extensions),
            }
        )
        if sys.platform != "win32":
            self._write_shims(python)

    def _write_probes(self, side: Mapping[str, object]) -> None:
        # With their times and their bytecode, which spares the project's Python compiling them if it is ours.
        unwanted = shutil.ignore_patterns("reporters", "python_side.*", "warm.*", "reaper.*", "wrapper.*")
        shutil.copytree(PROBES, self.folder, ignore=unwanted, dirs_exist_ok=True)
        self.folder.chmod(0o755)  # the installation may be read-only
        (self.folder / "python_site.py").rename(self.folder / "sitecustomize.py")
        (self.folder / "__init__.py").unlink()
        source = (PROBES / "python_side.py").read_text(encoding="utf-8")
        installed = source.replace("SIDE: dict[str, Any] = {}", f"SIDE = {side!a}", 1)
        (self.folder / "python_side.py").write_text(installed, encoding="utf-8")
        (self.folder / "side.json").write_text(json.dumps(side))

    def _write_shims(self, python: Path) -> None:
        shims = self.folder / "shims"
        shims.mkdir()
        _write_script(shims / ".shim", _PYTHON_SHIM, probes=self.folder, programs=python.parent)
        if node := shutil.which("node"):
            _write_script(shims / "node", _NODE_SHIM, preload=self._preload, node=node)
        in_venv = (python.parent.parent / "pyvenv.cfg").exists()
        for program in python.parent.glob("*" if in_venv else "python*"):
            if os.access(program, os.X_OK) and not (shims / program.name).exists():
                (shims / program.name).symlink_to(".shim")
        if not (shims / "python").exists():  # some systems have only python3
            _write_script(shims / "python", '#!/bin/sh\nexec {python} "$@"\n', python=shims / python.name)

    def added_to(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the environment with the probes added, also where one of their variables has been replaced since."""
        probed = {**env, FOLDER_VARIABLE: str(self.folder)}
        for name, ours, separator in (
            ("PATH", str(self.folder / "shims"), os.pathsep),
            ("PYTHONPATH", str(self.folder), os.pathsep),
            ("NODE_OPTIONS", self._preload, " "),
        ):
            if ours not in (theirs := env.get(name, "")):
                probed[name] = f"{ours}{separator}{theirs}" if theirs else ours
        return probed


def _write_script(file: Path, template: str, **words: object) -> None:
    file.write_bytes(os.fsencode(template.format(**{name: shlex.quote(str(word)) for name, word in words.items()})))
    file.chmod(0o755)
