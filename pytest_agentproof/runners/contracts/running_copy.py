"""A copy as contracts use it: its instances, and how many contracts may run there at once."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_agentproof.git.patch import Patch, SideName
from pytest_agentproof.runners.contracts.slots import Slots
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.instances import Instances
from pytest_agentproof.runtime.provenance import Versions

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser

_CORES = os.cpu_count() or 2
_QUICK_SECONDS = 0.02
_PAGES = Slots(_CORES + 1)
"""Shared by the sides, so that one can have all the cores. One more, since a page often waits for its next frame."""


@dataclass(eq=False)
class RunningCopy:
    instances: Instances
    side: SideName
    """The side whose code the copy has."""
    patch: Patch
    versions: Versions
    browser: Callable[[], "SharedBrowser"]
    turn: Callable[[], AbstractContextManager[object]] = nullcontext
    """Held throughout a run, where the sides cannot run at once."""
    base: "Callable[[], RunningCopy] | None" = None
    is_quick: bool = False
    """The latest attempt here took almost no time."""
    # Half of the cores, since the other side runs too. More would slow pages towards their timeouts.
    _slots: Slots = field(default_factory=lambda: Slots(max(1, _CORES // 2)))

    @property
    def copy(self) -> Copy:
        return self.instances.copy

    @contextmanager
    def slot(self, is_urgent: Callable[[], bool], *, for_page: bool) -> Iterator[Callable[[], None]]:
        with (_PAGES if for_page else self._slots).slot(self.side, is_urgent) as give_up:
            if for_page:
                self.browser()  # this raises if the proof was stopped meanwhile, before an app is started in vain
            began = time.monotonic()
            yield give_up
            self.is_quick = time.monotonic() - began < _QUICK_SECONDS
