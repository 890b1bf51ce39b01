"""What an action is handed: the session, and a browser that opens when it is first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_agentproof.drivers.session import AttemptContext

if TYPE_CHECKING:  # these import Playwright, which most contracts do without
    from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser
    from pytest_agentproof.drivers.browser.tab import Tab


@dataclass(eq=False, kw_only=True)
class Scene(AttemptContext):
    """Extensions may rely on `url`, `root`, `state`, `env`, `variables` and `timeout`."""

    browser: Callable[[], "SharedBrowser"]
    opened_tab: "Tab | None" = None

    @property
    def tab(self) -> "Tab":
        if self.opened_tab is None:
            self.opened_tab = self.browser().open(self)
        return self.opened_tab
