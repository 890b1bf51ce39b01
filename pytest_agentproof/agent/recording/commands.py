"""What `agentproof record`, `proxy`, `replay`, `bisect` and `fork` do. Each returns its exit code.

The proxy is imported where it is used, so that `bisect` works without the extra.
"""

import shlex
import shutil
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from pytest_agentproof.agent.recording import bisection, narration, require_proxy
from pytest_agentproof.agent.recording.entries import Proved
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.launching import on_stop
from pytest_agentproof.agent.recording.project import Project, save_report, summary_of
from pytest_agentproof.agent.recording.substitute import read_substitute
from pytest_agentproof.check.request import Checked
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.report.plain import inert


@dataclass(frozen=True)
class Proof:
    """What the command line asks of the proof."""

    wanted: bool
    json: Path | None

    def __post_init__(self) -> None:
        if self.json and not self.wanted:
            raise WrongUsage("--json holds the proof's report, so it cannot go with --no-proof. Leave one out.")
        if self.json:
            with suppress(OSError):  # an earlier report must not pass for this run's
                self.json.unlink()

    def run(self, project: Project, recording: Recording) -> Checked | None:
        if not self.wanted:
            return None
        if not recording.whole:
            raise Refusal("Nothing is proved: git cannot read the files that the agent left. Is a merge unfinished?")
        click.echo()
        checked = project.prove(recording)
        save_report(checked, self.json)
        return checked


def record(name: str, upstream: str | None, command: Sequence[str], proof: Proof) -> int:
    require_proxy("agentproof record")
    from pytest_agentproof.agent.recording.session import record_command

    project = Project.around(Path.cwd())
    recording = record_command(Path.cwd(), name, upstream, command)
    _say(narration.recorded(recording, project.repository))
    checked = proof.run(project, recording)
    return checked.exit_code if checked else int(bool(recording.ended and recording.ended.exit_code))


def proxy(name: str, upstream: str | None, port: int) -> int:
    require_proxy("agentproof proxy")
    from pytest_agentproof.agent.recording.session import recording_in

    stop = threading.Event()
    with on_stop(lambda _: stop.set()), recording_in(Path.cwd(), name, upstream, port=port) as session:
        _tell(f"Recording {name}. Start the agent in this checkout with these, and press Ctrl-C when it is done:")
        _say(f"export {variable}={shlex.quote(value)}" for variable, value in session.addresses.variables({}).items())
        while not stop.wait(0.5):  # Windows delivers Ctrl-C only between waits
            pass
    _say(narration.recorded(session.recording(), Project.around(Path.cwd()).repository))
    _say([f"To replay and prove it: agentproof replay {name} -- COMMAND"])
    return 0


def replay(name: str, command: Sequence[str], wrapper: str, proof: Proof) -> int:
    require_proxy("agentproof replay")
    from pytest_agentproof.agent.recording import rerun

    project = Project.around(Path.cwd())
    with rerun.replay(project, project.open(name), rerun.RerunOptions(_tell, command, wrapper)) as again:
        _say(narration.replayed(again, project.repository))
        proof.run(project, again.recording)
    return int(not again.reproduced)


def bisect(name: str, contract: str, *, every: bool) -> int:
    project = Project.around(Path.cwd())
    found = bisection.bisect(project, project.open(name), contract, every=every, tell=_tell)
    _say(narration.bisected(found, project.repository))
    return int(not found.turnings)


def fork(
    name: str,
    at: int,
    response: Path,
    *,
    into: str | None,
    upstream: str | None,
    command: Sequence[str],
    wrapper: str,
    proof: Proof,
) -> int:
    require_proxy("agentproof fork")
    from pytest_agentproof.agent.recording import rerun

    project = Project.around(Path.cwd())
    original = project.open(name)
    substitute = read_substitute(original, at, response)
    again = rerun.fork(
        project, original, substitute, rerun.RerunOptions(_tell, command, wrapper), name=into, upstream=upstream
    )
    _say(narration.forked(again, at, project.repository))
    if not again.forked:
        return 1
    earlier = original.proved
    if proof.wanted and original.whole and not earlier:
        earlier = _summary(project.prove(original, capture=True))
    checked = proof.run(project, again.recording)
    proofs = (earlier, _summary(checked)) if checked else (None, None)
    width = shutil.get_terminal_size((120, 24)).columns
    _say(["", *narration.timelines((original, again.recording), proofs, project.repository, width)])
    return checked.exit_code if checked else 0


def _summary(checked: Checked | None) -> Proved | None:
    return summary_of(checked.report) if checked and checked.report else None


def _say(lines: Iterable[str]) -> None:
    click.echo(inert("\n".join(lines)))


def _tell(progress: str) -> None:
    click.echo(inert(progress), err=True)
