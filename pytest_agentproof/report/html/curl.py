"""A request as a curl line for a POSIX shell, and what the reader must supply for it to work."""

import mimetypes
import re
import shlex

from pytest_agentproof.record.masking import MASK
from pytest_agentproof.record.steps import Exchange
from pytest_agentproof.report.plain import listed, readable

_CURL_ADDS = frozenset({"content-length", "connection", "transfer-encoding"})
_NOT_WHOLE = re.compile("\n… \\([\\d,]+ characters in all\\)\n|\N{REPLACEMENT CHARACTER}")
"""Marks of a body that the record holds cut, or that was no text."""


def line(http: Exchange) -> str:
    method, (feed, body) = http.method.upper(), _body(http)
    words = ["curl", "-i"]
    if method == "HEAD":
        words.append("--head")
    elif method != ("POST" if body else "GET"):
        words += ["-X", method]
    if _follows(http):
        words += ["-L", "--cookie", ""]  # which keeps the cookies that each hop sets
    if set(http.url) & set("[]{}"):
        words.append("--globoff")
    headers = {name.lower(): value for name, value in http.request_headers.items()}
    for name, value in headers.items():
        if name not in _CURL_ADDS and not (http.files and name == "content-type"):
            words += ["-H", f"{name}: {value}" if value else f"{name};"]
    if body and not http.files and "content-type" not in headers:
        words += ["-H", "content-type:"]  # or curl would call it a form
    return feed + shlex.join([*words, *body, "--url", http.url])


def notes(http: Exchange) -> list[str]:
    said = []
    if http.files:
        said.append("Run it in the project's root, where the paths of its files start.")
    elif _NOT_WHOLE.search(http.request_body):
        said.append("The body is too long to keep, or is not text. Save it in the file `request.body` first.")
    parts = {
        **http.request_headers,
        "the address": http.url,
        "the body": repr(http.form) if http.files else http.request_body,
    }
    if masked := [name for name, value in parts.items() if MASK in value]:
        said.append(f"Secrets are masked. Replace `{MASK}` with your own value in {listed(masked, 10)}.")
    if http.redirects and not _follows(http):
        said.append(
            "It sends only the first request: curl would follow the redirect with another method than the run did."
        )
    return said


def _follows(http: Exchange) -> bool:
    """Whether curl can follow these redirects. After a 303 a client uses GET, but curl keeps a method that -X names."""
    method = http.method.upper()
    implied = method in ("HEAD", "POST") or (method == "GET" and not http.request_body)
    return bool(http.redirects) and (implied or all(hop.startswith(("307", "308")) for hop in http.redirects))


def _body(http: Exchange) -> tuple[str, list[str]]:
    """The command that feeds curl, if one must, and curl's options."""
    body = http.request_body
    if http.files:
        fields = [("--form-string", f"{name}={value}") for name, values in http.form.items() for value in values]
        fields += [("-F", f"{name}={_upload(path)}") for name, paths in http.files.items() for path in paths]
        return "", [word for field in fields for word in field]
    if _NOT_WHOLE.search(body):
        return "", ["--data-binary", "@request.body"]
    if readable(body) != body:  # the page could not show it exactly
        escaped = "".join(c if c.isprintable() and c != "\\" else _octal(c) for c in body)
        return f"printf %b {shlex.quote(escaped)} | ", ["--data-binary", "@-"]
    # --data would read a file for a body that starts with @
    return "", ["--data-raw", body] if body or http.method.upper() == "POST" else []


def _upload(path: str) -> str:
    quoted = re.sub(r'(["\\])', r"\\\1", path)
    return f'@"{quoted}";type={mimetypes.guess_type(path)[0] or "application/octet-stream"}'


def _octal(character: str) -> str:
    return "".join(f"\\0{byte:03o}" for byte in character.encode(errors="replace"))
