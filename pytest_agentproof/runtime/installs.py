"""What a Python environment is, what it holds, and how it has the project installed."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pytest_agentproof.files import write_atomically

OVERLAY = ".agentproof/site-packages"
"""A folder in a copy's root. It is searched before the project's environment, which supplies the other packages."""


def with_overlay(env: dict[str, str], root: Path) -> dict[str, str]:
    if not (root / OVERLAY).is_dir():
        return env
    return env | {"PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(root / OVERLAY)]))}


def is_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def ask(python: str, script: str, *arguments: str) -> Any:
    """Return the JSON that a script prints in this interpreter, or None if it fails."""
    try:
        done = subprocess.run([python, "-I", "-c", script, *arguments], capture_output=True, timeout=60, check=True)
        return json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


def has_pip(python: str) -> bool:
    return any(Path(python).parent.glob("pip*"))


def pip_for(python: str) -> list[str]:
    """Return the command for the interpreter's own pip, or else for this tool's, aimed at that interpreter."""
    return [python, "-m", "pip"] if has_pip(python) else [sys.executable, "-m", "pip", "--python", python]


def site_folders(python: Path) -> list[Path]:
    prefix = python.parent.parent
    return [*prefix.glob("lib/*/*-packages"), *prefix.glob("Lib/site-packages")]


def has_any(python: Path, distributions: Iterable[str]) -> bool:
    names = {info.name.partition("-")[0].lower() for site in site_folders(python) for info in site.glob("*.dist-info")}
    return not names.isdisjoint(distributions)


def leads_to_any(python: Path, folders: Iterable[Path]) -> bool:
    """Whether an editable install names one of these folders."""
    texts = [file.read_text(errors="replace").replace("\\\\", "\\") for file in _editable_files(python)]
    return any(str(folder) in text for folder in folders for text in texts)


def point_back(python: Path, top: Path, checkout: Path) -> None:
    """If a side's `pip install -e .` reached a shared environment, point that install back at the checkout."""
    for file in _editable_files(python):
        if os.fsencode(top) in (content := file.read_bytes()):
            write_atomically(file, content.replace(os.fsencode(top), os.fsencode(checkout)))


def _editable_files(python: Path) -> list[Path]:
    patterns = ("*.pth", "*editable*.py", "*.egg-link")
    return [file for site in site_folders(python) for pattern in patterns for file in site.glob(pattern)]
