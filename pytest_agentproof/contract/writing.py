"""Writing YAML as the manual lays it out, so that contracts and settings read back as they were meant."""

import re
from typing import Any

import yaml


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent a list under its key."""
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Contracts are YAML 1.2, which takes more words for numbers than PyYAML does, such as 1e3 and 089."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if re.match(r"[-+.]?\d|.*\n", text) else None)

    def represent_one_line(self, mapping: OneLine) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", dict(mapping), flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(OneLine, _Dumper.represent_one_line)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
