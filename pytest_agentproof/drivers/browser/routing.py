"""Which of a page's requests do not simply go to their server: `given.routes`, and `network: local`."""

import json
import mimetypes
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from pytest_agentproof.contract.routes import Route, matching
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Routed
from pytest_agentproof.runtime import network

_BLOCK = Route.model_validate({"block": True})
# Chromium's names for what a page runs or shows, in lower case, and the type that it needs each to have.
_CODE = {"document": "text/html", "script": "text/javascript", "stylesheet": "text/css"}


class RouteMatch(NamedTuple):
    written: str
    """The key in `given.routes`. Empty where `network: local` decided."""
    route: Route


class RouteReply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Router:
    def __init__(self, session: Scene, routes: Mapping[str, Route]) -> None:
        self._session = session
        self._routes = routes
        self._files = {each.file: session.find(each.file).read_bytes() for each in routes.values() if each.file}
        self.is_local = session.instance.copy.config.network == "local"
        self.routed: dict[Routed, None] = {}
        self._replaced: set[str] = set()

    @property
    def is_needed(self) -> bool:
        return self.is_local or bool(self._routes)

    def match(self, method: str, url: str) -> RouteMatch | None:
        parts = urlsplit(url)
        paths = [parts.path, unquote(parts.path)]
        paths += [f"{path}?{parts.query}" for path in paths if parts.query]
        targets = [network.origin_of(url) + path for path in paths] + (paths if self._session.on_app(url) else [])
        targets += [network.origin_of(url)] if parts.path == "/" else []
        written = matching(self._routes, method, targets)
        route = self._routes[written] if written else None
        if (route is None or route.only_delays) and self.is_outside(url):
            return RouteMatch("", _BLOCK)
        return RouteMatch(written, route) if written and route else None

    def is_outside(self, url: str) -> bool:
        """Whether `network: local` blocks this URL. Local ports are left to the check for servers that we did not
        start.
        """
        if not self.is_local or urlsplit(url).scheme not in ("http", "https", "ws", "wss"):
            return False
        host, session = urlsplit(url).hostname or "", self._session
        if network.local_port(url) is not None or host == urlsplit(session.instance.url).hostname:
            return False
        if session.instance.proxy and session.instance.proxy.stub_for(host):
            return False
        listed = (re.sub(r"^\w+://|(:\d+)?/?$", "", entry.lower()) for entry in session.instance.copy.config.external)
        return not any(fnmatchcase(host, entry) for entry in listed)

    def replaces(self, method: str, url: str) -> bool:
        """Whether the request never reaches a server."""
        return self.is_needed and (found := self.match(method, url)) is not None and not found.route.only_delays

    def has_replaced(self, url: str) -> bool:
        return url.partition("#")[0] in self._replaced

    def note(self, match: RouteMatch, method: str, url: str, kind: str) -> None:
        route = match.route
        if not route.only_delays:
            self._replaced.add(url.partition("#")[0])
        routed = Routed(
            method=method,
            name=self._session.name_of(url),
            route=match.written,
            action="blocked" if route.block else "delayed" if route.only_delays else "answered",
            is_code=kind in _CODE,
        )
        self.routed[routed] = None

    def reply_of(self, route: Route, url: str, kind: str, origin: str | None) -> RouteReply:
        usual = _CODE.get(kind) or mimetypes.guess_type(route.file or urlsplit(url).path)[0] or "text/plain"
        headers = {
            "content-type": "application/json" if route.is_json else f"{usual}; charset=utf-8",
            "access-control-allow-origin": origin or "*",
            "access-control-allow-credentials": "true",
            **{name.lower(): value for name, value in route.headers.items()},
        }
        text = json.dumps(route.json_) if route.is_json else route.body or ""
        return RouteReply(route.status or 200, headers, self._files[route.file] if route.file else text.encode())
