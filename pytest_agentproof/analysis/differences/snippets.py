"""Running snippets of Python on a side, confined, inside the tests that they come from: probes/python_snippets.py."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from pytest_agentproof.analysis.differences.changes import ChangedModule
from pytest_agentproof.analysis.differences.examples import with_hooks
from pytest_agentproof.git.patch import Side
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.commands import Line, SideError
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.lines import PLAN_VARIABLE

Answer: TypeAlias = dict[str, Any]
_ON_THEIR_OWN = Test("(snippets)", "")
_MAIN = "from agentproof_probes import python_snippets; python_snippets.main()"
_START_SECONDS = 60


@dataclass(frozen=True)
class Host:
    """Where snippets run: in a test, with its fixtures, or with no `file` in a module, such as `shop.prices`."""

    name: str
    file: str = ""
    case: str = ""
    """Which run of a parametrized test. Empty means each of them."""
    ids: tuple[str, ...] = field(default=(), compare=False)
    given: tuple[str, ...] = field(default=(), compare=False)
    """The names whose values are reported, where they are plain data."""
    parameters: tuple[str, ...] = field(default=(), compare=False)
    opening: str = field(default="def", compare=False)
    """How another test with those parameters begins, with any decorators that it needs."""

    @property
    def key(self) -> str:
        return f"{self.file}::{self.name}"


@dataclass(frozen=True)
class Terms:
    seconds: float
    """Seconds of CPU for all snippets together."""
    hang_seconds: float = 0.25
    hash_seed: int = 0
    isolated: frozenset[Host] = frozenset()
    """The hosts of which each snippet gets a process that has run no other."""
    purpose: Literal["survey", "search", "confirm"] = "search"
    """A survey also tells of the hosts' data and of what the calls could take, and a confirmation what to expect."""


class Snippets:
    def __init__(self, checks: Checks, modules: Sequence[ChangedModule]) -> None:
        self._checks = replace(checks, known={**checks.known, _ON_THEIR_OWN.id: (_ModuleRunner(), _ON_THEIR_OWN)})
        self._modules, self._patch = modules, checks.pool.patch

    def run(self, side: Side, work: Mapping[Host, Sequence[str]], terms: Terms) -> list[tuple[Host, str, Answer]]:
        """Return each answer with its host's case and its code. Raise SideError if nothing could run."""
        copy, total = self._checks.pool.cached_copy(side), sum(map(len, work.values()))
        folder = copy.supervisor.folder()
        hosts = defaultdict[str, dict[str, object]](dict)
        for host, codes in work.items():
            share = terms.seconds * len(codes) / total / (1 if host.case else max(1, len(host.ids)))
            hosts[host.key][host.case] = {
                "codes": codes,
                "given": host.given,
                "seconds": share,
                "is_isolated": host in terms.isolated,
            }
        # Tracing is slow, and the patch's lines are enough to tell which change an input has met.
        changed = {each.path: each.new.lines_of(each.functions) for each in self._modules if side.name == "after"}
        plan: dict[str, object] = {"changed": changed, "hosts": hosts}
        plan |= {"hang_seconds": terms.hang_seconds, "purpose": terms.purpose}
        (folder / "plan.json").write_text(json.dumps(plan), encoding="utf-8")

        ids = dict.fromkeys(name for host in work for name in host.ids or [_ON_THEIR_OWN.id])
        env = {"AGENTPROOF_SNIPPETS": str(folder), "PYTHONHASHSEED": str(terms.hash_seed), PLAN_VARIABLE: ""}
        # Only a plain run starts a new interpreter, which another seed needs.
        how = Selection(plain=bool(terms.hash_seed), env=env, timeout=_START_SECONDS + 10 * terms.seconds)
        ran = self._checks.run_confined(ids, self._tree(side, list(work)), side, how, rebuild=False, writable=[folder])
        if not ran.passed:
            said = ran.obstacle if ran.refused else next((each.message for each in ran.attempts), "")
            raise SideError(f"on the {'base' if side.name == 'before' else 'patch'}: {said.partition(chr(10))[0]}")
        by_key, answers = {host.key: host for host in work}, []
        for line in (line for file in sorted(folder.glob("*.jsonl")) for line in file.read_bytes().splitlines()):
            with contextlib.suppress(ValueError, RecursionError):  # its process was killed as it wrote
                (key, case, code, given), answer = json.loads(line)
                answers.append((replace(by_key[key], case=case), code, answer | {"given": given}))
        return answers

    def _tree(self, side: Side, hosts: Sequence[Host]) -> str:
        """Return a tree with the side's source and the patch's tests, with the hosts rewritten to run snippets."""
        patch, files = self._patch, dict[str, Entry | None]()
        runners = {self._checks.known[name][0] for host in hosts for name in host.ids}
        for runner in (each for each in runners if isinstance(each, SuiteRunner) and side.name == "before"):
            files |= runner.files.overlay(patch.after)
        for path, content in patch.after.tree.read({host.file for host in hosts if host.file}).items():
            rewritten = with_hooks(content, path, frozenset(host.name for host in hosts if host.file == path))
            files[path] = Entry("100644", patch.repository.store(rewritten))
        own = self._checks.pool.cached_copy(side).spec.tree
        return patch.repository.tree_with(own, files) if files else own


class _ModuleRunner:
    """Runs the snippets that have a module for their host."""

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        launch = Launch(copy, checks)
        for _ in launch.events(Line([copy.python, "-c", _MAIN], ""), copy.root, {}):
            pass  # the probe writes to the plan's folder
        yield Attempt(Status.FAILED if launch.done.exit_code else Status.PASSED, launch.output, _ON_THEIR_OWN)
        yield launch.provenance()
