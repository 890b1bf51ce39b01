"""What a copy is made from, and what it shares with the other copies of its proof."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.runtime.borrowing import Scans
from pytest_agentproof.runtime.lines import WatchedLines
from pytest_agentproof.runtime.products import Products
from pytest_agentproof.runtime.warm import WarmProcesses


@dataclass(frozen=True)
class CopySpec:
    repository: Repository
    project: str
    """The project's root, from the repository's top."""
    tree: str
    commit: str
    settings: Settings
    role: str
    python: str = sys.executable
    """The interpreter to use, unless the settings name one."""
    environ: Mapping[str, str] | None = None
    """The variables that its processes inherit, if not this process's, to which pytest's plugins and conftests add."""
    side: Literal["before", "after"] = "after"
    """The side whose code the copy has, or was made from."""
    lines: WatchedLines | None = None
    """The changed lines that its processes flag as they run."""
    scans: Scans = field(default_factory=Scans)
    products: Products | None = None
    """The checkout's ignored files, if the copy is to have them."""
    warm: WarmProcesses = field(default_factory=WarmProcesses)
