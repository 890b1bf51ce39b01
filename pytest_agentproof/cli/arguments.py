"""Checks of values that several commands take."""

import shutil
from pathlib import Path

import click


def interpreter(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value and not shutil.which(value):
        raise click.BadParameter(f"there is no program {value}")
    return value and str(Path(shutil.which(value) or value).absolute())
