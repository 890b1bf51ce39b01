"""Make an environment with the oldest Python, pytest and pluggy that a judged project may have.

Run it as `python -m scripts.oldest_python`. Where that Python cannot be had, the one test that needs it is skipped.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from scripts.provide import Command, run

VERSION = "3.9"
PACKAGES = ("pytest==7.0.0", "pluggy==1.0.0")
HOME = Path(sys.prefix, "oldest")
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = HOME / "installed"
WANTED = " ".join([VERSION, *PACKAGES])


def is_ready() -> bool:
    return STAMP.exists() and STAMP.read_text() == WANTED


def ways() -> Iterator[Command]:
    """Those that download nothing come first."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for python in (*map(str, pyenv.glob(f"{VERSION}.*/bin/python")), f"python{VERSION}"):
        yield (python, "-m", "venv", str(HOME))
    yield ("uv", "venv", "--seed", "--python", VERSION, str(HOME))
    for program in ("micromamba", "conda"):
        channel = ("--override-channels", "--channel", "conda-forge")
        yield (program, "create", "--yes", "--prefix", str(HOME), *channel, f"python={VERSION}", "pip")


def main() -> None:
    if is_ready():
        return
    for way in (way for way in ways() if shutil.which(way[0])):
        shutil.rmtree(HOME, ignore_errors=True)
        if run(way) and run((str(PYTHON), "-m", "pip", "install", "--quiet", *PACKAGES)):
            STAMP.write_text(WANTED)
            return
    click.echo(f"Python {VERSION} is missing and could not be installed. Install it or uv to run its test.", err=True)


if __name__ == "__main__":
    main()
