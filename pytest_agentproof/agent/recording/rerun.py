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
from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.journal import RECORDINGS, Recording
from pytest_agentproof.agent.recording.launching import run_agent
from pytest_agentproof.agent.recording.lineage import actors
from pytest_agentproof.agent.recording.player import Player, Substitute
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.agent.recording.recorder import Recorder
from pytest_agentproof.agent.recording.replay_copy import staged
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
class Divergence:
    recorded: str
    now: str
    """The tree of this run, where the recording has the tree `recorded`."""
    seen_at: Exchange | None
    """The recorded call at which they were compared. None for the end of the run."""
    after: list[Exchange]
    """The recorded calls whose actions ran just before."""


@dataclass(frozen=True)
class Rerun:
    original: Recording
    recording: Recording
    player: Player
    touched: tuple[str, ...]
    """Files of the user's checkout that changed meanwhile."""

    @property
    def same_tree(self) -> bool:
        return self.original.whole and self.recording.whole and self.original.last_tree == self.recording.last_tree

    @property
    def reproduced(self) -> bool:
        """Whether the agent left the same files and made the last call. It might stop early and still leave them."""
        answered = [call for call in self.original.calls if call.reply]
        return self.same_tree and not any(call in self.player.unasked for call in answered[-1:])

    def divergence(self) -> Divergence | None:
        """The first call at which the files were not as recorded."""
        calls = self.original.calls
        for call in self.recording.calls:
            if call.reply and call.reply.stands_for:
                recorded = calls[call.reply.stands_for - 1]
                if recorded.tree and call.tree and recorded.tree != call.tree:
                    return Divergence(
                        recorded.tree, call.tree, recorded, actors(calls, recorded.number - 1, recorded.number)
                    )
        if self.same_tree or self.player.forked or not (self.original.whole and self.recording.whole):
            return None
        # An agent that stopped early is held against the files at the first call that it did not make.
        reached = max((call.reply.stands_for for call in self.recording.calls if call.reply), default=0)
        upcoming = next((call for call in calls[reached:] if call.tree), None)
        until = upcoming.number if upcoming else len(calls) + 1
        tree = (upcoming.tree if upcoming else None) or self.original.last_tree
        if tree == self.recording.last_tree:
            return None
        return Divergence(tree, self.recording.last_tree, upcoming, actors(calls, until - 1, until))


@dataclass(frozen=True)
class Rerunner:
    project: Project
    original: Recording
    command: Sequence[str]
    """Replaces the recorded command, unless it is empty."""
    wrapper: str
    tell: Callable[[str], None]

    @contextmanager
    def replay(self) -> Iterator[Rerun]:
        """Replay the recording. The replay's own recording is deleted when the block ends."""
        # Clients insist on a key. With none that works, an agent that gets past the proxy spends nothing.
        names = {*_USUAL_KEYS, *self.original.keys, *({"ANTHROPIC_AUTH_TOKEN"} & os.environ.keys())}
        with tempfile.TemporaryDirectory(dir=self.project.repository.cache, prefix="replay-") as folder:
            yield self._run(Path(folder), dict.fromkeys(sorted(names), _DUMMY_KEY), None, None)

    def fork(self, substitute: Substitute, name: str | None, upstream: str | None) -> Rerun:
        """Fork the recording. The new recording is deleted if the agent never reaches the substituted call."""
        recorded = {key: url for key, url in self.original.started.upstreams.items() if key in asdict(Upstreams())}
        upstreams = Upstreams(**recorded) if upstream is None else Upstreams.choose(upstream, {})
        names = (f"{self.original.name[:60]}-fork{number}" for number in count(1))
        name = name or next(name for name in names if not (self.project.root / RECORDINGS / name).exists())
        with new_recording(self.project, name) as folder:
            rerun = self._run(folder, {}, substitute, upstreams)
        if not rerun.player.forked:
            remove(folder)
        return rerun

    def _run(
        self, folder: Path, keys: dict[str, str], substitute: Substitute | None, upstreams: Upstreams | None
    ) -> Rerun:
        repository, original, started = self.project.repository, self.original, self.original.started
        secrets = Secrets({**os.environ, **keys}, masker_for(Tree(repository, repository.head)).found)
        command = self.command or [secrets.reveal(word) for word in started.command]
        if not command:
            raise WrongUsage(f"{original.name} was recorded without a command. Give the agent's command after --.")
        wrapper, checkout = _words(self.wrapper), _checkout_now(repository)
        with staged(self.project, original) as copy:
            keeper = CheckpointStore(Repository.around(copy.top), folder, lasting_commit(repository, started.commit))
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
            player = Player(original, copy.tops, str(copy.top), secrets, substitute=substitute, tell=self.tell)
            recorder = Recorder(folder, keeper, secrets)
            argv = [word.replace("{copy}", str(copy.top)) for word in wrapper] + copy.command(command, repository.top)
            with serving(recorder, upstreams, player) as urls:
                environment = copy.environment(os.environ) | keys | urls.variables(os.environ)
                recorder.exit_code = run_agent(argv, copy.cwd, environment, copy.supervisor)
        recording = Recording.in_folder(folder)
        restore(recording, repository)
        now = _checkout_now(repository)
        touched = tuple(change.path for change in repository.changes(checkout, now)) if checkout and now else ()
        return Rerun(original, recording, player, touched)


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
