"""Finding the project's Python, which is not this tool's own when the tool is installed by itself."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runtime.installs import is_environment

_USUAL_FOLDERS = (".venv", "venv", "env", ".env", ".pixi/envs/default", ".conda")
# These keep a project's environment outside it, and tell where when asked.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
# The names of tox's and nox's environments that run tests: py, py312-django5, 3.12, tests-3-12.
_FOR_TESTS = re.compile(r"(py|dj|django)?\d|py($|-)|pytest|test|unit")


@dataclass(frozen=True)
class Interpreter:
    path: str
    reason: str
    """Why it was chosen. Empty for the one that was asked for, or that this tool runs in."""

    def has(self, *programs: str) -> bool:
        """Whether any of the programs is installed beside it."""
        return any(shutil.which(program, path=Path(self.path).parent) for program in programs)

    def described(self, root: Path) -> str:
        path = Path(self.path)
        return f"{path.relative_to(root).as_posix() if path.is_relative_to(root) else path} ({self.reason})"


def project_interpreter(patch: Patch, *, under_pytest: bool = False) -> Interpreter:
    """The active environment, or else the project's, or else the one that this tool runs in.

    Whoever starts pytest has chosen an environment already, unless it is this tool's own pytest.
    """
    if under_pytest and not _is_isolated():
        return Interpreter(sys.executable, "")
    folders = [folder for folder in (patch.root, *patch.root.parents) if folder.is_relative_to(patch.repository.top)]
    own = (found for folder in folders for found in _of_folder(folder, patch))
    usual = next(_active(), None) or next(own, None)
    made = (found for folder in folders for found in _of_tox_or_nox(folder, patch))
    for_tests = max(made, key=lambda found: found.has("pytest"), default=None)
    # Such a project's usual environment often has only the tool that makes the one for the tests.
    if usual and for_tests and not usual.has("pytest") and (usual.has("tox", "nox") or for_tests.has("pytest")):
        return for_tests
    return usual or for_tests or _fallback()


def inner_interpreter(patch: Patch, folder: str) -> Interpreter | None:
    """Return the environment that a folder of a workspace has for itself. `folder` starts at the repository's top."""
    place = patch.repository.top / folder
    folders = (each for each in (place, *place.parents) if each != patch.root and each.is_relative_to(patch.root))
    return next((found for each in folders for found in _of_folder(each, patch)), None)


def _active() -> Iterator[Interpreter]:
    # conda activates `base` in every shell, so that says nothing about the project.
    has_conda = os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    for variable in ("VIRTUAL_ENV", *(["CONDA_PREFIX"] if has_conda else [])):
        if prefix := os.environ.get(variable):
            yield from _interpreters_in(Path(prefix), "the active environment")


def _of_folder(folder: Path, patch: Patch) -> Iterator[Interpreter]:
    if (named := os.environ.get("UV_PROJECT_ENVIRONMENT")) and (folder / "uv.lock").exists():
        yield from _interpreters_in(folder / named, "uv's environment")
    for name in _USUAL_FOLDERS:
        yield from _in_the_checkout(folder / name, patch, "the project's environment")
    for file, command in _MANAGERS.items():
        if (folder / file).exists():
            yield from _as_told_by(command, folder)
    for name in _hatch_environments(folder):
        yield from _as_told_by(("hatch", "env", "find", name), folder)
    yield from _of_conda(folder)


def _of_tox_or_nox(folder: Path, patch: Patch) -> Iterator[Interpreter]:
    for tool in ("tox", "nox"):
        for place in sorted(place for place in folder.glob(f".{tool}/*") if _FOR_TESTS.match(place.name)):
            yield from _in_the_checkout(place, patch, f"{tool}'s environment")


def _in_the_checkout(place: Path, patch: Patch, reason: str) -> Iterator[Interpreter]:
    # One that the patch brings along could be any program.
    if is_environment(place) and not patch.after.tree.files(place.relative_to(patch.repository.top).as_posix()):
        yield from _interpreters_in(place, reason)


def _as_told_by(command: tuple[str, ...], folder: Path) -> Iterator[Interpreter]:
    """Yield the environments whose folders a command prints, one on each line."""
    if program := shutil.which(command[0]):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run([program, *command[1:]], cwd=folder, capture_output=True, timeout=30, check=True)
            for line in os.fsdecode(said.stdout).splitlines():
                yield from _interpreters_in(folder / line, f"{command[0]}'s environment")


def _hatch_environments(folder: Path) -> tuple[str, ...]:
    """Return the names of Hatch's environments to ask for. Most projects only build with it, and asking is slow."""
    manifest = folder / "pyproject.toml"
    has_some = (folder / "hatch.toml").exists() or (manifest.is_file() and b"tool.hatch.envs" in manifest.read_bytes())
    return ("hatch-test", "test", "default") if has_some else ()


def _of_conda(folder: Path) -> Iterator[Interpreter]:
    for file in folder.glob("environment.y*ml"):
        with contextlib.suppress(OSError):
            names = re.findall(r"(?m)^name:\s*['\"]?([\w.-]+)", file.read_text(errors="replace"))
            known = (Path.home() / ".conda" / "environments.txt").read_text(errors="replace").splitlines()
            for prefix in (Path(line) for line in known if Path(line).name in names):
                yield from _interpreters_in(prefix, "conda's environment")


def _interpreters_in(prefix: Path, reason: str) -> Iterator[Interpreter]:
    programs = (prefix / name for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    yield from (Interpreter(str(program.absolute()), reason) for program in programs if program.is_file())


def _is_isolated() -> bool:
    """Whether uv or pipx has installed this tool by itself, with none of the project's packages."""
    prefix = Path(sys.prefix)
    is_uvx = prefix.parent.name.startswith("archive-v")
    return is_uvx or any((prefix / name).exists() for name in ("uv-receipt.toml", "pipx_metadata.json"))


def _fallback() -> Interpreter:
    others = os.pathsep.join(each for each in os.get_exec_path() if not Path(each).is_relative_to(sys.prefix))
    found = _is_isolated() and (shutil.which("python", path=others) or shutil.which("python3", path=others))
    return Interpreter(found, "the Python on PATH") if found else Interpreter(sys.executable, "")
