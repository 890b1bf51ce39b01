"""What all actions on a page share. They import Playwright only as they run."""

from typing import TYPE_CHECKING, Literal

from pytest_agentproof.contract.locator import Element, describe
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed
from pytest_agentproof.drivers.browser.locators import find, find_all
from pytest_agentproof.drivers.failure import TabClosed
from pytest_agentproof.drivers.scene import Scene

if TYPE_CHECKING:
    from playwright import async_api as playwright


class NoElement(ActionFailed):
    pass


class PageAction(Action):
    uses_page = True
    runs_in_copy = False

    dialog: Literal["accept", "dismiss"] = "dismiss"
    """How to answer an alert, confirm or prompt that this step opens."""

    def perform(self, scene: Scene) -> Observed:
        tab = scene.tab
        tab.was_driven = True
        tab.accepts_dialogs = self.dialog == "accept"
        tab.traffic.headers = scene.start.headers
        try:
            return tab.do(self._timed(tab.page, scene), scene.timeout + self.seconds_held)
        except NoElement as failure:
            raise ActionFailed(f"{failure} {tab.tabs.hint()}".strip()) from None
        except TabClosed as closed:
            if closed.was_waiting:
                raise
            return {}  # closing the tab is what the action did

    @property
    def seconds_held(self) -> float:
        """Time that the action takes on purpose, besides its timeout."""
        return 0

    async def _timed(self, page: "playwright.Page", scene: Scene) -> Observed:
        page.set_default_timeout(max(1, scene.timeout * 1000))  # 0 would mean for ever
        return await self.act(page, scene) or {}

    async def act(self, page: "playwright.Page", scene: Scene) -> Observed | None:
        raise NotImplementedError


async def present(page: "playwright.Page", element: Element) -> "playwright.Locator":
    from playwright.async_api import TimeoutError as Late

    if element.within:  # only once it is there can it be told from a frame
        await present(page, element.within)
    if await (only := await find_all(page, element)).count() == 1:
        return only
    try:
        await (await find(page, element)).first.wait_for(state="attached")
    except Late:
        raise NoElement(f"No element matches {describe(element)}.") from None
    return await find(page, element)
