"""The files that make a folder of a larger repository a project that can be judged by itself."""

import json
import re

from pytest_agentproof import pytest_config

MARKS = (*pytest_config.FILES, "package.json", "go.mod", "Cargo.toml")
_RUNNER = re.compile(r"(vitest(?! bench)|jest|mocha|node --test)\b")


def is_root(name: str, content: bytes) -> bool:
    """Whether this file makes its folder a project. A package with no test script is tested from its workspace."""
    if name != "package.json":
        return True
    try:
        scripts = json.loads(content)["scripts"]
        others = (line for key, line in scripts.items() if key in ("test:lib", "test:unit"))
        return bool(scripts.get("test")) or any(map(_RUNNER.match, others))
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
