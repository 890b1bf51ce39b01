"""What a project's own GitLab pipeline means for the job that joins it."""

import re
from pathlib import Path
from typing import Any

import yaml

from pytest_agentproof.errors import Unreadable

MAIN = ".gitlab-ci.yml"
MERGE_REQUEST_RULE = '- if: $CI_PIPELINE_SOURCE == "merge_request_event"'
_IN_A_MERGE_REQUEST = re.compile(r"""\$CI_PIPELINE_SOURCE *== *["']merge_request_event["']|\$CI_MERGE_REQUEST_I?ID""")


def configuration(top: Path) -> dict[str, dict[str, Any]]:
    """The main file and every local file that it includes, by path."""
    files: dict[str, dict[str, Any]] = {}
    waiting = [top / MAIN]
    while waiting:
        path = waiting.pop(0)
        name = path.relative_to(top).as_posix()
        if name not in files and path.is_file():
            files[name] = _read(path, name)
            waiting += [found for pattern in _local_includes(files[name]) for found in sorted(top.glob(pattern))]
    return files


def stage(files: dict[str, dict[str, Any]]) -> str:
    """Choose the job's stage. An unlisted stage stops the pipeline, and one of only .pre and .post jobs never runs."""
    listed: list[Any] = next((each["stages"] for each in files.values() if isinstance(each.get("stages"), list)), [])
    stages = [name for name in listed if isinstance(name, str) and name not in (".pre", ".post")]
    return "test" if "test" in stages or not stages else stages[0]


def without_merge_request_rule(files: dict[str, dict[str, Any]]) -> list[str]:
    """The files whose `workflow: rules` may allow no merge request pipeline. They are read before any job's own."""
    workflows = {name: each["workflow"] for name, each in files.items() if isinstance(each.get("workflow"), dict)}
    return [name for name, workflow in workflows.items() if not _allows_merge_requests(workflow.get("rules"))]


def _allows_merge_requests(rules: object) -> bool:
    """Go by the first rule that is sure to match a merge request's pipeline, and skip rules that only may."""
    if not isinstance(rules, list):
        return True
    for rule in (rule for rule in rules if isinstance(rule, dict) and not rule.keys() & {"changes", "exists"}):
        alternatives = str(rule.get("if", "")).split("||")
        if "if" not in rule or any(_IN_A_MERGE_REQUEST.fullmatch(each.strip(" \n()")) for each in alternatives):
            return rule.get("when") != "never"
    return False


def _read(path: Path, name: str) -> dict[str, Any]:
    try:
        # This loader passes over GitLab's own tags. A `spec` header is a document of its own.
        documents = list(yaml.load_all(path.read_bytes(), yaml.BaseLoader))
    except (yaml.YAMLError, OSError) as error:
        raise Unreadable(f"{name} cannot be read: {error}. Fix it, and run this again.") from None
    return documents[-1] if documents and isinstance(documents[-1], dict) else {}


def _local_includes(file: dict[str, Any]) -> list[str]:
    """The local files that a file includes, as patterns for `Path.glob`."""
    entries = file.get("include", [])
    entries = entries if isinstance(entries, list) else [entries]
    names = [entry.get("local") if isinstance(entry, dict) else entry for entry in entries]
    local = (name.lstrip("/") for name in names if isinstance(name, str) and "://" not in name)
    return ["/".join(map(_glob_part, name.split("/"))) for name in local if name.endswith((".yml", ".yaml"))]


def _glob_part(part: str) -> str:
    """GitLab's `**.yml` reaches into folders."""
    return f"**/{part.replace('**', '*')}" if "**" in part and part != "**" else part
