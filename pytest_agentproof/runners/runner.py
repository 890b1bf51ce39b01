"""The one seam: run these checks on this copy.

Before, after, an original, a confirmation, a hunk left out and a mutant differ only in the tree and the checks.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pytest_agentproof.git.patch import SideName
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.runners.silence import Silence
from pytest_agentproof.runtime.copy import Copy

LONGEST_RUN = 3600.0


@dataclass(frozen=True)
class Selection:
    """Which checks to run, and how. A runner that cannot be this exact may run more, and never less."""

    paths: tuple[str, ...] = ("",)
    """Files and folders, from the repository's top."""
    ignore: tuple[str, ...] = ()
    """The files among `paths` to leave out."""
    only: frozenset[str] | None = None
    """The ids of the only checks to run. None runs all in `paths`."""
    without: frozenset[str] = frozenset()
    whole: bool = False
    """Run the project's own command as it is, less the files in `ignore`, and judge its exit code too."""
    plain: bool = False
    """Leave out every instrument that is not needed to learn the outcomes: traces, line flags and fixed seeds."""
    workers: int = 1
    """How many processes to ask of a runner that uses only one by itself."""
    silence: Silence = field(default_factory=Silence)
    """The runner reports its progress to this, which decides when the run hangs."""
    version: SideName = "after"
    """Whose tests the copy holds."""
    unskip: bool = False
    """Disregard skip marks."""
    stop_at: frozenset[Status] = frozenset()
    """The run may end at the first attempt that comes out so."""
    trace: bool = False
    """Fill in what each attempt `used` and `read`."""
    timeout: float = LONGEST_RUN
    """Seconds for all of a suite. Contracts have timeouts of their own."""
    env: Mapping[str, str] = field(default_factory=dict)
    """More variables for every process that runs the project's code."""


class Runner(Protocol):
    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        """Yield attempts as they come.

        `Run.of` adds them up, and `Attempt.test` can stand for a file that did not load.
        """
