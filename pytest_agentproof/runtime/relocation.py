"""Moving paths that lead into the checkout onto a side, so that nothing which the side runs can write there."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from pytest_agentproof.errors import Refusal
from pytest_agentproof.runtime.installs import is_environment

# Where tools keep themselves and their downloads. CI systems put these in the checkout in order to cache them.
_TOOL_VARIABLE = re.compile(
    r"HOME|USERPROFILE|TMPDIR|TE?MP|XDG_\w+|AGENTPROOF_\w+|GO(PATH|ROOT|BIN|(MOD)?CACHE)|MAVEN_OPTS"
    r"|(CARGO|RUSTUP|JAVA|GRADLE_USER|PNPM|COREPACK|GEM)_HOME|PLAYWRIGHT_BROWSERS_PATH|CARGO_\w*(TARGET|BUILD)_DIR"
    r"|(PIP|UV|POETRY|PDM|YARN|CYPRESS|PUPPETEER|NPM_CONFIG)_(CACHE|STORE)\w*",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"(?:^|(?<=[=:,;\s\"']))/+[^:;,?\"'\n]+")


class Relocation:
    def __init__(self, checkout: Path, top: Path) -> None:
        self.checkout = checkout
        self.top = top
        self._spellings = cache(self._find_spellings)
        self._real_path = cache(os.path.realpath)

    def text(self, text: str) -> str:
        """Move each path into the checkout onto the side, also inside a URL, a list or a command line."""
        for found, _ in reversed(list(self._paths_in(text))):
            top = self.top.as_posix()
            text = text[: found.start()] + (quote(top) if "%" in found[0] else top) + text[found.end() :]
        return text

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        return {name: value if _TOOL_VARIABLE.fullmatch(name) else self.text(value) for name, value in environ.items()}

    def named_by(self, environ: Mapping[str, str]) -> list[Path]:
        """Return the paths in the checkout that `variables` moves."""
        values = (value for name, value in environ.items() if not _TOOL_VARIABLE.fullmatch(name))
        return list(dict.fromkeys(path for value in values for _, path in self._paths_in(value)))

    def tool_folders(self, environ: Mapping[str, str]) -> list[Path]:
        """Return the paths in the checkout that `variables` leaves alone."""
        values = (value for name, value in environ.items() if _TOOL_VARIABLE.fullmatch(name))
        return [path for value in values for _, path in self._paths_in(value) if path != self.checkout]

    def _paths_in(self, text: str) -> Iterator[tuple[re.Match[str], Path]]:
        """Yield each mention of the checkout, with the whole path that it begins."""
        if not (mentioned := [name for name in self._spellings(text) if name in text]):
            return
        names = "|".join(map(re.escape, sorted(mentioned, key=len, reverse=True)))
        # After a word it would be the end of a longer path, unless that word is an option such as -I.
        for found in re.finditer(rf"(?:(?<![\w.~-])|(?<=-[IL]))(?:{names})(?=[/\\:;,?\"'\s]|$)", text):
            rest = re.split(r"[:;,?\"'\n]| -| /", text[found.end() :], maxsplit=1)[0]
            path = Path(os.path.normpath(f"{self.checkout}{unquote(rest) if '%' in found[0] else rest}"))
            if path.is_relative_to(self.checkout) and not self._is_shared(path):
                yield found, path

    def _find_spellings(self, text: str) -> set[str]:
        """Return the ways to spell the checkout's path. The text may reach it through a link, as with /tmp on macOS."""
        names = {str(self.checkout), self.checkout.as_posix()}
        for found in _ABSOLUTE.findall(text):
            path = Path("/", found.lstrip("/"))
            names |= {str(way) for way in (path, *path.parents) if self._real_path(way) == str(self.checkout)}
        return names | set(map(quote, names))

    def _is_shared(self, path: Path) -> bool:
        """Whether both sides use the path where it is: an interpreter, a program among hidden tools, or a socket."""
        folders = [folder for folder in (path, *path.parents) if self.checkout in folder.parents]
        if not folders or any(map(is_environment, folders)):
            return bool(folders)
        with contextlib.suppress(OSError):
            if path.is_file():
                return os.access(path, os.X_OK) and any(folder.name.startswith(".") for folder in folders[1:])
            return path.is_socket() or any(entry.is_socket() for entry in path.glob(".s.PGSQL.*"))
        return False

    def link_target(self, link: Path, target: str) -> str:
        """Return a checkout link's target for the side: a path into the side, or else where it led before."""
        meant = Path(os.path.normpath(link.parent / target))
        if not Path(target).is_absolute() and meant.is_relative_to(self.checkout):
            return target
        real = Path(os.path.realpath(link.parent / target))
        if real.is_relative_to(self.top):  # the cache may lie inside the checkout
            return target
        if inside := next((path for path in (meant, real) if path.is_relative_to(self.checkout)), None):
            return str(self.onto_side(inside))
        return str(real) if os.path.lexists(real) and not Path(target).is_absolute() else target

    def copy_link(self, link: Path, place: Path) -> None:
        make_link(place, self.link_target(link, str(link.readlink())))

    def onto_side(self, path: Path) -> Path:
        return self.top / path.relative_to(self.checkout)


def make_link(place: Path, target: str) -> None:
    try:
        place.symlink_to(target, target_is_directory=os.name == "nt" and not (place.parent / target).is_file())
    except OSError as error:
        if os.name != "nt":
            raise
        raise Refusal(f"{place} cannot be linked: {error.strerror}. Turn on Developer Mode, or use 'setup'.") from None
