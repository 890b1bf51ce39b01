"""Reading and writing files the same way everywhere."""

import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_agentproof.errors import Unreadable, WrongUsage


def encoding_of(content: bytes) -> str:
    """The Unicode encoding that the first bytes of a text file show."""
    return json.detect_encoding(content)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn the block's failure to read a file into a message for the user."""
    try:
        yield
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Unreadable(f"{path} cannot be read at byte {error.start}. Save it as UTF-8.") from None


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Turn the block's failure to write a file into a message for the user."""
    try:
        yield
    except OSError as error:
        raise WrongUsage(f"{path} cannot be written: {error.strerror}. {advice}".rstrip()) from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader sees the old content or all the new, even if this process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.tmp")
    try:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def withdraw_output(path: Path) -> None:
    """Delete an earlier run's output, so that it cannot pass for this run's."""
    if path.is_file() and not _is_stream(path):
        with writing(path):
            path.unlink()


def write_output(path: Path, content: bytes) -> None:
    """Write to a path that the user named. A pipe or /dev/stdout is appended to, and never replaced."""
    if not _is_stream(path):
        write_atomically(path, content)
        return
    with path.open("ab") as stream:
        stream.write(content)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or path.as_posix().startswith(("/dev/std", "/dev/fd/"))


def remove(path: Path) -> None:
    """Delete a file, link or folder if it is there, read-only parts included. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif sys.version_info >= (3, 12):
        shutil.rmtree(path, onexc=_unlock)
    else:
        shutil.rmtree(path, onerror=_unlock)


def _unlock(_failed: Callable[..., object], name: str, _error: object) -> None:
    path = Path(name)
    if not os.path.lexists(path):
        return
    path.parent.chmod(stat.S_IRWXU)
    if not path.is_symlink():
        path.chmod(stat.S_IRWXU)
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def make_ignored_folder(path: Path) -> Path:
    """A folder that ignores itself in git, so nobody's .gitignore has to know about it."""
    if not (path / ".gitignore").exists():
        write_atomically(path / ".gitignore", "*\n")
    return path
