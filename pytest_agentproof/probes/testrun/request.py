"""What a run of tests was asked for, the journal that answers it, and names as the asking process knows them."""

from __future__ import annotations

import atexit
import json
import os
import re
import sys
from importlib import machinery
from typing import Any

from ..python_children import inherited
from ..python_side import below

_VARIABLE = "AGENTPROOF_TESTS"
with open(os.fsencode(os.environ[_VARIABLE]), encoding="utf-8") as given:
    REQUEST = json.load(given)
# The tool always reads file names as UTF-8. Under a locale such as C, this process does not.
for _key in ("top", "cache", "journal"):
    REQUEST[_key] = os.fsdecode(REQUEST[_key].encode("utf-8", "surrogateescape"))
TOP = REQUEST["top"]
_JOURNAL = os.fsencode(REQUEST["journal"])
_ADDED = {
    "PYTEST_PLUGINS": (f"{__package__}.pytest_plugin", ","),
    "PYTEST_ADDOPTS": (REQUEST.get("options", ""), " "),
}
_LONGEST_TEXT = 20_000
_descriptor: list[int] = []


class LentPytest:
    """Finds this tool's pytest for an environment that has none, as one for `python -m unittest` need not."""

    parts = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "colorama")
    is_in_use = False

    @classmethod
    def find_spec(cls, name: str, *_: object) -> machinery.ModuleSpec | None:
        cls.is_in_use |= name == "pytest"
        is_lent = cls.is_in_use and name in cls.parts
        return machinery.PathFinder.find_spec(name, [REQUEST["our_packages"]]) if is_lent else None

    @classmethod
    def find_distributions(cls, context: Any) -> Any:
        """pytest asks for pluggy's version by name. Its search for plugins has no name, and finds none of ours."""
        if not (cls.is_in_use and context.name in cls.parts):
            return ()
        return machinery.PathFinder.find_distributions(type(context)(name=context.name, path=[REQUEST["our_packages"]]))


def ignored() -> list[str]:
    """Paths whose tests do not run. Under coverage, a shard runs the others' too, since a floor needs all tests."""
    coverage = getattr(sys.modules.get("coverage"), "Coverage", None)
    is_measured = REQUEST["everything"] and coverage is not None and coverage.current() is not None
    return [*REQUEST["ignore"], *(() if is_measured else REQUEST["other_shards"])]


def wait_for_the_runner() -> None:
    if REQUEST["runner"] == "django":
        from . import django_runner

        django_runner.install()
        return
    if sys.version_info >= (3, 11):  # noqa: UP036 - on an older Python, our pytest needs packages that we lack
        sys.meta_path.append(LentPytest)
    for name, (ours, separator) in _ADDED.items():
        if ours not in (theirs := os.environ.get(name, "")):
            os.environ[name] = f"{theirs}{separator}{ours}" if theirs else ours


def is_awaited() -> bool:
    return _VARIABLE in os.environ


def begin() -> None:
    """Claim the request for this process, so that a runner which one of its tests starts does not report."""
    os.environ.pop(_VARIABLE, None)
    inherited.pop(_VARIABLE, None)
    for name, (ours, separator) in _ADDED.items():
        if ours and ours in (value := os.environ.get(name, "")):
            os.environ[name] = value.replace(ours, "").strip(separator)
            if not os.environ[name]:
                del os.environ[name]


def report_the_exit() -> None:
    """Report this process's exit. Call this early, so that it follows the project's own exit handlers and threads."""
    pid = os.getpid()
    atexit.register(lambda: write("exited") if os.getpid() == pid else None)


# The defaults are bound now: tests replace these functions, and some never put them back.
def write(event: str, dumps: Any = json.dumps, send: Any = os.write, **facts: object) -> None:
    """Write one line for runners/python/journal.py, at once, so that it survives a test that kills the process."""
    if not _descriptor:
        _descriptor.append(os.open(_JOURNAL, os.O_WRONLY | os.O_APPEND))
    send(_descriptor[0], (dumps({"event": event, **facts}) + "\n").encode())


def rootless(text: str) -> str:
    """Remove the copy's own path, which a parameter can bring even into a test's id."""
    return text.replace(TOP + os.sep, "")


def repeatable(text: str) -> str:
    """Remove what differs from one run to the next."""
    return rootless(re.sub(r"\x1b\[[\d;]*m| at 0x[0-9a-fA-F]+", "", text))


def end_of(text: str) -> str:
    """A traceback or an output, cut to its end. The cut is between lines, so that it halves no secret."""
    text = repeatable(text).strip("\n")
    return text if len(text) <= _LONGEST_TEXT else "…\n" + text[-_LONGEST_TEXT:].partition("\n")[2]


def shown(value: object) -> str:
    try:
        return repeatable(repr(value))[:2000]
    except Exception:
        return type(value).__name__


def relative(path: str) -> str:
    """Return the path from the repository's top."""
    return path[len(TOP) + 1 :].replace(os.sep, "/") if below(path, TOP) else path


def in_project(file: str) -> str:
    """A path from the repository's top, as it stands in a test's id."""
    return file.removeprefix(f"{REQUEST['project']}/") if REQUEST["project"] else file


def within(path: str, places: list[str]) -> bool:
    return any(not place or f"{path}/".startswith(f"{place}/") for place in places)


def family_of(name: str) -> str:
    path, separator, rest = name.partition("::")
    return path + separator + rest.partition("[")[0]


def chosen_ids(collected: set[str]) -> set[str]:
    """The ids to run. One that was not collected is a subtest's, or differs from run to run, so its family runs."""
    if REQUEST["only"] is not None:
        only = set(REQUEST["only"])
        families = set(map(family_of, only - collected))
        collected = {name for name in collected if name in only or family_of(name) in families}
    return collected.difference(REQUEST["without"])
