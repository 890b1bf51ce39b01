"""Loaded into a side's Python processes where a stub has `hosts`, for clients that heed no proxy or trust settings."""

from __future__ import annotations

import importlib
import json
import os
import socket
import ssl
from fnmatch import fnmatchcase
from typing import Any

_STUBS = json.loads(os.environ["AGENTPROOF_HOSTS"])
_usual_lookup = socket.getaddrinfo
_usual_trust = ssl.SSLContext.load_verify_locations


def _lookup(host: Any, port: Any, *more: Any, **options: Any) -> Any:
    name = os.fsdecode(host or "").lower()
    stub = next((stub for pattern, stub in _STUBS["ports"].items() if fnmatchcase(name, pattern)), None)
    return _usual_lookup(*(("127.0.0.1", stub) if stub else (host, port)), *more, **options)


def _trust(context: ssl.SSLContext, *given: Any, **options: Any) -> None:
    """Add the stubs' authority to any list, since some vendors' libraries bring their own."""
    _usual_trust(context, *given, **options)
    _usual_trust(context, _STUBS["authority"])


def _tell_pycurl() -> None:
    """Make pycurl trust the stubs. It heeds the proxy, but reads no variable for whom to trust."""
    try:
        pycurl: Any = importlib.import_module("pycurl")
    except ImportError:
        return

    class Curl(pycurl.Curl):  # type: ignore[misc]
        def __init__(self) -> None:
            self.setopt(pycurl.CAINFO, _STUBS["bundle"])

        def setopt(self, option: int, value: Any, **options: Any) -> None:
            super().setopt(option, _STUBS["bundle"] if option == pycurl.CAINFO else value, **options)

    pycurl.Curl = Curl


_tell_pycurl()
socket.getaddrinfo = _lookup
ssl.SSLContext.load_verify_locations = _trust  # type: ignore[assignment]
