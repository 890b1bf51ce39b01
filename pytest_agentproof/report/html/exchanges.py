"""An HTTP exchange as text."""

import json
import re
from contextlib import suppress

from pytest_agentproof.record.steps import Exchange

_PORT = re.compile(r"(?<=127\.0\.0\.1):\d+")


def request(http: Exchange) -> str:
    return _message(f"{http.method} {http.url}", http.request_headers, http.request_body)


def reply(http: Exchange, *, spread: bool = True) -> str:
    """Write a reply so that two can be compared: the date is left out, and `spread` gives each JSON value a line."""
    status = "\n".join([*http.redirects, "no reply" if http.status is None else str(http.status)])
    body = http.body
    with suppress(ValueError, RecursionError):
        body = json.dumps(json.loads(body), indent=2, ensure_ascii=False) if spread else body
    return _message(status, {name: value for name, value in http.headers.items() if name.lower() != "date"}, body)


def asks_the_same(one: Exchange, other: Exchange) -> bool:
    """Whether two requests are the same apart from the port, of which each side has its own."""
    return _PORT.sub("", request(one)) == _PORT.sub("", request(other))


def _message(opening: str, headers: dict[str, str], body: str) -> str:
    head = "\n".join([opening, *(f"{name}: {value}" for name, value in headers.items())])
    return f"{head}\n\n{body}" if body else head
