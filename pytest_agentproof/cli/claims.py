"""agentproof claims"""

import json
from pathlib import Path

import click

from pytest_agentproof.agent.claims.audit import audit_project
from pytest_agentproof.agent.claims.reading import text_of_file
from pytest_agentproof.git.location import on_disk


@click.command()
@click.argument("file")
@click.option("--format", "form", type=click.Choice(["terminal", "json"]), default="terminal", show_default=True)
@click.option(
    "--report", type=click.Path(path_type=Path, readable=False), help="Use this report.json, not the stored runs."
)
def command(file: str, form: str, report: Path | None) -> None:
    """Check the claims in an agent's final report against the evidence.

    FILE (or - for standard input) is Markdown, plain text or JSON that cites contract, step, check or test ids, such
    as "The coupon applies once [coupon]." Each claim is marked supported, contradicted, attempted, stale or
    unverified. Exits 1 unless all are supported. Nothing is run.
    """
    audit = audit_project(text_of_file(file), file, on_disk(Path.cwd())[0], report)
    click.echo(json.dumps(audit.json, indent=2) if form == "json" else audit.text)
    raise click.exceptions.Exit(0 if audit.supported else 1)
