"""agentproof draft"""

import os
import re
import subprocess
import sys
from pathlib import Path

import click

from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.drafting import curl, request
from pytest_agentproof.drafting.document import Document
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.interpreter import term_as_interrupt
from pytest_agentproof.plugin.standalone import project_vocabulary
from pytest_agentproof.runtime.app import app_of
from pytest_agentproof.runtime.commands import SideError

_HOW = "Use the app in the browser. To check an element, choose 'Add a check' and click it. Then choose 'Finish'."


@click.command()
@click.argument("name")
@click.option(
    "--curl", "copied", metavar="COMMAND", help="Draft from this curl command, or with - from standard input."
)
@click.option("--path", default="/", help="The page to start on.", show_default=True)
@click.option("--requirement", metavar="TEXT", help="What the contract shows, in a sentence.")
def command(name: str, copied: str | None, path: str, requirement: str | None) -> None:
    """Write contracts/NAME.yaml from what you do in a browser, or from a copied request, and run it once."""
    start = Path.cwd()
    repository = Repository.around(start)
    patch = Patch(repository, locate(repository, start, base_optional=True), project_vocabulary(start))
    layout, name = patch.after.expectations.layout, name.removesuffix(".yaml")
    file = _new_file(patch, layout, name)
    asked = None if copied is None else curl.parse(sys.stdin.read() if copied == "-" else copied)
    try:
        with term_as_interrupt(), app_of(patch) as start_app:
            if asked:
                document = request.draft(asked, start_app)
            else:
                from pytest_agentproof.drafting.recorder import record

                with start_app() as url:
                    click.echo(_HOW)
                    document = record(url, path)
    except (SideError, Undefined) as problem:
        raise Refusal(str(problem)) from None
    _store_files(document, patch.root / layout.data)
    words = re.sub(r"[-_]+", " ", file.stem).capitalize()
    write_atomically(file, document.as_yaml(requirement or f"{words}."))
    shown = os.path.relpath(file, start)
    click.echo(f"Wrote {shown}. Its checks say what the app does now, so change them to what it should do.")
    if document.secrets:
        click.echo(f"No secret was stored. Later runs need these environment variables: {', '.join(document.secrets)}")
    if document.was_turned_away:
        states = " or ".join(f"`given: {{use: {each}}}`" for each in patch.after.settings.states)
        remedy = f"start from {states}" if states else "add the steps for that to `given`"
        click.echo(
            "A fresh app does not know the copied session, so this contract sees what a signed-out visitor "
            f"sees. To sign in, {remedy}."
        )
    once = [sys.executable, "-m", "pytest", "--quiet", "--no-header", shown]
    raise click.exceptions.Exit(subprocess.run(once, env=os.environ | document.secrets, check=False).returncode)


def _new_file(patch: Patch, layout: Layout, name: str) -> Path:
    relative = f"{layout.folder}/{name}.yaml"
    if not re.fullmatch(r"(\w[\w.-]{0,99}/)*\w[\w.-]{0,99}", name) or layout.role(relative) is not Role.CONTRACT:
        raise WrongUsage(f"'{name}' cannot name a contract. Use letters, digits and hyphens, such as sign-in.")
    file = patch.root / relative
    if file.exists() or file.stem in patch.after.expectations.contracts:
        raise WrongUsage(f"The contract '{file.stem}' exists already. Choose another name.")
    return file


def _store_files(document: Document, folder: Path) -> None:
    for name, content in document.files.items():
        if not (folder / name).exists():
            write_atomically(folder / name, content)
        elif (folder / name).read_bytes() != content:
            click.echo(f"{folder / name} exists already, and the contract uploads that one.")
