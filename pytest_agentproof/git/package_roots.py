"""The files that make a folder of a larger repository a project that can be judged by itself."""

import json

from pytest_agentproof import pytest_config

MARKS = (*pytest_config.FILES, "package.json", "go.mod", "Cargo.toml")


def is_root(name: str, content: bytes) -> bool:
    """Whether one of `MARKS` does so. A JavaScript package with no `test` script is tested from its workspace."""
    if name != "package.json":
        return True
    try:
        return bool(json.loads(content)["scripts"]["test"])
    except (ValueError, LookupError, TypeError):
        return False
