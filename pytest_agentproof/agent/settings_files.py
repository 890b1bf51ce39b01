"""Adding to the text of a JSON, TOML or YAML file, and losing nothing that is there.

Each function raises ValueError for a text that does not parse, or that has something else where the entry belongs.
"""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any, TypeAlias

import yaml

Settings: TypeAlias = dict[str, Any]


def changed_json(text: str, change: Callable[[Settings], object]) -> str:
    before, settings = (json.loads(text if text.strip() else "{}", object_pairs_hook=_each_once) for _ in range(2))
    if not isinstance(settings, dict):
        raise ValueError("it holds no JSON object")
    change(settings)
    if settings == before:
        return text
    indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _each_once(pairs: list[tuple[str, Any]]) -> Settings:
    found: Settings = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is there twice, and rewriting the file would lose one")
        found[key] = value
    return found


def part(settings: Settings, key: str, empty: Settings | list[Any]) -> Any:
    """The mapping or list under this key, which is added if it is missing."""
    if not isinstance(settings.setdefault(key, empty), type(empty)):
        raise ValueError(f"{key!r} is not {'a list' if isinstance(empty, list) else 'a mapping'}")
    return settings[key]


def with_toml_table(text: str, parent: str, name: str, values: Settings) -> str:
    """Append a table as text, so that all comments stay. JSON spells its values as TOML does."""
    if name in part(tomllib.loads(text), parent, {}):
        return text
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    extended = appended(text, f"[{parent}.{name}]\n{''.join(lines)}")
    try:
        tomllib.loads(extended)
    except tomllib.TOMLDecodeError:
        raise ValueError(f"{parent} is an inline table, which takes no more entries. Write it as [{parent}]") from None
    return extended


def with_yaml_flag(text: str, parent: str, name: str) -> str:
    """Add `name: true` under a top-level key as text, so that comments stay. An existing value is kept."""
    try:
        top = yaml.compose(text, yaml.SafeLoader) or yaml.MappingNode("", [])
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if not isinstance(top, yaml.MappingNode):
        raise ValueError("it holds no mapping")
    entry, holder = f"{name}: true", next((value for key, value in top.value if key.value == parent), None)
    if holder is None and top.flow_style:
        return _inserted(text, top, f"{parent}: {{{entry}}}")
    if holder is None:
        return appended(text, f"{parent}:\n  {entry}\n")
    if not isinstance(holder, yaml.MappingNode):  # such as a key whose entries are all commented out
        return f"{text[: holder.start_mark.index]} {{{entry}}}{text[holder.end_mark.index :]}"
    return text if any(key.value == name for key, _ in holder.value) else _inserted(text, holder, entry)


def _inserted(text: str, mapping: yaml.MappingNode, entry: str) -> str:
    """Return the text with a new first entry in the mapping."""
    if mapping.flow_style:
        at = text.index("{", mapping.start_mark.index) + 1
        return f"{text[:at]}{entry}{', ' * bool(mapping.value)}{text[at:]}"
    first = mapping.value[0][0].start_mark
    return f"{text[: first.index]}{entry}\n{' ' * first.column}{text[first.index :]}"


def appended(text: str, block: str) -> str:
    """Append a block after one empty line."""
    return text + ("" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n") + block
