"""Actions on a whole page or tab, and the list of all actions in the browser."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import PlainValidator, WithJsonSchema

from pytest_agentproof.contract import escaping
from pytest_agentproof.contract.given import Size
from pytest_agentproof.contract.shapes import Text, Wrong
from pytest_agentproof.drivers.action import ActionFailed, Observed
from pytest_agentproof.drivers.browser import files, keyboard, pointer
from pytest_agentproof.drivers.browser.page_action import PageAction
from pytest_agentproof.drivers.observing import as_data
from pytest_agentproof.drivers.scene import Scene

if TYPE_CHECKING:
    from playwright import async_api as playwright


class Navigation(PageAction):
    # A development server compiles a page when it is first asked for it.
    least_timeout = 30.0


class Goto(Navigation):
    """Open a page, and wait for it to load."""

    key = "goto"
    example = "{goto: /pricing}"
    observes = ("status",)
    implicit = {"status": {"$lt": 400}}
    mistaken_for = ("visit", "open", "navigate", "go_to", "go", "url", "load", "page")
    verbatim = ("goto",)

    goto: Text
    """A path on the app, or a URL."""

    async def act(self, page: "playwright.Page", scene: Scene) -> Observed:
        from playwright.async_api import Error

        statuses: list[int] = []

        def answered(response: "playwright.Response") -> None:
            if response.request.is_navigation_request() and response.frame is page.main_frame:
                statuses.append(response.status)

        page.on("response", answered)
        try:
            response = await page.goto(scene.address(self.goto))
        except Error as error:
            # Chromium will not show an error that has no body, but the app did answer.
            if "ERR_HTTP_RESPONSE_CODE_FAILURE" not in error.message or not statuses:
                raise
            return {"status": statuses[-1]}
        finally:
            page.remove_listener("response", answered)
        return {"status": response.status if response else 200}  # within one document there is no request


class Reload(Navigation):
    """Reload the page."""

    key = "reload"
    example = "{reload: true}"
    mistaken_for = ("refresh",)

    reload: Literal[True]

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await page.reload()


class Back(Navigation):
    """Go back in the history."""

    key = "back"
    example = "{back: true}"
    mistaken_for = ("go_back", "goback")

    back: Literal[True]

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await page.go_back()


_TABS = {"anyOf": [{"enum": ["newest", "first"]}, {"type": "integer", "minimum": 0}]}


def _tab(value: object) -> str | int:
    if value in ("newest", "first"):
        return value
    if isinstance(value, int) and not isinstance(value, bool) and value >= 0:
        return int(value)
    raise Wrong("this names no tab", "write newest, first or a number from 0")


class SwitchTab(PageAction):
    """Go to another tab or pop-up. When a tab closes, its opener is current again."""

    key = "tab"
    example = "{tab: newest}"
    mistaken_for = ("popup", "window", "switch", "switch_tab", "switch_to")

    tab: Annotated[str | int, PlainValidator(_tab), WithJsonSchema(_TABS)]
    """newest, first, or a number from 0 in the order of opening."""

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await scene.tab.tabs.switch(self.tab, scene.timeout)


class Resize(PageAction):
    """Change the size of the viewport."""

    key = "resize"
    example = "{resize: 320x568}"
    mistaken_for = ("viewport", "set_viewport", "rotate")

    resize: Size

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        await page.set_viewport_size({"width": self.resize[0], "height": self.resize[1]})
        await scene.tab.settle()  # the page hears of it with the next frame


class Evaluate(PageAction):
    """Run JavaScript in the page. Reports mark such steps, since a user could not do this."""

    key = "evaluate"
    example = "{evaluate: game.score}"
    observes = ("returns",)
    mistaken_for = ("js", "javascript", "eval")
    verbatim = ("evaluate",)

    evaluate: Text
    """An expression, statements or a function."""

    async def act(self, page: "playwright.Page", scene: Scene) -> Observed:
        return {"returns": await evaluate(page, escaping.javascript(self.evaluate, scene.variables))}


async def evaluate(page: "playwright.Page", script: str) -> Any:
    try:
        return as_data(await _run(page, script))
    except RecursionError:
        raise ActionFailed(
            "The value contains itself, so it cannot be turned into JSON. Return a part of it."
        ) from None


async def _run(page: "playwright.Page", script: str) -> Any:
    from playwright.async_api import Error

    try:
        return await page.evaluate(script)
    except Error as error:
        if not re.search("SyntaxError: (await is only valid|Illegal return)", error.message):
            raise
    # None of it has run, so it can be tried again as a function.
    is_body = re.search(r"\breturn\b|;|\n", script.strip().removesuffix(";"))
    return await page.evaluate(f"async () => {{{'' if is_body else 'return '}{script}\n}}")


ACTIONS = (Goto, Reload, Back, SwitchTab, Resize, *pointer.ACTIONS, *keyboard.ACTIONS, *files.ACTIONS, Evaluate)
