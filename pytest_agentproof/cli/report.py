"""agentproof report"""

import shutil
import sys
import webbrowser
from pathlib import Path

import click

from pytest_agentproof.cli.output import deliver, format_of
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.proof.run_folders import stored_runs
from pytest_agentproof.report.stored import FORMATS, StoredRun, listing


@click.command()
@click.argument("run", required=False)
@click.option("--format", "form", type=click.Choice(FORMATS), help="Print it in this format instead of opening it.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write it to this file. Its extension sets the default format.",
)
@click.option("--list", "only_list", is_flag=True, help="List this project's stored runs, newest first.")
def command(run: str | None, form: str | None, output: Path | None, only_list: bool) -> None:
    """Open or re-render a stored run.

    RUN is a report.json, a run's folder or the start of its name; by default, this project's latest run.
    Without options, its page's path is printed and, from a terminal, opened in your browser.
    """
    root, _ = on_disk(Path.cwd())
    runs = stored_runs(root)
    if only_list:
        click.echo(listing(runs))
        return
    stored = StoredRun.find(run, runs)
    if form or output:
        text = stored.render(form or format_of(output), width=shutil.get_terminal_size().columns, color=True)
        deliver(text, output, source=stored.source)
        return
    page = stored.page().resolve()
    click.echo(page)
    if sys.stdout.isatty():
        webbrowser.open(page.as_uri())
