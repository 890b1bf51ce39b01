"""The seam for a kind of action. Built-in kinds and those of other packages use the same one."""

from collections.abc import Generator, Mapping
from typing import Any, ClassVar

from pytest_agentproof.contract.shapes import ActionShape
from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.drivers.scene import Scene

__all__ = ["Action", "ActionFailed", "Observed", "Stream"]

Observed = Mapping[str, Any]


class Action(ActionShape):
    """Subclass it with one field for each key of the step, and set `key`, `example` and `observes`."""

    slow: ClassVar[bool] = False
    """The action's default timeout is that of a command, not of a request."""
    least_timeout: ClassVar[float] = 0
    """The action's default timeout is no shorter than this, unless the settings state one."""

    def perform(self, scene: Scene) -> Observed:
        """Act once, and return JSON data under the names in `observes`. Leave out what is not there."""
        raise NotImplementedError


class Stream(Action):
    """An action whose observation grows. The step follows it for as long as its checks need."""

    def follow(self, scene: Scene) -> Generator[Observed, None, None]:
        """Yield once before anything has come, and again after each message, for `scene.timeout` at most."""
        raise NotImplementedError
