"""Ties what a side loaded to its files, and says when that was the wrong code."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from pytest_agentproof.git.checkout import sha256_of
from pytest_agentproof.git.command import Git
from pytest_agentproof.git.repository import Change, Repository
from pytest_agentproof.paths import shared_ending
from pytest_agentproof.record.steps import Loaded, shared_loaded
from pytest_agentproof.runtime.inventory import Inventory
from pytest_agentproof.runtime.probing import isolated_pythons

NEXT_CONTRACT = b"next\t\t\0"
"""Written to the probes' log as a contract begins."""
_EMPTY = hashlib.sha256().hexdigest()
_OUTSIDE = (
    "The wrong code ran: {} was loaded from outside this side's copy. "
    "Name project files by relative paths, or from ${{{{ root }}}}."
)
_INSTALLED = (
    "The wrong code ran: {} is an installed copy of the project, and this side has no such file. "
    "Install the project with `pip install -e .` instead."
)
_BYPASSED = (
    "The wrong code ran: {} is an installed copy of the project, and it was loaded without Python's import system. "
    "Install the project with `pip install -e .` instead."
)
_BLIND = (
    "What ran is unknown: `{} {}` ignores the variables that keep a process on this side's code, "
    "and the project is installed in that interpreter. Leave out -I and -E."
)
_WROTE = (
    "This side tried to change {}, which is in your checkout, and was stopped. "
    "Name project files by relative paths, or from ${{{{ root }}}}."
)
_PROBLEMS = {"installed": _INSTALLED, "bypassed": _BYPASSED, "wrote": _WROTE}
_VERIFY = (
    "Serve the patched files there as they are, or set app.identity. "
    "For a server that compiles them, such as Vite's, leave out the URL so that it is started here."
)


class Body(NamedTuple):
    """A response, as it arrived."""

    name: str
    sha256: str | None
    size: int = 0


class Versions:
    """The hashes of the files that the patch changed, on each side."""

    def __init__(self, repository: Repository, changes: Sequence[Change]) -> None:
        self._repository = repository
        self.changes = changes

    @cached_property
    def _hashes(self) -> dict[str, set[str]]:
        contents = self._repository.read(e.blob for change in self.changes for e in (change.old, change.new))
        # A checkout may have either line end, whatever git stores.
        return {
            blob: {hashlib.sha256(form).hexdigest() for form in (content, content.replace(b"\n", b"\r\n"))}
            for blob, content in contents.items()
            if content.strip()
        }

    def of(self, change: Change, side: str) -> set[str]:
        return self._hashes.get(change.old.blob if side == "before" else change.new.blob, set())

    def borrowed_by(self, side: str, loaded: Iterable[Loaded], *, remote: bool = False) -> str:
        """Return a message if this side loaded the other side's version of a changed file."""
        other = "after" if side == "before" else "before"
        for item in (item for item in loaded if item.sha256 and item.source is None):
            for change in (change for change in self.changes if item.sha256 in self.of(change, other)):
                # An app may rightly generate what the other side keeps in a file of another name.
                by_name = _shared_ending(item.name, change.path) and (remote or change.status == "added")
                if (change.status == "changed" or by_name) and item.sha256 not in self.of(change, side):
                    cause = "Restart or redeploy that server" if remote else "Look for an absolute path or a cache"
                    return (
                        f"The wrong code ran: {item.name} is the {other} side's version of {change.path}. "
                        f"{cause}, and run again."
                    )
        return ""

    def unverified(self, loaded: Sequence[Loaded]) -> str:
        """Return why a server that we did not start cannot be tied to the patch, or nothing if it can."""
        bodies = [item for item in loaded if item.kind == "body" and item.sha256]
        for item, change in product(bodies, self.changes):
            # Bytes that equal another file are that file's only if its name fits as well.
            is_its = _shared_ending(item.name, change.path) > _shared_ending(item.name, item.source or "")
            if is_its and item.sha256 not in self.of(change, "after"):
                return f"The build is unverified: {item.name} is not the patched {change.path}. {_VERIFY}"
        old = {digest for change in self.changes for digest in self.of(change, "before")}
        for item, change in product(bodies, self.changes):
            if item.source in (None, change.path) and item.sha256 in self.of(change, "after") - old:
                return ""
        return f"The build is unverified: this contract loaded no file that the patch changed. {_VERIFY}"


def _shared_ending(name: str, path: str) -> int:
    """Count the last parts that a reply's address and a file's path have in common."""
    address = unquote(urlsplit(name).path if "://" in name else name)
    address += "index.html" if address.endswith("/") else ""
    return shared_ending(address, path)


class Loads(NamedTuple):
    loaded: tuple[Loaded, ...]
    wrong_code: str
    absent: tuple[str, ...]
    """Files of the checkout that an import wanted and the side lacks."""
    inherited: tuple[Loaded, ...] = ()
    """Files that a reused app read for earlier contracts alone. It may hold them still, as it would a template."""
    touched: tuple[str, ...] = ()
    """Every file of the copy that was imported or read, from its top."""
    installed_extensions: tuple[str, ...] = ()
    """The project's compiled modules that were loaded from outside the copy."""
    incomplete: bool = False
    """Python started a program, or read source as text, so files may have been read that are not among these."""


class Provenance:
    def __init__(self, inventory: Inventory, others: Sequence[Path]) -> None:
        self._inventory = inventory
        self._top = inventory.top
        self._others = sorted(others, key=lambda other: len(other.parts), reverse=True)
        self._hashes: dict[str, str] = {}
        self._known: dict[bytes, Loaded | None] = {}
        self._latest: tuple[object, Loads] | None = None

    def _hash(self, path: str) -> str | None:
        """Hash a file as the side was built. One that the app has rewritten has no hash until it is restored."""
        if path not in self._hashes and self._inventory.is_intact(path):
            with contextlib.suppress(OSError):
                self._hashes[path] = sha256_of(self._top / path)
        return self._hashes.get(path)

    def of_body(self, body: Body) -> Loaded:
        # Every empty reply equals every empty file, which says nothing.
        sized = [path for path in self._inventory.of_size(body.size) if body.size or _shared_ending(body.name, path)]
        likeliest = sorted(sized, key=lambda path: -_shared_ending(body.name, path)) if body.sha256 else []
        source = next((path for path in likeliest if self._hash(path) == body.sha256), None)
        return Loaded(name=body.name, sha256=body.sha256, source=source)

    def of_processes(self, log: Path, *, finds_other_code: Callable[[str], bool]) -> Loads:
        """Read what the probes wrote."""
        rows, latest = _rows(log), self._latest
        if latest and latest[0] == rows:  # most contracts add nothing to a running app's log
            return latest[1]
        loads = self._of_rows(*rows, log, finds_other_code)
        is_settled = not loads.wrong_code and not any(row.startswith(b"twin\t") for row in rows[0])
        self._latest = (rows, loads) if is_settled else None
        return loads

    def _of_rows(
        self, rows: list[bytes], earlier_files: list[bytes], log: Path, finds_other_code: Callable[[str], bool]
    ) -> Loads:
        loaded, problems, absent, twins = [], [], [], {}
        names, compiled, inside = list[str](), list[str](), f"{self._top}{os.sep}"
        for row in rows:
            kind, digest, name = [*os.fsdecode(row).split("\t", 2), "", ""][:3]
            names += [name] if kind in ("module", "file") else []
            if row in self._known:
                loaded.append(self._known[row])
            elif kind == "compiled":
                compiled.append(name)
            elif kind == "started" or kind in _PROBLEMS:
                problems += _problems_in(kind, name, finds_other_code)
            elif kind == "absent":
                absent.append(Path(name).relative_to(self._top).as_posix())
            elif kind == "twin" and not Path(name).is_relative_to(log.parent):  # a step may copy files to its state
                twins[Path(name)] = digest
            elif kind in ("module", "file"):
                item, is_wrong = self._of_file(Path(name), digest, "module" if kind == "module" else "file")
                loaded.append(item)
                if is_wrong:
                    problems.append(_OUTSIDE.format(name))
                else:
                    self._known[row] = item
        for item, is_wrong in self._of_twins(twins):
            loaded.append(item)
            problems += [_OUTSIDE.format(item.name)] if is_wrong else []
        inherited = tuple(filter(None, map(self._of_earlier_file, earlier_files)))
        own = tuple(name.removeprefix(inside).replace(os.sep, "/") for name in names if name.startswith(inside))
        texts = {os.fsdecode(row).split("\t", 2)[2] for row in rows if row.startswith(b"text\t")}
        incomplete = any(row.startswith(b"program\t") for row in rows) or not texts.issubset(names)
        found = tuple(filter(None, loaded))
        return Loads(found, next(iter(problems), ""), tuple(absent), inherited, own, tuple(compiled), incomplete)

    def _of_earlier_file(self, row: bytes) -> Loaded | None:
        if row in self._known:
            return self._known[row]
        _, digest, name = os.fsdecode(row).split("\t", 2)
        return self._of_file(Path(name), digest, "file")[0]

    def _of_twins(self, digests: Mapping[Path, str]) -> Iterator[tuple[Loaded, bool]]:
        """Judge modules from an unknown folder that are named like this side's.

        If one of them is identical to the side's, the folder is a copy of the project, and the others are wrong code.
        """
        stamps, pairs = self._inventory.stamps, []
        for file in digests:
            ways = ((folder, file.relative_to(folder).as_posix()) for folder in reversed(file.parents))
            pairs += [(file, folder, path) for folder, path in ways if stamps.get(path)][:1]
        same = {file for file, _, path in pairs if self._hash(path) == digests[file]}
        copies = {folder for file, folder, _ in pairs if file in same and digests[file] != _EMPTY}
        for file, folder, path in pairs:
            name, source = (path, path) if file in same else (str(file), None)
            yield Loaded(name=name, sha256=digests[file], source=source, kind="module"), not source and folder in copies

    def _of_file(self, file: Path, digest: str, kind: Literal["module", "file"]) -> tuple[Loaded | None, bool]:
        """Return a loaded file's record, and whether it was the wrong code."""
        real = file.resolve()
        own = real.is_relative_to(self._top)
        top = self._top if own else next((other for other in self._others if real.is_relative_to(other)), None)
        if top is None:
            return None, False
        path = real.relative_to(top).as_posix()
        item = shared_loaded(path, digest or None, path if self._hash(path) == digest else None, kind)
        if own:  # what the app wrote itself is no part of the build
            return item if item.source or kind == "module" else None, False
        if self._inventory.is_borrowed(path):
            return item.model_copy(update={"source": None}) if kind == "module" else None, False
        if kind == "file" and item.source:
            return item, False
        if kind == "module":
            # An ignored tool is no project code, but an ignored build of the project's own files is.
            is_wrong = not Git(top).ignores(path) or self._inventory.has_one_named(real.name)
        else:
            is_wrong = bool(self._hash(path)) and not Git(top).ignores(path)
        return (item, True) if is_wrong else (item.model_copy(update={"name": str(real)}), False)


def _problems_in(kind: str, name: str, finds_other_code: Callable[[str], bool]) -> list[str]:
    if kind in _PROBLEMS:
        return [_PROBLEMS[kind].format(name)]
    return [_BLIND.format(python, options) for python, options in isolated_pythons(name) if finds_other_code(python)]


def _rows(log: Path) -> tuple[list[bytes], list[bytes]]:
    """Return the rows that count for the current contract, and those of files that only earlier ones read."""
    start, *contracts = log.read_bytes().split(NEXT_CONTRACT)
    own, earlier = (
        dict.fromkeys(b"".join(parts).split(b"\0")[:-1]) for parts in ([start, *contracts[-1:]], contracts[:-1])
    )
    files = [row for row in earlier if row.startswith(b"file\t") and row not in own]
    return [*(own | {row: None for row in earlier if not row.startswith(b"file\t")})], files


def build_digest(loaded: Iterable[Loaded]) -> str:
    rows = sorted({f"{item.name}\0{item.sha256}" for item in loaded})
    return hashlib.sha256("\n".join(rows).encode(errors="backslashreplace")).hexdigest()
