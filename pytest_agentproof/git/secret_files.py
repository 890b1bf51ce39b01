"""Files that may hold secrets: reading their values, and keeping an untracked env file out of every git tree."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_agentproof.files import encoding_of
from pytest_agentproof.record.secrets import secrets_among

_ENV_FILE = re.compile(r"(^|/)(\.envrc|\.dev\.vars|[^/]*\.env|\.env[.-][^/]+)$")
_EXAMPLE = re.compile(r"(example|sample|template|dist)[^/]*$")
_SETTINGS_FILE = re.compile(r"(\.(json|ya?ml|toml|ini|cfg|conf|properties|tfvars|py|pem|key|txt)|rc|^[^.]+)$")
_LARGEST = 2**16
_PLACEHOLDER = b"# The content of this file stays in the checkout, since it holds secrets. sha256:"

# Not python-dotenv: once that is installed beside the project, Flask starts to load env files by itself.
_ASSIGNMENT = re.compile(
    r"""^[ \t#]*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*?)(?:[ \t]+#.*)?\r?$)""",
    re.MULTILINE,
)
_SETTING = re.compile(
    r"""(?<!\w)(\w+)["']?[ \t]*[=:][ \t]*(?:'([^'\n]*)'|"((?:\\.|[^"\\\n])*)"|([^\s'"(){}\[\]]+)\r?$)""", re.MULTILINE
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----\s+([^-]+)")


def is_env_file(path: str) -> bool:
    return bool(_ENV_FILE.search(path)) and not _EXAMPLE.search(path)


def may_hold_settings(file: Path) -> bool:
    return bool(_SETTINGS_FILE.search(file.name)) and not _EXAMPLE.search(file.name)


def values_in(file: Path) -> Iterator[tuple[str, str]]:
    """Yield names and values. Those that are commented out count too, since such a secret often still works."""
    is_env = is_env_file(file.name)
    try:
        # A password manager may offer its file as a pipe.
        content = file.read_bytes() if file.is_file() and (is_env or file.stat().st_size < _LARGEST) else b""
    except OSError:
        return
    text = content.decode(encoding_of(content), "replace")
    for name, single, double, bare in (_ASSIGNMENT if is_env else _SETTING).findall(text):
        yield name, single or double.replace("\\n", "\n").replace('\\"', '"') or bare
    yield from (("private_key", key) for key in _PRIVATE_KEY.findall(text))
    if not is_env and len(text.split()) == 1:  # such as secrets/db_password.txt
        yield file.stem, text


def placeholder_for(file: Path) -> bytes | None:
    """Return what a tree holds in place of an env file with secrets. It changes whenever the file does."""
    if file.is_symlink() or not any(secrets_among(values_in(file), lambda _: False, private=True)):
        return None
    return _PLACEHOLDER + hashlib.sha256(file.read_bytes()).hexdigest().encode() + b"\n"


def is_placeholder(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(_PLACEHOLDER)
