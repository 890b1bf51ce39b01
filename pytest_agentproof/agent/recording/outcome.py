"""How a second run compares with the recording that it followed."""

from dataclasses import dataclass

from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.lineage import actors
from pytest_agentproof.agent.recording.matching import Match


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
    inexact: tuple[Match, ...]
    misses: tuple[str, ...]
    unasked: tuple[Exchange, ...]
    forked: bool
    touched: tuple[str, ...]
    """Files of the user's checkout that changed meanwhile."""

    @property
    def same_tree(self) -> bool:
        return self.original.whole and self.recording.whole and self.original.last_tree == self.recording.last_tree

    @property
    def reproduced(self) -> bool:
        """Whether the agent left the same files and made the last call. It might stop early and still leave them."""
        answered = [call for call in self.original.calls if call.reply]
        return self.same_tree and not any(call in self.unasked for call in answered[-1:])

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
        if self.same_tree or self.forked or not (self.original.whole and self.recording.whole):
            return None
        # An agent that stopped early is held against the files at the first call that it did not make.
        reached = max((call.reply.stands_for for call in self.recording.calls if call.reply), default=0)
        upcoming = next((call for call in calls[reached:] if call.tree), None)
        until = upcoming.number if upcoming else len(calls) + 1
        tree = (upcoming.tree if upcoming else None) or self.original.last_tree
        if tree == self.recording.last_tree:
            return None
        return Divergence(tree, self.recording.last_tree, upcoming, actors(calls, until - 1, until))
