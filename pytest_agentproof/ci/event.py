"""What the CI service says this run is for, in one shape for GitHub and GitLab."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_agentproof.errors import WrongUsage


@dataclass(frozen=True)
class PullRequest:
    """A pull request's event. A commit or the branch is empty if the event does not give it."""

    number: str
    head: str
    target: str
    target_branch: str


@dataclass(frozen=True)
class StatedBase:
    """An event in which the CI service names the exact commit that the patch stands on."""

    commit: str
    reason: str
    merge_queue: bool = False


@dataclass(frozen=True)
class MergeGroup:
    parent: str
    """The entry ahead in the queue, or the target's tip."""
    target_branch: str


@dataclass(frozen=True)
class Push:
    before: str
    """Empty for a new branch."""
    topic: bool
    """The branch is known to be work in progress: neither the default branch nor a protected one."""


@dataclass(frozen=True)
class Job:
    event: PullRequest | MergeGroup | StatedBase | Push | None = None
    commit: str = ""
    workspace: str = ""
    default_branch: str = ""


class Payload:
    """GitHub's description of the event, read by dotted paths."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._content: Any = {}
        if path := environ.get("GITHUB_EVENT_PATH"):
            try:
                self._content = json.loads(Path(path).read_bytes())
            except (OSError, ValueError) as error:
                raise WrongUsage(
                    f"GitHub's event in {path} cannot be read ({getattr(error, 'strerror', None) or error}). "
                    "In a container, mount that file; otherwise unset GITHUB_EVENT_PATH and name the base."
                ) from None

    def __getitem__(self, path: str) -> str:
        value = self._content
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return str(value) if isinstance(value, str | int) else ""


def current_job(environ: Mapping[str, str]) -> Job:
    return _github(environ) if environ.get("GITHUB_EVENT_NAME") else _gitlab(environ)


def _github(environ: Mapping[str, str]) -> Job:
    payload = Payload(environ)
    name, default = environ["GITHUB_EVENT_NAME"], payload["repository.default_branch"]
    event: PullRequest | MergeGroup | Push | None = None
    if name.startswith("pull_request"):
        event = PullRequest(
            number=payload["pull_request.number"],
            head=payload["pull_request.head.sha"],
            target=payload["pull_request.base.sha"],
            target_branch=payload["pull_request.base.ref"] or environ.get("GITHUB_BASE_REF", ""),
        )
    elif name == "merge_group":
        event = MergeGroup(payload["merge_group.base_sha"], payload["merge_group.base_ref"].removeprefix("refs/heads/"))
    elif name == "push":
        branch = payload["ref"].removeprefix("refs/heads/")
        event = _push(payload["before"], branch, default, environ.get("GITHUB_REF_PROTECTED"))
    return Job(event, environ.get("GITHUB_SHA", ""), environ.get("GITHUB_WORKSPACE", ""), default)


def _gitlab(environ: Mapping[str, str]) -> Job:
    default = environ.get("CI_DEFAULT_BRANCH", "")
    event: StatedBase | Push | None = None
    # Filled only where the pipeline runs on a merge. The diff's base is then older than that merge's parent.
    if target := environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"):
        train = environ.get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train"
        event = StatedBase(target, f"target of the {'merge train' if train else 'merged result'}", merge_queue=train)
    elif fork := environ.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"):
        event = StatedBase(fork, "base of the merge request")
    elif branch := environ.get("CI_COMMIT_BRANCH"):
        event = _push(environ.get("CI_COMMIT_BEFORE_SHA", ""), branch, default, environ.get("CI_COMMIT_REF_PROTECTED"))
    return Job(event, environ.get("CI_COMMIT_SHA", ""), environ.get("CI_PROJECT_DIR", ""), default)


def _push(before: str, branch: str, default: str, protected: str | None) -> Push:
    topic = bool(branch and default) and branch != default and protected != "true"
    return Push(before if before.strip("0") else "", topic)
