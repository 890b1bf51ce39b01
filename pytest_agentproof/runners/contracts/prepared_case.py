"""One case under proof: what its attempts on any copy have in common."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_agentproof.contract.expectations import Expectations
from pytest_agentproof.contract.model import Case
from pytest_agentproof.drivers.browser.launch import BrowserOptions, Capture
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.runners.contracts.baselines import RunBaselines, SeenOnBase
from pytest_agentproof.runners.contracts.execution import Execution
from pytest_agentproof.runners.contracts.running_copy import RunningCopy


@dataclass(eq=False)
class PreparedCase:
    case: Case
    expectations: Expectations
    fixtures: Mapping[str, Any]
    mask: Masker
    folder: Path
    options: BrowserOptions
    held_out_in: Path | None = None
    snapshots: Mapping[str, bytes] = field(default_factory=dict)
    tolerated: frozenset[str] = frozenset()
    memory: SeenOnBase = field(default_factory=SeenOnBase)

    def on(
        self,
        running: RunningCopy,
        label: str = "",
        *,
        fresh: bool = False,
        screenshots: bool = False,
        hurried_at: str | None = None,
    ) -> Execution:
        """Prepare an attempt on a copy. `label` names its screenshots and traces; with none, it keeps none."""
        contract, options = self.case.contract, self.options
        names = contract.names | self.expectations.settings.variables
        # A trace or a video cannot be masked.
        recordable = bool(label) and not self.held_out_in and not any(name.startswith("secrets.") for name in names)
        name = re.sub(r"[^A-Za-z0-9]+", "-", self.case.id)[:32].strip("-")
        capture = Capture(
            self.folder,
            f"contracts/{name}-{hashlib.sha256(self.case.id.encode()).hexdigest()[:6]}/{label}-",
            screenshots=screenshots or options.screenshot == "on",
            trace=recordable and (screenshots or options.tracing == "on"),
            video=recordable and (options.video == "on" or (screenshots and options.video != "off")),
            nothing=not label or bool(self.held_out_in),
            secrets=self.mask.secrets,
            found_secrets=self.mask.found,
        )
        tolerated = self.tolerated if running.side == "after" else frozenset()
        stored = {**self.snapshots, **self.expectations.snapshots_of(self.case)}
        baselines = RunBaselines(contract.at.file, stored, self.memory, self.mask, tolerated=tolerated)
        # What a held-out contract sent must not be in an app's log for the next one.
        fresh = fresh or bool(self.held_out_in)
        return Execution(
            self.case,
            self.expectations,
            running,
            baselines,
            capture,
            self.fixtures,
            fresh,
            hurried_at,
            self.held_out_in,
        )
