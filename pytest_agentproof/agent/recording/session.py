"""Recording an agent that works in the user's own checkout."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_agentproof.agent.recording import journal
from pytest_agentproof.agent.recording.checkpoints import CheckpointStore, lasting_commit, staged_tree
from pytest_agentproof.agent.recording.entries import Started
from pytest_agentproof.agent.recording.journal import JOURNAL, Recording
from pytest_agentproof.agent.recording.launching import PROXY_VARIABLE, BaseUrls, run_agent
from pytest_agentproof.agent.recording.paths import ways_to_spell
from pytest_agentproof.agent.recording.player import Player
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.agent.recording.proxy import serve
from pytest_agentproof.agent.recording.recorder import Recorder
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.upstream import Upstreams
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import remove
from pytest_agentproof.git.env_files import masker_for
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.installation import version


@dataclass
class RunningProxy:
    folder: Path
    addresses: BaseUrls
    exit_code: int | None = None

    def recording(self) -> Recording:
        return Recording.read(self.folder / JOURNAL)


@contextmanager
def serving(
    recorder: Recorder, upstreams: Upstreams | None, player: Player | None = None, port: int = 0
) -> Iterator[RunningProxy]:
    """Run the proxy. The journal is ended however the block exits."""
    session = None
    try:
        with serve(recorder, upstreams, player, port) as url:
            session = RunningProxy(recorder.folder, BaseUrls(url))
            yield session
    finally:
        recorder.end(session.exit_code if session else None)


@contextmanager
def new_recording(project: Project, name: str) -> Iterator[Path]:
    """Make a recording's folder. It is removed if the run cannot begin, so that its name can be used again."""
    folder = journal.new_folder(project.root, name)
    try:
        yield folder
    except WrongUsage:
        if not (folder / JOURNAL).exists() or not Recording.read(folder / JOURNAL).exchanges:
            remove(folder)
        raise


@contextmanager
def recording_in(
    cwd: Path, name: str, upstream: str | None, *, command: Sequence[str] = (), port: int = 0
) -> Iterator[RunningProxy]:
    project, upstreams = Project.around(cwd), Upstreams.choose(upstream, os.environ)
    repository = project.repository
    commit = repository.head
    secrets = Secrets(os.environ, masker_for(Tree(repository, commit)).found)
    with new_recording(project, name) as folder:
        keeper = CheckpointStore(repository, folder, lasting_commit(repository, commit))
        checkpoint, staged = keeper.keep(repository.working_tree(), commit=commit), staged_tree(repository)
        started = Started(
            name=name,
            time=time.time(),
            tool=version(),
            command=secrets.command(command),
            tops=ways_to_spell(repository.top, cwd, os.environ.get("PWD", "")),
            folder="/".join(cwd.resolve().relative_to(repository.top).parts),
            commit=commit,
            branch=repository.git.ask("symbolic-ref", "--quiet", "--short", "HEAD") or "",
            checkpoint=checkpoint,
            staged=keeper.keep(staged) if staged else None,
            upstreams={provider: secrets.hide(url) for provider, url in asdict(upstreams).items()},
        )
        journal.append(folder, started)
        with serving(Recorder(folder, keeper, secrets), upstreams, port=port) as session:
            yield session


def record_command(cwd: Path, name: str, upstream: str | None, command: Sequence[str]) -> Recording:
    with recording_in(cwd, name, upstream, command=command) as session:
        session.exit_code = run_agent(command, cwd, {**os.environ, **session.addresses.variables(os.environ)})
    return session.recording()


@contextmanager
def recording_this_program(name: str, upstream: str | None, cwd: Path) -> Iterator[BaseUrls]:
    if url := os.environ.get(PROXY_VARIABLE):
        yield BaseUrls(url)
        return
    # A replay starts the command where the agent worked, so the program's own must be the same folder.
    command = [sys.executable, *sys.orig_argv[1:]] if sys.orig_argv[1:] and cwd == Path.cwd().resolve() else []
    with recording_in(cwd, name, upstream, command=command) as session:
        added = session.addresses.variables(os.environ)
        earlier = {variable: os.environ[variable] for variable in added if variable in os.environ}
        os.environ.update(added)
        try:
            yield session.addresses
        finally:
            for variable in added:
                os.environ.pop(variable, None)
            os.environ.update(earlier)
