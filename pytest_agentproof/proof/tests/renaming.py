"""Edits that only follow a rename or a move are free, if the base's tests pass once it is applied to them too."""

from collections.abc import Collection
from dataclasses import replace

from pytest_agentproof.git.repository import Entry
from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.judge.tests.comparison import ComparedTest
from pytest_agentproof.judge.tests.renames import defined_in, renamed, replaced_words
from pytest_agentproof.places import PROSE
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner


def following_a_rename(trees: Trees, edited: Collection[ComparedTest]) -> tuple[set[ComparedTest], dict[str, str]]:
    """Return the edited tests that only follow a rename, and the renames."""
    runner, patch = trees.runner, trees.patch
    stopped = [
        t for t in edited if t.pair.new and t.after.holds and (t.original.status is Status.ERROR or t.original.blocked)
    ]
    if not stopped or not runner.files.source_changes:
        return set(), {}
    moves = {test.pair.old.test.file: test.pair.new.test.file for test in stopped if test.pair.old and test.pair.new}
    changes = {change.path: change for change in runner.files.test_changes if change.status != "added"}
    old, new = patch.before.tree.read(changes), patch.after.tree.read(moves.get(path, path) for path in changes)
    texts = {path: (text_of(old[path]), text_of(new.get(moves.get(path, path), b""))) for path in old}
    renames = _renames(runner, texts.values())
    applied = {path: runner.files.with_moved_imports(renamed(was, renames), now) for path, (was, now) in texts.items()}
    files: dict[str, Entry | None] = {
        path: Entry(changes[path].old.mode, patch.repository.store(text.encode()))
        for path, text in applied.items()
        if text != texts[path][0]
    }
    if not files:
        return set(), {}
    mix = replace(trees.old_tests_on_patch, tree=patch.repository.tree_with(trees.old_tests_on_patch.tree, files))
    run = trees.run(mix, Selection(tuple(moves)), "with the patch's renames applied")
    ids = {test: test.pair.old.test.id for test in stopped if test.pair.old}
    attempts = {test: run.attempts.get(name) or run.attempts.get(_with(name, renames)) for test, name in ids.items()}
    return {test for test, attempt in attempts.items() if attempt and attempt.holds}, renames


def _renames(runner: SuiteRunner, versions: Collection[tuple[str, str]]) -> dict[str, str]:
    """Map each name that the changed source no longer defines to the new name that replaces it in the tests."""
    patch = runner.patch
    paths = [c.path for c in runner.files.source_changes if not PROSE.search(c.path) and not c.path.endswith(".txt")]
    was, now = (defined_in({p: text_of(c) for p, c in side.tree.read(paths).items()}) for side in patch.sides)
    return {old: new for old, new in sorted(replaced_words(versions)) if old in was - now and new in now - was}


def _with(name: str, renames: dict[str, str]) -> str:
    path, separator, rest = name.partition("::")
    return path + separator + renamed(rest, renames)
