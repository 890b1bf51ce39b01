"""agentproof export"""

import json
from pathlib import Path

import click

from pytest_agentproof.agent import collector
from pytest_agentproof.agent.finder import SAMPLES, chosen_log
from pytest_agentproof.agent.spans import request_of, spans_of
from pytest_agentproof.agent.timeline import read_timeline
from pytest_agentproof.cli.output import deliver
from pytest_agentproof.git.env_files import masker_around
from pytest_agentproof.report.plain import counted


@click.command()
@click.argument("log", required=False, type=click.Path(path_type=Path, readable=False))
@click.option("-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write OTLP JSON to this file.")
@click.option("--endpoint", metavar="URL", help="Send the spans to this OTLP/HTTP receiver.")
@click.option("--header", "headers", metavar="NAME=VALUE", multiple=True, help="Send this header too.")
@click.option("--no-content", is_flag=True, help="Leave out messages, arguments and output.")
@click.option("--sample", type=click.Choice(SAMPLES), help="Read one of the logs that come with agentproof.")
def command(
    log: Path | None,
    output: Path | None,
    endpoint: str | None,
    headers: tuple[str, ...],
    no_content: bool,
    sample: str | None,
) -> None:
    """Write an agent's run as OpenTelemetry spans, for Langfuse, Phoenix and the like.

    LOG is any log that `agentproof doctor` reads; without it, this project's latest run. The spans go to standard
    output unless --output or --endpoint is given. They hold whatever the agent read and wrote.
    """
    timeline = read_timeline(chosen_log(log, sample), whole=not no_content)
    spans = masker_around(Path.cwd())(list(spans_of(timeline, content=not no_content)))
    if output or not endpoint:
        deliver(json.dumps(request_of(spans, timeline)), output, source=timeline.path)
    if endpoint:
        address = collector.send(collector.batches(spans, timeline), endpoint, headers)
        click.echo(f"Sent {counted(len(spans), 'span')} to {address}", err=True)
