"""Running a recorded agent again. A replay and a fork both make a recording of their own, to compare with."""

import os
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from pytest_agentproof.agent.recording import journal
from pytest_agentproof.agent.recording.checkpoints import CheckpointStore, lasting_commit, restore
from pytest_agentproof.agent.recording.entries import Origin
from pytest_agentproof.agent.recording.journal import RECORDINGS, Recording
from pytest_agentproof.agent.recording.launching import run_agent
from pytest_agentproof.agent.recording.player import Player, Rerun, Substitute
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.agent.recording.recorder import Recorder
from pytest_agentproof.agent.recording.replay_copy import ReplayCopy, staged
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.session import new_recording, serving
from pytest_agentproof.agent.recording.upstream import Upstreams
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import remove
from pytest_agentproof.git.env_files import masker_for
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.installation import version

_USUAL_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
_DUMMY_KEY = "replay-needs-no-key"


@dataclass(frozen=True)
class RerunOptions:
    """How to run the agent this time."""

    tell: Callable[[str], None]
    command: Sequence[str] = ()
    """Replaces the recorded command."""
    wrapper: str = ""


@contextmanager
def replay(project: Project, original: Recording, options: RerunOptions) -> Iterator[Rerun]:
    """Replay a recording. The replay's own recording is deleted when the block ends."""
    # Clients insist on a key. With none that works, an agent that gets past the proxy spends nothing.
    names = {*_USUAL_KEYS, *original.keys, *({"ANTHROPIC_AUTH_TOKEN"} & os.environ.keys())}
    with tempfile.TemporaryDirectory(dir=project.repository.cache, prefix="replay-") as folder:
        yield _rerun(project, original, Path(folder), options, dict.fromkeys(sorted(names), _DUMMY_KEY))


def fork(
    project: Project,
    original: Recording,
    substitute: Substitute,
    options: RerunOptions,
    *,
    name: str | None,
    upstream: str | None,
) -> Rerun:
    """Fork a recording. The new recording is deleted if the agent never reaches the substituted call."""
    recorded = {key: url for key, url in original.started.upstreams.items() if key in asdict(Upstreams())}
    upstreams = Upstreams(**recorded) if upstream is None else Upstreams.choose(upstream, {})
    names = (f"{original.name[:60]}-fork{number}" for number in count(1))
    name = name or next(name for name in names if not (project.root / RECORDINGS / name).exists())
    with new_recording(project, name) as folder:
        rerun = _rerun(project, original, folder, options, {}, substitute, upstreams)
    if not rerun.forked:
        remove(folder)
    return rerun


def _rerun(
    project: Project,
    original: Recording,
    folder: Path,
    options: RerunOptions,
    keys: dict[str, str],
    substitute: Substitute | None = None,
    upstreams: Upstreams | None = None,
) -> Rerun:
    repository, started = project.repository, original.started
    secrets = Secrets({**os.environ, **keys}, masker_for(Tree(repository, repository.head)).found)
    command = options.command or [secrets.reveal(word) for word in started.command]
    if not command:
        raise WrongUsage(f"{original.name} was recorded without a command. Give the agent's command after --.")
    wrapper, checkout = _words(options.wrapper), _checkout_now(repository)
    with staged(project, original) as replay_copy:
        keeper = CheckpointStore(Repository.around(replay_copy.top), folder, lasting_commit(repository, started.commit))
        own = {
            "name": folder.name,
            "time": time.time(),
            "tool": version(),
            "command": secrets.command(command),
            "checkpoint": keeper.keep(original.first_tree, commit=started.commit),
            "staged": started.staged and keeper.keep(started.staged.tree),
            "upstreams": {key: secrets.hide(url) for key, url in asdict(upstreams).items()} if upstreams else {},
            "origin": substitute and Origin(recording=original.name, call=substitute.call.number),
        }
        journal.append(folder, started.model_copy(update=own))
        player = Player(
            original, replay_copy.tops, str(replay_copy.top), secrets, substitute=substitute, tell=options.tell
        )
        with serving(Recorder(folder, keeper, secrets), upstreams, player) as session:
            argv = [*_around(wrapper, replay_copy), *replay_copy.command(command, repository.top)]
            environment = replay_copy.environment(os.environ) | keys | session.addresses.variables(os.environ)
            session.exit_code = run_agent(argv, replay_copy.cwd, environment, replay_copy.supervisor)
    recording = session.recording()
    restore(recording, repository)
    now = _checkout_now(repository)
    touched = tuple(change.path for change in repository.changes(checkout, now)) if checkout and now else ()
    return Rerun(
        original, recording, tuple(player.inexact), tuple(player.misses), tuple(player.unasked), player.forked, touched
    )


def _checkout_now(repository: Repository) -> str | None:
    try:
        return repository.working_tree()
    except WrongUsage:  # a merge is under way there, which is no reason not to replay
        return None


def _words(wrapper: str) -> list[str]:
    try:
        return shlex.split(wrapper, posix=os.name != "nt")
    except ValueError as error:
        raise WrongUsage(f"--wrapper cannot be split into words: {error}. Quote it as in a shell.") from None


def _around(wrapper: list[str], replay_copy: ReplayCopy) -> list[str]:
    return [word.replace("{copy}", str(replay_copy.top)) for word in wrapper]
