"""Steps from what a person does in a browser."""

import base64
import contextlib
from importlib import resources
from pathlib import PurePosixPath
from typing import Any

from playwright.sync_api import BrowserContext, Download, Error, Page, sync_playwright

from pytest_agentproof.drafting.document import Document, Step, Template
from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, NO_BROWSER, executable
from pytest_agentproof.errors import Refusal, WrongUsage

# The flag gives scripts each element's computed role and name.
RECORDER_ARGS = (*LAUNCH_ARGS, "--enable-blink-features=ComputedAccessibilityInfo")
_ACTIONS = {"click": "click", "tick": "check", "untick": "uncheck"}


def record(url: str, path: str) -> Document:
    """Open a browser, and record until the person finishes, closes it or presses Ctrl-C."""
    if not (program := executable(headless=False)):
        raise WrongUsage(f"Recording needs a browser with a window; --curl needs none. {NO_BROWSER}")
    recorder = Recorder(url)
    with contextlib.suppress(KeyboardInterrupt), sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, headless=False, args=RECORDER_ARGS)
            context = browser.new_context(ignore_https_errors=True)
            recorder.listen_to(context)
            context.new_page().goto(f"{recorder.url}/{path.lstrip('/')}")
        except Error as error:
            reason = "there is no display" if "XServer" in error.message else error.message.partition("\n")[0]
            raise Refusal(f"The browser could not open the app: {reason}. Without a browser, use --curl.") from None
        while not recorder.is_finished and context.pages and browser.is_connected():
            with contextlib.suppress(Error):  # that tab was closed
                context.pages[0].wait_for_timeout(100)
    return recorder.document()


class Recorder:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.is_finished = False
        self._steps: list[Step] = []
        self._files: dict[str, bytes] = {}
        self._passwords: list[Step] = []
        self._current: Page | None = None
        self._leaving: set[Page] = set()
        """Tabs whose next page is the result of a step."""
        self._address = "/"

    def listen_to(self, context: BrowserContext) -> None:
        context.expose_binding("agentproofRecord", lambda source, event: self._heard(source["page"], event))
        context.add_init_script(resources.files(__package__).joinpath("recorder.js").read_text(encoding="utf-8"))
        context.on("dialog", lambda _: None)  # or Playwright would dismiss it before the person sees it
        context.on("page", self._opened)

    def document(self) -> Document:
        """Return the draft. Steps after the last check would prove nothing, so the last step checks where it led."""
        document = Document([dict(step) for step in self._steps], origins=[self.url], files=self._files)
        if not document.steps:
            raise Refusal("No page was opened, so there is nothing to write.")
        for step, recorded in zip(document.steps, self._steps, strict=True):
            if step.get("with") and any(recorded is password for password in self._passwords):
                step["with"] = document.secret("password", step["with"])
        path, has_query, _ = self._address.partition("?")
        document.steps[-1].setdefault("then", [{"url": {"$starts_with": f"{path}?"} if has_query else path}])
        return document

    def _opened(self, page: Page) -> None:
        page.on("download", self._downloaded)
        page.on("close", self._closed)
        page.on("framenavigated", lambda frame: self._moved(page) if frame is page.main_frame else None)
        self._current = self._current or page

    def _moved(self, page: Page) -> None:
        if page is self._current:
            self._address = self._relative(page.url).partition("#")[0]

    def _closed(self, page: Page) -> None:
        if page is self._current and (opener := page.opener()):
            self._current = opener
            self._moved(opener)

    def _relative(self, url: str) -> str:
        return url.removeprefix(self.url) if url.startswith(f"{self.url}/") else url

    def _downloaded(self, download: Download) -> None:
        self._leaving.discard(download.page)
        if self._steps and self._steps[-1].keys() == {"click"}:
            self._steps[-1] = {
                "download": self._steps[-1]["click"],
                "then": [{"filename": download.suggested_filename}],
            }

    def _heard(self, page: Page, event: dict[str, Any]) -> None:
        match event["kind"]:
            case "finish":
                self.is_finished = True
            case "leaving":
                self._leaving.add(page)
            case "arrived":
                self._arrived(page, event["url"], event["how"])
            case "file":
                self._files[PurePosixPath(event["name"]).name] = base64.b64decode(event["content"])
            case "accepted" if self._steps:
                self._steps[-1]["dialog"] = Template("accept")
            case "check" if self._steps:
                self._go_to(page)
                check = event["check"] | {"element": _locator(event["check"]["element"], event["frame"])}
                self._steps[-1].setdefault("then", []).append(check)
            case _:
                self._go_to(page)
                self._acted(event, event.get("locator") and _locator(event["locator"], event["frame"]))

    def _arrived(self, page: Page, url: str, how: str) -> None:
        if page in self._leaving or (self._steps and page is not self._current):
            self._leaving.discard(page)
        else:
            by_button = {"reload": {"reload": True}, "back_forward": {"back": True}}
            self._steps.append(by_button.get(how) or {"goto": self._relative(url)})

    def _go_to(self, page: Page) -> None:
        pages = page.context.pages
        if page is not self._current and page in pages:
            index = pages.index(page)
            self._steps.append(
                {"tab": Template("first") if not index else Template("newest") if page is pages[-1] else index}
            )
            self._current = page
            self._moved(page)

    def _acted(self, event: dict[str, Any], locator: Any) -> None:
        steps, kind = self._steps, event["kind"]
        if kind == "fill":
            if event["newline"]:  # Enter only broke the line, which the value has
                self._drop({"press": "Enter", "on": locator})
            if not (steps and steps[-1].get("fill") == locator and "then" not in steps[-1]):
                steps.append({"fill": locator})
            steps[-1]["with"] = event["value"]
            self._passwords += [steps[-1]] if event["secret"] else []
        elif kind in ("select", "upload"):
            self._drop({"click": locator})  # the one that opened the chooser
            steps.append({kind: locator, "with": event["value"][0] if len(event["value"]) == 1 else event["value"]})
        elif kind == "dblclick":
            self._drop({"click": locator})
            self._drop({"click": locator})
            steps.append({"dblclick": locator})
        elif kind == "contextmenu":
            steps.append({"click": locator, "button": Template("right")})
        elif kind == "press":
            steps.append({"press": event["key"], **({"on": locator} if locator else {})})
        elif kind == "back":
            steps.append({"back": True})
        elif kind in _ACTIONS:
            steps.append({_ACTIONS[kind]: locator})

    def _drop(self, step: Step) -> None:
        if self._steps[-1:] == [step]:
            self._steps.pop()


def _locator(found: dict[str, Any], frame: str | None) -> Any:
    within = _locator(found["within"], frame) if "within" in found else frame
    locator = found | ({"within": within} if within else {})
    return locator["selector"] if locator.keys() == {"selector"} else locator
