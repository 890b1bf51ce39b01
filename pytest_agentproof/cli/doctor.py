"""agentproof doctor"""

import json
import shutil
from pathlib import Path

import click

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.finder import SAMPLES, chosen_log
from pytest_agentproof.cli.output import deliver, format_of
from pytest_agentproof.git.env_files import masker_around
from pytest_agentproof.report import doctor


@click.command()
@click.argument("log", required=False, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "markdown", "html", "json"]),
    help="Default: from the extension of --output, or else terminal.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write to this file.")
@click.option("--strict", is_flag=True, help="Exit 1 if there is a finding.")
@click.option("--sample", type=click.Choice(SAMPLES), help="Read one of the logs that come with agentproof.")
def command(log: Path | None, form: str | None, output: Path | None, strict: bool, sample: str | None) -> None:
    """Find loops, errors and unsupported claims in an agent's log.

    LOG is a Claude Code transcript, a Codex rollout, an ATIF trajectory, OTLP JSON, a recording, or a log in the
    simple format. Without it, this project's latest run is read. No model and no network are involved.
    """
    path = chosen_log(log, sample)
    diagnosis = masker_around(Path.cwd())(diagnose_log(path))
    match form or format_of(output):
        case "json":
            text = json.dumps(diagnosis)
        case "html":
            text = doctor.in_html(diagnosis)
        case "markdown":
            text = doctor.in_markdown(diagnosis)
        case _:
            text = doctor.in_terminal(diagnosis, width=max(60, min(shutil.get_terminal_size().columns, 120)))
    deliver(text, output, source=path)
    if strict and diagnosis["findings"]:
        raise click.exceptions.Exit(1)
