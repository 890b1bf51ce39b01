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

_USUAL_FOLDERS = (".venv", "venv", "env", ".env", ".pixi/envs/default", ".conda")
# These keep a project's environment outside it, and tell where when asked.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--executable"), "Pipfile": ("pipenv", "--py")}


@dataclass(frozen=True)
class Interpreter:
    path: str
    reason: str
    """Why this one. Empty for the one that was asked for, or that this tool runs in."""

    def described(self, root: Path) -> str:
        path = Path(self.path)
        return f"{path.relative_to(root).as_posix() if path.is_relative_to(root) else path} ({self.reason})"


def project_interpreter(patch: Patch, *, under_pytest: bool = False) -> Interpreter:
    """The active environment, or else the project's, or else the one that this tool runs in.

    Whoever starts pytest has chosen an environment already, unless it is this tool's own pytest.
    """
    if under_pytest and not _is_isolated():
        return Interpreter(sys.executable, "")
    folders = (folder for folder in (patch.root, *patch.root.parents) if folder.is_relative_to(patch.repository.top))
    own = (found for folder in folders for found in _of_folder(folder, patch))
    return next(_active(), None) or next(own, None) or _fallback()


def inner_interpreter(patch: Patch, folder: str) -> Interpreter | None:
    """The environment that a folder of a workspace has for itself. `folder` starts at the repository's top."""
    place = patch.repository.top / folder
    folders = (each for each in (place, *place.parents) if each != patch.root and each.is_relative_to(patch.root))
    return next((found for each in folders for found in _of_folder(each, patch)), None)


def _active() -> Iterator[Interpreter]:
    # conda activates `base` in every shell, so that says nothing about the project.
    has_conda = os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    for variable in ("VIRTUAL_ENV", *(["CONDA_PREFIX"] if has_conda else [])):
        if prefix := os.environ.get(variable):
            yield from _in(Path(prefix), "the active environment")


def _of_folder(folder: Path, patch: Patch) -> Iterator[Interpreter]:
    if (named := os.environ.get("UV_PROJECT_ENVIRONMENT")) and (folder / "uv.lock").exists():
        yield from _in(folder / named, "uv's environment")
    for place in (folder / name for name in _USUAL_FOLDERS):
        is_environment = (place / "pyvenv.cfg").is_file() or (place / "conda-meta").is_dir()
        # One that the patch brings along could be any program.
        if is_environment and not patch.after.tree.files(place.relative_to(patch.repository.top).as_posix()):
            yield from _in(place, "the project's environment")
    for file, command in _MANAGERS.items():
        if (folder / file).exists() and (program := shutil.which(command[0])):
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                said = subprocess.run([program, *command[1:]], cwd=folder, capture_output=True, timeout=30, check=True)
                if (path := Path(os.fsdecode(said.stdout).strip())).is_file():
                    yield Interpreter(str(path), f"{command[0]}'s environment")
    yield from _of_conda(folder)


def _of_conda(folder: Path) -> Iterator[Interpreter]:
    for file in folder.glob("environment.y*ml"):
        with contextlib.suppress(OSError):
            names = re.findall(r"(?m)^name:\s*['\"]?([\w.-]+)", file.read_text(errors="replace"))
            known = (Path.home() / ".conda" / "environments.txt").read_text(errors="replace").splitlines()
            for prefix in (Path(line) for line in known if Path(line).name in names):
                yield from _in(prefix, "conda's environment")


def _in(prefix: Path, reason: str) -> Iterator[Interpreter]:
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
