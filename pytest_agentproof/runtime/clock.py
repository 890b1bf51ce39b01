"""An instance's time: the real clock, moved by `given.clock` and by `advance`."""

import struct
import sys
import time
from datetime import UTC, datetime
from importlib import util
from pathlib import Path
from zoneinfo import ZoneInfo

from pytest_agentproof.installation import install_command
from pytest_agentproof.runtime.commands import SideError


def start_of(moment: str, zone: str | None) -> float:
    """Return `given.clock` as a timestamp. It is in `given.timezone`, unless it names its own offset."""
    start = datetime.fromisoformat(moment)
    try:
        return start.replace(tzinfo=start.tzinfo or (ZoneInfo(zone) if zone else UTC)).timestamp()
    except (KeyError, ValueError):
        raise SideError(f"There is no time zone '{zone}'. Write it like Europe/Berlin.") from None


class Clock:
    """An instance's clock. With a `file`, the side's processes follow it, since their probes read the offset there."""

    def __init__(self, start: float | None, file: Path | None) -> None:
        self._start = start
        self._file = file
        self._offset = self._advanced = 0.0
        if file:
            file.touch()
            file.with_suffix(".followers").touch()
        self.begin()

    def begin(self) -> None:
        """Set the clock to its start.

        This is repeated once the app is ready, so that its start-up time does not show.
        """
        self._offset = 0 if self._start is None else self._start - time.time()
        self._publish()

    def advance(self, seconds: float) -> None:
        self._advanced += seconds
        self._publish()

    def _publish(self) -> None:
        if self._file:
            with self._file.open("r+b", buffering=0) as file:
                file.write(struct.pack("<dd", self._offset + self._advanced, self._advanced))

    def for_a_page(self) -> float:
        """Return a page's time. Where no server shares the clock, that is exactly the time that was given."""
        if self._start is not None and not self._file:
            return self._start + self._advanced
        return time.time() + self._offset + self._advanced

    @property
    def env(self) -> dict[str, str]:
        if not self._file:
            return {}
        # Another interpreter of the same Python version can borrow this tool's time-machine.
        spec = util.find_spec("_time_machine")
        lent = f"{sys.implementation.cache_tag} {Path(spec.origin).parent}" if spec and spec.origin else ""
        return {"AGENTPROOF_CLOCK": str(self._file), "AGENTPROOF_TIME_MACHINE": lent}

    def fault(self, *, has_server: bool) -> str:
        """Return why the side's processes kept the real time, or nothing if they followed the clock."""
        if not self._file:
            return ""
        followers = self._file.with_suffix(".followers").read_text(encoding="utf-8").splitlines()
        if lacking := next((line.removeprefix("lacks ") for line in followers if line.startswith("lacks ")), None):
            return (
                f"app.clock needs time-machine in {lacking}. Install it there. "
                f"If that is the Python that runs agentproof, run: {install_command('apps')}"
            )
        if has_server and not followers:
            return "app.clock works only in Python and Node, and the app started neither. Remove it from the settings."
        return ""
