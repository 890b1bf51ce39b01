"""inspect_dom and capture_screenshot: a fresh start of one side's app, in the browser that contracts use."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from playwright.async_api import Page
from playwright.async_api import TimeoutError as PlaywrightTimeout
from pydantic import BeforeValidator, Field

from pytest_agentproof.agent.server.tool import Tool, ToolReply
from pytest_agentproof.agent.server.workspace import Workspace
from pytest_agentproof.analysis.comparisons.steps import case_of, steps_in
from pytest_agentproof.analysis.differences.pinning import literal
from pytest_agentproof.analysis.differences.visiting import Visitor
from pytest_agentproof.contract.shapes import one_or_many
from pytest_agentproof.drivers.failure import ActionFailed
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import write_atomically
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.steps import CheckOutcome, SideRecord
from pytest_agentproof.report import findings
from pytest_agentproof.report.plain import counted, ends

T = TypeVar("T")
_WAIT = 3000
_SECONDS_TO_LOOK = 30
_MOST_ELEMENTS = 10
_STYLES = ["display", "position", "box-sizing", "width", "max-width", "height", "margin", "padding", "overflow"]


class _Visit(Tool):
    read_only = False

    path: str = Field("/", pattern=r"^/")
    """A path on the app."""
    viewport: str = Field("1280x720", pattern=r"^[1-9]\d{1,3}x[1-9]\d{1,3}$")
    """Width x height, in CSS pixels."""
    use: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    """Start states of the settings, such as one that signs in."""
    steps: list[dict[str, Any]] | str = []
    """A contract's steps to take once the page is open, such as a click."""
    side: Literal["before", "after"] = "after"
    """`before` shows the app without your changes."""

    def look(self, workspace: Workspace, at: Callable[[Page], Coroutine[Any, Any, T]]) -> tuple[T, str, list[str]]:
        """Return what `at` saw, where the page ended up, and what went wrong on the way."""
        seen: list[T] = []

        def look_at(scene: Scene) -> str:
            try:
                seen.append(scene.tab.do(at(scene.tab.page), _SECONDS_TO_LOOK))
            except ActionFailed as failure:
                problems.append(str(failure))
            return scene.tab.url

        problems: list[str] = []
        patch = workspace.patch(base_optional=self.side == "after")
        written = steps_in(self.steps) if isinstance(self.steps, str) else self.steps
        steps = json.dumps([{"goto": literal(self.path)}, *written])
        with (
            tempfile.TemporaryDirectory(prefix="agentproof-page-") as scratch,
            Session(patch, Options(strength="off", pages="off", differences="off"), Path(scratch)) as session,
        ):
            case = case_of(session.contract_runner, steps, {"use": self.use, "viewport": self.viewport})
            visited = Visitor(session.contract_runner, case).visit(self.side, look_at)
        if not seen:
            failed = (f"{step.title}: {step.error}" for step in visited.record.steps if step.error)
            why = "\n".join(filter(None, [visited.record.error, *failed, *problems]))
            raise Refusal("\n".join(["The browser could not do that:", *ends(why, 12)]))
        url = str(visited.result())
        where = f"{url} at {self.viewport}" + " before the patch" * (self.side == "before")
        moved = [f"It began at {self.path}, and ended up at {url}."] * (url != self.path)
        return seen[0], where, [*moved, *_failed_checks(visited.record)[:5]]


def _failed_checks(record: SideRecord) -> list[str]:
    """Describe the checks that failed, such as a status of 404 or an error that the page threw."""
    checks = (check for step in record.steps for check in step.checks if check.outcome is CheckOutcome.FAILED)
    return list(dict.fromkeys(f"{check.subject}: {findings.mismatch(check)}"[:400] for check in checks))


class InspectDom(_Visit):
    """Measure elements in the running app: boxes, overflow past their container, computed styles and matching rules."""

    name = "inspect_dom"
    example = {"selector": ".primary-action", "path": "/", "viewport": "390x844", "inside": ".card"}

    selector: str = Field(min_length=1)
    """A Playwright selector, such as CSS."""
    inside: str | None = None
    """A CSS selector for the ancestor to measure overflow against. Default: the parent."""
    styles: list[str] = Field(_STYLES, max_length=50)
    """The computed styles to report."""

    def answer(self, workspace: Workspace) -> ToolReply:
        script = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
        options = {"inside": self.inside, "styles": self.styles, "most": _MOST_ELEMENTS}

        async def measure(page: Page) -> tuple[int, Any]:
            found = page.locator(self.selector)
            with suppress(PlaywrightTimeout):
                await found.first.wait_for(state="attached", timeout=_WAIT)
            return await found.count(), await found.evaluate_all(script, options)

        (count, elements), where, remarks = self.look(workspace, measure)
        heading = f"{self.selector} matches {counted(count, 'element')} on {where}."
        details = (
            line for element in elements for line in (element.pop("summary"), json.dumps(element, ensure_ascii=False))
        )
        return ToolReply("\n".join([heading, *remarks, *details]))


class CaptureScreenshot(_Visit):
    """Take a screenshot of a page of the running app, or of one element on it."""

    name = "capture_screenshot"
    example = {"path": "/", "viewport": "390x844"}

    selector: str | None = None
    """Only the first element that matches this."""
    full_page: bool = False

    def answer(self, workspace: Workspace) -> ToolReply:
        async def capture(page: Page) -> bytes:
            masks = [page.get_by_text(secret) for secret in (*workspace.mask.secrets, *workspace.mask.found)]
            if self.selector:
                element = page.locator(self.selector).first
                return await element.screenshot(animations="disabled", mask=masks, timeout=_WAIT)
            return await page.screenshot(full_page=self.full_page, animations="disabled", mask=masks)

        image, where, remarks = self.look(workspace, capture)
        kept = workspace.log.with_suffix("") / f"{hashlib.sha256(image).hexdigest()[:12]}.png"
        write_atomically(kept, image)
        return ToolReply("\n".join([f"{where}, kept as {workspace.name_of(kept)}.", *remarks]), image=image)
