"""`agentproof init`: a project's first files."""

from pathlib import Path

import click

from pytest_agentproof.agent.install import AGENTS, install_agent
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.scaffold.ci import SERVICES
from pytest_agentproof.scaffold.start import first_run, start


@click.command("init")
@click.option("--ci", type=click.Choice(SERVICES), help="Also write the required check for this service.")
@click.option(
    "--owner", "owners", multiple=True, metavar="@NAME", help="With --ci: who must review changes to the check."
)
@click.option(
    "--source",
    metavar="URL@COMMIT",
    help="With --ci: the git repository that the job gets this tool from. Default: where it was installed from.",
)
@click.option(
    "--agent", "agents", type=click.Choice(list(AGENTS)), multiple=True, help="Also set up this coding agent."
)
@click.option("--no-run", is_flag=True, help="Only write the files. Nothing of the project is run.")
def command(ci: str | None, owners: tuple[str, ...], source: str | None, agents: tuple[str, ...], no_run: bool) -> None:
    """Recognise the project, write settings and a first contract, and run that in a copy.

    No file is overwritten, so it is safe to run this again.
    """
    if not ci and (owners or source):
        raise WrongUsage("--owner and --source describe the CI check. Add --ci github or --ci gitlab.")
    started = start(Path.cwd(), ci, source, owners)
    click.echo("\n".join(started.done))
    for agent in agents:
        click.echo("\n".join(f"  {line}" for line in install_agent(started.root, agent)))
    if started.contract and not no_run:
        click.echo(f"\nRunning {started.contract.name} in a copy of the project…")
        click.echo("\n".join(first_run(started.root, started.contract)))
    click.echo("\n".join(["", "Next:", *(f"  - {step}".replace("\n", "\n      ") for step in started.next_steps)]))
