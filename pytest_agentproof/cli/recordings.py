"""`agentproof record`, `proxy`, `replay`, `bisect` and `fork`."""

import os
import shlex
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path

import click

from pytest_agentproof.agent.recording import bisection, narration, require_proxy
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.launching import on_stop, run_agent
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.agent.recording.rerun import Rerunner
from pytest_agentproof.agent.recording.session import recording_in
from pytest_agentproof.agent.recording.substitute import read_substitute
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.files import withdraw_output, write_output, writing
from pytest_agentproof.report.plain import inert

_name = click.option("--name", required=True, metavar="NAME", help="What to call the recording.")
_upstream = click.option(
    "--upstream",
    metavar="URL",
    help="Where model calls go. Default: ANTHROPIC_BASE_URL and OPENAI_BASE_URL as they are now, else the providers.",
)
_json = click.option(
    "--json", "json_path", type=click.Path(dir_okay=False, path_type=Path), help="Also write the proof's report here."
)
_no_proof = click.option("--no-proof", is_flag=True, help="Run no tests or contracts afterwards.")
_wrapper = click.option(
    "--wrapper",
    default="",
    metavar="COMMAND",
    help="Put this in front of the agent's command, for a sandbox. {copy} stands for the copy's path.",
)


@click.command(context_settings={"allow_interspersed_args": False})
@_name
@_upstream
@_json
@_no_proof
@click.argument("agent", nargs=-1, required=True, metavar="-- COMMAND...")
def record(name: str, upstream: str | None, json_path: Path | None, no_proof: bool, agent: tuple[str, ...]) -> None:
    """Run an agent behind a local proxy, keep each model call and the files at it, then prove the result.

    The recording holds whatever the agent read, but no credentials. The exit code is the proof's.
    """
    project = _begin("record", json_path, no_proof)
    with recording_in(Path.cwd(), name, upstream, command=agent) as (recorder, urls):
        recorder.exit_code = run_agent(agent, Path.cwd(), {**os.environ, **urls.variables(os.environ)})
    recording = Recording.in_folder(recorder.folder)
    _say(narration.recorded(recording, project.repository))
    raise click.exceptions.Exit(int(bool(recorder.exit_code)) if no_proof else _prove(project, recording, json_path))


@click.command()
@_name
@_upstream
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Default: a free one.")
def proxy(name: str, upstream: str | None, port: int) -> None:
    """Record an agent that is started elsewhere and works in this checkout, until Ctrl-C."""
    project, stop = _begin("proxy"), threading.Event()
    with on_stop(lambda _: stop.set()), recording_in(Path.cwd(), name, upstream, port=port) as (recorder, urls):
        _tell(f"Recording {name}. Start the agent in this checkout with these, and press Ctrl-C when it is done:")
        _say(f"export {variable}={shlex.quote(value)}" for variable, value in urls.variables({}).items())
        while not stop.wait(0.5):  # Windows delivers Ctrl-C only between waits
            pass
    _say(narration.recorded(Recording.in_folder(recorder.folder), project.repository))
    _say([f"To replay and prove it: agentproof replay {name} -- COMMAND"])


@click.command()
@click.argument("name")
@_wrapper
@_json
@_no_proof
@click.argument("agent", nargs=-1, metavar="[-- COMMAND...]")
def replay(name: str, wrapper: str, json_path: Path | None, no_proof: bool, agent: tuple[str, ...]) -> None:
    """Run a recorded agent again in a private copy of its starting tree, with no key and no model.

    Its tools really run, and the copy is no sandbox. COMMAND replaces the recorded command. The exit code is 0 if
    the run was reproduced, whatever the proof says of it.
    """
    project = _begin("replay", json_path, no_proof)
    with Rerunner(project, project.open(name), agent, wrapper, _tell).replay() as again:
        _say(narration.replayed(again, project.repository))
        if not no_proof:
            _prove(project, again.recording, json_path)
    raise click.exceptions.Exit(int(not again.reproduced))


@click.command()
@click.argument("name")
@click.argument("contract")
@click.option("--all", "every", is_flag=True, help="Run every checkpoint, and show each change of outcome.")
def bisect(name: str, contract: str, every: bool) -> None:
    """Name the model call whose actions changed a contract's outcome, and show their diff.

    It runs the contract on the recording's checkpoints, and runs no agent. The exit code is 1 if it finds no change.
    """
    project = Project.around(Path.cwd())
    found = bisection.bisect(project, project.open(name), contract, every=every, tell=_tell)
    _say(narration.bisected(found, project.repository))
    raise click.exceptions.Exit(int(not found.changes))


@click.command()
@click.argument("name")
@click.option("--at", type=int, required=True, metavar="K", help="The model call to answer differently, from 1.")
@click.option("--response", type=click.Path(path_type=Path), required=True, metavar="FILE", help="Its new reply.")
@click.option("--name", "into", metavar="NAME", help="What to call the new recording. Default: NAME-fork1.")
@click.option("--upstream", metavar="URL", help="Where the calls after it go. Default: where the recorded ones went.")
@_wrapper
@_json
@_no_proof
@click.argument("agent", nargs=-1, metavar="[-- COMMAND...]")
def fork(
    name: str,
    at: int,
    response: Path,
    into: str | None,
    upstream: str | None,
    wrapper: str,
    json_path: Path | None,
    no_proof: bool,
    agent: tuple[str, ...],
) -> None:
    """Replay up to call K in a private copy, answer it with FILE, continue live, and compare the two timelines.

    The agent's tools really run, and the copy is no sandbox. The exit code is that of the fork's proof.

    \b
    FILE is a provider's reply, plain text, or JSON in this short form:
      {"text": "…", "tool_calls": [{"name": "bash", "arguments": {"command": "ls"}}]}
    """
    project = _begin("fork", json_path, no_proof)
    original = project.open(name)
    substitute = read_substitute(original, at, response)
    again = Rerunner(project, original, agent, wrapper, _tell).fork(substitute, into, upstream)
    _say(narration.forked(again, at, project.repository))
    if not again.player.forked:
        raise click.exceptions.Exit(1)
    if not no_proof and original.whole and not original.proved:
        project.prove(original, quiet=True)
    exit_code = 0 if no_proof else _prove(project, again.recording, json_path)
    # Read again, since a proof adds its verdicts to the journal.
    both = [Recording.in_folder(each.folder) for each in (original, again.recording)]
    width = shutil.get_terminal_size((120, 24)).columns
    _say(["", *narration.timelines(both, project.repository, width, proved=not no_proof)])
    raise click.exceptions.Exit(exit_code)


def _begin(command: str, json_path: Path | None = None, no_proof: bool = False) -> Project:
    """Check what a command that runs the proxy needs, before the agent starts."""
    if json_path and no_proof:
        raise WrongUsage("--json holds the proof's report, so it cannot go with --no-proof. Leave one out.")
    if json_path:
        withdraw_output(json_path)
    require_proxy(f"agentproof {command}")
    return Project.around(Path.cwd())


def _prove(project: Project, recording: Recording, json_path: Path | None) -> int:
    """Prove the files that the agent left, and return the proof's exit code."""
    if not recording.whole:
        raise Refusal("Nothing is proved: git cannot read the files that the agent left. Is a merge unfinished?")
    click.echo()
    checked = project.prove(recording, quiet=False)
    if json_path and checked.folder and checked.report:
        with writing(json_path, f"The report is in {checked.folder}."):
            write_output(json_path, (checked.folder / "report.json").read_bytes())
    return checked.exit_code


def _say(lines: Iterable[str]) -> None:
    click.echo(inert("\n".join(lines)))


def _tell(progress: str) -> None:
    click.echo(inert(progress), err=True)
