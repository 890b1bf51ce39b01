"""Reading a curl command, as a browser's tools copy it. It is never run."""

import argparse
import base64
import codecs
import re
import shlex
from dataclasses import dataclass
from typing import NoReturn
from urllib.parse import quote_plus, urlsplit

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.runtime.network import origin_of

_COPY = "In the browser's network tools, choose Copy as cURL (bash)."
# A word's parts. shlex knows all but the first, which browsers use for text with a quote or a control character.
_QUOTED = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|'[^']*'|"(?:[^"\\]|\\.)*"|\\\r?\n|\\.""", re.DOTALL)
_IGNORED_FLAGS = """
    --compressed --insecure -k --silent -s --show-error -S --verbose -v --include -i --globoff -g --fail -f
    --location -L --http1.1 --http2 --path-as-is
"""
_IGNORED_OPTIONS = "--user-agent -A --referer -e --max-time -m --output -o"


@dataclass(frozen=True)
class CopiedRequest:
    method: str
    origin: str
    target: str
    """The path and query."""
    headers: dict[str, str]
    """The headers, by name in lower case."""
    body: str | None = None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WrongUsage(f"The curl command cannot be read: {message[:200]}. {_COPY}")


def parse(command: str) -> CopiedRequest:
    parser = _parser()
    try:
        program, *words = shlex.split(_QUOTED.sub(_for_shlex, command)) or [""]
    except ValueError as error:
        parser.error(str(error).lower())
    if program not in ("curl", "curl.exe") or '^"' in command[:20]:
        parser.error("it is not a curl command for a POSIX shell")
    given, unknown = parser.parse_known_intermixed_args(words)
    if unknown:  # not their values, which may be secret
        parser.error(
            f"{unknown[0].partition('=')[0] if unknown[0].startswith('-') else 'a second URL'} is not supported"
        )
    try:
        url = given.url or given.address or parser.error("it has no URL")
        parts = urlsplit(url := url if "://" in url else f"http://{url}")
    except ValueError as error:
        parser.error(str(error))
    body = "&".join(given.data) if given.data else given.json
    query = "&".join(filter(None, [parts.query, body if given.get else None]))
    body = None if given.get else body
    method = given.request or ("HEAD" if given.head else "GET" if body is None else "POST")
    target = "/" + parts.path.lstrip("/") + (f"?{query}" if query else "")
    return CopiedRequest(method.upper(), origin_of(url), target, _headers(given, has_body=body is not None), body)


def _for_shlex(part: re.Match[str]) -> str:
    if part[1] is not None:
        return shlex.quote(codecs.decode(part[1].encode("latin-1", "backslashreplace"), "unicode_escape"))
    return "" if part[0] in ("\\\n", "\\\r\n") else part[0]


def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("address", nargs="?")
    for names in ("--url", "--request -X", "--cookie -b", "--user -u", "--json"):
        parser.add_argument(*names.split())
    parser.add_argument("--header", "-H", action="append", default=[])
    parser.add_argument("--data", "-d", "--data-binary", "--data-ascii", action="append", type=_inline)
    parser.add_argument("--data-raw", dest="data", action="append")
    parser.add_argument("--data-urlencode", dest="data", action="append", type=_encoded)
    parser.add_argument("--get", "-G", action="store_true")
    parser.add_argument("--head", "-I", action="store_true")
    parser.add_argument(*_IGNORED_FLAGS.split(), action="store_true")
    parser.add_argument(*_IGNORED_OPTIONS.split())
    return parser


def _inline(data: str) -> str:
    if data.startswith("@"):
        raise argparse.ArgumentTypeError("give the body itself, not a file's name")
    return data


def _encoded(data: str) -> str:
    name, equals, value = data.partition("=")
    return f"{name}={quote_plus(value)}".removeprefix("=") if equals else quote_plus(data)


def _headers(given: argparse.Namespace, *, has_body: bool) -> dict[str, str]:
    headers = {}
    if has_body:
        headers["content-type"] = "application/x-www-form-urlencoded" if given.data else "application/json"
    if given.cookie:
        headers["cookie"] = given.cookie
    if given.user:
        headers["authorization"] = f"Basic {base64.b64encode(given.user.encode()).decode()}"
    written = (header.partition(":") for header in given.header)
    return headers | {name.strip().lower(): value.strip() for name, _, value in written if value.strip()}
