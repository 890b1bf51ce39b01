"""Which test of the patch each test of the base became."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from pytest_agentproof.judge.attempts import Test
from pytest_agentproof.judge.tests.code import Code

_PLAIN_STATEMENT = re.compile(r"\s*(assert .*|[\w.]+\(.*\))")
_ROW = re.compile(r"\([^()\[\]]*\)|[^][(), ]+")
_BARE_IMPORT = re.compile(r"(if .*:\n +)?import [\w.]+")
_VALUE = re.compile(r"\d+|'[^']*'")


@dataclass(frozen=True)
class VersionOfTest:
    test: Test
    code: Code

    @property
    def content(self) -> tuple[str, str]:
        return self.code.body, self.test.case


@dataclass(frozen=True)
class Pair:
    old: VersionOfTest | None
    new: VersionOfTest | None

    @property
    def same_in_file(self) -> bool:
        """Whether the test is unchanged, and so is everything that it uses in its file."""
        if self.old is None or self.new is None or not self.same_code:
            return False
        return (self.old.code.cases, self.old.code.context) == (self.new.code.cases, self.new.code.context)

    @property
    def only_added_to(self) -> bool:
        """Whether the test keeps all its statements, its set-up and its parameters."""
        if self.old is None or self.new is None or not (self.same_code or self.only_extended):
            return False
        old, new = self.old.code, self.new.code
        # A collected case has its own parameters. Of a test that is known only by its text, every row counts.
        rows = [] if self.old.test.case else [_ROW.findall(" ".join(code.cases)) for code in (old, new)]
        used = {line for line in old.context if not _BARE_IMPORT.fullmatch(line)}
        return used <= set(new.context) and (not rows or set(rows[0]) <= set(rows[1]))

    @property
    def only_extended(self) -> bool:
        """Whether the test only gained statements at its end, or calls and assertions in between."""
        if self.old is None or self.new is None or self.old.test.case != self.new.test.case:
            return False
        waiting = self.old.code.body.split("\n")
        for line in self.new.code.body.split("\n"):
            if waiting and line == waiting[0]:
                del waiting[0]
            elif waiting and not _PLAIN_STATEMENT.fullmatch(line):
                return False
        return bool(self.old.code.body) and not waiting

    @property
    def same_code(self) -> bool:
        """Whether the test's own code is unchanged, even if it was moved or renamed."""
        if self.old is None or self.new is None:
            return False
        old, new = self.old, self.new
        if old.test.id != new.test.id and old.test.family == new.test.family and old.code.body:
            # Both ran on one source, so the same code gave other parameters by chance alone.
            return old.content == new.content or replace(old.code, line=0) == replace(new.code, line=0)
        return old.content == new.content

    @property
    def same_expectations(self) -> bool:
        """Whether the assertions are the same, and so is every number and text in the test and its set-up."""
        if self.old is None or self.new is None or self.old.code.assertions != self.new.code.assertions:
            return False
        codes = (self.old.code, self.new.code)
        old, new = (sorted(_VALUE.findall("\n".join([code.body, *code.cases, *code.context]))) for code in codes)
        return bool(self.old.code.assertions) and old == new


Key: TypeAlias = Callable[[VersionOfTest], Hashable]


def _parameters(version: VersionOfTest) -> list[str]:
    return re.split(r", (?=\w+=)", version.test.case)


def _name(version: VersionOfTest) -> str:
    return version.test.id.rpartition("/")[2].partition("::")[2]


# Content goes before the bare id, since a case's id is often its position, which an inserted case shifts.
_KEYS: tuple[Key, ...] = (
    lambda version: (version.test.id, version.content),
    lambda version: (version.test.family, version.content),
    lambda version: version.test.id,
    lambda version: (posixpath.basename(version.test.file), _name(version), version.content),
    lambda version: version.code.body and (_name(version), version.content),
    lambda version: version.code.body and version.content,
    lambda version: (version.test.family, _parameters(version)[0]),
    lambda version: (version.test.family, _parameters(version)[-1]),
    lambda version: version.test.family,
    lambda version: version.test.function and _name(version),
    lambda version: version.code.body and (version.test.file, _VALUE.sub("", version.code.body)),
)


def paired(old: Iterable[VersionOfTest], new: Iterable[VersionOfTest]) -> list[Pair]:
    """Pair each old test with its likeliest new version. A test with no counterpart is paired with None."""
    olds, news = ({version.test.id: version for version in side} for side in (old, new))
    pairs = [pair for key in _KEYS for pair in _take_matches(olds, news, key)]
    return [*pairs, *(Pair(each, None) for each in olds.values()), *(Pair(None, each) for each in news.values())]


def _take_matches(olds: dict[str, VersionOfTest], news: dict[str, VersionOfTest], key: Key) -> Iterator[Pair]:
    waiting = defaultdict(list)
    for version in reversed(news.values()):
        waiting[key(version)].append(version)
    for version in list(olds.values()):
        if (found := key(version)) and waiting[found]:
            yield Pair(olds.pop(version.test.id), news.pop(waiting[found].pop().test.id))
