import os
import shutil
from pathlib import Path

import click

from pytest_agentproof.ci.github import fetch_up_front
from pytest_agentproof.cli.publishing import echoing, publish
from pytest_agentproof.files import withdraw_output
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.proof.merging import merge
from pytest_agentproof.proof.run_folders import new_run
from pytest_agentproof.report import terminal
from pytest_agentproof.report.store import store


@click.command()
@click.argument("reports", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Also write report.json here.")
@click.option("--approve", metavar="DIGEST", multiple=True, help="Approve an edit or a known failure, or all of them.")
@click.option("--report-only", is_flag=True, help="Give the same report, and exit with 0 whatever its result.")
def command(reports: tuple[Path, ...], json_path: Path | None, approve: tuple[str, ...], report_only: bool) -> None:
    """Join the REPORTS (files, or run folders) of every shard of one run. Edits and require_proof are judged here."""
    fetch_up_front(os.environ)
    if json_path and json_path.resolve() not in [path.resolve() for path in reports]:
        withdraw_output(json_path)
    with new_run(on_disk(Path.cwd())[0]) as folder:
        report = merge([path / "report.json" if path.is_dir() else path for path in reports], approve, folder)
        store(report, folder)
    evidence, width = os.path.relpath(folder / "report.html"), shutil.get_terminal_size().columns
    with echoing():
        click.echo(terminal.render(report, evidence=evidence, width=width, color=True))
    publish(report, json_path, enforced=not report_only)
    raise click.exceptions.Exit(int(report.result.blocks and not report_only))
