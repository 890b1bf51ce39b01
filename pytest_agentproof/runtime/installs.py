"""How a Python environment has the project installed."""

import os
from collections.abc import Iterable
from pathlib import Path

from pytest_agentproof.files import write_atomically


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
