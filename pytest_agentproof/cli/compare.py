"""agentproof compare"""

import shutil
from pathlib import Path
from typing import Any

import click

from pytest_agentproof.cli.arguments import interpreter
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import withdraw_output, write_output
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import term_as_interrupt
from pytest_agentproof.options import OPTIONS
from pytest_agentproof.plugin.standalone import project_vocabulary
from pytest_agentproof.proof.comparing import Inputs, compare
from pytest_agentproof.report import comparisons


@click.command()
@click.option("-c", "code", metavar="CODE", multiple=True, help="Lines to run from the project's root.")
@click.option("--lang", type=click.Choice(["python", "node"]), default="python", help="The language of -c.")
@click.option("--run", metavar="COMMAND", multiple=True, help="A shell line.")
@click.option("--steps", metavar="YAML", multiple=True, help="A contract's steps, such as '[{get: /}]'.")
@click.option("--use", metavar="STATE", multiple=True, help="A start state of the settings, for --steps.")
@click.option("--base", metavar="REF", help=OPTIONS["base"].help)
@click.option("--python", metavar="PATH", callback=interpreter, help="The project's interpreter.")
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Also write the comparisons here.")
def command(base: str | None, python: str | None, json_path: Path | None, **inputs: Any) -> None:
    """Run the same code, command or steps on the base and on the patch, and show where they differ.

    Each input can be repeated. The exit code is 0 if all are the same, and otherwise 1.
    """
    if json_path:
        withdraw_output(json_path)
    repository = Repository.around(Path.cwd())
    patch = Patch(repository, locate(repository, Path.cwd(), base=base), project_vocabulary(Path.cwd()))
    with term_as_interrupt():
        found = compare(patch, Inputs(**inputs), python)
    click.echo(comparisons.render(found.comparisons, width=shutil.get_terminal_size().columns, color=True))
    try:
        if json_path:
            write_output(json_path, found.model_dump_json(indent=2).encode())
    except OSError as error:
        raise Refusal(f"{json_path} cannot be written: {error.strerror}. Name another place.") from None
    raise click.exceptions.Exit(int(not all(each.same for each in found.comparisons)))
