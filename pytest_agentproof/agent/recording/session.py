"""Recording an agent that works in the user's own checkout."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from pytest_agentproof.agent.recording import journal
from pytest_agentproof.agent.recording.checkpoints import CheckpointStore, lasting_commit, staged_tree
from pytest_agentproof.agent.recording.entries import Started
from pytest_agentproof.agent.recording.journal import JOURNAL, Recording
from pytest_agentproof.agent.recording.launching import PROXY_VARIABLE, BaseUrls
from pytest_agentproof.agent.recording.paths import ways_to_spell
from pytest_agentproof.agent.recording.player import Player
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.agent.recording.recorder import Recorder
from pytest_agentproof.agent.recording.secrets import Secrets
from pytest_agentproof.agent.recording.upstream import Upstreams
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import remove
from pytest_agentproof.git.env_files import masker_for
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.installation import version


@contextmanager
def serving(
    recorder: Recorder, upstreams: Upstreams | None, player: Player | None = None, port: int = 0
) -> Iterator[BaseUrls]:
    """Run the proxy on a thread of its own. The journal is ended however the block exits."""
    from anyio.from_thread import start_blocking_portal  # these need the extra, and `bisect` does not

    from pytest_agentproof.agent.recording.proxy import listening

    server = listening(recorder, upstreams, player, port)
    with closing(recorder), start_blocking_portal() as portal, portal.wrap_async_context_manager(server) as url:
        yield BaseUrls(url)


@contextmanager
def new_recording(project: Project, name: str) -> Iterator[Path]:
    """Make a recording's folder. It is removed if the run cannot begin, so that its name can be used again."""
    folder = journal.new_folder(project.root, name)
    try:
        yield folder
    except WrongUsage:
        if not (folder / JOURNAL).exists() or not Recording.in_folder(folder).exchanges:
            remove(folder)
        raise


@contextmanager
def recording_in(
    cwd: Path, name: str, upstream: str | None, *, command: Sequence[str] = (), port: int = 0
) -> Iterator[tuple[Recorder, BaseUrls]]:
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
        recorder = Recorder(folder, keeper, secrets)
        with serving(recorder, upstreams, port=port) as urls:
            yield recorder, urls


@contextmanager
def recording_this_program(name: str, upstream: str | None, cwd: Path) -> Iterator[BaseUrls]:
    if url := os.environ.get(PROXY_VARIABLE):
        yield BaseUrls(url)
        return
    # A replay starts the command where the agent worked, so the program's own must be the same folder.
    command = [sys.executable, *sys.orig_argv[1:]] if sys.orig_argv[1:] and cwd == Path.cwd().resolve() else []
    with recording_in(cwd, name, upstream, command=command) as (_, urls):
        added = urls.variables(os.environ)
        earlier = {variable: os.environ[variable] for variable in added if variable in os.environ}
        os.environ.update(added)
        try:
            yield urls
        finally:
            for variable in added:
                os.environ.pop(variable, None)
            os.environ.update(earlier)
