"""agentproof mcp"""

from pathlib import Path

import click

from pytest_agentproof.git.location import on_disk
from pytest_agentproof.installation import require_extra


@click.command()
@click.option(
    "--root",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    default=".",
    help="A folder of the project. Default: the current one.",
)
def command(root: Path) -> None:
    """Serve the proof and a few working tools over MCP, on standard input and output.

    An agent starts this itself: see `agentproof init --agent`. Every request is logged for `agentproof doctor`.
    No tool approves an edit.
    """
    require_extra("mcp", "mcp", purpose="The MCP server")
    from pytest_agentproof.agent.server.stdio import serve
    from pytest_agentproof.agent.server.workspace import Workspace
    from pytest_agentproof.plugin.standalone import project_vocabulary

    serve(Workspace(on_disk(root.resolve())[0], project_vocabulary))
