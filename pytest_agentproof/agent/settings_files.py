"""Adding to an agent's settings, and losing nothing that is there."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pytest_agentproof.agent.textfile import TextFile
from pytest_agentproof.errors import Unreadable, WrongUsage

Settings: TypeAlias = dict[str, Any]


class Misshapen(ValueError):
    """The file parses, but has something else where our entry belongs."""


@dataclass(frozen=True)
class Addition:
    """A file's new text. All additions are computed before any is written, so one bad file changes nothing."""

    file: TextFile
    text: str

    @property
    def changes(self) -> bool:
        return self.text != self.file.text

    def write(self) -> None:
        try:
            if self.changes:
                self.file.write(self.text)
        except OSError as error:
            raise WrongUsage(f"{self.file.path} cannot be written: {error.strerror}.") from None


def add_to_text(path: Path, change: Callable[[str], str]) -> Addition:
    try:
        file = TextFile.read(path)
        return Addition(file, change(file.text))
    except json.JSONDecodeError as error:
        raise _left_alone(f"{path}:{error.lineno}:{error.colno}", f"{error.msg} (JSON allows no comments)") from None
    except (OSError, ValueError, RecursionError) as error:
        raise _left_alone(str(path), getattr(error, "strerror", None) or str(error)) from None


def _left_alone(place: str, cause: str) -> Unreadable:
    return Unreadable(f"{place}: {cause}. None of the agent's files was changed. Fix this one, and run this again.")


def add_to_json(path: Path, change: Callable[[Settings], None]) -> Addition:
    def rewritten(text: str) -> str:
        before, settings = (json.loads(text if text.strip() else "{}", object_pairs_hook=_each_once) for _ in range(2))
        if not isinstance(settings, dict):
            raise Misshapen("it holds no JSON object")
        change(settings)
        indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        return (
            text
            if settings == before
            else json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        )

    return add_to_text(path, rewritten)


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Misshapen(f"the key {key!r} is there twice, and rewriting the file would lose one")
        found[key] = value
    return found


def add_to_toml(path: Path, table: tuple[str, str], values: dict[str, Any]) -> Addition:
    """Append a table as text, so that all comments stay. JSON spells its values as TOML does."""

    def extended(text: str) -> str:
        if table[1] in part(tomllib.loads(text), table[0], {}):
            return text
        block = f"[{'.'.join(table)}]\n" + "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()
        )
        try:
            tomllib.loads(appended(text, block))
        except tomllib.TOMLDecodeError:
            raise Misshapen(
                f"{table[0]} is an inline table, which takes no more entries. Write it as [{table[0]}]"
            ) from None
        return appended(text, block)

    return add_to_text(path, extended)


def appended(text: str, block: str) -> str:
    """Append a block after one empty line."""
    return text + ("" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n") + block


def part(settings: Settings, key: str, empty: dict[str, Any] | list[Any]) -> Any:
    """The mapping or list under this key, which is added if it is missing."""
    if key not in settings:
        settings[key] = empty
    if not isinstance(settings[key], type(empty)):
        raise Misshapen(f"{key!r} is not {'a list' if isinstance(empty, list) else 'a mapping'}")
    return settings[key]
