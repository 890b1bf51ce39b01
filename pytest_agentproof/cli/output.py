"""Where a command's product goes: standard output, or the file that the user named."""

from pathlib import Path

import click

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import writing

_FORMATS = {".md": "markdown", ".html": "html", ".json": "json"}


def format_of(output: Path | None) -> str:
    return _FORMATS.get(output.suffix.lower() if output else "", "terminal")


def deliver(text: str, output: Path | None, *, source: Path) -> None:
    if output is None:
        click.echo(text)
        return
    if output.exists() and output.samefile(source):
        raise WrongUsage(f"{output} is the file being read. Name another file for --output.")
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w", encoding="utf-8", errors="backslashreplace") as file:
            click.echo(text, file)
    click.echo(f"Wrote {output}", err=True)
