"""Actions that give a file to a page, or take one from it."""

from typing import TYPE_CHECKING

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.locator import Locator, describe
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.contract.shapes import Texts
from pytest_agentproof.drivers.action import ActionFailed, Observed
from pytest_agentproof.drivers.browser.page_action import PageAction, present
from pytest_agentproof.drivers.browser.waiting import until
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Output

if TYPE_CHECKING:
    from playwright import async_api as playwright


_IS_FILE_INPUT = "element => (element.closest('label')?.control ?? element).matches('input[type=file]')"


class Upload(PageAction):
    """Give files to a file input, or to a button that opens the file chooser."""

    key = "upload"
    example = "{upload: {label: Photo}, with: photo.png}"
    mistaken_for = ("attach", "set_input_files")

    upload: Locator
    with_: Texts
    """One or more paths, from the data folder or the project's root."""

    async def act(self, page: "playwright.Page", scene: Scene) -> None:
        files = [scene.find(name) for name in self.with_]
        target = await present(page, self.upload)
        if await target.evaluate(_IS_FILE_INPUT):
            await target.set_input_files(files)
            return
        choosers: list[playwright.FileChooser] = []

        def opened(chooser: "playwright.FileChooser") -> None:
            choosers.append(chooser)

        page.on("filechooser", opened)
        try:
            await target.click()
            await until(lambda: choosers, scene.timeout)
        finally:
            page.remove_listener("filechooser", opened)
        if not choosers:
            raise ActionFailed(
                f"{describe(self.upload)} is not a file input, and a click on it opened no file chooser."
            )
        await choosers[0].set_files(files)


class Download(PageAction):
    """Click an element, and read the file that this downloads."""

    key = "download"
    example = "{download: {role: link, name: Export}}"
    observes = ("filename", "size", "body", "json")
    mistaken_for = ("save_file", "export", "expect_download")

    download: Locator

    async def act(self, page: "playwright.Page", scene: Scene) -> Observed:
        downloads = scene.tab.tabs.downloads
        target = await present(page, self.download)
        downloads.clear()
        await target.click()
        await until(lambda: downloads, scene.timeout)
        if not downloads:
            raise ActionFailed(
                f"A click on {describe(self.download)} started no download. If it is only slow, raise 'timeout'."
            )
        name, file = downloads[0].suggested_filename, await downloads[0].path()
        observed = {"filename": AlwaysText(name), "size": file.stat().st_size}
        if file.stat().st_size > limits.OBSERVED_BYTES:
            return observed | {"error": f"the file is past the limit of {limits.OBSERVED_BYTES >> 20} MB"}
        body = file.read_bytes().decode("utf-8-sig", errors="replace")
        scene.evidence = Output(command=f"download {name}", stdout="" if "\0" in body else body)
        document = as_json(body)
        return observed | {"body": AlwaysText(body)} | ({} if document is MISSING else {"json": document})


ACTIONS = (Upload, Download)
