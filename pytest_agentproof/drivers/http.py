"""`get`, `post` and the other HTTP actions."""

import hashlib
import json
import mimetypes
import os
import re
import time
from collections.abc import Container, Iterable
from contextlib import closing
from http.cookies import CookieError, SimpleCookie
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import urlencode, urlsplit

from pydantic import Field, create_model, model_validator

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.contract.shapes import Flag, Json, Text, Texts, Wrong
from pytest_agentproof.drivers import client
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed
from pytest_agentproof.drivers.lazy_json import WithJson, decoded
from pytest_agentproof.drivers.observing import Headers
from pytest_agentproof.drivers.scene import SAFE_METHODS, Scene
from pytest_agentproof.record.masking import MASK
from pytest_agentproof.record.steps import Exchange
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.provenance import Body

if TYPE_CHECKING:
    import httpx

_MOST_REDIRECTS = 20
_CREDENTIAL = re.compile(r"authorization|api-?key|token|secret|password")


class HttpAction(Action):
    observes = ("status", "headers", "cookies", "body", "json")
    implicit = {"status": {"$lt": 400}}
    holds_text = ("form", "query", "headers", "body")
    runs_in_copy = False

    json_: Json = None
    """A JSON body."""
    form: dict[str, Texts] | None = None
    """Form fields. With files, they are sent as multipart."""
    body: Text | None = None
    """A text body."""
    files: dict[str, Texts] = {}
    """Files to upload, as field: path. Paths start at the data folder or the project's root."""
    query: dict[str, Texts] = {}
    """Query parameters, added to those in the path."""
    headers: dict[str, Text] = {}
    """Request headers."""
    follow_redirects: Flag = False
    """Follow redirects, and check the last reply."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if sum(["json_" in self.model_fields_set, self.body is not None, bool(self.form or self.files)]) > 1:
            raise Wrong("a request can have only one body", "keep json, body, or form and files")
        return self

    def perform(self, scene: Scene) -> Observed:
        url = scene.address(getattr(self, self.key))
        with client.exchanging(scene, url):
            return self._exchange(scene, url)

    def _exchange(self, scene: Scene, url: str) -> Observed:
        deadline = time.monotonic() + scene.timeout
        ours = client.headers_for(scene, url, self.headers)
        with client.client_for(scene, url) as http:
            request = self._request(http, scene, url, ours)
            client.add_cookies(request, scene, stated="cookie" in ours)
            scene.evidence = sent = self._shown(request, scene, ours)
            reply, content = _send(http, request, scene, deadline)
        hops: list[str] = []
        cookies = _set_cookies(reply.headers.get_list("set-cookie"))
        while self.follow_redirects and reply.next_request:
            if len(hops) == _MOST_REDIRECTS:
                raise ActionFailed(f"It redirects more than {_MOST_REDIRECTS} times, last to {request.url}.")
            hops.append(f"{reply.status_code} {reply.headers['location']}")
            request = reply.next_request
            if scene.instance.has_app and scene.is_foreign(str(request.url)):
                raise scene.foreign_error("A redirect", str(request.url))
            for name in ours if network.origin_of(str(request.url)) != network.origin_of(url) else ():
                request.headers.pop(name, None)  # credentials stay with the origin that they were meant for
            client.add_cookies(request, scene, stated=False)
            with client.client_for(scene, str(request.url)) as http:
                reply, content = _send(http, request, scene, deadline)
            cookies |= _set_cookies(reply.headers.get_list("set-cookie"))
        if request.method == "GET" and reply.status_code == 200:
            scene.bodies.append(
                Body(scene.name_of(str(request.url)), hashlib.sha256(content).hexdigest(), len(content))
            )
        text = decoded(content, reply.encoding or "utf-8")
        answer = {"status": reply.status_code, "headers": _safe_to_show(reply.headers), "body": text}
        scene.evidence = sent.model_copy(update=answer | {"redirects": tuple(hops)})
        observed = {
            "status": reply.status_code,
            "headers": Headers(reply.headers),
            "cookies": {name: AlwaysText(value) for name, value in _held_cookies(scene, cookies).items()},
            "body": text,
        }
        return WithJson(observed, "body")

    def _request(self, http: "httpx.Client", scene: Scene, url: str, headers: dict[str, str]) -> "httpx.Request":
        import httpx

        content, merged = self.body, httpx.Headers(encoding="utf-8")
        if "json_" in self.model_fields_set:
            content, merged["content-type"] = json.dumps(self.json_, ensure_ascii=False), "application/json"
        for name, value in headers.items():
            merged[name] = value
        if self._replaces(merged.get("content-type", "")):
            merged.pop("content-type", None)
        paths = [(field, scene.find(name)) for field, names in self.files.items() for name in names]
        files = [(field, (path.name, path.read_bytes(), mimetypes.guess_type(path)[0])) for field, path in paths]
        request = http.build_request(
            self.key.upper(),
            _with_query(url, self.query) if self.query else url,
            headers=merged,
            content=content,
            data={name: list(values) for name, values in self.form.items()} if self.form else None,
            files=files or None,
        )
        request.read()
        return request

    def _replaces(self, content_type: str) -> bool:
        """Whether the body's own content type replaces the given one, as multipart's must for its boundary."""
        is_own = "content-type" in map(str.lower, self.headers)
        return "boundary=" not in content_type if self.files else bool(self.form) and not is_own

    def _shown(self, request: "httpx.Request", scene: Scene, stated: Container[str]) -> Exchange:
        usual = ("host", "accept", "accept-encoding", "connection", "user-agent", "content-length")
        headers = _safe_to_show(request.headers)
        files = {
            field: tuple(Path(os.path.relpath(scene.find(name), scene.root)).as_posix() for name in names)
            for field, names in self.files.items()
        }
        return Exchange(
            method=request.method,
            url=str(request.url),
            request_headers={name: value for name, value in headers.items() if name in stated or name not in usual},
            request_body=request.content.decode(errors="replace"),
            form=(self.form or {}) if files else {},
            files=files,
        )


def _with_query(url: str, query: dict[str, tuple[str, ...]]) -> str:
    """Add query parameters. Those that the path already has are sent as they were written."""
    parts = urlsplit(url)
    return parts._replace(query="&".join(filter(None, [parts.query, urlencode(query, doseq=True)]))).geturl()


def _safe_to_show(headers: "httpx.Headers") -> dict[str, str]:
    """Return the headers with credentials masked. A check of such a header keeps its own copy."""
    shown: dict[str, str] = {}
    for name, value in headers.multi_items():
        if name in ("cookie", "set-cookie"):
            value = re.sub(r"=[^;]+", f"={MASK}", value, count=int(name == "set-cookie"))
        elif _CREDENTIAL.search(name):
            value = re.sub(r"(?s)^((?:Basic|Bearer|Digest|Token) )?.+", rf"\1{MASK}", value)
        shown[name] = f"{shown[name]}, {value}" if name in shown else value
    return shown


def _send(
    http: "httpx.Client", request: "httpx.Request", scene: Scene, deadline: float
) -> tuple["httpx.Response", bytearray]:
    import httpx

    scene.instance.touched |= request.method not in SAFE_METHODS
    with closing(http.send(request, stream=True)) as reply:
        try:
            return reply, _read(reply, deadline)
        except httpx.ReadTimeout:
            if "event-stream" not in reply.headers.get("content-type", ""):
                raise
            raise ActionFailed(
                f"The reply is an event stream that does not end. Use `listen: {request.url.path}`."
            ) from None


def _read(reply: "httpx.Response", deadline: float) -> bytearray:
    import httpx

    content = bytearray()
    for chunk in reply.iter_bytes():
        content += chunk
        if len(content) > limits.OBSERVED_BYTES:
            raise ActionFailed(f"The reply is larger than the limit of {limits.OBSERVED_BYTES >> 20} MB. Ask for less.")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("")
    return content


def _set_cookies(headers: Iterable[str]) -> dict[str, str]:
    try:
        return {name: c.value for header in headers for name, c in SimpleCookie(header.partition(";")[0]).items()}
    except CookieError:
        return {}


def _held_cookies(scene: Scene, just_set: dict[str, str]) -> dict[str, str]:
    """Return the contract's cookies after the reply. One that the reply expired is gone."""
    return {cookie.name: just_set.get(cookie.name, cookie.value or "") for cookie in scene.cookies}


def _method(name: str, example: str, *mistaken_for: str) -> type[HttpAction]:
    class Named(HttpAction):
        key: ClassVar[str] = name
        verbatim = (name,)

    fields: dict[str, Any] = {name: (Text, Field(description="A path on the app, or a URL."))}
    action: type[HttpAction] = create_model(name.title(), __base__=Named, __doc__=f"An HTTP {name.upper()}.", **fields)
    action.example, action.mistaken_for = f"{{{name}: {example}}}", mistaken_for
    return action


ACTIONS = (
    _method("get", "/api/orders", "request", "http", "fetch", "curl"),
    _method("post", "/api/orders, json: {item: tea}"),
    _method("put", "/api/orders/1, json: {quantity: 2}"),
    _method("patch", "/api/orders/1, json: {quantity: 2}"),
    _method("delete", "/api/orders/1"),
    _method("head", "/"),
    _method("options", "/api/orders"),
)
