"""Keeps the values of secrets out of every record."""

import base64
import dataclasses
import html
import json
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache, cached_property, lru_cache
from html.entities import codepoint2name
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pytest_agentproof.record.base import Record
from pytest_agentproof.record.secrets import looks_random
from pytest_agentproof.record.steps import Loaded
from pytest_agentproof.record.verdicts import OrdinaryTestRecord

MASK = "***"
LEFT_OUT = "\\ Left out, since an env file that is not committed may hold secrets.\n"
# Digests and contracts' ids are ours, and must survive a secret as short as "1".
_OURS = frozenset({"id", "sha256", "build", "digest", "approval", "commit", "tree", "run", "screenshot", "images"})
_OURS |= {"kind", "category", "role", "status", "action", "trace", "video", "file"}
_FILE_NAME, _FILE_CONTENT = ("path", "file", "subject", "field"), ("diff", "old", "new")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_SHORTEST_CUT = 4
"""A shorter end of a secret gives nothing away, and would match much innocent text."""
_SHORTEST_PIECE = 8
_LONG_PIECE = 24
"""A piece of this length is masked whatever it looks like."""
_PROBE = 5
T = TypeVar("T")


class Masker:
    """Masks the `secrets` that contracts declare, and those that were `found` in the environment and in env files."""

    def __init__(self, secrets: Iterable[str], found: Iterable[str] = (), private_files: Iterable[str] = ()) -> None:
        self.secrets = tuple(secret for secret in secrets if secret.strip())
        self.found = tuple(found)
        self.private_files = frozenset(private_files)
        """The files that hold secrets and are not committed."""
        self._declared = _Search(self.secrets)
        self._all = _Search((*self.secrets, *self.found))
        self._ids: dict[str, str] = {}
        self._uses = Counter[str]()

    def learn(self, secret: str) -> None:
        self.secrets = (*self.secrets, secret)
        self._declared, self._all = _Search(self.secrets), _Search((*self.secrets, *self.found))

    def for_comparing(self, text: str) -> str:
        """Masks only whole, declared secrets: a verdict must not depend on what else a machine's environment holds."""
        return self._declared.without_wholes(text)

    def __call__(self, value: T) -> T:
        """Text, a record, a dataclass or a collection of these, masked throughout."""
        return self._masked(value) if self.secrets or self.found or self.private_files else value

    def _masked(self, value: Any) -> Any:
        if type(value) is Loaded:  # each attempt lists the same hundreds of modules
            known = self._all.masked_files
            return known.get(value) or known.setdefault(value, self._record(value))
        if isinstance(value, str):
            return (
                value if not value or isinstance(value, Enum) else self._ids.get(value) or self._all.without_any(value)
            )
        if isinstance(value, Record):
            return self._record(value)
        if isinstance(value, dict):
            return {self._key(key): self._masked(part) for key, part in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return getattr(value, "_make", type(value))(map(self._masked, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            masked = {name: (self._key if name == "id" else self._masked)(getattr(value, name)) for name in names}
            return dataclasses.replace(value, **masked)
        return value

    def _record(self, record: Record) -> Record:
        fields = vars(record)
        masked = {"id": self._key(record.id)} if isinstance(record, OrdinaryTestRecord) else {}
        for name, part in fields.items():
            if part and name not in _OURS:
                masked[name] = self._data(part) if name in ("expected", "actual") else self._masked(part)
        if self.private_files and any(fields.get(name) in self.private_files for name in _FILE_NAME):
            masked |= {name: LEFT_OUT for name in _FILE_CONTENT if fields.get(name)}
        is_same = all(part == fields[name] for name, part in masked.items())
        return record if is_same else record.model_copy(update=masked)

    def _key(self, key: Any) -> Any:
        """Mask an id or a key. Two that differ only in a secret stay distinct, as `test[***]` and `test[***] #2`."""
        if not isinstance(key, str) or key in self._ids or (masked := self._masked(key)) == key:
            return self._ids.get(key, key)
        self._uses[masked] += 1
        return self._ids.setdefault(key, masked if self._uses[masked] == 1 else f"{masked} #{self._uses[masked]}")

    def _data(self, value: Any) -> Any:
        """Mask observed data, in which a PIN may have become a number."""
        if isinstance(value, dict):
            return {self._key(key): self._data(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._data(part) for part in value]
        return MASK if isinstance(value, int | float) and str(value) in self.secrets else self._masked(value)


class _Search:
    """Finds secrets in a text, in any spelling. Few texts hold one, so each search starts with a cheap test."""

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self._secrets = secrets
        self.masked_files: dict[Loaded, Record] = {}
        # Records repeat words such as `passed`.
        self.without_any = lru_cache(maxsize=256, typed=True)(self._without_any)

    def _without_any(self, text: str) -> str:
        return self._without_pieces(self.without_wholes(text))

    @cached_property
    def _forms(self) -> dict[str, str]:
        """Each spelling, longest first, with a part of it that no escaping changes."""
        forms = sorted({form for secret in self._secrets for form in _spellings(secret)}, key=lambda f: (-len(f), f))
        return {form: max(re.findall("[A-Za-z0-9]*", form), key=len) for form in forms}

    @cached_property
    def _joined(self) -> str:
        return "\0".join(["", *self._forms, ""])

    @cached_property
    def _probes(self) -> set[str]:
        return {form[at : at + _PROBE] for form in self._forms for at in range(len(form) - _PROBE + 1)}

    def without_wholes(self, text: str) -> str:
        for form, unescaped in self._forms.items():
            if unescaped in text:
                text = re.sub(_in_any_escaping(form), MASK, text)
        return text

    def _without_pieces(self, text: str) -> str:
        """Mask the pieces of secrets that are left when a runner shortens or wraps a long value."""
        kept, done = [], 0
        for start, end in sorted([*self._pieces(text), *self._cut_ends(text)]):
            kept += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return "".join([*kept, text[done:]]) if kept else text

    def _pieces(self, text: str) -> Iterator[tuple[int, int]]:
        probes, end = self._probes, 0
        # With this stride, one probe lies wholly inside any piece that is long enough.
        for at in range(0, len(text) - _PROBE + 1, _SHORTEST_PIECE - _PROBE + 1):
            if text[at : at + _PROBE] in probes and at + _PROBE > end:
                start, end = self._widened(text, at, at + _PROBE)
                if _gives_away(text[start:end]):
                    yield start, end

    def _widened(self, text: str, start: int, end: int) -> tuple[int, int]:
        while end < len(text) and text[start : end + 1] in self._joined:
            end += 1
        while start > 0 and text[start - 1 : end] in self._joined:
            start -= 1
        return start, end

    def _cut_ends(self, text: str) -> Iterator[tuple[int, int]]:
        """The start of a secret before an ellipsis, and the end of one after it."""
        for left, right in (cut.span() for cut in _ELLIPSIS.finditer(text)):
            for length in range(_SHORTEST_CUT, _LONG_PIECE):
                if length <= left and f"\0{text[left - length : left]}" in self._joined:
                    yield left - length, left
                if right + length <= len(text) and f"{text[right : right + length]}\0" in self._joined:
                    yield right, right + length


def _gives_away(piece: str) -> bool:
    """Whether a piece of a secret is worth masking. Everyday parts, such as `localhost:5432`, are not."""
    is_random = len(piece) >= _SHORTEST_PIECE and looks_random(piece, 6)
    return is_random or len(piece) >= _LONG_PIECE or bool(re.search("[A-Za-z0-9]{14}", piece))


def _spellings(secret: str) -> set[str]:
    """Every spelling of a secret: plain, and as URLs, JSON, HTML, shells and Basic authentication write it."""
    forms = {secret, secret.strip(), " ".join(secret.split()), html.escape(secret), repr(secret)[1:-1]}
    forms |= {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], shlex.quote(secret).strip("'")}
    forms |= {unicodedata.normalize("NFC", secret), unicodedata.normalize("NFD", secret)}
    raw = secret.encode(errors="surrogateescape")
    forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= 8}
    for shift in range(3) if len(raw) >= 6 else ():
        # Only the characters that do not depend on what stands before or after the secret.
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        forms.add(encoded[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6])
    return forms - {""}


@cache
def _in_any_escaping(text: str) -> str:
    """A pattern for a text in which each character may be escaped in any way, since programs differ in that."""
    return "".join(c if c.isascii() and c.isalnum() else f"(?:{'|'.join(_escapes(c))})" for c in text)


def _escapes(character: str) -> list[str]:
    code, raw = ord(character), character.encode(errors="replace")
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    slash = r"\\{1,8}"  # each further round of quoting doubles it
    ways = ["".join(f"{slash}u{unit}" for unit in units), rf"{slash}(?:x|u0000|u000|u\{{0*){code:x}\}}?"]
    ways += ["".join(f"(?:{slash}x|%(?:25)?|=){byte:02x}" for byte in raw), f"&#(?:0*{code}|x0*{code:x});"]
    ways += ["".join(f"{slash}{byte:03o}" for byte in raw)]
    ways += [f"&{codepoint2name[code]};"] if code in codepoint2name else []
    ways += [f"{slash}/"] if character == "/" else []
    misread = {raw.decode(codec, errors="replace") for codec in ("latin-1", "cp1252", "ascii")}
    return [f"(?i:{'|'.join(ways)})", *map(re.escape, sorted({character, *misread}))]
