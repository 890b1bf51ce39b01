"""Which values of variables are secret, although no contract declares them."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

_WORDS = r"(secret|token|passw(or)?d|passphrase|api_?key|credentials?|(?<=_)(key|pass|pwd|pat|auth|salt))"
_IS_A_SECRET = re.compile(rf"{_WORDS}(_base)?_?\d*$", re.IGNORECASE)
_MENTIONS_A_SECRET = re.compile(rf"{_WORDS}|webhook|authorization", re.IGNORECASE)
_URL = re.compile(r"\w://(?:([^\s/:@]*)(?::([^\s/]*))?@)?[^\s/?]*([^\s?]*)\??(\S*)")
_PATH = re.compile(r"(~|\.{1,2}|[A-Za-z]:)[/\\].*|(/[\w .@-]+)+/?|[\w./-]+\.[a-z]{3,4}")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SHORTEST = 6


def secrets_among(
    variables: Iterable[tuple[str, str]], is_public: Callable[[str], bool], *, private: bool = False
) -> Iterator[str]:
    """Yield the secrets among some variables. In `private` ones, from an env file, any random value is a secret.

    A password such as `postgres` is also an everyday word, and masking it would garble a report. So a value of plain
    words is left alone if `is_public` finds it in the project's committed files.
    """
    for name, value in variables:
        for secret in _candidates(name, value.strip(), private=private):
            is_plain = all(_PLAIN_WORD.fullmatch(word) for word in re.findall("[A-Za-z0-9]+", secret))
            if len(secret) >= _SHORTEST and secret.lower() not in name.lower() and not (is_plain and is_public(secret)):
                yield secret


def looks_random(text: str, length: int = 10) -> bool:
    """Whether so many letters and digits stand together without being a word, a number or a name such as python311."""
    runs = re.findall(f"[A-Za-z0-9]{{{length},}}", text)
    return any(not re.fullmatch(r"([A-Z]?[a-z]{2,}+)*+\d*|[A-Z]+\d*", run) for run in runs)


def _candidates(name: str, value: str, *, private: bool) -> Iterator[str]:
    is_suspect = private or bool(_MENTIONS_A_SECRET.search(name))
    if "://" in value and "\n" not in value:
        for user, password, path, query in _URL.findall(value):
            yield from {password, unquote(password)} - {user, "password"}
            yield from filter(looks_random, [user, *(path.split("/") if is_suspect else ())])
            for key, _, given in (pair.partition("=") for pair in re.split("[&;]", query)):
                yield from [unquote(given)] if _IS_A_SECRET.search(f"_{key}") else []
    elif _PATH.fullmatch(value) and not (_IS_A_SECRET.search(name) and looks_random(value)):
        return
    elif _IS_A_SECRET.search(name) or (is_suspect and looks_random(value)):
        yield value
