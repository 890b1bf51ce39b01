"""What an action is handed: one attempt's instance, variables, cookies and files, and its page."""

import ipaddress
import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_agentproof.contract import escaping
from pytest_agentproof.contract.given import AFTER_SAVING, Start
from pytest_agentproof.contract.scalars import as_text
from pytest_agentproof.contract.variables import Variables
from pytest_agentproof.drivers.browser.launch import Capture
from pytest_agentproof.drivers.failure import Crash
from pytest_agentproof.record.steps import Exchange, Output
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.instance import Instance
from pytest_agentproof.runtime.provenance import Body

if TYPE_CHECKING:  # these import Playwright, which most contracts do without
    from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser
    from pytest_agentproof.drivers.browser.tab import Tab

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class _LikeABrowser(DefaultCookiePolicy):
    def return_ok_secure(self, cookie: Cookie, request: Any) -> bool:
        """Browsers count loopback as secure, and apps set Secure cookies there."""
        return network.local_port(request.full_url) is not None or super().return_ok_secure(cookie, request)


@dataclass(eq=False)
class Scene:
    """Extensions may rely on `url`, `root`, `state`, `env`, `variables` and `timeout`."""

    instance: Instance
    variables: Variables
    given: dict[str, Any]
    data_folders: list[Path]
    browser: Callable[[], "SharedBrowser"]
    capture: Capture
    visit_base: Callable[[], AbstractContextManager[Copy]] | None
    """Lends the base's copy, for a step with `side: before`. None on the before side itself."""
    opened_tab: "Tab | None" = None
    timeout: float = 0
    """Seconds that the current action may take."""
    cookies: CookieJar = field(default_factory=lambda: CookieJar(_LikeABrowser()))
    bodies: list[Body] = field(default_factory=list)
    """Replies to GET steps, which count as loaded where they are files."""
    evidence: Exchange | Output | None = None
    """What the report shows of the current action."""
    crash: Crash | None = None
    """Set by the current action if its result may come from a crash."""
    needs_touch: bool = False
    counted: Collection[str] = ()
    """Whether the page's lines are counted for `script`, for `style`, or for both."""
    will_open_page: bool = False
    cookies_given: set[str] = field(default_factory=set)
    """The names in `given.cookies` that HTTP steps have put into the jar."""
    saved_secrets: list[str] = field(default_factory=list)

    @property
    def tab(self) -> "Tab":
        """The page, which opens when it is first needed."""
        if self.opened_tab is None:
            self.opened_tab = self.browser().open(self)
        return self.opened_tab

    @property
    def url(self) -> str:
        if not self.instance.has_app:
            raise SideError(
                "This contract needs an app. Set app.start or app.static in the settings, or run `agentproof init`."
            )
        return self.instance.url

    @property
    def root(self) -> Path:
        return self.instance.copy.root

    @property
    def state(self) -> Path:
        return self.instance.state

    @property
    def env(self) -> dict[str, str]:
        """The environment in which a child process runs this side's code."""
        return self.instance.copy.environment(self.instance.own_env(), self.instance.log)

    @property
    def start(self) -> Start:
        """`given`, with the entries whose variables have been saved by now."""
        values = dict(self.given)
        for key in (key for key in AFTER_SAVING if isinstance(values.get(key), dict)):
            values[key] = {name: value for name, value in values[key].items() if self.variables.has([name, value])}
        script = values.pop("init_script", None)
        filled = self.variables.fill({key: value for key, value in values.items() if key not in ("env", "files")})
        if script is not None:
            filled["init_script"] = escaping.javascript(as_text(script), self.variables)
        return Start.model_validate(filled)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (*self.capture.secrets, *self.saved_secrets)

    def address(self, template: str) -> str:
        """The URL for what a step names: a path on the app, or a whole URL."""
        written = escaping.url(template, self.variables)
        with suppress(ValueError):
            if urlsplit(written).scheme in ("http", "https", "file", "about", "data"):
                return written
        host = written.partition("/")[0].rpartition(":")[0]
        with suppress(ValueError):
            if host == "localhost" or ipaddress.ip_address(host).is_loopback:
                return f"http://{written}"
        return f"{self.url.rstrip('/')}/{written.removeprefix('/')}"

    def on_app(self, url: str) -> bool:
        return network.origin_of(url) == network.origin_of(self.instance.url)

    def name_of(self, url: str) -> str:
        """What a reply is called in the record: the same on both sides, whatever their ports."""
        parts = urlsplit(url)
        if self.on_app(url):
            return parts.path or "/"
        service = next((name for name, port in self.instance.ports.items() if port == network.local_port(url)), None)
        return f"{parts.scheme}://{service or parts.netloc.rpartition('@')[2]}{parts.path}"

    def is_foreign(self, url: str) -> bool:
        """Whether a URL is on a local port that this run did not start, and that `external` does not list."""
        port = network.local_port(url)
        if port is None or port in self.instance.ports.values() or port == network.local_port(self.instance.url):
            return False
        return all(entry.rstrip("/").rpartition(":")[2] != str(port) for entry in self.instance.copy.config.external)

    def foreign_error(self, who: str, url: str) -> SideError:
        address = urlsplit(url).netloc.rpartition("@")[2]
        return SideError(
            f"{who} called {address}, which this run did not start, so the reply may not come from this side's code. "
            f"Use a relative address or a service's ${{{{ NAME.port }}}}, or set `external: [{address}]`."
        )

    def find(self, name: str) -> Path:
        """Find a file that the contract names."""
        for folder in self.data_folders:
            if (folder / name).is_file():
                return folder / name
        # An error, not a failed action: a file that only the patch has must not look like a new feature.
        data = os.path.relpath(self.data_folders[0], self.root) if self.data_folders else "data"
        raise SideError(f"The contract names the file '{name}', which is not there. Put it in {data}/.")
