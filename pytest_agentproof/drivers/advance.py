"""`advance`: move the clock on."""

import time
from typing import TYPE_CHECKING

from pytest_agentproof.contract.shapes import LongDuration
from pytest_agentproof.drivers.action import Action, Observed
from pytest_agentproof.drivers.scene import Scene

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_BY_THE_SECOND = 300
_LONGEST_JUMP = 20 * 24 * 3600  # Playwright counts a jump's milliseconds in 32 bits
_NOTICE_SECONDS = 0.06


class Advance(Action):
    """Move the clock on: the page's, and with app.clock that of the side's Python and Node processes."""

    key = "advance"
    example = "{advance: 3h}"
    mistaken_for = ("travel", "fast_forward", "tick", "time")
    needs_app = False
    runs_in_copy = False
    slow = True

    advance: LongDuration
    """A duration, such as 90s, 3h or 30d."""

    def perform(self, scene: Scene) -> Observed:
        scene.instance.clock.advance(self.advance)
        if tab := scene.opened_tab:
            tab.give_cookies()
        for cookie in (cookie for cookie in scene.cookies if cookie.expires):
            cookie.expires = round((cookie.expires or 0) - self.advance)
        scene.cookies.clear_expired_cookies()
        if scene.instance.copy.config.app.clock:
            time.sleep(_NOTICE_SECONDS)  # the probes look this often for timers that are due
        if tab:
            tab.take_cookies()
            tab.do(_forward(tab.context, self.advance))
        return {}


async def _forward(context: "BrowserContext", seconds: float) -> None:
    """Move the page's clock on. A jump fires each timer once at most, so a short time passes second by second."""
    whole, jump = round(seconds * 1000), 1000 * (1 if seconds <= _BY_THE_SECOND else _LONGEST_JUMP)
    for done in range(0, whole, jump):
        await context.clock.fast_forward(min(jump, whole - done))


ACTIONS = (Advance,)
