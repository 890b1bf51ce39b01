"""A step from a copied request, and checks from the app's replies to it."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

import httpx

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.drafting.curl import CopiedRequest
from pytest_agentproof.drafting.document import SECRET_NAME, Document, Step
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.excerpt import json_type

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
_BROWSERS_OWN = re.compile(
    r"host|origin|referer|user-agent|accept-(language|encoding)|connection|content-length|cache-control|pragma|"
    r"priority|dnt|te|upgrade-insecure-requests|if-(none-match|modified-since)|sec-.*|traceparent|sentry-trace|baggage"
)
_CHANGES = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|[0-9a-f]{8}-[0-9a-f]{4}-", re.IGNORECASE)
# In multipart, JSON or form text that is sent as it is.
_NAMED_IN_TEXT = re.compile(r"""([\w-]+)(?:"\r?\n\r?\n|"\s*:\s*"|=(?!")|>)([^\r\n"&<]+)""")
_MOST_ITEMS, _MOST_KEYS, _MOST_DEPTH, _LONGEST_TEXT = 3, 20, 4, 200
_TIMEOUT = 30
_TURNS_AWAY = (302, 303, 307, 401, 403)


def draft(request: CopiedRequest, fresh_app: Callable[[], AbstractContextManager[str]]) -> Document:
    """Draft a contract from a request. It is sent to a fresh app twice, so that what varies is not checked."""
    if request.method not in _METHODS:
        raise WrongUsage(f"Contracts have no {request.method} step. They have {', '.join(_METHODS)}.")
    request = replace(request, headers={n: v for n, v in request.headers.items() if _matters(n, v)})
    document = Document(origins=[request.origin])

    def reply_to(sent: CopiedRequest) -> dict[str, Any]:
        with fresh_app() as url:
            document.origins.append(url.rstrip("/"))
            return _observe(sent, url.rstrip("/"), document.origins[1])

    first = reply_to(request)
    checks = _checks([first, reply_to(request)])
    bare = replace(request, headers={n: v for n, v in request.headers.items() if not SECRET_NAME.search(n)})
    if bare != request and _checks([first, reply_to(bare)]) == checks:  # a browser sends its cookies, needed or not
        request, document.was_turned_away = bare, first["status"] in _TURNS_AWAY
    document.steps = [{**_step(request, document), "then": [checks]}]
    return document


def _matters(name: str, value: str) -> bool:
    return not _BROWSERS_OWN.fullmatch(name) and (name, value) != ("accept", "*/*")


def _observe(request: CopiedRequest, url: str, first_url: str) -> dict[str, Any]:
    """Send the request to the run's own app, following no redirect, and return what came back."""
    content = None if request.body is None else request.body.replace(request.origin, url).encode()
    try:
        reply = httpx.request(
            request.method,
            url + request.target,
            headers=httpx.Headers(request.headers, encoding="utf-8"),
            content=content,
            trust_env=False,
            verify=False,
            timeout=_TIMEOUT,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refusal(f"The app did not answer {request.method} {request.target.partition('?')[0]}: {error}") from None
    text, location = (each.replace(url, first_url) for each in (reply.text, reply.headers.get("location", "")))
    return {"status": reply.status_code, "location": location, "json": as_json(text), "body": text}


def _checks(replies: Sequence[dict[str, Any]]) -> dict[str, Any]:
    first, second = replies
    checks: dict[str, Any] = {"status": first["status"]}
    if first["status"] != second["status"]:
        return checks | {"status": {"$any_of": [first["status"], second["status"]]}}
    if first["location"] and first["location"] == second["location"]:
        checks["headers"] = {"location": first["location"]}
    if first["json"] is not MISSING and (steady := _steady(first["json"], second["json"])) is not MISSING:
        checks["json"] = steady
    elif "headers" in checks:  # the body of a redirect is the framework's
        return checks
    elif 0 < len(first["body"]) <= _LONGEST_TEXT and first["body"] == second["body"]:
        checks["body"] = first["body"]
    elif (heading := re.search(r"<(h1|title)[^>]*>([^<]{1,80})<", first["body"])) and heading[2] in second["body"]:
        checks["body"] = {"$contains": heading[2].strip() or heading[0]}
    return checks


def _steady(value: Any, again: Any, name: str = "", depth: int = 0) -> Any:
    """Return what both replies share, as an expected value. For an id or a time, that is only the type."""
    if json_type(value) != json_type(again):
        return MISSING
    by_type = {"$type": json_type(value)}
    if isinstance(value, dict) and depth < _MOST_DEPTH:
        keys = [key for key in value if key in again and not key.startswith("$")][:_MOST_KEYS]
        kept = {key: _steady(value[key], again[key], key, depth + 1) for key in keys}
        return {key: item for key, item in kept.items() if item is not MISSING} or by_type
    if isinstance(value, list) and depth < _MOST_DEPTH and len(value) == len(again):
        if len(value) > _MOST_ITEMS:
            return {"$length": len(value)}
        items = [_steady(one, other, name, depth + 1) for one, other in zip(value, again, strict=True)]
        return {"$length": len(value)} if any(item is MISSING for item in items) else items
    return by_type if isinstance(value, dict | list) or value != again or _is_volatile(value, name) else value


def _is_volatile(value: Any, name: str) -> bool:
    """Whether a value looks like a time or a token. Two runs may agree on a time, and a token must not be stored."""
    if isinstance(value, str):
        return len(value) > _LONGEST_TEXT or bool(_CHANGES.search(value) or SECRET_NAME.search(name))
    return isinstance(value, int | float) and any(abs(value / unit - time.time()) < 4e7 for unit in (1, 1000))


def _step(request: CopiedRequest, document: Document) -> Step:
    def without_secrets(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: without_secrets(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [without_secrets(item, name) for item in value]
        is_secret = isinstance(value, str) and value and SECRET_NAME.search(name)
        return document.secret(name, value) if is_secret else value

    path, _, query = request.target.partition("?")
    headers, body = dict(request.headers), request.body or ""
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    parts: dict[str, Any] = {"query": _fields(query), "headers": headers}
    if kind.endswith("json") and (parsed := as_json(body)) is not MISSING:
        parts["json"] = parsed
    elif kind == "application/x-www-form-urlencoded" and re.match(r"[^{=&]+=", body):
        parts["form"] = _fields(body)
    elif request.body is not None:
        parts["body"] = body
        for name, value in _NAMED_IN_TEXT.findall(body):  # stored as a placeholder wherever it stands
            without_secrets(value, name)
    if "body" not in parts and kind in ("application/json", "application/x-www-form-urlencoded"):
        del headers["content-type"]
    stated = {key: value for key, value in parts.items() if value or key in ("json", "body")}
    return {request.method.lower(): path, **without_secrets(stated)}


def _fields(text: str) -> dict[str, Any]:
    fields = parse_qs(text, keep_blank_values=True)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}
