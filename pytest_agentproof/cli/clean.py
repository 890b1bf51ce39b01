from pathlib import Path

import click

from pytest_agentproof.files import remove
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.proof.run_folders import EVIDENCE, remove_runs
from pytest_agentproof.runtime import pruning


@click.command()
@click.option(
    "--all", "everywhere", is_flag=True, help="Remove the private copies of every checkout, not only this one."
)
def command(everywhere: bool) -> None:
    """Remove this project's runs, private copies and cached results. Recordings stay."""
    root, _ = on_disk(Path.cwd())
    caches = pruning.caches() if everywhere else pruning.caches_of(root)
    runs = remove_runs(root, keep=0)
    remove(root / EVIDENCE / "authoring")
    in_use = [cache for cache in caches if not pruning.clear(cache)]
    click.echo(f"Removed {runs} {'run' if runs == 1 else 'runs'} and the private copies.")
    for cache in in_use:
        click.echo(f"A run is still using {cache}. Clean again once it has ended.")
