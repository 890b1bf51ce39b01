"""What `agentproof check` has settled before it starts pytest."""

import contextlib
import os
import threading
import time

import psutil

from pytest_agentproof.git.location import Location
from pytest_agentproof.record.base import Json, Note, Record
from pytest_agentproof.record.options import Options

WITHHELD = ("PYTHONPATH", "PYTHONUTF8", "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")


class Handover(Record):
    location: Location
    options: Options
    rootdir: str
    """Where pytest collects. It stands in for the project's root, and holds nothing of the patch's."""
    cwd: str
    parent: int
    withheld: dict[str, str | None] = {}
    """The user's values of `WITHHELD`, which are for the copies and must not reach pytest itself."""
    notes: tuple[Note, ...] = ()
    diagnosis: Json = None

    @property
    def environ(self) -> dict[str, str]:
        """The environment that the user had."""
        return {name: value for name, value in {**os.environ, **self.withheld}.items() if value is not None}

    def take_over(self) -> None:
        """Give subprojects the user's PYTHONPATH, and end with the process that started us."""
        os.environ.update({"PYTHONPATH": path} if (path := self.withheld.get("PYTHONPATH")) else {})

        def watch(parent: psutil.Process) -> None:
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)

        def end_with_parent() -> None:
            with contextlib.suppress(psutil.Error):
                watch(psutil.Process(self.parent))
            os._exit(2)  # the reapers end the rest

        threading.Thread(target=end_with_parent, daemon=True).start()
