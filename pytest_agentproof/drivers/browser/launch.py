"""Which browser runs the contracts, and with what options."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

NO_BROWSER = (
    "No browser was found: run `playwright install chromium`, install Chromium or Chrome, "
    "or set AGENTPROOF_BROWSER to one's path."
)
# On top of Playwright's own. Debian's launcher and full Chrome would otherwise call home.
LAUNCH_ARGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-quic",
    "--no-pings",
    # A context's pages share one renderer, and no spare one is started. Two contexts never share one.
    "--renderer-process-limit=1",
)
_HEADLESS_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge")
_INSTALLED = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%LocalAppData%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
)


@dataclass(frozen=True)
class BrowserOptions:
    """How to run the browser, as pytest-playwright's options and fixtures say."""

    name: str = "chromium"
    launch: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    device: str | None = None
    tracing: str = "off"
    video: str = "off"
    screenshot: str = "off"


@dataclass(frozen=True)
class Capture:
    """What one run of a contract keeps. A step that goes wrong always gets a screenshot, unless `nothing`."""

    folder: Path
    prefix: str
    """What the paths of its files begin with, within the folder."""
    screenshots: bool = False
    trace: bool = False
    video: bool = False
    nothing: bool = False
    secrets: tuple[str, ...] = ()
    found_secrets: tuple[str, ...] = ()
    """Secrets that no contract declares. They are kept out of the evidence, and play no part in a check."""

    def file(self, name: str) -> tuple[Path, str]:
        path = self.folder / f"{self.prefix}{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path, f"{self.prefix}{name}"


def executable(*, headless: bool = True) -> str | None:
    """Return AGENTPROOF_BROWSER, else Playwright's own Chromium, else one on this machine."""
    if named := os.environ.get("AGENTPROOF_BROWSER"):
        return shutil.which(named)
    names = (*_HEADLESS_SHELLS, *_BROWSERS) if headless else _BROWSERS
    candidates = (*map(str, _playwrights_own(headless=headless)), *names, *map(os.path.expandvars, _INSTALLED))
    return next(filter(None, map(shutil.which, candidates)), None)


def _playwrights_own(*, headless: bool) -> Iterator[Path]:
    """Find Playwright's Chromium without starting its driver, which only knows where the full browser would be."""
    spec = util.find_spec("playwright")
    package = Path(spec.origin if spec and spec.origin else "").parent / "driver" / "package"
    chosen = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    usual = user_cache_path("ms-playwright", appauthor=False, opinion=False)
    store = package / ".local-browsers" if chosen == "0" else Path(chosen or usual)
    try:
        listed = json.loads((package / "browsers.json").read_bytes())["browsers"]
    except (OSError, ValueError):
        return
    revisions = {browser["name"]: browser["revision"] for browser in listed}
    ending = ".exe" if sys.platform == "win32" else ""
    programs = ("chrome-headless-shell", "headless_shell", "chrome", "*.app/Contents/MacOS/*")
    for name in ("chromium-headless-shell", "chromium")[0 if headless else 1 :]:
        folder = store / f"{name.replace('-', '_')}-{revisions.get(name)}"
        yield from (found for program in programs for found in folder.glob(f"*/{program}{ending}"))
