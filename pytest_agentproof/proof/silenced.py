"""What a patch may have silenced in ways that no run can show. These are notes, and never block."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from operator import attrgetter

import yaml

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.places import CODE, is_own
from pytest_agentproof.proof.undeclared import undeclared_imports
from pytest_agentproof.record.base import Note, Place
from pytest_agentproof.syntax import parse

_NAMED = 5
_LARGEST = 2**20
_FOR_ALL_JOBS = ("workflow", "default", "variables", "include", "before_script", "env", "trigger", "pr", "if")
_IN_A_COMMENT = (
    r"(?:ruff: *|flake8: *)?(?i:noqa)",
    r"(?:type|pyright|ty|pyrefly): *ignore|mypy: *(?:ignore-errors|disable-error-code)|pyre-(?:ignore|fixme)",
    r"pylint: *(?:disable|skip-file)|pragma:? *no (?:cover|branch|mutate)|nosec|nosemgrep|NOSONAR",
    r"(?:es|ts|ox|style)lint[-:]disable|biome-ignore|deno-lint-ignore|@ts-(?:ignore|expect-error|nocheck)|\$FlowFixMe",
    r"(?:istanbul|c8|v8) ignore|node:coverage (?:ignore|disable)|:nocov:|LCOV_EXCL_\w+|@codeCoverageIgnore\w*",
    r"nolint|lint:(?:file-)?ignore|NOLINT\w*|rubocop:(?:disable|todo)|shellcheck disable|swiftlint:disable",
    r"@phpstan-ignore|@psalm-suppress|phpcs:(?:ignore|disable)",
)
_RULES = r"[\w-]*(?:\[[^\]\n]*\]|(?:[:=] *|(?<=disable) |(?<=-line) )\w[\w@/-]*(?:, *[\w@/-]+)*)?"
_SUPPRESSION = re.compile(
    rf"(?:#|//|/\*+|<!--) *((?:{'|'.join(_IN_A_COMMENT)})(?!\w){_RULES})"
    r"|^[ \t]*(#!?\[(?:allow|expect)\(.*\]|@Suppress(?:Warnings)?\(.*\)|#pragma warning disable.*\w)".encode(),
    re.MULTILINE,
)
_CI = re.compile(
    r"\.github/(workflows/[^/]*|actions/.*)\.ya?ml|(.*/)?Jenkinsfile|(.*[./])?gitlab-ci\.ya?ml"
    r"|(\.gitlab/ci|\.circleci|\.buildkite|\.woodpecker|\.(forgejo|gitea)/workflows)/.*\.ya?ml"
    r"|(\.travis|\.drone|\.woodpecker|\.?appveyor|\.?azure-pipelines|bitbucket-pipelines)\.ya?ml"
)


@dataclass(frozen=True)
class Found:
    what: str
    at: Place


def silenced(patch: Patch, python: str) -> Iterator[Note]:
    """Yield notes on what the patch may have silenced.

    `python` is started only for an import that no manifest names.
    """
    paths = [change.path for change in patch.code_changes if CODE.search(change.path) and ".min." not in change.path]
    paths = [path for path in paths if (inside := patch.inside(path)) and is_own(inside)]
    old, new = (side.tree.read(paths) for side in patch.sides)
    new = {path: content for path, content in new.items() if len(content) <= _LARGEST}
    imports = [Found(f"`{name}`", _place(patch, *at)) for name, at in undeclared_imports(patch, old, new, python)]
    for kind, said, found in (
        ("suppression", "The patch silences a linter, a type checker or coverage", _suppressions(patch, old, new)),
        ("ci-changed", "The patch changes what CI runs, which was not tried here", list(_ci_changes(patch))),
        ("undeclared-import", "The patch imports what is installed here but not declared by the project", imports),
    ):
        if found:
            named = listed([f"{each.what} at {each.at}" for each in found], _NAMED)
            yield Note(kind=kind, message=f"{said}: {named}.", at=found[0].at)


def _place(patch: Patch, path: str, line: int) -> Place:
    lines = (patch.after.tree.content(path) or b"").split(b"\n", line)
    text = b"".join(lines[line - 1 : line]).decode(errors="replace").rstrip()
    return Place(file=posixpath.relpath(f"/{path}", f"/{patch.project}"), line=line, text=text[:200])


@dataclass(frozen=True)
class Suppression:
    path: str
    directive: str
    line: bytes
    offset: int


def _suppressions(patch: Patch, old: dict[str, bytes], new: dict[str, bytes]) -> list[Found]:
    """Find the new suppressions. One that moved, or that replaces another of its kind in the file, is not new."""
    gone, added = (list(_suppressions_in(files)) for files in (old, new))
    for fields in (("path", "line"), ("line",), ("path",)):
        key = attrgetter("directive", *fields)
        gone, added = list(_surplus(gone, added, key)), list(_surplus(added, gone, key))
    roots = {path: parse(path, new[path]) for path in {each.path for each in added}}
    found = []
    for each in added:
        root = roots[each.path]
        node = root and root.descendant_for_byte_range(each.offset, each.offset + 1)
        if node is None or "comment" in node.type:
            line = new[each.path].count(b"\n", 0, each.offset) + 1
            found.append(Found(f"`{each.directive}`", _place(patch, each.path, line)))
    return found


def _suppressions_in(files: dict[str, bytes]) -> Iterator[Suppression]:
    for path, content in files.items():
        for found in _SUPPRESSION.finditer(content):
            line = content[content.rfind(b"\n", 0, found.start()) + 1 : found.end()]
            directive = (found[1] or found[2]).decode(errors="replace")
            yield Suppression(path, directive, line.strip(), found.end() - 1)


def _surplus(
    own: Sequence[Suppression], others: Sequence[Suppression], key: Callable[[Suppression], Hashable]
) -> Iterator[Suppression]:
    counts = Counter(map(key, others))
    for each in own:
        counts[key(each)] -= 1
        if counts[key(each)] < 0:
            yield each


def _ci_changes(patch: Patch) -> Iterator[Found]:
    """Find the changed parts of CI files. A new file, a new job or a comment takes no check away."""
    for change in patch.changes:
        if change.status != "added" and _CI.fullmatch(change.path):
            old, new = (side.tree.content(change.path) or b"" for side in patch.sides)
            pairs = enumerate(zip_longest(old.splitlines(), new.splitlines()), 1)
            line = min(next((number for number, (was, now) in pairs if was != now), 1), len(new.splitlines()) or 1)
            if parts := ["the removed file"] if change.status == "removed" else _changed_parts(old, new):
                yield Found(" and ".join(parts[:3]), _place(patch, change.path, line))


def _changed_parts(old: bytes, new: bytes) -> list[str]:
    try:
        was, now = (yaml.load(content, yaml.BaseLoader) for content in (old, new))  # takes any tag as plain data
    except (yaml.YAMLError, RecursionError):
        was = now = None
    if not isinstance(was, dict) or not isinstance(now, dict):
        return ["the file"]
    jobs, new_jobs = was.get("jobs"), now.get("jobs")
    if isinstance(jobs, dict) and isinstance(new_jobs, dict):
        keys = [key for key in was | now if key != "jobs" and was.get(key) != now.get(key)]
        return [*(f"job `{name}`" for name in jobs if jobs[name] != new_jobs.get(name)), *(f"`{key}`" for key in keys)]
    return [f"`{key}`" for key in was | now if was.get(key) != now.get(key) and (key in was or key in _FOR_ALL_JOBS)]
