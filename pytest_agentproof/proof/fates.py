"""The fates of mutants in earlier proofs. One holds for as long as its tests, and all that they run, are unchanged."""

from collections.abc import Callable, Mapping, Sequence

from pytest_agentproof.analysis.strength.reach import Passed
from pytest_agentproof.analysis.strength.trials import MutantResult
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.places import PROSE
from pytest_agentproof.proof.cache import Cache
from pytest_agentproof.runners.python.impact import Outline
from pytest_agentproof.runners.python.journal import PROCESS


class Fates:
    def __init__(self, patch: Patch, environment: str | None, passed: Sequence[Passed]) -> None:
        """`environment` is a hash of all that a result depends on besides the trees. None disables the cache."""
        self._patch, self._is_used = patch, environment is not None
        self._cache = Cache[MutantResult](patch, environment)
        self._passed = {each.id: each for each in passed}

    def of(self, ids: Sequence[str], path: str, content: bytes, trial: Callable[[], MutantResult]) -> MutantResult:
        """Return the fate of the mutant that gives `path` this content, from an earlier proof or else from `trial`."""
        if not self._is_used:
            return trial()
        base, subject = self._patch.before.tree.id, ("mutant", sorted(ids), self._code_run_by(ids, {path: content}))
        if kept := self._cache.recall(subject, base):
            return kept.result
        result = trial()
        if result.fate != "untried":
            self._cache.keep(subject, base, result)
        return result

    def _code_run_by(self, ids: Sequence[str], mutated: Mapping[str, bytes]) -> str:
        """Hash the patch, without the Python functions that these checks were seen not to run."""
        checks = [self._passed[name] for name in ids]
        notes = set[str]().union(*(each.used or () for each in checks), *{each.shared for each in checks})
        is_traced = all(each.is_test and each.used is not None for each in checks) and PROCESS not in notes
        parts: list[object] = [each.flipped for each in checks]
        for path, _, _, entry in self._patch.changes:
            if is_traced and f"import:{path}" in notes and f"read:{path}" not in notes:
                content = self._patch.after.tree.content(path)
                outline = Outline.of(mutated.get(path, content))
                mutation = sorted(outline.functions.items() - Outline.of(content).functions.items())
                ran = {name: text for name, text in outline.functions.items() if f"{path}::{name}" in notes}
                parts.append((path, outline.top_level, sorted(outline.helpers), ran, mutation))
            elif not (is_traced and PROSE.search(path) and not path.endswith(".py") and f"read:{path}" not in notes):
                parts.append((path, entry, repr(mutated.get(path))))
        return digest(parts)
