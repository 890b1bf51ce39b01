"""Choosing a project's faults. The seed and the project's commit decide them."""

import difflib
import hashlib
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from benchmarks.own_command.additions import ADDITIONS, with_addition
from benchmarks.own_command.projects import Project
from benchmarks.own_command.rewrites import PATTERNS, by_pattern, in_source

HARMLESS = ("comment", "equivalent rewrite", "prose", "version number")
_RARE = ("compiled code", "data", "configuration")
"""Few projects have these kinds, so those that do get more of them."""
_MOST_OF_A_PATTERN = 4


@dataclass(frozen=True)
class Fault:
    kind: str
    role: str
    """The key of the projects file that lists `file`."""
    file: str
    old: str
    new: str

    @property
    def diff(self) -> str:
        sides = (text.splitlines(keepends=True) for text in (self.old, self.new))
        return "".join(difflib.unified_diff(*sides, f"a/{self.file}", f"b/{self.file}"))

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.file}\0{self.new}".encode()).hexdigest()[:10]


def choose(project: Project, seed: int) -> list[Fault]:
    """Kinds take turns, and every third fault is harmless. A higher count only adds to the list."""
    chance = random.Random(f"{seed} {project.name}")
    by_kind = defaultdict(list)
    for fault in dict.fromkeys(_candidates(project, chance)):
        by_kind[fault.kind].append(fault)
    kinds = chance.sample(sorted(by_kind), len(by_kind))
    for kind in kinds:
        chance.shuffle(by_kind[kind])
    rare = [by_kind[kind][turn::3] for kind in kinds if kind in _RARE for turn in range(3)]
    harmful = _in_turns([*rare, *(by_kind[kind] for kind in kinds if kind not in (*HARMLESS, *_RARE))])
    harmless = _in_turns([by_kind[kind] for kind in kinds if kind in HARMLESS])
    return list(islice(_in_turns([harmful[::2], harmful[1::2], harmless]), project.faults))


def _in_turns(groups: list[list[Fault]]) -> list[Fault]:
    return [fault for fault in chain.from_iterable(zip_longest(*groups)) if fault]


def _candidates(project: Project, chance: random.Random) -> Iterator[Fault]:
    for role in ("source", "packages"):
        for file in project.files(getattr(project, role)):
            yield from _in_source_file(project, role, file)
    for role in PATTERNS:
        for file in project.files(getattr(project, role)):
            old = project.read(file)
            for rewrites in by_pattern(role, old):
                for rewrite in chance.sample(rewrites, min(len(rewrites), _MOST_OF_A_PATTERN)):
                    yield Fault(rewrite.kind, role, file, old, rewrite.applied_to(old))
    for each in project.replacements:
        old = project.read(each.file)
        if each.old not in old:
            raise SystemExit(f"{project.name}: {each.file} does not contain {each.old!r}.")
        yield Fault("configuration", "replacements", each.file, old, old.replace(each.old, each.new, 1))


def _in_source_file(project: Project, role: str, file: str) -> Iterator[Fault]:
    old = project.read(file)
    for rewrite in in_source(file, old):
        yield Fault(rewrite.kind, role, file, old, rewrite.applied_to(old))
    for kind, additions in ADDITIONS[project.language].items():
        for addition in additions:
            yield Fault(kind, role, file, old, with_addition(old, project.language, addition))
